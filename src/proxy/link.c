#include "proxy/link.h"

#include "base/log.h"
#include "base/socket.h"
#include "base/volley.h"
#include "fleet/health.h"
#include "protocol/login.h"
#include "proxy/budget.h"
#include "proxy/fence.h"
#include "proxy/match.h"
#include "proxy/outcome.h"
#include "proxy/spares.h"

#include <errno.h>

enum {
    BEHIND_FACTOR = 2,
    WAITING_OUTPUT_MAX = 8 << 10,
    IDLE_BUFFER_MAX = 64 << 10,
    EMPTY_BUFFER_MAX = 4 << 20
};

enum failure link_failure_of_errno(int error)
{
    if (error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM)
        return FAILURE_NO_SOCKET;
    if (error == ECONNREFUSED || error == ENOENT || error == EAGAIN)
        return FAILURE_REFUSED;
    if (error == EPROTO)
        return FAILURE_TLS;
    return error == ETIMEDOUT ? FAILURE_TIMEOUT : error == ECONNRESET ? FAILURE_CLOSED : FAILURE_UNREACHABLE;
}

bool link_dial(struct stream *stream, const struct pool *pool, const struct server *server,
               struct event_base *base, event_callback_fn callback, void *context)
{
    const struct pass *pass = &pool->settings->pass;
    int socket = socket_connect(&server->endpoint);
    if (socket < 0)
        return false;
    stream_open(stream, base, socket, callback, context);
    if (pass->tls)
        stream_secure(stream, tls_connect(pass->tls, socket, pass_tls_name(pass, server->address.host)), 0);
    stream_watch(stream, EV_WRITE);
    return true;
}

static bool is_idle(const struct link *link)
{
    return convoy_length(&link->slots) == 0;
}

static bool has_sent_a_write(const struct link *link)
{
    for (size_t i = 0; i < convoy_length(&link->slots); i++) {
        const struct slot *slot = convoy_at(&link->slots, i);
        if (slot->form.writes && slot->offset < link->sent)
            return true;
    }
    return false;
}

static void close_connection(struct link *link, bool fenced)
{
    if (link->state == LINK_OPEN)
        counter_add(&link->counters->links_closed, 1);
    if (fenced)
        fence_raise(link->worker, link->server, stream_detach(&link->stream));
    else
        stream_close(&link->stream);
    buffer_free(&link->input);
    link->pace = link->needed = link->merged = link->trial.passed = 0;
    link->awaits_end = false;
    link->state = LINK_CLOSED;
}

static void disconnect(struct link *link, bool fenced)
{
    close_connection(link, fenced);
    link->output = (struct buffer){0};
    link->slots = (struct convoy){0};
    link->sent = 0;
    link->trial = (struct trial){0};
    budget_count_link(link);
}

/* After a trial, when all that waits is yet to be sent. */
static void reconnect(struct link *link)
{
    close_connection(link, false);
    link_mark_dirty(link);
}

static bool is_servers_fault(enum failure failure)
{
    return failure != FAILURE_NO_SOCKET && failure != FAILURE_UNSUPPORTED && failure != FAILURE_MEMORY;
}

void link_fail(struct link *link, enum failure failure)
{
    struct convoy slots = link->slots;
    const struct slot *first = convoy_first(&slots);
    struct buffer unsent = link->output;
    uint64_t sent = link->sent;
    bool was_idle = failure == FAILURE_CLOSED && (!first || (first->offset >= sent && sent > 0));
    disconnect(link, failure != FAILURE_CLOSED && link->state == LINK_OPEN &&
                         link->pool->settings->stale_protection && has_sent_a_write(link));

    if (!was_idle && !link->worker->exiting) {
        counter_add(&link->counters->link_failures[failure], 1);
        log_info(SERVER_FORMAT "failed: %s", SERVER_ARGUMENTS(link->pool, link->server),
                 failures[failure].words);
        if (is_servers_fault(failure))
            health_traffic_failed(link->pool, link->server, failure, link->worker->now);
    }
    while (convoy_length(&slots) > 0) {
        struct slot *slot = convoy_take(&slots);
        counter_add(&link->counters->failed[failure], 1);
        outcome_failed(link, slot, failure,
                       slot->offset < sent ? SLICE("")
                                           : slice_skip(buffer_bytes(&unsent), slot->offset - sent));
    }
    buffer_free(&unsent);
    convoy_free(&slots);
}

