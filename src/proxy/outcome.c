#include "proxy/outcome.h"

#include "fleet/fan.h"
#include "fleet/route.h"
#include "protocol/cas.h"
#include "proxy/broadcast.h"
#include "proxy/mirror.h"
#include "proxy/queue.h"
#include "proxy/retry.h"

void outcome_miss(struct slot *slot)
{
    struct reply miss = reply_made(REPLY_MISS, SLICE(""));
    queue_answer(slot, &miss);
}

void outcome_error(struct slot *slot, struct slice line)
{
    struct reply error = reply_made(REPLY_SERVER_ERROR, line);
    counter_add(&worker_counters(slot->client->worker, slot->client->pool)->failed, 1);
    queue_answer(slot, &error);
}

void outcome_give_up(struct slot *slot, enum failure failure)
{
    if (!slot->form.writes || queue_counts_as_read(slot->form.command)) {
        counter_add(&worker_counters(slot->client->worker, slot->client->pool)->failed, 1);
        outcome_miss(slot);
    } else if (failure == FAILURE_UNREACHABLE) {
        outcome_error(slot, SLICE("SERVER_ERROR no server is available for this key\r\n"));
    } else if (failure == FAILURE_TIMEOUT) {
        outcome_error(slot, SLICE("SERVER_ERROR the server timed out\r\n"));
    } else if (failure == FAILURE_MEMORY) {
        outcome_error(slot, SLICE("SERVER_ERROR too many requests are waiting for the server\r\n"));
    } else {
        outcome_error(slot, SLICE("SERVER_ERROR the server failed\r\n"));
    }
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

void outcome_answer(struct slot *slot, const struct server *server, const struct reply *reply)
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

void outcome_replied(struct link *link, struct slot *slot, const struct reply *reply)
{
    struct pool *pool = link->pool;
    if (slot->form.writes && slot->purpose != PURPOSE_SCRUB) {
        if (slot->purpose == PURPOSE_CLIENT && fan_has_overtaken(pool, slot->queued_at))
            fan_outdate_others(pool, slot_key(slot), link->server, link->worker->now);
        route_end_write(link->server, link->worker->index);
    }
    switch (slot->purpose) {
    case PURPOSE_CLIENT:
        if ((reply->code != REPLY_MISS && reply->code != REPLY_EN) || !retry_at_next_replica(link, slot))
            outcome_answer(slot, link->server, reply);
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

void outcome_failed(struct link *link, struct slot *slot, enum failure failure, struct slice unsent)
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
    else if (!retry_at_next_replica(link, slot) &&
             (may_have_run || !retry_unsent(link, slot, failure, unsent)))
        outcome_give_up(slot, failure);
}
