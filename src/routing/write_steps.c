#include "routing/write_steps.h"

#include "protocol/item.h"
#include "routing/attempt.h"
#include "routing/hold.h"

/* After these, a write that could not be sent waits a moment before each further attempt. */
enum { PROMPT_ATTEMPTS = 3 };

struct write {
    struct hold hold;
    struct attempt attempt;
    struct route_table *table; /* of the attempt */
    uint16_t generation;
    uint32_t attempts;
    uint64_t began_at;
    uint64_t ring_epoch, layout_id; /* of the attempt that gave the answer */
    enum failure failure;
    bool has_answer;   /* which is given once no target that missed the write is read */
    bool lacks_copies; /* since a replica failed */
};

static const struct request *request_of(const struct write *write)
{
    return write->hold.op->request;
}

static void finish(struct write *write, bool succeeded)
{
    struct router *router = write->hold.router;
    struct op *op = write->hold.op;
    struct reply reply;
    hold_end(&write->hold);
    if (succeeded && reply_read(buffer_bytes(&write->attempt.answer), &reply) != REPLY_WHOLE)
        reply = reply_made(REPLY_MISS, SLICE(""));
    if (succeeded)
        router_answer(router, op, write->attempt.answer_tag, &reply);
    else
        router_give_up(router, op, write->failure);
    buffer_free(&write->attempt.answer);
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

static void note_debts(const struct attempt *attempt)
{
    struct router *router = attempt->router;
    struct server *targets[REPLICAS_MAX];
    for (uint32_t target = 0; target < attempt->plan.count; target++) {
        targets[target] = attempt->plan.servers[target]->server;
        if (attempt->behind >> target & 1)
            write_plan_note_miss(router, attempt->request->key, targets[target]);
    }
    if ((attempt->may_have_run || attempt->changed) && router->table->leaves_debts)
        write_plan_note_end(router, attempt->request->key, targets, attempt->plan.count);
}

static void on_attempt_end(struct attempt *attempt)
{
    struct write *write = CONTAINER_OF(attempt, struct write, attempt);
    struct router *router = write->hold.router;
    bool is_leased = route_table_may_acknowledge(router->table, router->worker->now);
    note_debts(attempt);
    router_end_write(router, write->generation);
    route_table_release(write->table);
    if ((attempt->behind | attempt->silent) == 0 && is_leased) {
        finish(write, true);
        return;
    }
    write->failure = !is_leased ? FAILURE_TIMEOUT : attempt->silent ? attempt->failure : write->failure;
    write->has_answer = is_leased && (attempt->silent == 0 || attempt->is_decided);
    write->lacks_copies = attempt->silent != 0 && !attempt->only_spreads;
    bool goes_on = write->has_answer || may_repeat(router, write->hold.op, write->failure,
                                                   attempt->may_have_run || attempt->only_spreads);
    if (goes_on && write->attempts < PROMPT_ATTEMPTS && !hold_is_overdue(&write->hold))
        hold_resume(&write->hold);
    else if (!goes_on || !hold_wait(&write->hold))
        finish(write, false);
}

static void begin_attempt(struct write *write, const struct write_plan *plan)
{
    struct router *router = write->hold.router;
    counter_add(&router->counters.resends, write->attempts++ > 0);
    counter_add(&router->counters.stand_in_requests, plan->stands_in);
    if (!write->has_answer) {
        buffer_free(&write->attempt.answer);
        write->ring_epoch = router->table->view.now->epoch;
        write->layout_id = router->table->view.now->layout_id;
    }
    write->table = route_table_retain(router->table);
    write->generation = router_begin_write(router);
    write->attempt = (struct attempt){.router = router,
                                      .request = request_of(write),
                                      .plan = *plan,
                                      .only_spreads = write->has_answer,
                                      .on_end = on_attempt_end,
                                      .answer_tag = write->attempt.answer_tag,
                                      .answer = write->attempt.answer};
    attempt_start(&write->attempt);
}

/* The line for a hot key must not grow without end, as it could if it served those who have given up. */
static bool is_too_late(const struct write *write)
{
    const struct router *router = write->hold.router;
    uint64_t timeout = router->table->settings->timeout * MILLISECOND;
    bool has_only_queued = write->attempts == 0 && !write->hold.has_waited && item_decides(request_of(write));
    return router->table->replicated && !write->has_answer &&
           (hold_is_overdue(&write->hold) ||
            (has_only_queued && timeout > 0 && router->worker->now >= write->began_at + timeout));
}

/* Other proxies do not know that a replica has missed the write, and may have copied its old value while the
 * answer waited. A server that has gained the key since can have such a copy. */
static bool may_have_been_undone(const struct write *write, const struct write_plan *plan)
{
    const struct route_table *table = write->hold.router->table;
    return write->has_answer && table->is_shared &&
           (table->view.now->layout_id != write->layout_id || plan->since > write->ring_epoch);
}

/* A server that is not in service can have one too, and gets a debt. */
static void note_late_end(const struct write *write, const struct write_plan *plan)
{
    struct router *router = write->hold.router;
    struct server *targets[REPLICAS_MAX];
    for (uint32_t i = 0; i < plan->count; i++)
        targets[i] = plan->servers[i]->server;
    if (router->table->is_shared && router->table->leaves_debts)
        write_plan_note_end(router, request_of(write)->key, targets, plan->count);
}

static void resume(struct hold *hold)
{
    struct write *write = CONTAINER_OF(hold, struct write, hold);
    struct write_plan plan;
    bool is_done = write->has_answer && !write->lacks_copies;
    if (is_done)
        write_plan_review(&plan, hold->router, request_of(write)->key);
    else
        write_plan_make(&plan, hold->router, request_of(write), write->has_answer);
    bool is_undone = may_have_been_undone(write, &plan);
    if (is_undone && !item_decides(request_of(write))) {
        write->has_answer = false;
        resume(hold);
    } else if (is_undone || is_too_late(write)) {
        write->failure = FAILURE_TIMEOUT;
        finish(write, false);
    } else if (plan.verdict == WRITE_GOES && is_done) {
        note_late_end(write, &plan);
        finish(write, true);
    } else if (plan.verdict == WRITE_GOES) {
        begin_attempt(write, &plan);
    } else if (plan.verdict == WRITE_FAILS || !hold_wait(hold)) {
        finish(write, false);
    }
}

static void start(struct router *router, struct op *op, enum failure failure, uint32_t attempts)
{
    struct write *write = memory_allocate(sizeof *write);
    *write = (struct write){.failure = failure, .attempts = attempts, .began_at = router->worker->now};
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
