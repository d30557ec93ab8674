#include "jobs/elasticache.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "net/socket.h"
#include "net/stream.h"
#include "protocol/login.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    READ_SIZE = 16 << 10,
    UNANSWERED_INTERVAL_MS = 1000,
    /* Any node may answer, and one may lag, so a list of a lower version is passed over. But a cluster that
     * is made again under its old name counts from the start: after this many in a row, it is taken. */
    OLDER_LISTS_MAX = 12,
};

enum step { STEP_WAITING, STEP_CONNECTING, STEP_LOGGING_IN, STEP_READING };

struct cluster {
    struct elasticache *owner;
    struct address address; /* of its configuration endpoint */
    struct endpoint *endpoints;
    size_t endpoint_count, turn; /* a failure passes the turn to the name's next address */
    struct server_login login;
    uint32_t interval_ms, timeout_ms;

    struct node_list list;
    uint32_t older_lists;
    bool settled, failing, used;

    enum step step;
    struct stream stream;
    struct buffer input, output;
    struct event *timer; /* the next question, or the deadline of the one under way */
    LIST_ENTRY(cluster) in_list;
};

struct elasticache {
    struct event_base *base;
    struct resolver *resolver;
    struct event *news;
    void (*on_news)(void *context);
    void *context;
    LIST_HEAD(, cluster) clusters;
};

static void set_timer(struct cluster *cluster, uint32_t milliseconds)
{
    struct timeval wait = clock_timeval(milliseconds * MILLISECOND);
    event_add(cluster->timer, &wait);
}

static void hang_up(struct cluster *cluster)
{
    stream_close(&cluster->stream);
    buffer_free(&cluster->input);
    buffer_free(&cluster->output);
    cluster->step = STEP_WAITING;
}

static void conclude(struct cluster *cluster, bool changed)
{
    hang_up(cluster);
    if (changed || !cluster->settled)
        event_active(cluster->owner->news, EV_TIMEOUT, 0);
    cluster->settled = true;
    set_timer(cluster,
              cluster->list.count ? cluster->interval_ms : MIN(cluster->interval_ms, UNANSWERED_INTERVAL_MS));
}

static void fail(struct cluster *cluster, const char *why)
{
    const char *tls_problem = stream_tls_problem(&cluster->stream);
    if (!cluster->failing)
        log_warning("cannot get the list of nodes from %s%s: %s%s", address_format(&cluster->address).text,
                    cluster->list.count ? ", so its last list stays" : "", tls_problem ? "TLS failed: " : "",
                    tls_problem ? tls_problem : why);
    cluster->failing = true;
    cluster->turn++;
    conclude(cluster, false);
}

static void take_list(struct cluster *cluster, struct node_list *list)
{
    if (list->version < cluster->list.version && ++cluster->older_lists < OLDER_LISTS_MAX) {
        free(list->nodes);
        fail(cluster, "it gave an older list");
        return;
    }
    if (cluster->failing)
        log_notice("%s lists its nodes again", address_format(&cluster->address).text);
    bool changed = !node_list_has_same_nodes(list, &cluster->list);
    free(cluster->list.nodes);
    cluster->list = *list;
    cluster->older_lists = 0;
    cluster->failing = false;
    conclude(cluster, changed);
}

static void begin_step(struct cluster *cluster, enum step step)
{
    cluster->step = step;
    buffer_free(&cluster->input);
    buffer_append(&cluster->output,
                  step == STEP_LOGGING_IN ? buffer_bytes(&cluster->login.command) : NODE_LIST_REQUEST);
    stream_watch(&cluster->stream, EV_WRITE);
}

static void finish_connecting(struct cluster *cluster)
{
    int error = stream_error(&cluster->stream);
    if (error != 0)
        fail(cluster, strerror(error));
    else
        begin_step(cluster, buffer_length(&cluster->login.command) > 0 ? STEP_LOGGING_IN : STEP_READING);
}

static void read_login_reply(struct cluster *cluster)
{
    struct slice input = buffer_bytes(&cluster->input);
    if (!slice_starts_with(LOGIN_ACCEPTED, input))
        fail(cluster, "it refused the login");
    else if (slice_equals(LOGIN_ACCEPTED, input))
        begin_step(cluster, STEP_READING);
}

static void read_list(struct cluster *cluster)
{
    struct node_list list;
    const char *problem;
    enum node_list_status status = node_list_read(buffer_bytes(&cluster->input), &list, &problem);
    if (status == NODE_LIST_WHOLE)
        take_list(cluster, &list);
    else if (status == NODE_LIST_REFUSED)
        fail(cluster, problem);
}

static void on_event(int socket, short events, void *context)
{
    struct cluster *cluster = context;
    (void)socket, (void)events;
    if (cluster->step == STEP_CONNECTING) {
        finish_connecting(cluster);
        return;
    }
    bool sends = buffer_length(&cluster->output) > 0;
    ssize_t count = sends ? stream_flush(&cluster->stream, &cluster->output)
                          : stream_receive(&cluster->stream, &cluster->input, READ_SIZE);
    if (count < 0)
        fail(cluster, count == STREAM_ENDED ? "it closed the connection" : strerror(errno));
    else if (sends)
        stream_watch(&cluster->stream, buffer_length(&cluster->output) > 0 ? EV_WRITE : EV_READ);
    else if (cluster->step == STEP_LOGGING_IN)
        read_login_reply(cluster);
    else
        read_list(cluster);
}

