#include "routing/hold.h"

#define RETRY_INTERVAL (10 * MILLISECOND)

void hold_resume(struct hold *hold)
{
    if (key_lock_is_first(&hold->lock))
        hold->resume(hold);
}

static void on_granted(struct worker *worker, const struct task *task)
{
    (void)worker;
    hold_resume(task->subject);
}

void hold_begin(struct hold *hold, struct router *router, struct op *op, const void *lock_scope,
                void (*resume)(struct hold *hold))
{
    *hold = (struct hold){
        .router = router,
        .op = op,
        .resume = resume,
        .deadline = router->worker->now + router->table->patience,
        .lock = {.op = op, .worker = router->worker, .granted = {.run = on_granted, .subject = hold}},
    };
    op->parent->holds++;
    key_lock_join(&hold->lock, lock_scope);
    hold_resume(hold);
}

void hold_end(struct hold *hold)
{
    key_lock_leave(&hold->lock);
    hold->op->parent->holds--;
}

static void on_retry(struct timer *timer)
{
    holds_retry(CONTAINER_OF(timer, struct router, retry));
}

bool hold_wait(struct hold *hold)
{
    struct router *router = hold->router;
    if (hold_is_overdue(hold))
        return false;
    counter_add(&router->counters.holds, !hold->has_waited);
    hold->has_waited = true;
    TAILQ_INSERT_TAIL(&router->held, hold, in_router);
    router->retry.on_time = on_retry;
    timer_set_by(router->worker, &router->retry, router->worker->now + RETRY_INTERVAL);
    return true;
}

void holds_retry(struct router *router)
{
    struct holds due = TAILQ_HEAD_INITIALIZER(due);
    TAILQ_CONCAT(&due, &router->held, in_router);
    timer_cancel(router->worker, &router->retry);
    for (struct hold *hold; (hold = TAILQ_FIRST(&due));) {
        TAILQ_REMOVE(&due, hold, in_router);
        hold_resume(hold);
    }
}
