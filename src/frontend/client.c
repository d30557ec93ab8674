#include "frontend/client.h"

#include "backend/free_list.h"
#include "base/log.h"
#include "frontend/batch_delay.h"
#include "frontend/budget.h"
#include "frontend/cork.h"
#include "frontend/dispatch.h"
#include "frontend/queue.h"
#include "frontend/served.h"
#include "frontend/terms.h"
#include "frontend/workers.h"
#include "net/send_batch.h"

/* How long a client that has only just connected to a stopping pool has to send its first request. */
#define FIRST_REQUEST_GRACE (500 * MILLISECOND)

/* Reading goes on for this far past a request that must wait, so a short wait costs no epoll_ctl. */
enum { READ_AHEAD = 64 << 10 };
enum { LARGE_READ = 16 << 10, LONG_QUEUE = 64 };

static void finish(struct client *client, enum client_close reason)
{
    if (!client->finishing)
        client->close_reason = reason;
    client->finishing = true;
    client_mark_dirty(client);
}

void client_dismiss(struct client *client, enum client_close reason)
{
    finish(client, reason);
    client->close_reason = reason;
    client->dismissed = true;
}

static bool has_quit(const struct client *client)
{
    return client->dismissed || client_is_closed(client);
}

static void serve(struct client *client, struct buffer *input)
{
    const struct pool_config *settings = client->listener->settings;
    struct reader_limits limits = {settings->max_line_length, settings->max_value_size};
    struct slice rest = buffer_bytes(input);
    struct request request;
    if (client->reader.locked &&
        settings->client_login.accounts.count == 0) /* a reload has opened the pool */
        client->awaits_login = client->reader.locked = false;
    if (!client->queue.blocker) /* or the request that is held back would lose its wait */
        client->queue.read_at = (uint32_t)client->frontend->worker.now;
    if (client->frontend->is_observed && !client->peer)
        served_identify(client);
    while (!has_quit(client)) {
        if (reader_may_be_at_gets(&client->reader, rest))
            dispatch_gets(client, &rest, limits);
        if (!queue_has_room(client) || !reader_next(&client->reader, &rest, limits, &request))
            break;
        if (client->frontend->abandoned > 0 && request.form.writes && budget_is_exhausted(client->frontend))
            client_close(client, CLOSE_MEMORY);
        else
            dispatch_request(client, &request);
    }
    queue_end_batch(&client->queue);
    if (has_quit(client))
        rest.length = 0;
    client->waiting = rest.length > 0 && !queue_has_room(client);
    free_list_keep(input, &client->input, rest);
    if (rest.length > 0 || client->queue.bytes > 0 || client->queue.copies > 0 || client->parent.holds > 0 ||
        client->held > 0)
        client_mark_dirty(client);
}

static ssize_t receive(struct client *client)
{
    ssize_t count;
    struct buffer *input = free_list_receive(&client->frontend->worker, &client->stream, &client->input,
                                             client->reader.needed, &count);
    if (count > 0) {
        client->has_spoken = true;
        counter_add(&client->listener->counters.bytes_received, (uint64_t)count);
    }
    serve(client, input);
    if (count == STREAM_ENDED)
        finish(client, CLOSE_EOF);
    else if (count == STREAM_FAILED)
        client_close(client, stream_tls_problem(&client->stream) ? CLOSE_TLS : CLOSE_ERROR);
    if (count >= LARGE_READ ||
        client->queue.copies >= LONG_QUEUE) { /* one turn may read from thousands of clients */
        budget_count_client(client);
        budget_enforce(client->frontend);
    }
    return count;
}

static bool is_between_requests(const struct client *client)
{
    return (buffer_length(&client->input) == 0 && reader_is_idle(&client->reader)) || client->waiting;
}

static void on_event(int socket, short events, void *context)
{
    struct client *client = context;
    (void)socket;
    client->frontend->worker.now = clock_now();
    batch_delay_note_client(client->frontend);
    if (events & EV_WRITE) {
        client->socket_full = false;
        client_mark_dirty(client);
    }
    if (events & EV_READ && receive(client) > 0 && client->listener->stopped && is_between_requests(client))
        finish(client, CLOSE_STOPPED);
}

