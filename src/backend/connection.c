#include "backend/connection.h"

#include "backend/fence.h"
#include "backend/lanes.h"
#include "backend/match.h"
#include "backend/sharing.h"
#include "backend/token.h"
#include "base/log.h"
#include "net/send_batch.h"
#include "net/socket.h"
#include "protocol/login.h"

#include <errno.h>

enum { BEHIND_FACTOR = 2, WAITING_OUTPUT_MAX = 8 << 10, EMPTY_BUFFER_MAX = 4 << 20 };

static enum failure failure_of_errno(int error)
{
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM)
        return FAILURE_NO_SOCKET;
    if (error == ECONNREFUSED || error == ENOENT || error == EAGAIN)
        return FAILURE_REFUSED;
    if (error == EPROTO)
        return FAILURE_TLS;
    return error == ETIMEDOUT ? FAILURE_TIMEOUT : error == ECONNRESET ? FAILURE_CLOSED : FAILURE_UNREACHABLE;
}

/* Brings the worker's count of what it holds up to date. */
static void count_memory(struct connection *connection)
{
    uint64_t held = connection->output.end + connection->input.end +
                    op_queue_length(&connection->ops) * sizeof(struct op);
    counter_add(&connection->worker->held, held - connection->held);
    connection->held = held;
}

static bool has_sent_a_write(const struct connection *connection)
{
    for (size_t i = 0; i < op_queue_length(&connection->ops); i++) {
        const struct op *op = op_queue_at(&connection->ops, i);
        if (op->form.writes && op->offset < connection->sent)
            return true;
    }
    return false;
}

static void close_connection(struct connection *connection, bool fenced)
{
    if (connection->state == CONNECTION_OPEN)
        counter_add(&connection->counters->connections_closed, 1);
    if (fenced)
        fence_raise(connection->worker, connection->server, stream_detach(&connection->stream));
    else
        stream_close(&connection->stream);
    buffer_free(&connection->input);
    connection->pace = connection->needed = connection->merged = connection->trial.passed = 0;
    connection->awaits_end = false;
    connection->batch_bytes = 0;
    sharing_note_close(connection);
    connection->state = CONNECTION_CLOSED;
}

static void disconnect(struct connection *connection, bool fenced)
{
    close_connection(connection, fenced);
    connection->output = (struct buffer){0};
    connection->ops = (struct op_queue){0};
    connection->sent = 0;
    connection->is_checked = false;
    connection->trial = (struct trial){0};
    count_memory(connection);
}

/* After a trial, when all that waits is yet to be sent. */
static void reconnect(struct connection *connection)
{
    close_connection(connection, false);
    connection_mark_dirty(connection);
}

static bool is_servers_fault(enum failure failure)
{
    return failure != FAILURE_NO_SOCKET && failure != FAILURE_UNSUPPORTED && failure != FAILURE_MEMORY;
}

static void count_failure(struct connection *connection, enum failure failure, uint64_t began)
{
    struct server *server = connection->server;
    counter_add(&connection->counters->connection_failures[failure], 1);
    log_info(SERVER_FORMAT "failed: %s", connection->settings->name, server_label(server).name,
             failures[failure].words);
    if (is_servers_fault(failure))
        server_note_failure(server, failure, began, connection->worker->now);
}

void connection_fail(struct connection *connection, enum failure failure)
{
    struct op_queue ops = connection->ops;
    const struct op *first = op_queue_first(&ops);
    uint64_t sent = failure == FAILURE_FULL ? 0 : connection->sent; /* a full server reads nothing */
    bool was_idle = failure == FAILURE_CLOSED && (!first || (first->offset >= sent && sent > 0));
    /* A server that will not take one more connection may be serving the others well. */
    bool is_refused_lane = connection->lane_number > 0 && connection->pace == 0;
    if (is_refused_lane && first)
        lanes_note_refusal(connection->first_lane);
    sharing_note_failure(connection);
    connection->tls_problem = stream_tls_problem(&connection->stream);
    buffer_free(&connection->output);
    disconnect(connection, failure != FAILURE_CLOSED && sent > 0 && connection->state == CONNECTION_OPEN &&
                               connection->settings->stale_protection && has_sent_a_write(connection));
    if (!was_idle && !is_refused_lane && connection->terms.carries_traffic && !connection->worker->exiting)
        count_failure(connection, failure, first ? first->queued_at : connection->deadline.progress_at);
    while (op_queue_length(&ops) > 0) {
        struct op *op = op_queue_take(&ops);
        counter_add(&connection->counters->failed[failure], 1);
        op->failure = failure;
        op->may_have_run = op->offset < sent && !op->skipped;
        if (is_refused_lane && failure != FAILURE_MEMORY && !(op->form.writes && op->may_have_run)) {
            op->failure = FAILURE_REFUSED; /* so that it is tried again, on the first lane */
            op->may_have_run = false;
        }
        op->skipped = false;
        connection->worker->answering = connection->server;
        op_return(op, connection, NULL);
        connection->worker->answering = NULL;
    }
    op_queue_free(&ops);
}