void link_mark_dirty(struct link *link)
{
    if (!link->dirty) {
        link->dirty = true;
        link->next_dirty = link->worker->dirty_links;
        link->worker->dirty_links = link;
    }
}

static uint64_t deadline_of(const struct link *link)
{
    uint32_t timeout = link->pool->settings->timeout;
    const struct slot *first = convoy_first(&link->slots);
    return first && timeout > 0 ? first->queued_at + timeout * MILLISECOND : UINT64_MAX;
}

void links_time_out(struct worker *worker)
{
    struct link *link;
    LIST_FOREACH (link, &worker->links, in_worker) {
        if (worker->now >= deadline_of(link))
            link_fail(link, FAILURE_TIMEOUT);
        worker_wake_by(worker, deadline_of(link));
    }
}

static void note_hang_up(struct link *link, enum failure failure)
{
    if (trial_excuses_hang_up(link))
        reconnect(link);
    else
        link_fail(link, failure);
}

static void receive(struct link *link)
{
    ssize_t count;
    convoy_prefetch(&link->slots);
    struct buffer *input = spares_receive(link->worker, &link->stream, &link->input, link->needed, &count);
    struct slice rest = buffer_bytes(input);
    bool fits = count <= 0 || (link->trial.step == TRIAL_NONE ? match_replies : trial_match)(link, &rest);
    spares_keep(input, &link->input, rest);
    if (count > 0)
        counter_add(&link->counters->bytes_received, (uint64_t)count);
    if (buffer_length(&link->output) > 0)
        link_mark_dirty(link);
    if (!fits) {
        link_fail(link, link->trial.step == TRIAL_FAILED ? FAILURE_UNSUPPORTED : FAILURE_BAD_REPLY);
    } else if (link->trial.step == TRIAL_SPOILED) {
        link->trial.step = TRIAL_NONE;
        reconnect(link);
    } else if (count < 0) {
        note_hang_up(link, stream_tls_problem(&link->stream) ? FAILURE_TLS : FAILURE_CLOSED);
    }
    budget_count_link(link);
}

static void become_open(struct link *link)
{
    link->state = LINK_OPEN;
    counter_add(&link->counters->links_opened, 1);
    link_mark_dirty(link);
}

/* Requests wait for the login's outcome, since a server that refused it would try each `set` as another. */
static void finish_connecting(struct link *link)
{
    struct slice login = buffer_bytes(&link->pool->settings->pass.login);
    int error = stream_error(&link->stream);
    if (error != 0) {
        link_fail(link, link_failure_of_errno(error));
    } else if (login.length == 0) {
        become_open(link);
    } else if (stream_send(&link->stream, &login, 1) != (ssize_t)login.length) { /* a new socket has room */
        link_fail(link, FAILURE_LOGIN);
    } else {
        link->state = LINK_LOGGING_IN;
        stream_watch(&link->stream, EV_READ);
    }
}

static void finish_logging_in(struct link *link)
{
    ssize_t count = stream_receive(&link->stream, &link->input, REPLY_LINE_MAX);
    if (count < 0 || !slice_starts_with(LOGIN_ACCEPTED, buffer_bytes(&link->input))) {
        link_fail(link, FAILURE_LOGIN);
    } else if (slice_equals(LOGIN_ACCEPTED, buffer_bytes(&link->input))) {
        buffer_free(&link->input);
        become_open(link);
    }
}

