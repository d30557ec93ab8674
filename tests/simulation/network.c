#include "simulation/network.h"

#include "backend/fence.h"
#include "backend/token.h"
#include "simulation/events.h"

struct message {
    STAILQ_ENTRY(message) in_pipe;
    struct request *request;
    struct buffer reply;
};

STAILQ_HEAD(messages, message);

/* One TCP connection, which may outlast the proxy's end of it. */
struct pipe {
    struct connection *connection; /* NULL once it has been given up */
    struct server *fenced;
    struct proxy *proxy;
    struct cache *cache;
    uint32_t cache_life;
    bool is_open, is_control;
    bool is_orphan; /* its proxy has ended, so by a stated limit its writes land as soon as they can */
    bool is_sending, is_replying; /* an event is due */
    uint64_t stalled_until; /* its packets were lost, so it lags behind the server's other connections */
    struct messages requests, replies;
    LIST_ENTRY(pipe) in_network;
};

struct simulated_connection {
    struct connection connection;
    struct pipe *pipe;
};

bool network_stalls;

static LIST_HEAD(, pipe) pipes, spent_pipes;

static struct pipe **pipe_of(struct connection *connection)
{
    return &CONTAINER_OF(connection, struct simulated_connection, connection)->pipe;
}

static void free_message(struct message *message)
{
    free(message->request);
    buffer_free(&message->reply);
    free(message);
}

static struct message *take_message(struct messages *messages)
{
    struct message *message = STAILQ_FIRST(messages);
    if (message)
        STAILQ_REMOVE_HEAD(messages, in_pipe);
    return message;
}

static void drop_messages(struct messages *messages)
{
    for (struct message *message; (message = take_message(messages));)
        free_message(message);
}

static void lower_fence(struct pipe *pipe)
{
    if (!pipe->fenced)
        return;
    pipe->fenced->fences--;
    server_release(pipe->fenced);
    pipe->fenced = NULL;
}

static bool is_cut(const struct pipe *pipe)
{
    return pipe->proxy->is_cut_from[pipe->cache - caches];
}

static bool is_broken(const struct pipe *pipe)
{
    return pipe->cache->is_dead || (pipe->is_open && pipe->cache_life != pipe->cache->life);
}

static int line_length(struct slice text)
{
    const char *end = memchr(text.data, '\r', text.length);
    return end ? (int)(end - text.data) : 0;
}

static void trace_message(const struct pipe *pipe, const struct message *message)
{
    static char text[REQUEST_LINE_MAX + (64 << 10)];
    struct slice request = slice_between(text, request_write(text, message->request));
    struct slice reply = buffer_bytes(&message->reply), value = message->request->value;
    if (message->request->form.command != COMMAND_VERSION)
        trace_line("    %s%u > cache %td%s: %.*s %.*s: %.*s", pipe->is_control ? "control " : "proxy ",
                   pipe->proxy->index, pipe->cache - caches, pipe->connection ? "" : " (late)",
                   line_length(request), request.data, value.length < 20 ? (int)value.length : 0, value.data,
                   line_length(reply), reply.data);
}

static void stop_sending(void *subject)
{
    struct pipe *pipe = subject;
    if (is_cut(pipe) || !pipe->cache->is_frozen)
        drop_messages(&pipe->requests);
    network_stir();
}

static void on_reply_due(void *subject);
static void on_request_due(void *subject);

static void stir(struct pipe *pipe)
{
    bool has_ended = is_broken(pipe) || (!pipe->connection && STAILQ_EMPTY(&pipe->requests));
    if (!pipe->is_sending && !STAILQ_EMPTY(&pipe->requests)) {
        pipe->is_sending = true;
        uint64_t delay = MAX(now, pipe->stalled_until) - now + draw_delay();
        event_at(now + (pipe->is_orphan ? 1 : delay), on_request_due, pipe);
    }
    if (!pipe->is_replying && (has_ended || !STAILQ_EMPTY(&pipe->replies))) {
        pipe->is_replying = true;
        event_at(MAX(now, pipe->proxy->frozen_until) + draw_delay(), on_reply_due, pipe);
    }
}

static void on_request_due(void *subject)
{
    struct pipe *pipe = subject;
    pipe->is_sending = false;
    if (is_cut(pipe) || is_broken(pipe))
        return;
    pipe->is_open = true;
    pipe->cache_life = pipe->cache->life;
    if (pipe->cache->is_frozen)
        return;
    for (struct message *message; (message = take_message(&pipe->requests));) {
        cache_run(pipe->cache, message->request, &message->reply);
        if (is_traced)
            trace_message(pipe, message);
        STAILQ_INSERT_TAIL(&pipe->replies, message, in_pipe);
        if (one_in(4))
            break;
    }
    stir(pipe);
}

