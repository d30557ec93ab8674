#include "proxy/match.h"

#include "fleet/health.h"
#include "proxy/outcome.h"
#include "proxy/queue.h"

static inline struct slot *take_slot(struct link *link)
{
    struct server_counters *counters = link->counters;
    struct slot *slot = link_take_slot(link);
    slot_prefetch(link->first ? link->first->next_in_link : NULL, SLOT_LINES_WITH_ANSWER);
    uint64_t latency = link->worker->now - slot->queued_at;
    counter_add(&counters->latency[latency_bucket(latency)], 1);
    counter_add(&counters->latency_sum, latency);
    if (latency < link->pace || link->pace == 0)
        link->pace = latency;
    return slot;
}

static inline struct slot *take_hit(struct link *link)
{
    link->awaits_end = link->first->ends_line;
    counter_add(&link->counters->hits, 1);
    return take_slot(link);
}

/* A server is silent about a key that it lacks, so the keys that it passes over are the misses. */
static bool match_retrieval(struct link *link, const struct reply *reply)
{
    enum command command = link->first->form.command;
    if (reply->code == REPLY_VALUE && reply->has_cas != (command == COMMAND_GETS || command == COMMAND_GATS))
        return false;
    for (;;) {
        bool ends_line = link->first->ends_line;
        if (reply->code == REPLY_VALUE && slice_equals(reply->key, slot_key(link->first))) {
            outcome_replied(link, take_hit(link), reply);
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
    const struct slot *slot = link->first;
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

static bool awaits_plain_get(const struct link *link)
{
    const struct slot *slot = link->first;
    return slot && !link->awaits_end && slot->form.command == COMMAND_GET && slot->offset < link->sent;
}

/* Nothing follows from a hit on a plain get but its answer, unless hot keys are sampled. */
static void pass_hits_on(struct link *link, struct slice *input)
{
    if (link->pool->settings->track_hot_keys)
        return;
    struct slice rest = *input;
    for (size_t length; awaits_plain_get(link) && (length = reply_measure_hit(rest, slot_key(link->first)));
         rest = slice_skip(rest, length))
        queue_answer_hit(take_hit(link), (struct slice){rest.data, length});
    *input = rest;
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
    }
    if (input->length < length)
        health_traffic_succeeded(link->server);
    return true;
}