static void on_event(int socket, short events, void *context)
{
    struct link *link = context;
    link->worker->now = clock_now();
    (void)socket;
    if (link->state != LINK_OPEN) {
        (link->state == LINK_CONNECTING ? finish_connecting : finish_logging_in)(link);
        return;
    }
    if (events & EV_WRITE)
        link_mark_dirty(link);
    if (events & EV_READ)
        receive(link);
}

static void start_connecting(struct link *link)
{
    link->pass_edition = link->pool->settings->pass.edition;
    if (link_dial(&link->stream, link->pool, link->server, link->worker->base, on_event, link))
        link->state = LINK_CONNECTING;
    else
        link_fail(link, link_failure_of_errno(errno));
}

static void add_command(struct link *link, struct slot *slot, const char *end)
{
    slot->offset = link->sent + buffer_length(&link->output);
    buffer_commit(&link->output, end);
    link->merged = commands[slot->form.command].syntax == SYNTAX_KEYS;
    link_add_slot(link, slot);
    if (trial_concerns(slot->form.command))
        trial_note(&link->trial, slot);
    budget_count_link(link);
    link_mark_dirty(link);
}

void link_send(struct link *link, struct slot *slot, const struct request *request)
{
    if (link_merge(link, slot, request->key))
        return;
    char *out = buffer_reserve(&link->output, REQUEST_LINE_MAX + request->value.length);
    add_command(link, slot, request_write(out, request));
}

void link_send_keyless(struct link *link, struct slot *slot)
{
    char *out =
        slice_write(buffer_reserve(&link->output, REQUEST_LINE_MAX), commands[slot->form.command].name);
    if (slot->key_length > 0)
        out = slice_write(slice_write(out, SLICE(" ")), slot_key(slot));
    add_command(link, slot, slice_write(out, SLICE("\r\n")));
}

static void note_sent(struct link *link, uint64_t count)
{
    link->merged = 0;
    link->sent += count;
    counter_add(&link->counters->bytes_sent, count);
    if (link->output.capacity > EMPTY_BUFFER_MAX && buffer_length(&link->output) == 0)
        buffer_free(&link->output);
    budget_count_link(link);
}

bool link_send_until(struct link *link, uint64_t end)
{
    struct slice bytes = {buffer_bytes(&link->output).data, end - link->sent};
    ssize_t count = bytes.length > 0 ? stream_send(&link->stream, &bytes, 1) : 0;
    if (count < 0) {
        note_hang_up(link, FAILURE_CLOSED);
        return false;
    }
    buffer_consume(&link->output, (size_t)count);
    note_sent(link, (uint64_t)count);
    stream_watch(&link->stream, link->sent < end ? EV_READ | EV_WRITE : EV_READ);
    return link->sent == end;
}

/* All earlier replies have come, so the socket has room. */
void link_interject(struct link *link, struct slice line)
{
    if (stream_send(&link->stream, &line, 1) == (ssize_t)line.length)
        stream_watch(&link->stream, EV_READ);
    else
        link_fail(link, FAILURE_CLOSED);
}

static struct link *link_of(const struct shot *shot)
{
    return CONTAINER_OF(shot->stream, struct link, stream);
}

static void send_outputs(struct worker *worker, struct shot *shots, size_t count)
{
    volley_fire(worker->ring, shots, count);
    for (const struct shot *shot = shots; shot < shots + count; shot++) {
        struct link *link = link_of(shot);
        note_sent(link, (uint64_t)MAX(shot->result, 0));
        stream_watch(&link->stream, buffer_length(&link->output) > 0 ? EV_READ | EV_WRITE : EV_READ);
    }
    /* Only now, since a failure queues requests on the other links. */
    for (const struct shot *shot = shots; shot < shots + count; shot++)
        if (shot->result < 0)
            link_fail(link_of(shot), FAILURE_CLOSED);
}

/* A server that is well behind would not come to more requests any sooner, and each send costs it a read.
 * So a little output waits for the next reply. One that is merely far away is never behind. */