void connection_mark_dirty(struct connection *connection)
{
    if (!connection->dirty) {
        connection->dirty = true;
        connection->next_dirty = connection->worker->dirty_connections;
        connection->worker->dirty_connections = connection;
    }
}

uint64_t connection_deadline(const struct connection *connection)
{
    const struct op *first = op_queue_first(&connection->ops);
    return first && connection->terms.timeout > 0
               ? deadline_time(&connection->deadline, first->queued_at, connection->terms.timeout)
               : UINT64_MAX;
}

uint64_t connection_end_of(const struct connection *connection, size_t index)
{
    return index + 1 < op_queue_length(&connection->ops)
               ? op_queue_at(&connection->ops, index + 1)->offset
               : connection->sent + buffer_length(&connection->output);
}

static void note_hang_up(struct connection *connection, enum failure failure)
{
    if (trial_excuses_hang_up(connection))
        reconnect(connection);
    else
        connection_fail(connection, failure);
}

/* A full server says so before any reply. */
static enum failure failure_of_input(const struct connection *connection, enum failure otherwise)
{
    struct slice input = buffer_bytes(&connection->input);
    if (slice_starts_with(input, LOGIN_MISSING))
        return FAILURE_LOGIN;
    return connection->pace == 0 && slice_equals(input, REPLY_TOO_MANY_CONNECTIONS) ? FAILURE_FULL
                                                                                    : otherwise;
}

static uint64_t oldest_queued_at(const struct connection *connection)
{
    return connection_is_idle(connection) ? 0 : op_queue_first(&connection->ops)->queued_at;
}

/* Ops that were queued at one time are one client's batch. */
static void measure_batch(struct connection *connection, uint64_t batch, size_t count)
{
    connection->batch_bytes = oldest_queued_at(connection) == batch ? connection->batch_bytes + count : 0;
    if (MAX(connection->batch_bytes, connection->needed) >= LONG_TRANSFER &&
        connection->terms.carries_traffic && !connection_is_idle(connection))
        lanes_note_transfer(connection);
}

static void receive(struct connection *connection)
{
    ssize_t count;
    op_queue_prefetch(&connection->ops);
    struct buffer *input = free_list_receive(connection->worker, &connection->stream, &connection->input,
                                             connection->needed, &count);
    struct slice rest = buffer_bytes(input);
    size_t length = rest.length;
    uint64_t batch = oldest_queued_at(connection);
    bool fits =
        count <= 0 || (connection->trial.step == TRIAL_NONE ? match_replies : trial_match)(connection, &rest);
    free_list_keep(input, &connection->input, rest);
    if (count > 0) {
        counter_add(&connection->counters->bytes_received, (uint64_t)count);
        deadline_note_input(&connection->deadline, (size_t)count, rest.length < length,
                            connection->worker->now);
    }
    if (buffer_length(&connection->output) > 0)
        connection_mark_dirty(connection);
    if (!fits) {
        connection_fail(connection, failure_of_input(connection, FAILURE_BAD_REPLY));
    } else if (connection->trial.step == TRIAL_SPOILED) {
        connection->trial.step = TRIAL_NONE;
        reconnect(connection);
    } else if (count < 0) {
        note_hang_up(connection, stream_tls_problem(&connection->stream) ? FAILURE_TLS : FAILURE_CLOSED);
    } else {
        measure_batch(connection, batch, (size_t)count);
    }
    count_memory(connection);
}

