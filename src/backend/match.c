#include "backend/match.h"

#include "backend/sharing.h"
#include "protocol/cas.h"

static void time_replies(struct connection *connection, uint64_t queued_at, uint64_t count)
{
    uint64_t latency = connection->worker->now - queued_at;
    counter_add(&connection->counters->latency[latency_bucket(latency)], count);
    counter_add(&connection->counters->latency_sum, latency * count);
    if (latency < connection->pace || connection->pace == 0)
        connection->pace = latency;
}

static struct op *take_op(struct connection *connection)
{
    struct op *op = op_queue_take(&connection->ops);
    time_replies(connection, op->queued_at, 1);
    return op;
}

/* An item that a mark hides is neither a hit nor a miss of its server. */
static void count_hit(struct connection *connection, const struct op *op, const struct reply *reply)
{
    uint64_t token;
    if (!op->is_uncounted && (op->mark == MARK_NONE || (cas_token(reply, &token) && token > op->mark)))
        counter_add(&connection->counters->hits, 1);
}

/* A server is silent about a key that it lacks, so the keys that it passes over are the misses. */
static bool match_retrieval(struct connection *connection, const struct reply *reply)
{
    enum command command = op_queue_at(&connection->ops, 0)->sent_as;
    if (reply->code == REPLY_VALUE && reply->has_cas != (command == COMMAND_GETS || command == COMMAND_GATS))
        return false;
    for (;;) {
        const struct op *op = op_queue_at(&connection->ops, 0);
        bool ends_line = op->ends_line;
        if (reply->code == REPLY_VALUE && slice_equals(reply->key, op_key(op))) {
            connection->awaits_end = ends_line;
            count_hit(connection, op, reply);
            if (reply->value.length >= SHARED_VALUE_MIN)
                sharing_note_hit(connection->first_lane, op, reply->value.length);
            else
                op->parent->is_bulky = false;
            op_return(take_op(connection), connection, reply);
            return true;
        }
        if (reply->code == REPLY_VALUE && ends_line)
            return false;
        struct reply miss = reply_made(REPLY_MISS, SLICE(""));
        counter_add(&connection->counters->misses, !op->is_uncounted);
        op_return(take_op(connection), connection, &miss);
        if (ends_line)
            return true;
    }
}

static bool match(struct connection *connection, const struct reply *reply)
{
    if (connection->awaits_end) {
        connection->awaits_end = false;
        return reply->code == REPLY_END;
    }
    const struct op *op = op_queue_first(&connection->ops);
    if (!op || op->offset >= connection->sent || !command_accepts(op->sent_as, reply->code))
        return false;
    if (command_retrieves(op->sent_as))
        return match_retrieval(connection, reply);
    if (reply->code == REPLY_VA ? reply->value.length < SHARED_VALUE_MIN
                                : op->length > 0 && op->length < SHARED_VALUE_MIN)
        op->parent->is_bulky = false;
    if (reply_is_error(reply))
        counter_add(&connection->counters->error_replies, 1);
    else if (op->sent_as == COMMAND_MG && reply->code == REPLY_EN)
        counter_add(&connection->counters->misses, 1);
    else if (op->sent_as == COMMAND_MG)
        count_hit(connection, op, reply);
    op_return(take_op(connection), connection, reply);
    return true;
}

/* The op that the next reply is for, if that is a client's plain get. */
static inline struct op *awaited_get(const struct connection *connection)
{
    struct op *op = connection->awaits_end ? NULL : op_queue_first(&connection->ops);
    return op && op->takes_short_cut && op->offset < connection->sent ? op : NULL;
}

/* Returns the length of a hit that the op's mark does not hide, or 0. The token is cut out where it lies, by
 * moving what is before it. */
static inline size_t take_hit_with_token(const struct op *op, struct slice input, struct slice *hit)
{
    uint64_t token;
    struct slice text;
    size_t length = reply_measure_hit_with_token(input, op_key(op), &token, &text);
    if (length == 0 || token <= op->mark)
        return 0;
    *hit = (struct slice){input.data + text.length, length - text.length};
    memmove((char *)hit->data, input.data, (size_t)(text.data - input.data));
    return length;
}

/* Passes on the hits of gets that were queued together, and counts them together. Returns how many. */
static uint64_t pass_run_on(struct connection *connection, struct slice *input, uint64_t queued_at)
{
    struct slice rest = *input;
    uint64_t count = 0;
    for (struct op *op; (op = awaited_get(connection)) && op->queued_at == queued_at; count++) {
        struct slice hit = {rest.data, 0};
        size_t length = op->sent_as == COMMAND_GET ? hit.length = reply_measure_hit(rest, op_key(op))
                                                   : take_hit_with_token(op, rest, &hit);
        if (__builtin_expect(length - 1 >= SHARED_VALUE_MIN, 0)) { /* one test for both */
            if (length == 0)
                break;
            sharing_note_hit(connection->first_lane, op, length);
        }
        connection->awaits_end = op->ends_line;
        op_queue_take(&connection->ops)->parent->type->on_hit(op, hit);
        rest = slice_skip(rest, length);
    }
    if (count > 0) {
        counter_add(&connection->counters->hits, count);
        time_replies(connection, queued_at, count);
        counter_add(&connection->terms.served->hits, count);
        served_counters_time(connection->terms.served, connection->worker->now - queued_at, count);
    }
    *input = rest;
    return count;
}

/* Nothing follows from a hit on a plain get but its answer. */
static void pass_hits_on(struct connection *connection, struct slice *input)
{
    for (const struct op *op; (op = awaited_get(connection));)
        if (pass_run_on(connection, input, op->queued_at) == 0)
            break;
}

static bool match_all(struct connection *connection, struct slice *input)
{
    struct reply reply;
    size_t length = input->length;
    connection->needed = 0;
    for (pass_hits_on(connection, input); input->length > 0; pass_hits_on(connection, input)) {
        enum reply_status status = reply_read(*input, &reply);
        if (status == REPLY_PARTIAL) {
            connection->needed = reply.bytes.length;
            break;
        }
        if (status == REPLY_MALFORMED || !match(connection, &reply))
            return false;
        *input = slice_skip(*input, reply.bytes.length);
        if (connection->trial.skipped > 0)
            trial_answer_skipped(connection);
    }
    if (input->length < length && connection->terms.carries_traffic && connection->server->failures != 0)
        connection->server->failures = 0;
    return true;
}

bool match_replies(struct connection *connection, struct slice *input)
{
    connection->worker->answering = connection->server;
    bool fits = match_all(connection, input);
    connection->worker->answering = NULL;
    return fits;
}
