#include "proxy/dispatch.h"

#include "fleet/fan.h"
#include "fleet/route.h"
#include "protocol/cas.h"
#include "protocol/item.h"
#include "proxy/broadcast.h"
#include "proxy/local.h"
#include "proxy/mirror.h"
#include "proxy/order.h"
#include "proxy/queue.h"

#include <xxhash.h>

enum { REROUTES_MAX = 16 };

static void answer_miss(struct slot *slot)
{
    struct reply miss = reply_made(REPLY_MISS, SLICE(""));
    queue_answer(slot, &miss);
}

static void answer_error(struct slot *slot, struct slice line)
{
    struct reply error = reply_made(REPLY_SERVER_ERROR, line);
    counter_add(&worker_counters(slot->client->worker, slot->client->pool)->failed, 1);
    queue_answer(slot, &error);
}

/* While a server fails, its reads are misses and its writes are errors. */
static void answer_failure(struct slot *slot, struct slice line)
{
    if (slot->form.writes && !queue_counts_as_read(slot->form.command)) {
        answer_error(slot, line);
        return;
    }
    counter_add(&worker_counters(slot->client->worker, slot->client->pool)->failed, 1);
    answer_miss(slot);
}

static uint32_t detour_hash(struct slice key)
{
    return (uint32_t)XXH3_64bits(key.data, key.length) | 1;
}

void dispatch_scrub(struct link *link, struct slice key, uint64_t generation)
{
    struct request request;
    request_begin_delete(&request, key);
    struct slot *slot = spares_take_slot(link->worker, PURPOSE_SCRUB, &request.form, key);
    slot->generation = generation;
    counter_add(&worker_counters(link->worker, link->pool)->scrubs, 1);
    link_send(link, slot, &request);
}

static void forward(struct slot *slot, struct request *request)
{
    struct client *client = slot->client;
    struct worker *worker = client->worker;
    struct route route = route_key(client->pool, request->key, slot->form.writes, worker->index, worker->now);
    if (route.action == ROUTE_FAIL) {
        answer_failure(slot, SLICE("SERVER_ERROR no server is available for this key\r\n"));
        return;
    }
    if (route.action == ROUTE_MISS) {
        counter_add(&worker_counters(worker, client->pool)->untrusted_reads, 1);
        answer_miss(slot);
        return;
    }
    struct link *link = link_to(worker, client->pool, route.server);
    if (route.action == ROUTE_SCRUB_FIRST)
        dispatch_scrub(link, request->key, route.generation);
    if (route.at_stand_in) {
        counter_add(&worker_counters(worker, client->pool)->stand_in_requests, 1);
        slot->detour = detour_hash(request->key);
        client->queue.has_detours |= slot->reroutes == 0;
    }
    if (slot->form.writes && pool_copies(client->pool) && slot->reroutes == 0)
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
    struct slot *slot = queue_add(client, &request->form, request->key, request->value.length);
    bool fans_out = request->form.writes && fan_is_needed(pool, request->key);
    /* A server that is too old would answer ERROR, and then run the value as commands. */
    if (pool->oldest_version < commands[fans_out && item_decides(request) ? COMMAND_MS : command].since) {
        answer_error(slot, SLICE("SERVER_ERROR a server in this pool is too old for this command\r\n"));
    } else if (fans_out) {
        mirror_start(slot, request);
    } else {
        if (commands[command].syntax == SYNTAX_META && pool->layout->replicas > 1)
            slot->kept = request_copy(request);
        forward(slot, request);
    }
}

void dispatch_request(struct client *client, struct request *request)
{
    struct pool *pool = client->pool;
    struct pool_counters *counters = worker_counters(client->worker, pool);
    enum command command = request->form.command;
    counter_add(&counters->requests[command], 1);
    if (command_retrieves(command) && !request->form.last_key)
        counter_add(&counters->further_keys, 1);
    bool needs_order = (pool->fans_out || pool->claims.count > 0) &&
                       (commands[command].syntax != SYNTAX_KEYLESS || command == COMMAND_FLUSH_ALL);
    if (!needs_order || !order_holds_back(client, request))
        dispatch_now(client, request);
}

static void sample_key(const struct slot *slot, const struct reply *reply)
{
    struct worker *worker = slot->client->worker;
    worker->random = worker->random * UINT64_C(6364136223846793005) + 1;
    if ((worker->random >> 32) % HOT_KEYS_SAMPLE_EVERY != 0)
        return;
    size_t fetched = reply->code == REPLY_VALUE || reply->code == REPLY_VA ? reply->value.length : 0;
    hot_keys_sample(&slot->client->pool->hot_keys, slot_key(slot), slot->length + fetched, worker->now);
}

void dispatch_answer(struct slot *slot, const struct server *server, const struct reply *reply)
{
    const struct pool *pool = slot->client->pool;
    struct reply tagged;
    if (pool->settings->track_hot_keys)
        sample_key(slot, reply);
    if (pool_copies(pool) && slot->form.command != COMMAND_GET && reply->code != REPLY_MISS) {
        tagged = *reply;
        cas_tag_reply(&tagged, server->cas_tag, &slot->client->worker->retagged);
        reply = &tagged;
    }
    queue_answer(slot, reply);
}

