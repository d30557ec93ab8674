#include "simulation/clients.h"

#include "base/number.h"
#include "protocol/cas.h"
#include "protocol/meta.h"
#include "routing/route.h"
#include "simulation/events.h"
#include "simulation/history.h"

enum { PIPELINE_MAX = 4, LIMITER = KEY_COUNT - 1, LIMITER_SECONDS = 2 };

/* Servers count whole seconds, each by its own clock, so each copy of a copy can live a second longer. */
#define LIMITER_LIVES_AT_MOST ((LIMITER_SECONDS + 3) * SECOND)

struct command_sent {
    struct op *op; /* NULL if the place is free */
    enum command command;
    uint32_t key;
    uint64_t value, began;
    struct write_entry *entry;
    uint64_t due; /* of a delayed flush */
};

struct client {
    struct parent parent;
    struct proxy *proxy;
    uint32_t worker;
    struct command_sent sent[PIPELINE_MAX];
    uint32_t sent_count;
    bool is_flushing;
    uint64_t tokens[KEY_COUNT];
};

struct client_tally client_tally;

static struct client clients[PROXIES_MAX][CLIENT_WORKERS];
static uint64_t mean_gap, last_value, last_flush_began, last_flush_ended;
static uint32_t flushes_in_flight;
static bool is_lone, is_durable, is_paused;

static struct slice key_name(uint32_t key)
{
    static const char names[] = "k0k1k2k3k4k5";
    return (struct slice){names + 2 * (size_t)key, 2};
}

static uint64_t number_in(struct slice text)
{
    uint64_t number;
    INVARIANT(number_parse(text, UINT64_MAX, &number));
    return number;
}

/* A later flush replaces a delayed one, so that can be counted on only if no other was near. */
static void take_flush(struct client *client, const struct command_sent *sent, bool succeeded)
{
    bool was_alone =
        --flushes_in_flight == 0 && last_flush_began == sent->began && last_flush_ended < sent->began;
    client->is_flushing = false;
    last_flush_ended = succeeded && last_flush_ended != UINT64_MAX ? history_moment() : UINT64_MAX;
    if (succeeded && sent->due == 0)
        history_acknowledge(sent->entry, NO_VALUE);
    else if (succeeded && was_alone)
        history_delay_flush(sent->due - SECOND / 2, sent->due + 2 * CLOCK_SKEW_MAX + MILLISECOND);
}

static void take_read(struct client *client, const struct command_sent *sent, const struct reply *reply)
{
    client_tally.reads++;
    if (reply->code != REPLY_VALUE && reply->code != REPLY_VA) {
        if (is_durable && sent->key != LIMITER && !reply_is_error(reply))
            history_check_absence(sent->key, sent->began);
        return;
    }
    client_tally.hits++;
    history_check(sent->key, number_in(reply->value), sent->began);
    if (sent->command == COMMAND_GETS)
        INVARIANT(cas_token(reply, &client->tokens[sent->key]));
}

static void check_durability(const struct command_sent *sent, bool found_none, bool was_refused,
                             uint64_t result)
{
    bool has_locked = sent->command == COMMAND_ADD && !was_refused,
         has_counted = sent->command == COMMAND_INCR && !found_none;
    if (has_counted && (is_lone || sent->key != LIMITER)) /* by a stated limit, as it expires */
        history_check_count(sent->key, result);
    if (has_counted && sent->key == LIMITER)
        history_check_age(sent->key, result, LIMITER_LIVES_AT_MOST);
    if ((has_locked || (found_none && sent->command != COMMAND_DELETE)) && sent->key != LIMITER)
        history_check_absence(sent->key, sent->began);
    if (has_locked && sent->key != LIMITER)
        history_check_lock(sent->entry);
}

