#include "jobs/resolver.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

#define CARES_NO_DEPRECATED /* the replacements are too new for Debian 12 */
#include <ares.h>
#include <arpa/nameser.h>
#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

/* c-ares 1.31 and later would keep each answer for its TTL, unless given this option with a limit of 0. */
#ifndef ARES_OPT_QUERY_CACHE
#define ARES_OPT_QUERY_CACHE 0
#endif

enum { QUERY_TIMEOUT_MS = 1000, QUERY_TRIES = 2, UNANSWERED_INTERVAL_MS = 1000, RESOLV_CONF_MAX = 64 << 10 };

struct name {
    enum question question;
    const char *text;
    struct resolver *resolver;
    struct dns_records records, fresh; /* the last good answer, and the one being gathered */
    int family;                        /* of the addresses being asked for */
    uint32_t interval_ms;
    bool asking, settled, failing, used;
    bool asked_too_early; /* the question under way went out before DNS was seen to work */
    struct event *timer;
    LIST_ENTRY(name) in_list;
};

struct watch {
    struct event *event;
    LIST_ENTRY(watch) in_list;
};

struct resolver {
    struct event_base *base;
    ares_channel channel;
    const char *resolv_conf;
    struct buffer settings; /* what that file held when the channel was opened */
    struct address nameserver;
    struct event *timeouts, *news;
    void (*on_news)(void *context);
    void *context;
    void *tree; /* the names, for tfind() */
    LIST_HEAD(, name) names;
    LIST_HEAD(, watch) watches;
    size_t unsettled;
};

static void watch_timeouts(struct resolver *resolver)
{
    struct timeval wait;
    if (ares_timeout(resolver->channel, NULL, &wait))
        event_add(resolver->timeouts, &wait);
}

static void on_activity(int socket, short events, void *context)
{
    struct resolver *resolver = context;
    ares_process_fd(resolver->channel, events & EV_READ ? socket : ARES_SOCKET_BAD,
                    events & EV_WRITE ? socket : ARES_SOCKET_BAD);
    watch_timeouts(resolver);
}

static void on_socket_state(void *context, ares_socket_t socket, int readable, int writable)
{
    struct resolver *resolver = context;
    struct watch *watch;
    LIST_FOREACH (watch, &resolver->watches, in_list)
        if (event_get_fd(watch->event) == socket)
            break;
    if (watch) {
        event_free(watch->event);
        LIST_REMOVE(watch, in_list);
        free(watch);
    }
    if (readable || writable) {
        short events = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
        watch = memory_allocate(sizeof *watch);
        watch->event = event_new(resolver->base, socket, events, on_activity, resolver);
        event_add(watch->event, NULL);
        LIST_INSERT_HEAD(&resolver->watches, watch, in_list);
    }
}

static void add_record(struct dns_records *records, const struct address *record)
{
    records->list = memory_resize(records->list, records->count + 1, sizeof *records->list);
    records->list[records->count++] = *record;
}

/* Numbers in names count by value, so cache-10 follows cache-9. */
static int compare_records(const void *a, const void *b)
{
    const struct address *first = a, *second = b;
    int order = strverscmp(first->host, second->host);
    return order != 0 ? order : first->port - second->port;
}

static void sort_records(struct dns_records *records)
{
    qsort(records->list, records->count, sizeof *records->list, compare_records);
    size_t kept = 0;
    for (size_t i = 0; i < records->count; i++)
        if (kept == 0 || compare_records(&records->list[kept - 1], &records->list[i]) != 0)
            records->list[kept++] = records->list[i];
    records->count = kept;
}

static bool records_equal(const struct dns_records *a, const struct dns_records *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!address_equals(&a->list[i], &b->list[i]))
            return false;
    return a->count == b->count;
}

/* DNS may just have come up. A pool that began on only some of its names would take the others for new
 * servers, and hide their items. */
static void retry_unanswered(struct resolver *resolver)
{
    struct name *name;
    LIST_FOREACH (name, &resolver->names, in_list) {
        if (name->records.count > 0)
            continue;
        resolver->unsettled += name->settled;
        name->settled = false;
        name->asked_too_early = name->asking;
        if (!name->asking)
            event_add(name->timer, &(struct timeval){0});
    }
}

