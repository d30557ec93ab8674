#include "frontend/routed.h"

#include "config/routes.h"
#include "frontend/dispatch.h"
#include "frontend/order.h"
#include "frontend/queue.h"
#include "protocol/classic.h"
#include "protocol/meta.h"
#include "routing/route.h"
#include "routing/shadow.h"

static struct router *router_of(const struct client *client, const struct pool_config *pool)
{
    return pool_map_router(client->listener->map, pool);
}

/* `key` is the stored one, and what was stripped lies before it. */
static inline void note_stripped(struct op *op, struct slice key, uint32_t stripped)
{
    op->form.stripped = (uint8_t)stripped;
    slice_write(op->bytes + key.length, (struct slice){key.data - stripped, stripped});
}

/* Returns the error line, or an empty slice. An `mg` with R wins the right to recache, which others then
 * lack. */
static struct slice judge(struct client *client, const struct request *request,
                          struct destination destination)
{
    bool may_write = !client->rights->read_only || !(request->form.writes || meta_find(request, 'R'));
    bool may_use = routes_allow(client->listener->settings, client->rights, request->key, destination);
    counter_add(&client->listener->counters.forbidden, !may_write || !may_use);
    if (!may_use)
        return SLICE("CLIENT_ERROR this key is not allowed for this client\r\n");
    if (!may_write)
        return SLICE("CLIENT_ERROR writes are not allowed for this client\r\n");
    counter_add(&client->listener->router->counters.failed, !destination.pool);
    return destination.pool ? SLICE("") : SLICE("SERVER_ERROR no route takes this key\r\n");
}

static void note_waiting(struct op *op)
{
    client_mark_dirty(client_of(op));
}

static void send_to(struct client *client, struct request *request, struct destination destination)
{
    const struct pool_config *pool = destination.pool;
    struct slice error = judge(client, request, destination);
    if (!pool || error.length > 0) {
        bool is_clients = slice_starts_with(error, SLICE("CLIENT_ERROR"));
        struct reply reply = reply_made(is_clients ? REPLY_CLIENT_ERROR : REPLY_SERVER_ERROR, error);
        queue_answer(
            queue_add(client, client->listener->router, &request->form, request->key, request->value.length),
            &reply);
        return;
    }
    const uint32_t caps[] = {client->listener->settings->max_ttl, pool->max_ttl};
    for (size_t i = 0; request->form.writes && i < COUNT_OF(caps); i++)
        if (caps[i] > 0)
            request_cap_ttl(request, caps[i], time(NULL));
    request->key = slice_skip(request->key, destination.stripped);
    if (request->form.command == COMMAND_MS && !split_stores(pool, request))
        classic_translate(request);
    struct op *op =
        queue_add(client, router_of(client, pool), &request->form, request->key, request->value.length);
    note_stripped(op, request->key, destination.stripped);
    const struct split_asker asker = {&client->splits, op, note_waiting};
    if (shadow_takes(pool, request->key))
        shadow_route(client->listener->map, pool, op, request, &asker);
    else
        split_route(router_of(client, pool), pool, op, request, &asker);
}

void routed_now(struct client *client, struct request *request)
{
    request->form.stripped = 0;
    send_to(client, request, routes_follow(client->listener->settings, request->key));
}

static bool takes_steps(const struct client *client, const struct pool_config *pool, struct slice key)
{
    return pool->replicas > 1 || router_of(client, pool)->table->replicated || pool->split_values_over > 0 ||
           shadow_takes(pool, key);
}

void routed_request(struct client *client, struct request *request)
{
    struct destination destination = routes_follow(client->listener->settings, request->key);
    const struct pool_config *pool = destination.pool;
    dispatch_admit(client, (pool ? router_of(client, pool) : client->listener->router)->table, request);
    if (request->form.command == COMMAND_INVALID) {
        dispatch_now(client, request);
        return;
    }
    if (pool &&
        (client->spans_reload || takes_steps(client, pool, slice_skip(request->key, destination.stripped)))) {
        client->queue.keeps_order |= request->form.writes;
        request->form.stripped = (uint8_t)destination.stripped;
        if (order_holds_back(client, request))
            return;
        request->form.stripped = 0;
    }
    send_to(client, request, destination);
}

/* Adjacent keys of one batch, which go to one pool. They are as they are stored. */
struct run {
    const struct pool_config *pool;
    const struct slice *keys;
    const uint8_t *stripped;
    uint32_t last_keys;
    size_t count;
};

static void send_one_by_one(struct client *client, const struct run *run)
{
    struct request request;
    for (size_t i = 0; i < run->count; i++) {
        request_begin(&request, COMMAND_GET,
                      slice_between(run->keys[i].data - run->stripped[i], slice_end(run->keys[i])));
        request.form.last_key = run->last_keys >> i & 1;
        routed_now(client, &request);
    }
}

static ALWAYS_INLINE void send_together(struct client *client, struct router *router, struct run run,
                                        bool any_stripped)
{
    struct get_batch batch;
    queue_expect_gets(client, run.count);
    route_begin_gets(router, &batch, run.keys, run.count);
    for (size_t i = 0; i < run.count; i++, run.last_keys >>= 1) {
        struct op *op = queue_add_get(client, router, run.keys[i], run.last_keys & 1);
        if (any_stripped)
            note_stripped(op, run.keys[i], run.stripped[i]);
        route_get(router, &batch, i, op, run.keys[i]);
    }
}

static ALWAYS_INLINE void send_run(struct client *client, struct run run, bool any_stripped)
{
    struct router *router = run.pool ? router_of(client, run.pool) : NULL;
    if (!router || run.pool->shadow.pool || run.pool->split_values_over > 0 ||
        !route_gets_are_plain(router, &client->parent))
        send_one_by_one(client, &run);
    else if (any_stripped) /* apart, so that the usual loop has no test for it */
        send_together(client, router, run, true);
    else
        send_together(client, router, run, false);
}

static void send_gets(struct client *client, struct gets *gets)
{
    const struct pool_config *listener = client->listener->settings, *pool = NULL;
    const struct rights *rights = client->rights->tree ? client->rights : NULL;
    const size_t count = gets->count;
    uint8_t stripped[GETS_MAX] = {0};
    bool any_stripped = false;
    struct route_memo memo = ROUTE_MEMO_EMPTY;
    dispatch_count_gets(client, gets);
    for (size_t first = 0, end = 0; first < count; first = end++) {
        const struct pool_config *next = NULL;
        for (; end < count; end++) {
            struct destination destination = routes_follow_next(listener, gets->keys[end], &memo);
            next = rights && !routes_allow(listener, rights, gets->keys[end], destination) ? NULL
                                                                                           : destination.pool;
            if (destination.stripped > 0) {
                any_stripped = true;
                stripped[end] = (uint8_t)destination.stripped;
                gets->keys[end] = slice_skip(gets->keys[end], destination.stripped);
            }
            if (next != pool && end > first)
                break;
            pool = next;
        }
        send_run(
            client,
            (struct run){pool, gets->keys + first, stripped + first, gets->last_keys >> first, end - first},
            any_stripped);
        pool = next;
    }
}

void routed_gets(struct client *client, struct slice *input, struct reader_limits limits)
{
    client->queue.keeps_order &= client->queue.changes > 0 || client->queue.blocker;
    if (client->queue.keeps_order || client->spans_reload)
        return;
    struct gets gets;
    do {
        reader_take_gets(&client->reader, input, limits, queue_room_for_reads(client), &gets);
        if (gets.count > 0)
            send_gets(client, &gets);
    } while (gets.count == GETS_MAX);
}