static void become_open(struct connection *connection)
{
    connection->state = CONNECTION_OPEN;
    counter_add(&connection->counters->connections_opened, 1);
    counter_add(&connection->worker->connections_made, 1);
    connection_mark_dirty(connection);
}

/* Requests wait for the login's outcome, since a server that refused it would try each `set` as another. */
static void finish_connecting(struct connection *connection)
{
    struct slice login = buffer_bytes(&connection->settings->server_login.command);
    int error = stream_error(&connection->stream);
    if (error != 0) {
        connection_fail(connection, failure_of_errno(error));
    } else if (login.length == 0) {
        become_open(connection);
    } else if (stream_send(&connection->stream, &login, 1) !=
               (ssize_t)login.length) { /* a new socket has room */
        connection_fail(connection, FAILURE_LOGIN);
    } else {
        connection->state = CONNECTION_LOGGING_IN;
        stream_watch(&connection->stream, EV_READ);
    }
}

static void finish_logging_in(struct connection *connection)
{
    ssize_t count = stream_receive(&connection->stream, &connection->input, REPLY_LINE_MAX);
    if (count < 0 || !slice_starts_with(LOGIN_ACCEPTED, buffer_bytes(&connection->input))) {
        connection_fail(connection, failure_of_input(connection, FAILURE_LOGIN));
    } else if (slice_equals(LOGIN_ACCEPTED, buffer_bytes(&connection->input))) {
        buffer_free(&connection->input);
        become_open(connection);
    }
}

static void on_event(int socket, short events, void *context)
{
    struct connection *connection = context;
    connection->worker->now = clock_now();
    (void)socket;
    if (connection->state != CONNECTION_OPEN) {
        (connection->state == CONNECTION_CONNECTING ? finish_connecting : finish_logging_in)(connection);
        return;
    }
    if (events & EV_WRITE)
        connection_mark_dirty(connection);
    if (events & EV_READ)
        receive(connection);
}

static void start_connecting(struct connection *connection)
{
    const struct server_login *login = &connection->settings->server_login;
    int socket = socket_connect(&connection->server->endpoint);
    deadline_note_progress(&connection->deadline, clock_now());
    if (socket < 0) {
        connection_fail(connection, failure_of_errno(errno));
        return;
    }
    connection->login_edition = login->edition;
    connection->state = CONNECTION_CONNECTING;
    stream_open(&connection->stream, connection->worker->base, socket, on_event, connection);
    if (login->tls) {
        struct server_label label = server_label(connection->server);
        stream_secure(&connection->stream,
                      tls_connect(login->tls, socket, server_login_tls_name(login, label.address.host)), 0);
    }
    stream_watch(&connection->stream, EV_WRITE);
}

void connection_queue(struct connection *connection, struct op *op, const struct request *request)
{
    enum command command = request->form.command;
    if (connection->merged > 0 && connection->merged < MERGED_KEYS_MAX &&
        connection_join(connection, op, command, request->key))
        return;
    if (!connection->is_checked)
        token_check_for_restart(connection);
    char *out = buffer_reserve(&connection->output, REQUEST_LINE_MAX + request->value.length);
    op->offset = connection->sent + buffer_length(&connection->output);
    op->sent_as = command;
    buffer_commit(&connection->output, request_write(out, request));
    connection->merged = commands[command].syntax == SYNTAX_KEYS;
    connection_add_op(connection, op);
    if (trial_may_be_due(&connection->trial, command))
        trial_note(&connection->trial, op);
    count_memory(connection);
    connection_mark_dirty(connection);
}

void connection_send(struct connection *connection, struct op *op, const struct request *request)
{
    if (request->value.length >= LONG_TRANSFER && connection->terms.carries_traffic)
        lanes_expect_transfer(connection, op);
    if (connection->joins_max > 0)
        connection_queue(connection, op, request);
    else if (!sharing_has_hot_keys(connection) || !sharing_takes(connection, op, request))
        connection_queue(lanes_place(connection, op, request->key, NULL), op, request);
}

void connection_review_short_cut(struct connection *first)
{
    first->joins_max = first->lanes || sharing_has_hot_keys(first) ? 0 : MERGED_KEYS_MAX - 1;
}

/* The server's time starts when it has the oldest request, and the worker may have been paused since the turn
 * began. */