static void conclude(struct name *name, int status)
{
    struct resolver *resolver = name->resolver;
    bool answered = name->fresh.count > 0, news = !name->settled;
    bool is_first_after_failing = answered && name->failing && name->records.count == 0;
    name->asking = false;
    if (!answered && name->asked_too_early) {
        event_add(name->timer, &(struct timeval){0});
        return;
    }
    if (answered) {
        sort_records(&name->fresh);
        news |= !records_equal(&name->fresh, &name->records);
        free(name->records.list);
        name->records = name->fresh;
        name->fresh = (struct dns_records){0};
    }
    if (!answered && !name->failing)
        log_warning("cannot resolve %s%s: %s", name->text,
                    name->records.count ? ", so its last answer stays" : "",
                    ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status));
    else if (answered && name->failing)
        log_notice("%s resolves again", name->text);
    resolver->unsettled -= !name->settled;
    name->failing = !answered;
    name->settled = true;
    if (is_first_after_failing)
        retry_unanswered(resolver);
    uint32_t interval =
        name->records.count ? name->interval_ms : MIN(name->interval_ms, UNANSWERED_INTERVAL_MS);
    struct timeval wait = clock_timeval(interval * MILLISECOND);
    event_add(name->timer, &wait);
    if (news)
        event_active(resolver->news, EV_TIMEOUT, 0);
}

static void ask_addresses(struct name *name, int family);

static void on_addresses(void *context, int status, int timeouts, struct ares_addrinfo *answer)
{
    struct name *name = context;
    (void)timeouts;
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node; node = node->ai_next) {
        struct endpoint endpoint = endpoint_of(node->ai_addr, node->ai_addrlen);
        struct address record = endpoint_address(&endpoint);
        add_record(&name->fresh, &record);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    if (status == ARES_EDESTRUCTION)
        return;
    /* Each family is asked for on its own, so that losing one's answer does not look like a smaller set. */
    bool lost = status != ARES_SUCCESS && status != ARES_ENODATA && status != ARES_ENOTFOUND;
    for (size_t i = 0; lost && i < name->records.count; i++)
        if ((strchr(name->records.list[i].host, ':') != NULL) == (name->family == AF_INET6) &&
            name->question == QUESTION_ADDRESSES && name->fresh.count > 0)
            add_record(&name->fresh, &name->records.list[i]);
    if (name->family == AF_INET && !lost && (name->question == QUESTION_ADDRESSES || name->fresh.count == 0))
        ask_addresses(name, AF_INET6);
    else
        conclude(name, status);
}

static void ask_addresses(struct name *name, int family)
{
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = family};
    name->family = family;
    ares_getaddrinfo(name->resolver->channel, name->text, NULL, &hints, on_addresses, name);
}

