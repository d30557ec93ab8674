#include "routing/write_steps.h"

#include "protocol/cas.h"
#include "protocol/item.h"
#include "routing/hold.h"
#include "routing/write_plan.h"

/* After these, a write that could not be sent waits a moment before each further attempt. */
enum { PROMPT_ATTEMPTS = 3, NO_TARGET = REPLICAS_MAX };

enum step { STEP_LOOK, STEP_CLEAR, STEP_DECIDE, STEP_FETCH, STEP_SPREAD };

/* One try at the targets of one route table. The sets have a bit for each target. */
struct attempt {
    struct route_table *table;
    uint16_t generation;
    struct write_plan plan;
    enum step step;
    uint32_t pending;
    uint32_t holders, hidden, silent, current;
    uint64_t tokens[REPLICAS_MAX];
    uint32_t decider, answer_rank;
    bool may_have_run, changed;
};

struct write {
    struct hold hold;
    struct parent parent;
    struct attempt attempt;
    uint32_t attempts;
    enum failure failure;
    bool has_answer; /* which is given once no target that missed the write is read */
    uint16_t answer_tag;
    struct buffer answer, fetched; /* replies, as they came */
};

static void advance(struct write *write);

static uint32_t bit(uint32_t target)
{
    return 1U << target;
}

static uint32_t all_targets(const struct attempt *attempt)
{
    return bit(attempt->plan.count) - 1;
}

static const struct request *request_of(const struct write *write)
{
    return write->hold.op->request;
}

static struct server *server_at(const struct write *write, uint32_t target)
{
    return write->attempt.plan.servers[target]->server;
}

static void send_to(struct write *write, uint32_t target, const struct request *request)
{
    struct connection *connection =
        router_connection(write->hold.router, write->attempt.plan.servers[target]);
    write->attempt.pending++;
    connection_ask(connection, &write->parent, request, (uint16_t)target)->mark =
        write->attempt.plan.marks[target];
}

static void send_to_each(struct write *write, uint32_t targets, const struct request *request)
{
    for (uint32_t target = 0; target < write->attempt.plan.count; target++)
        if (targets & bit(target))
            send_to(write, target, request);
}

static bool is_shared_decision(const struct write *write)
{
    return write->attempt.plan.count > 1 && item_decides(request_of(write));
}

/* Replicas are asked even without a mark, since the first may have come back empty. */
static void look(struct write *write)
{
    struct request check;
    write->attempt.step = STEP_LOOK;
    for (uint32_t target = 0; target < write->attempt.plan.count; target++) {
        if (write->attempt.plan.marks[target] == MARK_NONE && !is_shared_decision(write))
            continue;
        item_begin_check(&check, request_of(write)->key, server_at(write, target)->version);
        send_to(write, target, &check);
    }
}

static void clear(struct write *write)
{
    struct attempt *attempt = &write->attempt;
    struct request request;
    attempt->step = STEP_CLEAR;
    for (uint32_t target = 0; target < attempt->plan.count; target++) {
        if (!(attempt->hidden & bit(target)))
            continue;
        item_begin_clear(&request, request_of(write)->key, attempt->tokens[target],
                         server_at(write, target)->version);
        counter_add(&write->hold.router->counters.scrubs, 1);
        send_to(write, target, &request);
    }
}

static void decide(struct write *write)
{
    struct attempt *attempt = &write->attempt;
    struct request request = *request_of(write);
    attempt->step = STEP_DECIDE;
    attempt->decider = attempt->holders ? (uint32_t)__builtin_ctz(attempt->holders) : 0;
    if (attempt->table->tags_tokens)
        cas_untag_request(&request, server_at(write, attempt->decider)->cas_tag);
    send_to(write, attempt->decider, &request);
}

static void fetch_result(struct write *write)
{
    struct request fetch;
    item_begin_fetch(&fetch, request_of(write)->key);
    write->attempt.step = STEP_FETCH;
    if (!item_is_delicate(request_of(write)))
        send_to(write, write->attempt.decider, &fetch);
}

/* If the result is nothing that can be copied, the others are rid of the item. */
static void spread_result(struct write *write)
{
    struct request request;
    struct reply fetched;
    if (reply_read(buffer_bytes(&write->fetched), &fetched) != REPLY_WHOLE ||
        !item_begin_store(&request, request_of(write)->key, &fetched, true, time(NULL)))
        request_begin_delete(&request, request_of(write)->key);
    write->attempt.step = STEP_SPREAD;
    send_to_each(write, all_targets(&write->attempt) & ~bit(write->attempt.decider), &request);
}