static void deliver(struct connection *connection, struct message *message)
{
    struct reply reply = reply_made(REPLY_MISS, SLICE(""));
    if (buffer_length(&message->reply) > 0)
        INVARIANT(reply_read(buffer_bytes(&message->reply), &reply) == REPLY_WHOLE);
    if (connection->terms.carries_traffic)
        connection->server->failures = 0;
    op_return(op_queue_take(&connection->ops), connection, &reply);
    free_message(message);
}

static void spend(struct pipe *pipe)
{
    lower_fence(pipe);
    drop_messages(&pipe->requests);
    drop_messages(&pipe->replies);
    pipe->is_replying = true; /* for good */
    LIST_REMOVE(pipe, in_network);
    LIST_INSERT_HEAD(&spent_pipes, pipe, in_network);
}

static void on_reply_due(void *subject)
{
    struct pipe *pipe = subject;
    pipe->is_replying = false;
    if (is_cut(pipe))
        return;
    if (now < pipe->proxy->frozen_until) {
        stir(pipe);
    } else if (pipe->connection) {
        proxy_enter(pipe->connection->worker);
        for (struct message *message; pipe->connection && (message = take_message(&pipe->replies));)
            deliver(pipe->connection, message);
        if (pipe->connection && is_broken(pipe))
            connection_fail(pipe->connection, pipe->is_open ? FAILURE_CLOSED : FAILURE_REFUSED);
    } else if (is_broken(pipe) || STAILQ_EMPTY(&pipe->requests)) {
        spend(pipe);
    }
}

void network_stir(void)
{
    struct pipe *pipe;
    LIST_FOREACH (pipe, &pipes, in_network)
        stir(pipe);
}

/* The manual names a copy in flight as a limit, so only the writes of clients outlive their proxy. */
void network_forget(struct proxy *proxy)
{
    struct pipe *pipe;
    LIST_FOREACH (pipe, &pipes, in_network) {
        if (pipe->proxy != proxy)
            continue;
        if (pipe->is_control || (pipe->fenced && is_cut(pipe)))
            drop_messages(&pipe->requests);
        if (now < pipe->stalled_until)
            drop_messages(&pipe->requests);
        pipe->is_orphan = true;
        lower_fence(pipe);
    }
}

void network_end(void)
{
    while (!LIST_EMPTY(&pipes))
        spend(LIST_FIRST(&pipes));
    for (struct pipe *pipe = LIST_FIRST(&spent_pipes), *next; pipe; pipe = next) {
        next = LIST_NEXT(pipe, in_network);
        free(pipe);
    }
    LIST_INIT(&spent_pipes);
}

/* ---- backend/connection.h */

struct connection *connection_create(struct worker *worker, struct upstream *upstream, uint32_t slot)
{
    struct simulated_connection *simulated = memory_zeroed(1, sizeof *simulated);
    struct connection *connection = &simulated->connection;
    connection->worker = worker;
    connection->upstream = upstream_retain(upstream);
    connection->server = upstream->server;
    connection->counters = &upstream->per_worker[slot].counters;
    LIST_INSERT_HEAD(&worker->connections, connection, in_worker);
    return upstream->per_worker[slot].connection = connection;
}

void connection_configure(struct connection *connection, struct config *config,
                          const struct pool_config *settings)
{
    connection->config = config;
    connection->settings = settings;
}

static struct pipe *open_pipe(struct connection *connection)
{
    struct pipe *pipe = memory_zeroed(1, sizeof *pipe);
    pipe->connection = connection;
    pipe->proxy = proxy_of(connection->worker);
    pipe->cache = &caches[cache_with_id(connection->server->id)];
    pipe->is_control = connection->worker->index == CONTROL;
    STAILQ_INIT(&pipe->requests);
    STAILQ_INIT(&pipe->replies);
    LIST_INSERT_HEAD(&pipes, pipe, in_network);
    connection->state = CONNECTION_OPEN;
    counter_add(&connection->counters->connections_opened, 1);
    INVARIANT(connection->server->endpoint.length > 0);
    return pipe;
}

static uint64_t deadline_of(const struct connection *connection)
{
    const struct op *first = op_queue_first(&connection->ops);
    uint64_t woke_at = proxy_of(connection->worker)->frozen_until; /* its own pause is no timeout */
    return first && connection->terms.timeout > 0 ? MAX(first->queued_at, woke_at) + connection->terms.timeout
                                                  : UINT64_MAX;
}

void connection_mark_dirty(struct connection *connection)
{
    worker_wake_by(connection->worker, deadline_of(connection));
}

