#include "proxy/dispatch.h"

#include "fleet/fan.h"
#include "fleet/route.h"
#include "protocol/cas.h"
#include "protocol/classic.h"
#include "protocol/item.h"
#include "proxy/local.h"
#include "proxy/mirror.h"
#include "proxy/order.h"
#include "proxy/outcome.h"
#include "proxy/queue.h"
#include "proxy/retry.h"

void dispatch_scrub(struct link *link, struct slice key, uint64_t generation)
{
    struct request request;
    request_begin_delete(&request, key);
    struct slot *slot = spares_take_slot(link->worker, PURPOSE_SCRUB, &request.form, key);
    slot->generation = generation;
    counter_add(&worker_counters(link->worker, link->pool)->scrubs, 1);
    link_send(link, slot, &request);
}

void dispatch_forward(struct slot *slot, struct request *request)
{
    struct client *client = slot->client;
    struct worker *worker = client->worker;
    struct route route = route_key(client->pool, request->key, slot->form.writes, worker->index, worker->now);
    if (route.action == ROUTE_FAIL) {
        outcome_give_up(slot, FAILURE_UNREACHABLE);
        return;
    }
    if (route.action == ROUTE_MISS) {
        counter_add(&worker_counters(worker, client->pool)->untrusted_reads, 1);
        outcome_miss(slot);
        return;
    }
    struct link *link = link_to(worker, client->pool, route.server);
    if (route.action == ROUTE_SCRUB_FIRST)
        dispatch_scrub(link, request->key, route.generation);
    if (route.at_stand_in) {
        counter_add(&worker_counters(worker, client->pool)->stand_in_requests, 1);
        retry_note_detour(slot);
    }
    if (pool_copies(client->pool) && slot->reroutes == 0)
        cas_untag_request(request, route.server->cas_tag);
    link_send(link, slot, request);
}

void dispatch_now(struct client *client, struct request *request)
{
    struct pool *pool = client->pool;
    enum command command = request->form.command;
    if (commands[command].syntax == SYNTAX_KEYLESS) {
        local_serve(client, request);
        return;
    }
    if (pool->settings->max_ttl > 0 && request->form.writes)
        request_cap_ttl(request, pool->settings->max_ttl, time(NULL));
    if (command == COMMAND_MS)
        classic_translate(request);
    struct slot *slot = queue_add(client, &request->form, request->key, request->value.length);
    bool fans_out = request->form.writes && fan_is_needed(pool, request->key);
    /* A server that is too old would answer ERROR, and then run the value as commands. */
    if (pool->oldest_version < commands[fans_out && item_decides(request) ? COMMAND_MS : command].since) {
        outcome_error(slot, SLICE("SERVER_ERROR a server in this pool is too old for this command\r\n"));
    } else if (fans_out) {
        mirror_start(slot, request);
    } else {
        if (commands[command].syntax == SYNTAX_META && pool->layout->replicas > 1) {
            slot->kept = request_copy(request);
            cas_void_request(slot->kept);
        }
        dispatch_forward(slot, request);
    }
}

static bool keeps_order(const struct pool *pool)
{
    return pool->fans_out || pool->claims.count > 0;
}

void dispatch_request(struct client *client, struct request *request)
{
    struct pool *pool = client->pool;
    struct pool_counters *counters = worker_counters(client->worker, pool);
    if (request_needs_vetting(request))
        request_vet(request, (struct request_terms){pool->oldest_version, pool->settings->stale_protection,
                                                    pool_copies(pool)});
    enum command command = request->form.command;
    counter_add(&counters->requests[command], 1);
    if (command_retrieves(command) && !request->form.last_key)
        counter_add(&counters->further_keys, 1);
    bool needs_order =
        keeps_order(pool) && (commands[command].syntax != SYNTAX_KEYLESS || command == COMMAND_FLUSH_ALL);
    if (!needs_order || !order_holds_back(client, request))
        dispatch_now(client, request);
}

static void forward_get(struct slot *slot, struct slice key)
{
    struct request request;
    request_begin(&request, COMMAND_GET, key);
    dispatch_forward(slot, &request);
}

/* A key that cannot simply join a multiget to its healthy home goes the general way. */
static void forward_gets(struct client *client, const struct gets *gets)
{
    static const struct request_form plain_get = {.command = COMMAND_GET};
    struct worker *worker = client->worker;
    struct pool_counters *counters = worker_counters(worker, client->pool);
    counter_add(&counters->requests[COMMAND_GET], gets->count);
    counter_add(&counters->further_keys, gets->count - (size_t)__builtin_popcount(gets->last_keys));

    const struct layout *layout = client->pool->layout;
    uint32_t homes[GETS_MAX];
    placement_homes(layout->placement, gets->keys, gets->count, homes);
    for (size_t i = 0; i < gets->count; i++) {
        struct slice key = gets->keys[i];
        struct server *home = layout->servers[homes[i]];
        struct slot *slot = queue_add(client, &plain_get, key, 0);
        slot->form.last_key = gets->last_keys >> i & 1;
        if (home->attention != 0 || !link_merge(link_to(worker, client->pool, home), slot, key))
            forward_get(slot, key);
    }
}

void dispatch_gets(struct client *client, struct slice *input, struct reader_limits limits)
{
    if (client->pool->layout->count == 0 || (client->queue.changes > 0 && keeps_order(client->pool)))
        return;
    struct gets gets;
    do {
        reader_take_gets(&client->reader, input, limits, queue_room_for_reads(client), &gets);
        if (gets.count > 0)
            forward_gets(client, &gets);
    } while (gets.count == GETS_MAX);
}