static void note_sent(struct connection *connection, uint64_t count, uint64_t now)
{
    const struct op *first = op_queue_first(&connection->ops);
    if (count > 0 && first && first->offset + first->length >= connection->sent)
        deadline_note_progress(&connection->deadline, now);
    connection->merged = 0;
    connection->sent += count;
    counter_add(&connection->counters->bytes_sent, count);
    if (connection->output.capacity > EMPTY_BUFFER_MAX && buffer_length(&connection->output) == 0)
        buffer_free(&connection->output);
    count_memory(connection);
}

bool connection_send_until(struct connection *connection, uint64_t end)
{
    struct slice bytes = {buffer_bytes(&connection->output).data, end - connection->sent};
    ssize_t count = bytes.length > 0 ? stream_send(&connection->stream, &bytes, 1) : 0;
    if (count < 0) {
        note_hang_up(connection, FAILURE_CLOSED);
        return false;
    }
    buffer_consume(&connection->output, (size_t)count);
    note_sent(connection, (uint64_t)count, clock_now());
    stream_watch(&connection->stream, connection->sent < end ? EV_READ | EV_WRITE : EV_READ);
    return connection->sent == end;
}

/* All earlier replies have come, so the socket has room. */
void connection_interject(struct connection *connection, struct slice line)
{
    if (stream_send(&connection->stream, &line, 1) == (ssize_t)line.length)
        stream_watch(&connection->stream, EV_READ);
    else
        connection_fail(connection, FAILURE_CLOSED);
}

static struct connection *connection_of(const struct send *each)
{
    return CONTAINER_OF(each->stream, struct connection, stream);
}

static void send_outputs(struct worker *worker, struct send *sends, size_t count)
{
    send_batch(worker->ring, sends, count);
    uint64_t now = clock_now();
    for (const struct send *each = sends; each < sends + count; each++) {
        struct connection *connection = connection_of(each);
        note_sent(connection, (uint64_t)MAX(each->result, 0), now);
        stream_watch(&connection->stream,
                     buffer_length(&connection->output) > 0 ? EV_READ | EV_WRITE : EV_READ);
    }
    /* Only now, since a failure queues requests on the other connections. */
    for (const struct send *each = sends; each < sends + count; each++)
        if (each->result < 0)
            connection_fail(connection_of(each), FAILURE_CLOSED);
}

/* A server that is well behind would not come to more requests any sooner, and each send costs it a read.
 * So a little output waits for the next reply. One that is merely far away is never behind. */
static bool can_wait(const struct connection *connection)
{
    const struct op *first = op_queue_first(&connection->ops);
    return !(connection->stream.watching & EV_WRITE) && connection->pace > 0 && first &&
           first->offset < connection->sent &&
           connection->worker->now - first->queued_at > BEHIND_FACTOR * connection->pace &&
           buffer_length(&connection->output) < WAITING_OUTPUT_MAX;
}

void connections_flush(struct worker *worker)
{
    struct connection *next = worker->dirty_connections;
    worker->dirty_connections = NULL;
    while (next) {
        struct send sends[SEND_BATCH_MAX];
        size_t count = 0;
        for (struct connection *connection; count < SEND_BATCH_MAX && (connection = next);) {
            next = connection->next_dirty;
            connection->dirty = false;
            if (connection->state == CONNECTION_OPEN && connection->trial.is_needed)
                trial_send(connection);
            else if (connection->state == CONNECTION_OPEN && buffer_length(&connection->output) > 0 &&
                     !can_wait(connection))
                sends[count++] = (struct send){.stream = &connection->stream, .output = &connection->output};
            else if (connection->state == CONNECTION_OPEN)
                stream_watch(&connection->stream, EV_READ);
            else if (connection->state == CONNECTION_CLOSED && !connection_is_idle(connection))
                start_connecting(connection);
            count_memory(connection);
            worker_wake_by(worker, connection_deadline(connection));
        }
        send_outputs(worker, sends, count);
    }
}

void connection_hang_up(struct connection *connection)
{
    buffer_free(&connection->output);
    op_queue_free(&connection->ops);
    disconnect(connection, false);
}

void connection_preconnect(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED && connection_is_idle(connection))
        start_connecting(connection);
}
