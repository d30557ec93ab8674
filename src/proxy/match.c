#include "proxy/match.h"

#include "fleet/health.h"
#include "proxy/outcome.h"

static void deliver(struct link *link, const struct reply *reply)
{
    struct server_counters *counters = link->counters;
    struct slot *slot = link_take_slot(link);
    slot_prefetch(link->first ? link->first->next_in_link : NULL, SLOT_LINES_WITH_ANSWER);
    uint64_t latency = link->worker->now - slot->queued_at;
    counter_add(&counters->latency[latency_bucket(latency)], 1);
    counter_add(&counters->latency_sum, latency);
    if (latency < link->pace || link->pace == 0)
        link->pace = latency;
    outcome_replied(link, slot, reply);
}

static void deliver_hit(struct link *link, const struct reply *reply)
{
    link->awaits_end = link->first->ends_line;
    counter_add(&link->counters->hits, 1);
    deliver(link, reply);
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
            deliver_hit(link, reply);
            return true;
        }
        if (reply->code == REPLY_VALUE && ends_line)
            return false;
        struct reply miss = reply_made(REPLY_MISS, SLICE(""));
        counter_add(&link->counters->misses, 1);
        deliver(link, &miss);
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
    deliver(link, reply);
    return true;
}

static bool awaits_plain_get(const struct link *link)
{
    const struct slot *slot = link->first;
    return slot && !link->awaits_end && slot->form.command == COMMAND_GET && slot->offset < link->sent;
}

bool match_replies(struct link *link, struct slice *input)
{
    struct reply reply;
    size_t length = input->length;
    for (link->needed = 0; input->length > 0; *input = slice_skip(*input, reply.bytes.length)) {
        if (awaits_plain_get(link) && reply_read_hit(*input, slot_key(link->first), &reply)) {
            deliver_hit(link, &reply);
            continue;
        }
        enum reply_status status = reply_read(*input, &reply);
        if (status == REPLY_PARTIAL) {
            link->needed = reply.bytes.length;
            break;
        }
        if (status == REPLY_MALFORMED || !match(link, &reply))
            return false;
    }
    if (input->length < length)
        health_traffic_succeeded(link->server);
    return true;
}