void client_open(struct frontend *frontend, struct listener *listener, int socket)
{
    struct client *client = memory_zeroed(1, sizeof *client);
    client->frontend = frontend;
    client->listener = &listener->per_worker[frontend->worker.index];
    terms_apply(client);
    const struct pool_config *settings = client->listener->settings;
    client->awaits_login = client->reader.locked = settings->client_login.accounts.count > 0;
    frontend->awaits_logins |= client->awaits_login;
    frontend->has_stopping_clients |= client->listener->stopped;
    client->opened_at = frontend->worker.now;
    client->queue.window = QUEUE_FIRST_WINDOW;
    LIST_INSERT_HEAD(&frontend->clients, client, in_worker);
    counter_add(&client->listener->counters.connections, 1);
    counter_add(&frontend->worker.connections_made, 1);
    stream_open(&client->stream, frontend->worker.base, socket, on_event, client);
    if (settings->client_login.tls)
        stream_secure(&client->stream, tls_accept(settings->client_login.tls, socket),
                      settings->tls_handshake_timeout * MILLISECOND);
    stream_watch(&client->stream, EV_READ);
}

/* Its buffers may be in use further up the stack, so they go when it is next flushed. */
void client_close(struct client *client, enum client_close reason)
{
    if (client_is_closed(client))
        return;
    const char *detail = stream_tls_problem(&client->stream);
    bool forced = reason == CLOSE_BUFFER || reason == CLOSE_MEMORY;
    log_write(forced ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, POOL_FORMAT "closed a client: %s%s%s",
              client->listener->settings->name, client_closes[reason].words, detail ? ": " : "",
              detail ? detail : "");
    /* Closing on unread input resets the connection, which could cost the client its last answers. */
    if (reason == CLOSE_STOPPED || client->dismissed)
        recv(client->stream.socket, NULL, INT_MAX, MSG_TRUNC);
    stream_close(&client->stream);
    counter_add(&client->listener->counters.closes[reason], 1);
    client->listener->listener->clients--;
    client_mark_dirty(client);
}

static void note_sent(struct client *client, ssize_t count, bool left_some)
{
    if (count < 0) {
        client_close(client, CLOSE_ERROR);
        return;
    }
    counter_add(&client->listener->counters.bytes_sent, (uint64_t)count);
    client->socket_full = left_some;
}

/* Returns what the socket did not take. */
static struct answer send_in_place(struct client *client, struct answer answer)
{
    struct slice pieces[] = {buffer_bytes(&client->output), answer.first, answer.second};
    ssize_t count = stream_send(&client->stream, pieces, COUNT_OF(pieces));
    note_sent(client, count, (size_t)count < pieces[0].length + answer_length(answer));
    for (size_t i = 0, left = (size_t)MAX(count, 0); i < COUNT_OF(pieces); i++) {
        size_t taken = MIN(left, pieces[i].length);
        pieces[i] = slice_skip(pieces[i], taken);
        left -= taken;
    }
    buffer_consume(&client->output, buffer_length(&client->output) - pieces[0].length);
    return (struct answer){pieces[1], pieces[2]};
}

void client_send_beyond_room(struct client *client, struct answer answer)
{
    if (answer_length(answer) >= SEND_IN_PLACE && !client->socket_full && !client_is_closed(client))
        answer = send_in_place(client, answer);
    if (answer_length(answer) == 0 || client_is_closed(client))
        return;
    if (!client->output.memory)
        free_list_lend_buffer(&client->frontend->worker, &client->output);
    buffer_commit(&client->output,
                  answer_write(buffer_reserve(&client->output, answer_length(answer)), answer));
}

static void free_when_answered(struct client *client)
{
    cork_end(client);
    buffer_free(&client->input);
    free_list_return_buffer(&client->frontend->worker, &client->output);
    split_queue_abandon(&client->splits);
    queue_discard_answers(client);
    budget_count_client(client);
    if (client->queue.first || client->dirty)
        return;
    LIST_REMOVE(client, in_worker);
    client->frontend->workers->clients--;
    listener_release(client->listener->listener);
    free(client->user);
    free(client->peer);
    free(client);
}