void connection_send(struct connection *connection, struct op *op, const struct request *request)
{
    struct pipe **pipe = pipe_of(connection);
    if (!connection->is_checked)
        token_check_for_restart(connection);
    op->sent_as = request->form.command;
    connection_add_op(connection, op);
    if (proxy_of(connection->worker)->state == PROXY_ABSENT)
        return;
    struct message *message = memory_allocate(sizeof *message);
    *message = (struct message){.request = request_copy(request)};
    *pipe = *pipe ? *pipe : open_pipe(connection);
    /* A fill takes an item that lies where its key belongs for one of the pool's. It replaces the one at the
     * new home, or deletes it if the outcome is unknown. */
    if (op->sent_as == COMMAND_MS && slice_equals(request->key, FOREIGN_KEY))
        (*pipe)->cache->keeps_foreign = false;
    STAILQ_INSERT_TAIL(&(*pipe)->requests, message, in_pipe);
    stir(*pipe);
    connection_mark_dirty(connection);
}

void connection_hang_up(struct connection *connection)
{
    struct pipe *pipe = *pipe_of(connection);
    *pipe_of(connection) = NULL;
    connection->state = CONNECTION_CLOSED;
    connection->is_checked = false;
    if (!pipe)
        return;
    pipe->connection = NULL;
    if (!pipe->is_open)
        drop_messages(&pipe->requests);
    stir(pipe);
}

static bool has_a_write(const struct op_queue *ops)
{
    for (size_t i = 0; i < op_queue_length(ops); i++)
        if (op_queue_at(ops, i)->form.writes)
            return true;
    return false;
}

void connection_fail(struct connection *connection, enum failure failure)
{
    struct op_queue ops = connection->ops;
    struct pipe *pipe = *pipe_of(connection);
    bool was_open = pipe && pipe->is_open;
    if (was_open && failure != FAILURE_CLOSED && has_a_write(&ops) && !connection->worker->exiting) {
        pipe->fenced = server_retain(connection->server);
        pipe->fenced->fences++;
        pipe->fenced->fenced_at = now;
        pipe->stalled_until = network_stalls ? now + draw(FENCE_SENDS_FOR) : 0;
        event_at(now + FENCE_SENDS_FOR, stop_sending, pipe);
    }
    if (connection->terms.carries_traffic && op_queue_length(&ops) > 0)
        server_note_failure(connection->server, failure, op_queue_first(&ops)->queued_at, now);
    connection->ops = (struct op_queue){0};
    connection_hang_up(connection);
    while (op_queue_length(&ops) > 0) {
        struct op *op = op_queue_take(&ops);
        op->failure = failure;
        op->may_have_run = was_open;
        op_return(op, connection, NULL);
    }
    op_queue_free(&ops);
}

void connection_preconnect(struct connection *connection)
{
    (void)connection;
}

void connections_time_out(struct worker *worker)
{
    struct connection *connection;
    LIST_FOREACH (connection, &worker->connections, in_worker) {
        if (worker->now >= deadline_of(connection))
            connection_fail(connection, FAILURE_TIMEOUT);
        connection_mark_dirty(connection);
    }
}

bool connections_fail_all(struct worker *worker)
{
    bool any = false;
    struct connection *connection;
    LIST_FOREACH (connection, &worker->connections, in_worker) {
        any |= !connection_is_idle(connection);
        connection_fail(connection, FAILURE_CLOSED);
    }
    return any;
}

void connections_free_all(struct worker *worker)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, in_worker);
        upstream_release(connection->upstream);
        free(connection);
    }
    LIST_INIT(&worker->connections);
}

/* ---- jobs/scan.h: the listing is made at once, and handed over bit by bit */

struct scan {
    struct listed_item items[CACHE_ITEMS_MAX];
    uint32_t count;
    bool has_failed;
};

struct scan *scan_start(struct server *server, struct config *config, const struct pool_config *settings,
                        const char *spool_directory, const struct scan_filter *filter)
{
    const struct cache *cache = &caches[cache_with_id(server->id)];
    struct scan *scan = memory_allocate(sizeof *scan);
    (void)config, (void)settings, (void)spool_directory;
    scan->count = 0;
    scan->has_failed = cache->is_dead || cache->is_frozen;
    for (const struct item *item = cache->items; item < cache->items + cache->item_count; item++) {
        if (scan->has_failed || slice_starts_with(item_key(item), KEY_RESERVED) ||
            !filter->wants(filter, item_key(item), item->token))
            continue;
        scan->items[scan->count] =
            (struct listed_item){{.token = item->token}, (uint8_t)item->key_length, ""};
        slice_write(scan->items[scan->count++].key, item_key(item));
    }
    return scan;
}

bool scan_take(struct scan *scan, struct listed_item *item)
{
    if (scan->count == 0 || one_in(2))
        return false;
    *item = scan->items[--scan->count];
    return true;
}

struct scan_progress scan_progress(struct scan *scan)
{
    return (struct scan_progress){scan->has_failed  ? SCAN_FAILED
                                  : scan->count > 0 ? SCAN_RUNNING
                                                    : SCAN_ENDED,
                                  0, "it does not answer"};
}

void scan_free(struct scan *scan)
{
    free(scan);
}
