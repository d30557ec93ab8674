#include "store/etcd_watch.h"

#include "base/log.h"
#include "base/memory.h"
#include "store/etcd_login.h"
#include "store/etcd_mirror.h"
#include "store/etcd_request.h"

#include <stdlib.h>

/* An audit makes etcd read every key of the range, so large ranges get fewer. */
#define AUDIT_INTERVAL_MIN (2 * SECOND)
#define AUDIT_INTERVAL_PER_KEY (10 * MILLISECOND)
/* A stream that lasted this long may have been closed merely for being idle. */
#define SETTLED SECOND
/* Reading a range that is past the limits is costly, and will hardly go better at once. */
#define PAUSE_AFTER_REFUSAL (2 * SECOND)
/* A large range is slow to read. A member that has stopped is left sooner, when the lease's heartbeat fails.
 */
#define READ_TIMEOUT (10 * SECOND)

struct etcd_watch {
    struct registry_call call;
    struct etcd_client *client;
    char *range;
    void (*on_change)(void *context, const struct entries *entries);
    void *context;

    enum { PAUSED, READING, OPENING, FOLLOWING } state;
    struct event *timer;          /* for the next read while paused, and the next audit while following */
    struct event *loss;           /* tells the owner */
    struct etcd_request *request; /* the read, or an audit */
    struct etcd_transfer *stream;
    struct etcd_mirror shown, next; /* the owner may still look at `shown` while `next` is read */
    uint64_t opened;
    uint64_t audited; /* the mirror is known to be right up to this revision of etcd */
    uint32_t failures;
    bool told_of_loss, complained;
    LIST_ENTRY(etcd_watch) link;
};

static void pause_for(struct etcd_watch *watch, uint64_t delay)
{
    etcd_request_cancel(watch->request);
    watch->request = NULL;
    etcd_transfer_free(watch->stream);
    watch->stream = NULL;
    etcd_mirror_free(&watch->next);
    watch->state = PAUSED;
    etcd_timer_set(watch->timer, delay);
}

static void lose(struct etcd_watch *watch)
{
    pause_for(watch, etcd_backoff(watch->client, ++watch->failures));
    event_active(watch->loss, EV_TIMEOUT, 0);
}

static void tell_of_loss(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct etcd_watch *watch = context;
    etcd_mirror_free(&watch->shown);
    if (!watch->told_of_loss) {
        watch->told_of_loss = true;
        watch->on_change(watch->context, NULL);
    }
}

/* For a fault that the lease's heartbeat does not meet, and so does not log. */
static void complain(struct etcd_watch *watch, const char *why)
{
    if (!watch->complained && !watch->client->registry.failure)
        log_warning("cannot watch \"%s\" in etcd: %s", watch->range, why);
    watch->complained = true;
}

static void schedule_audit(struct etcd_watch *watch)
{
    etcd_request_cancel(watch->request);
    watch->request = NULL;
    etcd_timer_set(watch->timer,
                   MAX(AUDIT_INTERVAL_MIN, watch->shown.entries.count * AUDIT_INTERVAL_PER_KEY));
}

/* Returns false if the stream is of no more use. */
static bool take_message(struct etcd_watch *watch, const struct etcd_reply *reply)
{
    if (reply->outcome != ETCD_OK || reply->cluster != watch->client->cluster ||
        etcd_read_flag(reply->body, "canceled"))
        return false;
    if (watch->state == OPENING) {
        if (!etcd_read_flag(reply->body, "created"))
            return false;
        etcd_mirror_free(&watch->shown);
        watch->shown = watch->next;
        watch->next = (struct etcd_mirror){0};
        watch->state = FOLLOWING;
        watch->opened = clock_now();
    }
    return !etcd_mirror_apply(&watch->shown, watch->range, strlen(watch->client->prefix), reply);
}

static bool take_lines(struct etcd_watch *watch, struct buffer *body)
{
    for (;;) {
        struct slice rest = buffer_bytes(body);
        const char *end = memchr(rest.data, '\n', rest.length);
        if (!end)
            return true;
        struct etcd_reply reply;
        etcd_reply_parse(&reply, slice_between(rest.data, end));
        buffer_consume(body, (size_t)(end - rest.data) + 1);
        bool good = take_message(watch, &reply);
        etcd_reply_free(&reply);
        if (!good)
            return false;
    }
}