static void take_write(const struct command_sent *sent, const struct reply *reply, bool proxy_runs)
{
    enum command command = sent->command;
    bool found_none =
        reply->code == REPLY_NOT_FOUND || (reply->code == REPLY_NOT_STORED && command != COMMAND_ADD);
    bool was_refused = found_none || reply->code == REPLY_NOT_STORED || reply->code == REPLY_EXISTS;
    client_tally.writes++;
    if (reply_is_error(reply)) {
        client_tally.errors++;
        history_give_up(sent->entry, is_lone && proxy_runs);
        return;
    }
    uint64_t result = command == COMMAND_INCR && !found_none
                          ? number_in((struct slice){reply->bytes.data, reply->bytes.length - 2})
                          : sent->value;
    history_cancel(sent->entry); /* so that it does not vouch for itself */
    if (is_durable)
        check_durability(sent, found_none, was_refused, result);
    if (command == COMMAND_INCR && !found_none)
        history_check(sent->key, result - 1, sent->began);
    else if (command != COMMAND_SET && !found_none && (command != COMMAND_ADD || was_refused))
        history_check(sent->key, ANY_VALUE, sent->began);
    if (command != COMMAND_TOUCH && (!was_refused || command == COMMAND_DELETE))
        history_acknowledge(sent->entry, result);
}

static void on_end(struct op *op, const struct reply *reply)
{
    struct client *client = CONTAINER_OF(op->parent, struct client, parent);
    struct command_sent *sent = client->sent;
    while (sent->op != op)
        sent++;
    bool proxy_runs = client->proxy->state != PROXY_ABSENT;
    struct reply lost = reply_made(REPLY_SERVER_ERROR, SLICE("lost\r\n"));
    reply = proxy_runs ? reply : &lost;
    struct slice shown = reply->code == REPLY_VALUE || reply->code == REPLY_VA ? reply->value : reply->bytes;
    TRACE("  client %u.%u: %s k%u %ju ends: %.*s", client->proxy->index, client->worker,
          commands[sent->command].name.data, sent->key, (uintmax_t)sent->value,
          (int)shown.length - (shown.length > 0 && slice_end(shown)[-1] == '\n' ? 2 : 0), shown.data);
    if (sent->command == COMMAND_FLUSH_ALL)
        take_flush(client, sent, slice_equals(reply->bytes, SLICE("OK\r\n")));
    else if (commands[sent->command].writes)
        take_write(sent, reply, proxy_runs);
    else
        take_read(client, sent, reply);
    sent->op = NULL;
    client->sent_count--;
    op_free(&client->proxy->workers[client->worker].worker, op);
}

static struct router *router_of(const struct client *client)
{
    return &client->proxy->pool->routers[client->worker];
}

static struct command_sent *begin(struct client *client, const struct request *request, uint32_t key)
{
    struct command_sent *sent = client->sent;
    while (sent->op)
        sent++;
    proxy_enter(router_of(client)->worker);
    *sent = (struct command_sent){
        .op = op_create(router_of(client)->worker, &client->parent, &request->form, request->key),
        .command = request->form.command,
        .key = key,
        .began = history_moment()};
    client->sent_count++;
    TRACE("  client %u.%u: %s k%u begins", client->proxy->index, client->worker,
          commands[sent->command].name.data, key);
    return sent;
}

static void send_command(struct client *client, enum command command, uint32_t key)
{
    struct router *router = router_of(client);
    struct request request;
    char text[NUMBER_TEXT_MAX];
    request_begin(&request, command, key_name(key));
    request.flags = 0;
    request.expiry = is_durable && key == LIMITER ? LIMITER_SECONDS : 0;
    request.number = command == COMMAND_CAS ? client->tokens[key] : 1;
    struct command_sent *sent = begin(client, &request, key);
    if (commands[command].syntax == SYNTAX_STORAGE) {
        sent->value = last_value += VALUE_STEP;
        request.value = slice_between(text, number_write(text, sent->value));
    }
    if (command == COMMAND_MG)
        meta_add(&request, 'v', 0);
    if (request.form.writes)
        sent->entry = history_start_write(key, command == COMMAND_INCR ? ANY_VALUE : sent->value);
    if (command == COMMAND_SET)
        history_note_set(sent->entry);
    if (command == COMMAND_GET && route_gets_are_plain(router, &client->parent)) {
        struct get_batch batch;
        route_begin_gets(router, &batch, &request.key, 1);
        route_get(router, &batch, 0, sent->op, request.key);
    } else {
        route_op(router, sent->op, &request);
    }
}

