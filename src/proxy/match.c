#include "proxy/match.h"

#include "fleet/health.h"
#include "proxy/outcome.h"
#include "proxy/queue.h"

static void time_replies(struct link *link, uint64_t queued_at, uint64_t count)
{
    uint64_t latency = link->worker->now - queued_at;
    counter_add(&link->counters->latency[latency_bucket(latency)], count);
    counter_add(&link->counters->latency_sum, latency * count);
    if (latency < link->pace || link->pace == 0)
        link->pace = latency;
}

static struct slot *take_slot(struct link *link)
{
    struct slot *slot = convoy_take(&link->slots);
    time_replies(link, slot->queued_at, 1);
    return slot;
}

/* A server is silent about a key that it lacks, so the keys that it passes over are the misses. */
static bool match_retrieval(struct link *link, const struct reply *reply)
{
    enum command command = convoy_at(&link->slots, 0)->form.command;
    if (reply->code == REPLY_VALUE && reply->has_cas != (command == COMMAND_GETS || command == COMMAND_GATS))
        return false;
    for (;;) {
        const struct slot *slot = convoy_at(&link->slots, 0);
        bool ends_line = slot->ends_line;
        if (reply->code == REPLY_VALUE && slice_equals(reply->key, slot_key(slot))) {
            link->awaits_end = ends_line;
            counter_add(&link->counters->hits, 1);
            outcome_replied(link, take_slot(link), reply);
            return true;
        }
        if (reply->code == REPLY_VALUE && ends_line)
            return false;
        struct reply miss = reply_made(REPLY_MISS, SLICE(""));
        counter_add(&link->counters->misses, 1);
        outcome_replied(link, take_slot(link), &miss);
        if (ends_line)
            return true;
    }
}

static bool match(struct link *link, const struct reply *reply)
{
    if (link->awaits_end) {
        link->awaits_end = false;
        return reply->code == REPLY_END;
    }
    const struct slot *slot = convoy_first(&link->slots);
    if (!slot || slot->offset >= link->sent || !command_accepts(slot->form.command, reply->code))
        return false;
    if (command_retrieves(slot->form.command))
        return match_retrieval(link, reply);
    if (reply_is_error(reply) && slot->purpose == PURPOSE_SCRUB) /* what follows it counts on it */
        return false;
    if (reply_is_error(reply))
        counter_add(&link->counters->error_replies, 1);
    else if (slot->form.command == COMMAND_MG)
        counter_add(reply->code == REPLY_EN ? &link->counters->misses : &link->counters->hits, 1);
    outcome_replied(link, take_slot(link), reply);
    return true;
}

/* The slot that the next reply is for, if that is a plain get. */
static inline struct slot *awaited_get(const struct link *link)
{
    struct slot *slot = link->awaits_end ? NULL : convoy_first(&link->slots);
    return slot && slot->form.command == COMMAND_GET && slot->offset < link->sent ? slot : NULL;
}

/* Passes on the hits of gets that were queued together, and counts them together. Returns how many. */
static uint64_t pass_run_on(struct link *link, struct slice *input, uint64_t queued_at)
{
    struct slice rest = *input;
    uint64_t count = 0;
    for (const struct slot *slot; (slot = awaited_get(link)) && slot->queued_at == queued_at; count++) {
        struct slice hit = {rest.data, reply_measure_hit(rest, slot_key(slot))};
        if (hit.length == 0)
            break;
        link->awaits_end = slot->ends_line;
        queue_answer_hit(convoy_take(&link->slots), hit);
        rest = slice_skip(rest, hit.length);
    }
    if (count > 0) {
        counter_add(&link->counters->hits, count);
        time_replies(link, queued_at, count);
    }
    *input = rest;
    return count;
}

/* Nothing follows from a hit on a plain get but its answer, unless hot keys are sampled. */
static void pass_hits_on(struct link *link, struct slice *input)
{
    if (link->pool->settings->track_hot_keys)
        return;
    for (const struct slot *slot; (slot = awaited_get(link));)
        if (pass_run_on(link, input, slot->queued_at) == 0)
            break;
}

bool match_replies(struct link *link, struct slice *input)
{
    struct reply reply;
    size_t length = input->length;
    link->needed = 0;
    for (pass_hits_on(link, input); input->length > 0; pass_hits_on(link, input)) {
        enum reply_status status = reply_read(*input, &reply);
        if (status == REPLY_PARTIAL) {
            link->needed = reply.bytes.length;
            break;
        }
        if (status == REPLY_MALFORMED || !match(link, &reply))
            return false;
        *input = slice_skip(*input, reply.bytes.length);
        if (link->trial.skipped > 0)
            trial_answer_skipped(link);
    }
    if (input->length < length)
        health_traffic_succeeded(link->server);
    return true;
}