/* Each question has a connection of its own, so that it goes where the endpoint's name leads now. */
static void ask(struct cluster *cluster)
{
    int socket = socket_connect(&cluster->endpoints[cluster->turn % cluster->endpoint_count]);
    if (socket < 0) {
        fail(cluster, strerror(errno));
        return;
    }
    cluster->step = STEP_CONNECTING;
    stream_open(&cluster->stream, cluster->owner->base, socket, on_event, cluster);
    const char *name = server_login_tls_name(&cluster->login, cluster->address.host);
    if (cluster->login.tls)
        stream_secure(&cluster->stream, tls_connect(cluster->login.tls, socket, name), 0);
    stream_watch(&cluster->stream, EV_WRITE);
    set_timer(cluster, cluster->timeout_ms);
}

static void on_time(int unused, short events, void *context)
{
    struct cluster *cluster = context;
    (void)unused, (void)events;
    if (cluster->step == STEP_WAITING)
        ask(cluster);
    else
        fail(cluster, "it did not answer in time");
}

static void free_login(struct server_login *login)
{
    free((char *)login->tls_name);
    server_login_free(login);
}

/* The config may be released at any time, as when its reload fails. */
static void copy_login(struct server_login *copy, const struct server_login *login)
{
    free_login(copy);
    *copy = (struct server_login){.tls = login->tls,
                                  .tls_name = login->tls_name ? memory_copy_string(login->tls_name) : NULL};
    INVARIANT(!login->tls || SSL_CTX_up_ref(login->tls));
    buffer_append(&copy->command, buffer_bytes(&login->command));
}

static void add_endpoint(struct cluster *cluster, struct address literal)
{
    struct endpoint endpoint;
    literal.port = cluster->address.port;
    if (!address_literal(&literal, &endpoint))
        return;
    cluster->endpoints = memory_resize(cluster->endpoints, cluster->endpoint_count + 1, sizeof endpoint);
    cluster->endpoints[cluster->endpoint_count++] = endpoint;
}

static void find_endpoints(struct cluster *cluster)
{
    cluster->endpoint_count = 0;
    add_endpoint(cluster, cluster->address);
    if (cluster->endpoint_count > 0)
        return;
    struct dns_records records =
        resolver_lookup(cluster->owner->resolver, QUESTION_HOST, cluster->address.host, cluster->interval_ms);
    for (size_t i = 0; i < records.count; i++)
        add_endpoint(cluster, records.list[i]);
}

static struct cluster *find_or_add(struct elasticache *elasticache, const struct address *address)
{
    struct cluster *cluster;
    LIST_FOREACH (cluster, &elasticache->clusters, in_list)
        if (address_equals(&cluster->address, address))
            return cluster;
    cluster = memory_allocate(sizeof *cluster);
    *cluster = (struct cluster){.owner = elasticache, .address = *address, .stream.socket = -1};
    cluster->timer = evtimer_new(elasticache->base, on_time, cluster);
    LIST_INSERT_HEAD(&elasticache->clusters, cluster, in_list);
    return cluster;
}

struct node_list elasticache_lookup(struct elasticache *elasticache, const struct address *address,
                                    const struct pool_config *settings)
{
    struct cluster *cluster = find_or_add(elasticache, address);
    bool is_due = cluster->endpoint_count == 0 || settings->dns_interval < cluster->interval_ms;
    cluster->used = true;
    cluster->interval_ms = settings->dns_interval;
    cluster->timeout_ms = settings->probe_timeout;
    copy_login(&cluster->login, &settings->server_login);
    find_endpoints(cluster);
    if (cluster->endpoint_count == 0) {
        hang_up(cluster);
        event_del(cluster->timer);
    } else if (is_due && cluster->step == STEP_WAITING) {
        set_timer(cluster, 0);
    }
    return cluster->list;
}

bool elasticache_is_settled(const struct elasticache *elasticache)
{
    const struct cluster *cluster;
    LIST_FOREACH (cluster, &elasticache->clusters, in_list)
        if (!cluster->settled && cluster->endpoint_count > 0)
            return false;
    return true;
}

static void forget(struct cluster *cluster)
{
    hang_up(cluster);
    LIST_REMOVE(cluster, in_list);
    event_free(cluster->timer);
    free_login(&cluster->login);
    free(cluster->endpoints);
    free(cluster->list.nodes);
    free(cluster);
}

void elasticache_forget_unused(struct elasticache *elasticache)
{
    for (struct cluster *cluster = LIST_FIRST(&elasticache->clusters), *next; cluster; cluster = next) {
        next = LIST_NEXT(cluster, in_list);
        if (cluster->used)
            cluster->used = false;
        else
            forget(cluster);
    }
}

static void on_news_due(int unused, short events, void *context)
{
    struct elasticache *elasticache = context;
    (void)unused, (void)events;
    elasticache->on_news(elasticache->context);
}

struct elasticache *elasticache_create(struct event_base *base, struct resolver *resolver,
                                       void (*on_news)(void *context), void *context)
{
    struct elasticache *elasticache = memory_allocate(sizeof *elasticache);
    *elasticache =
        (struct elasticache){.base = base, .resolver = resolver, .on_news = on_news, .context = context};
    elasticache->news = evtimer_new(base, on_news_due, elasticache);
    return elasticache;
}

void elasticache_free(struct elasticache *elasticache)
{
    for (struct cluster *cluster = LIST_FIRST(&elasticache->clusters), *next; cluster; cluster = next) {
        next = LIST_NEXT(cluster, in_list);
        forget(cluster);
    }
    event_free(elasticache->news);
    free(elasticache);
}
