#include "daemon/settle.h"

#include "daemon/fleets.h"

#define CHECK_INTERVAL MILLISECOND
#define PATIENCE (3 * SECOND)

struct settle_waiter {
    STAILQ_ENTRY(settle_waiter) in_queue;
    void (*done)(struct daemon *daemon, void *context);
    void *context;
    uint64_t deadline;
};

static void call_those_due_by(struct daemon *daemon, uint64_t time)
{
    for (struct settle_waiter *waiter;
         (waiter = STAILQ_FIRST(&daemon->settle_waiters)) && waiter->deadline <= time;) {
        STAILQ_REMOVE_HEAD(&daemon->settle_waiters, in_queue);
        waiter->done(daemon, waiter->context);
        free(waiter);
    }
}

void settle_give_up(struct daemon *daemon)
{
    call_those_due_by(daemon, UINT64_MAX);
}

static void on_check(struct timer *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, settle_check);
    call_those_due_by(daemon, fleets_are_settled(daemon) ? UINT64_MAX : daemon->control->now);
    if (!STAILQ_EMPTY(&daemon->settle_waiters))
        timer_set(daemon->control, timer, daemon->control->now + CHECK_INTERVAL);
}

void settle_await(struct daemon *daemon, void (*done)(struct daemon *daemon, void *context), void *context)
{
    struct settle_waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct settle_waiter){.done = done, .context = context, .deadline = clock_now() + PATIENCE};
    STAILQ_INSERT_TAIL(&daemon->settle_waiters, waiter, in_queue);
    daemon->settle_check.on_time = on_check;
    timer_set_by(daemon->control, &daemon->settle_check, clock_now() + CHECK_INTERVAL);
}