static void on_services(void *context, int status, int timeouts, unsigned char *answer, int length)
{
    struct name *name = context;
    struct ares_srv_reply *services = NULL;
    (void)timeouts;
    if (status == ARES_EDESTRUCTION)
        return;
    if (status == ARES_SUCCESS)
        status = ares_parse_srv_reply(answer, length, &services);
    for (const struct ares_srv_reply *service = services; service; service = service->next) {
        struct address record;
        char *text = memory_format("%s:%u", service->host, service->port);
        for (char *c = text; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        if (text[0] != '/' && !address_parse(text, &record)) /* the target "." means no service */
            add_record(&name->fresh, &record);
        free(text);
    }
    ares_free_data(services);
    conclude(name, status);
}

/* c-ares reads resolv.conf only here. A failure leaves the present channel in place. */
static bool open_channel(struct resolver *resolver)
{
    ares_channel channel = NULL;
    struct ares_options options = {.timeout = QUERY_TIMEOUT_MS,
                                   .tries = QUERY_TRIES,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = resolver,
                                   .resolvconf_path = (char *)resolver->resolv_conf};
    int status = ares_init_options(&channel, &options,
                                   ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB |
                                       ARES_OPT_RESOLVCONF | ARES_OPT_QUERY_CACHE);
    if (status == ARES_SUCCESS && resolver->nameserver.host[0])
        status = ares_set_servers_ports_csv(channel, address_format(&resolver->nameserver).text);
    ares_channel unwanted = status == ARES_SUCCESS ? resolver->channel : channel;
    if (unwanted)
        ares_destroy(unwanted);
    if (status == ARES_SUCCESS)
        resolver->channel = channel;
    else
        log_error("cannot set up DNS: %s", ares_strerror(status));
    return status == ARES_SUCCESS;
}

/* Any question under way ended with the old channel. */
static void start_over(struct name *name)
{
    name->resolver->unsettled += name->settled;
    name->settled = name->asking = false;
    name->fresh.count = 0;
    event_add(name->timer, &(struct timeval){0});
}

/* A file that cannot be read, as while it is being replaced, changes nothing. */
void resolver_refresh(struct resolver *resolver)
{
    struct buffer settings = {0};
    if (file_load(resolver->resolv_conf, RESOLV_CONF_MAX, &settings) != 0 ||
        slice_equals(buffer_bytes(&settings), buffer_bytes(&resolver->settings)) || !open_channel(resolver)) {
        buffer_free(&settings);
        return;
    }
    log_notice("%s has changed, so every name is looked up again", resolver->resolv_conf);
    buffer_free(&resolver->settings);
    resolver->settings = settings;
    struct name *name;
    LIST_FOREACH (name, &resolver->names, in_list)
        start_over(name);
}

static void on_due(int unused, short events, void *context)
{
    struct name *name = context;
    (void)unused, (void)events;
    resolver_refresh(name->resolver);
    event_del(name->timer); /* which a change has just set */
    name->asking = true;
    name->asked_too_early = false;
    if (name->question == QUESTION_SERVICES)
        ares_search(name->resolver->channel, name->text, ns_c_in, ns_t_srv, on_services, name);
    else
        ask_addresses(name, AF_INET);
    watch_timeouts(name->resolver);
}

static int compare_names(const void *a, const void *b)
{
    const struct name *first = a, *second = b;
    int order = (int)first->question - (int)second->question;
    return order != 0 ? order : strcmp(first->text, second->text);
}

struct dns_records resolver_lookup(struct resolver *resolver, enum question question, const char *name,
                                   uint32_t interval_ms)
{
    struct name wanted = {.question = question, .text = name, .resolver = resolver};
    struct name **found = tfind(&wanted, &resolver->tree, compare_names), *known = found ? *found : NULL;
    if (!known) {
        known = memcpy(memory_allocate(sizeof wanted), &wanted, sizeof wanted);
        known->text = memory_copy_string(name);
        known->timer = evtimer_new(resolver->base, on_due, known);
        INVARIANT(tsearch(known, &resolver->tree, compare_names));
        LIST_INSERT_HEAD(&resolver->names, known, in_list);
        resolver->unsettled++;
    }
    if (!known->asking && (!found || interval_ms < known->interval_ms))
        event_add(known->timer, &(struct timeval){0});
    known->interval_ms = known->used ? MIN(known->interval_ms, interval_ms) : interval_ms;
    known->used = true;
    return known->records;
}

bool resolver_is_settled(const struct resolver *resolver)
{
    return resolver->unsettled == 0;
}

static void forget(struct name *name)
{
    name->resolver->unsettled -= !name->settled;
    tdelete(name, &name->resolver->tree, compare_names);
    LIST_REMOVE(name, in_list);
    event_free(name->timer);
    free(name->records.list);
    free(name->fresh.list);
    free((char *)name->text);
    free(name);
}

void resolver_forget_unused(struct resolver *resolver)
{
    for (struct name *name = LIST_FIRST(&resolver->names), *next; name; name = next) {
        next = LIST_NEXT(name, in_list);
        if (!name->used && !name->asking) /* c-ares cannot cancel a single query */
            forget(name);
        else
            name->used = false;
    }
}

static void on_news_due(int unused, short events, void *context)
{
    struct resolver *resolver = context;
    (void)unused, (void)events;
    resolver->on_news(resolver->context);
}

struct resolver *resolver_create(struct event_base *base, const char *resolv_conf,
                                 const struct address *nameserver, void (*on_news)(void *context),
                                 void *context)
{
    struct resolver *resolver = memory_allocate(sizeof *resolver);
    *resolver = (struct resolver){.base = base,
                                  .resolv_conf = resolv_conf,
                                  .nameserver = *nameserver,
                                  .on_news = on_news,
                                  .context = context};
    resolver->timeouts = evtimer_new(base, on_activity, resolver);
    resolver->news = evtimer_new(base, on_news_due, resolver);
    INVARIANT(ares_library_init(ARES_LIB_INIT_ALL) == ARES_SUCCESS);
    if (file_load(resolv_conf, RESOLV_CONF_MAX, &resolver->settings) != 0)
        buffer_free(&resolver->settings);
    if (open_channel(resolver))
        return resolver;
    resolver_free(resolver);
    return NULL;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver->channel)
        ares_destroy(resolver->channel);
    for (struct name *name = LIST_FIRST(&resolver->names), *next; name; name = next) {
        next = LIST_NEXT(name, in_list);
        forget(name);
    }
    event_free(resolver->timeouts);
    event_free(resolver->news);
    buffer_free(&resolver->settings);
    free(resolver);
    ares_library_cleanup();
}