static bool can_send(const struct client *client, uint32_t key)
{
    if (client->proxy->state != PROXY_RUNNING || !proxy_is_awake(client->proxy, now) || client->is_flushing ||
        client->sent_count == PIPELINE_MAX)
        return false;
    for (const struct command_sent *sent = client->sent; sent < client->sent + PIPELINE_MAX; sent++)
        if (sent->op && sent->key == key && router_of(client)->table->replicated)
            return false;
    return true;
}

static void send_any(void *unused)
{
    static const enum command mix[] = {
        COMMAND_GET, COMMAND_GET, COMMAND_GET,     COMMAND_GET,  COMMAND_GET,   COMMAND_GETS,
        COMMAND_MG,  COMMAND_SET, COMMAND_SET,     COMMAND_SET,  COMMAND_SET,   COMMAND_DELETE,
        COMMAND_ADD, COMMAND_CAS, COMMAND_REPLACE, COMMAND_INCR, COMMAND_TOUCH,
    };
    uint32_t proxy = (uint32_t)draw(PROXIES_MAX), key = (uint32_t)MIN(draw(KEY_COUNT), draw(KEY_COUNT));
    (void)unused;
    key = is_durable && one_in(3) ? LIMITER : key;
    for (int i = 1; i < PROXIES_MAX && proxies[proxy].state == PROXY_ABSENT; i++)
        proxy = (proxy + 1) % PROXIES_MAX;
    struct client *client = &clients[proxy][draw(CLIENT_WORKERS)];
    if (!is_paused && can_send(client, key))
        send_command(client,
                     is_durable && key == LIMITER ? (one_in(4) ? COMMAND_ADD : COMMAND_INCR)
                                                  : mix[draw(COUNT_OF(mix))],
                     key);
}

static void keep_sending(void *unused)
{
    send_any(unused);
    if (!is_paused)
        event_at(now + draw(2 * mean_gap), keep_sending, NULL);
}

void clients_begin(uint64_t gap, bool proxy_is_lone, bool nothing_is_lost)
{
    static const struct parent_type type = {.on_end = on_end};
    for (uint32_t proxy = 0; proxy < PROXIES_MAX; proxy++)
        for (uint32_t worker = 0; worker < CLIENT_WORKERS; worker++)
            clients[proxy][worker] =
                (struct client){.parent.type = &type, .proxy = &proxies[proxy], .worker = worker};
    mean_gap = gap;
    is_lone = proxy_is_lone;
    is_durable = nothing_is_lost;
    is_paused = false;
    last_value = last_flush_began = last_flush_ended = flushes_in_flight = 0;
    event_at(now, keep_sending, NULL);
}

void clients_pause(void)
{
    is_paused = true;
}

void clients_crowd_in(void)
{
    for (uint64_t count = draw(4); count > 0; count--)
        event_at(now + draw_delay(), send_any, NULL);
}

void clients_flush(struct proxy *proxy, int32_t delay)
{
    struct client *client = &clients[proxy->index][draw(CLIENT_WORKERS)];
    struct request request;
    if (client->sent_count > 0 || !can_send(client, 0))
        return;
    request_begin(&request, COMMAND_FLUSH_ALL, SLICE(""));
    history_call_off_flush();
    struct command_sent *sent = begin(client, &request, ALL_KEYS);
    sent->entry = history_start_write(ALL_KEYS, NO_VALUE);
    sent->due = delay > 0 ? now + (uint64_t)delay * SECOND : 0;
    last_flush_began = sent->began;
    flushes_in_flight++;
    client->is_flushing = true;
    flush_start(router_of(client), sent->op, delay);
}

bool clients_wait_for(const struct proxy *proxy)
{
    return clients[proxy->index][0].sent_count + clients[proxy->index][1].sent_count > 0;
}

bool clients_try(struct proxy *proxy)
{
    struct client_tally before = client_tally;
    struct client *client = clients[proxy->index];
    for (uint32_t step = 0; step < 2 * KEY_COUNT && !events_failure(); step++) {
        if (clients_wait_for(proxy))
            return false;
        send_command(client, step % 2 ? COMMAND_GET : COMMAND_SET, step / 2);
        for (int wait = 0; wait < 200 && client->sent_count > 0; wait++)
            events_run_until(now + MILLISECOND);
    }
    return client_tally.errors == before.errors && client_tally.hits == before.hits + KEY_COUNT;
}