static bool can_wait(const struct link *link)
{
    const struct slot *first = convoy_first(&link->slots);
    return !(link->stream.watching & EV_WRITE) && link->pace > 0 && first && first->offset < link->sent &&
           link->worker->now - first->queued_at > BEHIND_FACTOR * link->pace &&
           buffer_length(&link->output) < WAITING_OUTPUT_MAX;
}

void links_flush(struct worker *worker)
{
    struct link *next = worker->dirty_links;
    worker->dirty_links = NULL;
    while (next) {
        struct shot shots[VOLLEY_MAX];
        size_t count = 0;
        for (struct link *link; count < VOLLEY_MAX && (link = next);) {
            next = link->next_dirty;
            link->dirty = false;
            if (link->state == LINK_OPEN && link->trial.is_needed)
                trial_send(link);
            else if (link->state == LINK_OPEN && buffer_length(&link->output) > 0 && !can_wait(link))
                shots[count++] = (struct shot){.stream = &link->stream, .output = &link->output};
            else if (link->state == LINK_OPEN)
                stream_watch(&link->stream, EV_READ);
            else if (link->state == LINK_CLOSED && !is_idle(link))
                start_connecting(link);
            budget_count_link(link);
            worker_wake_by(worker, deadline_of(link));
        }
        send_outputs(worker, shots, count);
    }
}

struct link *link_create(struct worker *worker, struct pool *pool, struct server *server)
{
    struct link *link = memory_zeroed(1, sizeof *link);
    link->worker = worker;
    link->pool = pool_retain(pool);
    link->server = server_retain(server);
    link->counters = &server->lanes[worker->index].counters;
    link->stream.socket = -1;
    LIST_INSERT_HEAD(&worker->links, link, in_worker);
    return server->lanes[worker->index].link = link;
}

static void hang_up(struct link *link)
{
    buffer_free(&link->output);
    convoy_free(&link->slots);
    disconnect(link, false);
}

static void link_free(struct link *link)
{
    INVARIANT(is_idle(link) && !link->dirty);
    hang_up(link);
    link->server->lanes[link->worker->index].link = NULL;
    LIST_REMOVE(link, in_worker);
    server_release(link->server);
    pool_release(link->pool);
    free(link);
}

void links_preconnect(struct worker *worker, struct pool *pool)
{
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));)
        if (!server_is_down(server) && link_to(worker, pool, server)->state == LINK_CLOSED)
            start_connecting(link_to(worker, pool, server));
}

static void renew(struct link *link)
{
    hang_up(link);
    if (link->pool->settings->preconnect)
        start_connecting(link);
}

static void free_large_buffers(struct link *link)
{
    if (link->output.capacity > IDLE_BUFFER_MAX && buffer_length(&link->output) == 0)
        buffer_free(&link->output);
    if (link->slots.row.capacity > IDLE_BUFFER_MAX && is_idle(link))
        convoy_free(&link->slots);
}

void links_tidy(struct worker *worker)
{
    for (struct link *link = LIST_FIRST(&worker->links), *next; link; link = next) {
        next = LIST_NEXT(link, in_worker);
        link->pace += link->pace / 8; /* in case the way has become longer */
        free_large_buffers(link);
        if (!is_idle(link) || link->dirty)
            continue;
        if (link->server->departed || link->pool->stopped)
            link_free(link);
        else if (link->state != LINK_CLOSED && link->pass_edition != link->pool->settings->pass.edition)
            renew(link);
    }
}

bool links_fail_all(struct worker *worker)
{
    bool any = false;
    struct link *link;
    LIST_FOREACH (link, &worker->links, in_worker) {
        any |= !is_idle(link);
        link_fail(link, FAILURE_CLOSED);
    }
    return any;
}

void links_free_all(struct worker *worker)
{
    for (struct link *link = LIST_FIRST(&worker->links), *next; link; link = next) {
        next = LIST_NEXT(link, in_worker);
        link_free(link);
    }
}