static bool is_worth_sending(const struct client *client)
{
    size_t length = buffer_length(&client->output);
    return length > 0 && !client->socket_full && !client_is_closed(client) &&
           ((client->has_whole_answer && !cork_is_worthwhile(client)) || length >= OUTPUT_BUFFER_SIZE / 2);
}

static void send_outputs(struct frontend *frontend, struct client **clients, size_t count)
{
    struct send sends[SEND_BATCH_MAX], *end = sends;
    for (size_t i = 0; i < count; i++)
        if (is_worth_sending(clients[i]))
            *end++ = (struct send){.stream = &clients[i]->stream, .output = &clients[i]->output};
    send_batch(frontend->worker.ring, sends, (size_t)(end - sends));
    for (const struct send *each = sends; each < end; each++)
        note_sent(CONTAINER_OF(each->stream, struct client, stream), each->result,
                  buffer_length(each->output) > 0);
}

/* What follows from the room that sending has made. */
static void settle(struct client *client)
{
    if (!LIST_EMPTY(&client->splits.waiting) && buffer_length(&client->output) < QUEUE_BYTES_MAX)
        split_queue_resume(&client->splits, client->queue.first);
    if (client->waiting && queue_has_room(client))
        serve(client, &client->input);
    bool sent_all = buffer_length(&client->output) == 0;
    if (sent_all) {
        client->has_whole_answer = client->output_is_due = false;
        cork_end(client);
    } else if (client->has_whole_answer && !client->output_is_due) {
        cork_begin(client);
    }
    if (sent_all && client->output.memory)
        free_list_return_buffer(&client->frontend->worker, &client->output);
    if (client->finishing && sent_all && !client->waiting && !client->queue.first)
        client_close(client, client->close_reason);
    budget_count_client(client);
    if (client_is_closed(client))
        return;
    bool reads = !client->finishing && (!client->waiting || buffer_length(&client->input) < READ_AHEAD);
    stream_watch(&client->stream, (short)((reads ? EV_READ : 0) | (client->socket_full ? EV_WRITE : 0)));
}

void clients_flush(struct frontend *frontend)
{
    struct client *next = frontend->dirty_clients;
    frontend->dirty_clients = NULL;
    while (next) {
        struct client *clients[SEND_BATCH_MAX];
        size_t count = 0;
        for (; next && count < SEND_BATCH_MAX; next = next->next_dirty) {
            next->dirty = false;
            clients[count++] = next;
        }
        send_outputs(frontend, clients, count);
        for (size_t i = 0; i < count; i++)
            if (!clients[i]->dirty) /* else it is in the worker's list again */
                (client_is_closed(clients[i]) ? free_when_answered : settle)(clients[i]);
    }
}

void clients_stop(struct frontend *frontend)
{
    struct client *client;
    frontend->has_stopping_clients = false;
    LIST_FOREACH (client, &frontend->clients, in_worker) {
        if (!client->listener->stopped || client->finishing || client_is_closed(client))
            continue;
        frontend->has_stopping_clients = true;
        if (!client->waiting)
            receive(client);
        if (is_between_requests(client) &&
            (client->has_spoken || frontend->worker.now > client->opened_at + FIRST_REQUEST_GRACE))
            finish(client, CLOSE_STOPPED);
    }
}

void clients_time_out(struct frontend *frontend)
{
    struct client *client;
    frontend->awaits_logins = false;
    LIST_FOREACH (client, &frontend->clients, in_worker) {
        if (!client->awaits_login || client_is_closed(client))
            continue;
        const struct pool_config *settings = client->listener->settings;
        frontend->awaits_logins = true;
        if (settings->client_login.accounts.count > 0 && settings->login_timeout > 0 &&
            frontend->worker.now > client->opened_at + settings->login_timeout * MILLISECOND)
            client_close(client, CLOSE_LOGIN);
    }
}

void clients_close_all(struct frontend *frontend)
{
    struct client *client;
    LIST_FOREACH (client, &frontend->clients, in_worker)
        client_close(client, CLOSE_STOPPED);
}