static void on_stream(void *context, struct etcd_response *response)
{
    struct etcd_watch *watch = context;
    struct etcd_client *client = watch->client;
    bool was_open = watch->state == FOLLOWING;
    bool settled = was_open && clock_now() - watch->opened >= SETTLED;
    uint64_t revision = watch->shown.entries.revision;
    if (settled)
        watch->failures = 0;
    if (!take_lines(watch, &response->body) || (response->ended && !settled)) {
        if (watch->failures > client->member_count && watch->state == OPENING)
            complain(watch, "it can be read, but its stream of changes does not open");
        lose(watch);
        tell_of_loss(-1, 0, watch); /* at once, since what the owner holds may have been freed */
        return;
    }
    bool changed = !was_open || watch->shown.entries.revision != revision;
    if (response->ended)
        pause_for(watch, 0);
    else if (changed)
        schedule_audit(watch);
    if (!changed)
        return;
    watch->audited = watch->shown.entries.revision;
    client->revision = MAX(client->revision, watch->audited);
    watch->told_of_loss = watch->complained = false;
    watch->on_change(watch->context, &watch->shown.entries);
}

static void on_read(void *context, const struct etcd_reply *reply)
{
    struct etcd_watch *watch = context;
    struct etcd_client *client = watch->client;
    watch->request = NULL;
    const char *problem = reply->outcome == ETCD_OK
                              ? etcd_mirror_load(&watch->next, watch->range, strlen(client->prefix), reply)
                              : reply->why;
    if (problem) {
        lose(watch);
        if (reply->outcome != ETCD_FAILED && reply->outcome != ETCD_NO_LEADER) {
            complain(watch, problem);
            pause_for(watch, PAUSE_AFTER_REFUSAL);
        }
        return;
    }
    char *body = etcd_write_watch(watch->range, reply->revision + 1);
    struct etcd_post post = {.url = client->members[client->member],
                             .path = "watch",
                             .body = body,
                             .token = client->login ? etcd_login_token(client->login) : NULL,
                             .stream = true,
                             .timeout = ETCD_CALL_TIMEOUT,
                             .on_response = on_stream,
                             .context = watch};
    watch->state = OPENING;
    watch->stream = etcd_transfer_start(client->http, &post);
    free(body);
}

/* A put shows in the comparison, and a delete in the count. The change may be just on its way down a healthy
 * stream, and then reading again does no harm. */
static void on_audit(void *context, const struct etcd_reply *reply)
{
    struct etcd_watch *watch = context;
    watch->request = NULL;
    const json_t *first = json_array_get(json_object_get(reply->body, "responses"), 0);
    uint64_t count;
    if (reply->outcome == ETCD_OK && etcd_read_flag(reply->body, "succeeded") &&
        etcd_read_number(json_object_get(first, "response_range"), "count", &count) &&
        count == watch->shown.keys_in_etcd) {
        watch->audited = reply->revision;
        schedule_audit(watch);
    } else {
        pause_for(watch, 0);
    }
}

static void on_time(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct etcd_watch *watch = context;
    struct etcd_query query = {.timeout = ETCD_CALL_TIMEOUT, .linearizable = true, .context = watch};
    if (watch->state == PAUSED) {
        watch->state = READING;
        query.path = "kv/range";
        query.body = etcd_write_range(watch->range);
        query.on_reply = on_read;
        query.timeout = READ_TIMEOUT;
    } else if (watch->client->revision > watch->audited) {
        query.path = "kv/txn";
        query.body = etcd_write_audit(watch->range, watch->shown.entries.revision);
        query.on_reply = on_audit;
    } else {
        schedule_audit(watch);
        return;
    }
    watch->request = etcd_request_start(watch->client, &query);
}

static void cancel(struct registry_call *call)
{
    struct etcd_watch *watch = CONTAINER_OF(call, struct etcd_watch, call);
    pause_for(watch, 0);
    LIST_REMOVE(watch, link);
    event_free(watch->timer);
    event_free(watch->loss);
    etcd_mirror_free(&watch->shown);
    free(watch->range);
    free(watch);
}

struct registry_call *etcd_watch_start(struct etcd_client *client, const char *prefix,
                                       void (*on_change)(void *context, const struct entries *entries),
                                       void *context)
{
    struct etcd_watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct etcd_watch){.call = {cancel},
                                 .client = client,
                                 .range = memory_format("%s%s", client->prefix, prefix),
                                 .on_change = on_change,
                                 .context = context,
                                 .timer = etcd_timer(client->base, on_time, watch),
                                 .loss = etcd_timer(client->base, tell_of_loss, watch)};
    LIST_INSERT_HEAD(&client->watches, watch, link);
    pause_for(watch, 0);
    return &watch->call;
}

void etcd_watches_lose(struct etcd_client *client)
{
    struct etcd_watch *watch;
    LIST_FOREACH (watch, &client->watches, link) {
        if (watch->state == PAUSED)
            event_active(watch->loss, EV_TIMEOUT, 0);
        else
            lose(watch);
    }
}
