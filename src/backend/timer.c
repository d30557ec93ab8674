#include "backend/timer.h"

#include "backend/worker.h"

void timer_cancel(struct worker *worker, struct timer *timer)
{
    if (timer->at > 0)
        TAILQ_REMOVE(&worker->timers, timer, in_worker);
    timer->at = 0;
}

/* A timer is nearly always either the latest or the next, so it is looked for from the nearer end. */
static struct timer *first_after(struct worker *worker, uint64_t at)
{
    struct timer *first = TAILQ_FIRST(&worker->timers), *last = TAILQ_LAST(&worker->timers, timers);
    if (!first || last->at <= at)
        return NULL;
    if (at < first->at + (last->at - first->at) / 2) {
        while (first->at <= at)
            first = TAILQ_NEXT(first, in_worker);
        return first;
    }
    for (struct timer *before; (before = TAILQ_PREV(last, timers, in_worker)) && before->at > at;)
        last = before;
    return last;
}

void timer_set(struct worker *worker, struct timer *timer, uint64_t at)
{
    timer_cancel(worker, timer);
    timer->at = MAX(at, worker->now + 1); /* so that timers_run() comes to an end */
    struct timer *later = first_after(worker, timer->at);
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, in_worker);
    else
        TAILQ_INSERT_TAIL(&worker->timers, timer, in_worker);
    worker_wake_by(worker, timer->at);
}

void timer_set_by(struct worker *worker, struct timer *timer, uint64_t at)
{
    if (timer->at == 0 || at < timer->at)
        timer_set(worker, timer, at);
}

void timers_run(struct worker *worker)
{
    struct timer *timer;
    while ((timer = TAILQ_FIRST(&worker->timers)) && timer->at <= worker->now) {
        timer_cancel(worker, timer);
        timer->on_time(timer);
    }
    if (timer)
        worker_wake_by(worker, timer->at);
}