static void spread_command(struct write *write)
{
    write->attempt.step = STEP_SPREAD;
    send_to_each(write, all_targets(&write->attempt), request_of(write));
}

/* Of the targets' replies to one command, the client hears the first that found the item. */
static void consider_answer(struct write *write, uint32_t target, const struct reply *reply)
{
    bool missing = reply->code == REPLY_NOT_FOUND || reply->code == REPLY_NF || reply->code == REPLY_EN ||
                   reply->code == REPLY_MISS;
    uint32_t rank = (reply_is_error(reply) ? 2 : missing) * NO_TARGET + target;
    if (write->has_answer && rank > write->attempt.answer_rank)
        return;
    write->has_answer = true;
    write->attempt.answer_rank = rank;
    write->answer_tag = server_at(write, target)->cas_tag;
    buffer_consume(&write->answer, buffer_length(&write->answer));
    buffer_append(&write->answer, reply->bytes);
}

static void take_look(struct attempt *attempt, const struct op *op, const struct reply *reply)
{
    if (!item_is_there(reply))
        return;
    bool has_token = cas_token(reply, &attempt->tokens[op->tag]);
    if (op->mark == MARK_NONE || (has_token && attempt->tokens[op->tag] > op->mark))
        attempt->holders |= bit(op->tag);
    else
        attempt->hidden |= bit(op->tag);
}

static void take_reply(struct write *write, const struct op *op, const struct reply *reply)
{
    struct attempt *attempt = &write->attempt;
    bool refused = reply_is_error(reply);
    if (refused && attempt->step != STEP_DECIDE && attempt->step != STEP_SPREAD) {
        attempt->silent |= bit(op->tag);
        write->failure = FAILURE_UNSUPPORTED;
    } else if (attempt->step == STEP_LOOK) {
        take_look(attempt, op, reply);
    } else if (attempt->step == STEP_FETCH) {
        buffer_append(&write->fetched, reply->bytes);
    } else if (attempt->step == STEP_DECIDE) {
        consider_answer(write, op->tag, reply);
        attempt->may_have_run = true;
        attempt->changed = item_changed(request_of(write), reply);
        attempt->current = attempt->changed ? bit(op->tag) : all_targets(attempt);
    } else if (attempt->step == STEP_SPREAD) {
        if (attempt->decider == NO_TARGET)
            consider_answer(write, op->tag, reply);
        attempt->may_have_run = true;
        attempt->changed |= !refused;
        attempt->current |= refused ? 0 : bit(op->tag);
    }
}

static void on_end(struct op *op, const struct reply *reply)
{
    struct write *write = CONTAINER_OF(op->parent, struct write, parent);
    struct attempt *attempt = &write->attempt;
    if (reply) {
        take_reply(write, op, reply);
    } else {
        attempt->silent |= bit(op->tag);
        write->failure = op->failure;
        if (op->may_have_run && (attempt->step == STEP_DECIDE || attempt->step == STEP_SPREAD)) {
            attempt->may_have_run = true;
            write_plan_note_miss(write->hold.router, op_key(op), server_at(write, op->tag));
        }
        fleet_report(attempt->table->fleet);
    }
    op_free(write->hold.router->worker, op);
    if (--attempt->pending == 0)
        advance(write);
}

static void finish(struct write *write, bool succeeded)
{
    struct router *router = write->hold.router;
    struct op *op = write->hold.op;
    struct reply reply;
    hold_end(&write->hold);
    if (succeeded && reply_read(buffer_bytes(&write->answer), &reply) != REPLY_WHOLE)
        reply = reply_made(REPLY_MISS, SLICE(""));
    if (succeeded)
        router_answer(router, op, write->answer_tag, &reply);
    else
        router_give_up(router, op, write->failure);
    buffer_free(&write->answer);
    buffer_free(&write->fetched);
    free(write);
}

static bool may_repeat(const struct router *router, const struct op *op, enum failure failure,
                       bool may_have_run)
{
    if (router->worker->exiting || failure == FAILURE_MEMORY || failure == FAILURE_NO_SOCKET ||
        failure == FAILURE_UNSUPPORTED)
        return false;
    return !may_have_run || (!item_decides(op->request) && router->table->ejects);
}

/* Returns whether the write is known to be on all of the attempt's targets. */
static bool note_debts(struct write *write)
{
    const struct attempt *attempt = &write->attempt;
    struct router *router = write->hold.router;
    struct slice key = request_of(write)->key;
    /* If the result could not be read back, the other replicas keep what they had, and the decider gives way.
     */
    bool is_undone = attempt->step == STEP_FETCH;
    uint32_t behind = is_undone ? bit(attempt->decider) : attempt->changed ? ~attempt->current : 0;
    struct server *targets[REPLICAS_MAX];
    for (uint32_t target = 0; target < attempt->plan.count; target++) {
        targets[target] = server_at(write, target);
        if (behind & bit(target))
            write_plan_note_miss(router, key, targets[target]);
    }
    if (attempt->may_have_run && router->table->leaves_debts)
        write_plan_note_end(router, key, targets, attempt->plan.count);
    return (behind & all_targets(attempt)) == 0;
}