void dispatch_give_up(struct slot *slot, enum failure failure)
{
    answer_failure(slot, failure == FAILURE_TIMEOUT ? SLICE("SERVER_ERROR the server timed out\r\n")
                                                    : SLICE("SERVER_ERROR the server failed\r\n"));
}

/* A replica that failed, or that has come back empty, must not hide the others' copies. Returns false if
 * there is no other to ask. */
static bool ask_next_replica(struct link *link, struct slot *slot)
{
    struct worker *worker = link->worker;
    bool is_meta = commands[slot->form.command].syntax == SYNTAX_META;
    if (link->pool->layout->replicas == 1 || slot->form.writes || (is_meta && !slot->kept) ||
        slot->tried.count == COUNT_OF(slot->tried.ids) || worker->exiting)
        return false;
    slot->tried.ids[slot->tried.count++] = link->server->id;
    struct route route = route_read(link->pool, slot_key(slot), worker->index, &slot->tried);
    if (route.action != ROUTE_SEND)
        return false;
    struct request request;
    request_begin(&request, slot->form.command, slot_key(slot));
    link_send(link_to(worker, link->pool, route.server), slot, is_meta ? slot->kept : &request);
    return true;
}

void dispatch_replied(struct link *link, struct slot *slot, const struct reply *reply)
{
    struct pool *pool = link->pool;
    if (slot->form.writes && slot->purpose != PURPOSE_SCRUB) {
        if (slot->purpose == PURPOSE_CLIENT && fan_has_overtaken(pool, slot->queued_at))
            fan_outdate_others(pool, slot_key(slot), link->server, link->worker->now);
        route_end_write(link->server, link->worker->index);
    }
    switch (slot->purpose) {
    case PURPOSE_CLIENT:
        if ((reply->code != REPLY_MISS && reply->code != REPLY_EN) || !ask_next_replica(link, slot))
            dispatch_answer(slot, link->server, reply);
        return;
    case PURPOSE_SCRUB:
        route_scrubbed(pool, slot_key(slot), link->server, slot->generation);
        break;
    case PURPOSE_BROADCAST:
        broadcast_replied(slot->broadcast, link->server, reply);
        break;
    case PURPOSE_MIRROR:
        mirror_replied(slot->mirror, link->server, reply);
        break;
    }
    spares_return_slot(link->worker, slot);
}

/* Whether a later request of the same client, for the same key, has gone to another stand-in. */
static bool was_overtaken(const struct slot *slot)
{
    if (!slot->client->queue.has_detours)
        return false;
    uint32_t hash = detour_hash(slot_key(slot));
    for (const struct slot *later = slot->next_in_client; later; later = later->next_in_client)
        if (later->detour == hash && (later->answered || later->link != slot->link))
            return true;
    return false;
}

/* A request that has used up its time gets another only at another server. */
static bool may_reroute(const struct link *link, const struct slot *slot, enum failure failure)
{
    bool hopeless =
        failure == FAILURE_NO_SOCKET || (failure == FAILURE_TIMEOUT && !server_is_down(link->server));
    return !hopeless && !link->worker->exiting && !link->server->departed && slot->reroutes < REROUTES_MAX &&
           !(slot->form.writes && link->pool->fans_out) && !was_overtaken(slot);
}

/* The link's output is in the text protocol, so the request can be read back from it. */
static void reroute(struct slot *slot, struct slice unsent)
{
    struct request request;
    char key[KEY_MAX];
    if (commands[slot->form.command].syntax == SYNTAX_KEYS)
        request_begin(&request, slot->form.command, slice_between(key, slice_write(key, slot_key(slot))));
    else
        INVARIANT(reader_next(&(struct reader){0}, &unsent, (struct reader_limits){UINT64_MAX, UINT64_MAX},
                              &request));
    slot->reroutes++;
    forward(slot, &request);
}

void dispatch_failed(struct link *link, struct slot *slot, enum failure failure, struct slice unsent)
{
    struct worker *worker = link->worker;
    bool may_have_run = unsent.length == 0;
    if (slot->purpose == PURPOSE_SCRUB || (slot->form.writes && may_have_run))
        route_distrust(link->pool, slot_key(slot), link->server, worker->now);
    if (slot->form.writes && slot->purpose != PURPOSE_SCRUB)
        route_end_write(link->server, worker->index);
    if (slot->purpose == PURPOSE_BROADCAST)
        broadcast_replied(slot->broadcast, link->server, NULL);
    if (slot->purpose == PURPOSE_MIRROR)
        mirror_failed(slot->mirror, link->server, failure, may_have_run);
    if (slot->purpose != PURPOSE_CLIENT)
        spares_return_slot(worker, slot);
    else if (ask_next_replica(link, slot))
        return;
    else if (!may_have_run && may_reroute(link, slot, failure))
        reroute(slot, unsent);
    else
        dispatch_give_up(slot, failure);
}