static void end_attempt(struct write *write)
{
    struct attempt *attempt = &write->attempt;
    struct router *router = write->hold.router;
    bool is_everywhere = note_debts(write) && attempt->silent == 0;
    bool is_leased = route_table_is_leased(router->table, router->worker->now);
    bool is_decided = attempt->step == STEP_SPREAD && attempt->decider != NO_TARGET;
    router_end_write(router, attempt->generation);
    route_table_release(attempt->table);
    if (is_everywhere && is_leased) {
        finish(write, true);
        return;
    }
    write->failure = is_leased ? write->failure : FAILURE_TIMEOUT;
    write->has_answer = is_leased && (attempt->silent == 0 || is_decided);
    bool goes_on =
        write->has_answer || may_repeat(router, write->hold.op, write->failure, attempt->may_have_run);
    if (goes_on && write->attempts < PROMPT_ATTEMPTS && !hold_is_overdue(&write->hold))
        hold_resume(&write->hold);
    else if (!goes_on || !hold_wait(&write->hold))
        finish(write, false);
}

/* Returns false if the attempt has no step left. */
static bool take_next_step(struct write *write)
{
    const struct attempt *attempt = &write->attempt;
    if (attempt->silent != 0 || write->hold.router->worker->exiting)
        return false;
    if (attempt->step == STEP_LOOK)
        clear(write);
    else if (attempt->step == STEP_CLEAR)
        (item_decides(request_of(write)) ? decide : spread_command)(write);
    else if (attempt->step == STEP_DECIDE && attempt->changed && attempt->plan.count > 1)
        fetch_result(write);
    else if (attempt->step == STEP_FETCH)
        spread_result(write);
    else
        return false;
    return true;
}

static void advance(struct write *write)
{
    while (write->attempt.pending == 0 && take_next_step(write))
        continue;
    if (write->attempt.pending > 0)
        return;
    if (write->hold.router->worker->exiting)
        write->attempt.silent = all_targets(&write->attempt);
    end_attempt(write);
}

static void begin_attempt(struct write *write, const struct write_plan *plan)
{
    struct router *router = write->hold.router;
    counter_add(&router->counters.resends, write->attempts++ > 0);
    counter_add(&router->counters.stand_in_requests, plan->stands_in);
    write->attempt = (struct attempt){.table = route_table_retain(router->table),
                                      .generation = router_begin_write(router),
                                      .plan = *plan,
                                      .decider = NO_TARGET};
    buffer_free(&write->fetched);
    look(write);
    advance(write);
}

static void resume(struct hold *hold)
{
    struct write *write = CONTAINER_OF(hold, struct write, hold);
    struct write_plan plan;
    if (write->has_answer)
        write_plan_review(&plan, hold->router, request_of(write)->key);
    else
        write_plan_make(&plan, hold->router, request_of(write));
    /* The line for a hot key must not grow without end, as it could if it served those who have given up. */
    bool is_too_late = hold->router->table->replicated && hold_is_overdue(hold) && !write->has_answer;
    if (is_too_late)
        write->failure = FAILURE_TIMEOUT;
    if (plan.verdict == WRITE_GOES && write->has_answer)
        finish(write, true);
    else if (plan.verdict == WRITE_GOES && !is_too_late)
        begin_attempt(write, &plan);
    else if (plan.verdict == WRITE_FAILS || !hold_wait(hold))
        finish(write, false);
}

static void start(struct router *router, struct op *op, enum failure failure, uint32_t attempts)
{
    static const struct parent_type type = {.on_end = on_end};
    struct write *write = memory_allocate(sizeof *write);
    *write = (struct write){.parent = {.type = &type}, .failure = failure, .attempts = attempts};
    const void *scope = router->table->replicated ? (const void *)router->table->fleet : op->parent;
    hold_begin(&write->hold, router, op, scope, resume);
}

void write_steps_start(struct router *router, struct op *op)
{
    start(router, op, FAILURE_UNREACHABLE, 0);
}

void write_steps_retry(struct router *router, struct op *op, enum failure failure, bool may_have_run)
{
    if (may_repeat(router, op, failure, may_have_run))
        start(router, op, failure, 1);
    else
        router_give_up(router, op, failure);
}
