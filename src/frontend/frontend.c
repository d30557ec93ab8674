#include "frontend/frontend.h"

#include "base/thread.h"
#include "frontend/batch_delay.h"
#include "frontend/budget.h"
#include "frontend/cork.h"
#include "frontend/terms.h"

#include <malloc.h>
#include <unistd.h>

enum { WORTH_GIVING_BACK = 4 << 20 };

/* malloc keeps what is freed, so after a peak it is asked to hand that back. */
static void give_back_memory(struct frontend *frontend)
{
    uint64_t held = counter_read(&frontend->worker.held);
    if (frontend->most_held >= WORTH_GIVING_BACK && held < frontend->most_held / 4) {
        malloc_trim(0);
        frontend->most_held = held;
    }
}

static void on_tick(struct timer *tick)
{
    struct frontend *frontend = CONTAINER_OF(tick, struct frontend, tick);
    timer_set(&frontend->worker, tick, worker_next_tick(&frontend->worker));
    if (frontend->has_stopping_clients)
        clients_stop(frontend);
    if (frontend->awaits_logins)
        clients_time_out(frontend);
    if (frontend->old_maps)
        terms_review(frontend);
    give_back_memory(frontend);
}

static void on_uncork(struct timer *uncork)
{
    cork_time_out(CONTAINER_OF(uncork, struct frontend, uncork));
}

/* A client that is flushed may go on to requests that had to wait, which dirties connections again. */
static void flush(struct frontend *frontend)
{
    do {
        worker_flush(&frontend->worker);
        clients_flush(frontend);
        budget_enforce(frontend);
    } while (worker_has_work(&frontend->worker) || frontend->dirty_clients);
}

static void turn(struct frontend *frontend)
{
    worker_wait(&frontend->worker);
    flush(frontend);
    uint64_t delay = batch_delay_earned(frontend, clock_now());
    if (delay > 0)
        usleep((useconds_t)delay);
}

static void give_up_requests(struct frontend *frontend)
{
    clients_close_all(frontend);
    do
        flush(frontend);
    while (connections_fail_all(&frontend->worker));
}

static void *run(void *context)
{
    struct frontend *frontend = context;
    worker_enter(&frontend->worker);
    while (!frontend->worker.exiting)
        turn(frontend);
    /* A client that is left has a request that is held, or a flush_all that the control thread has. */
    for (give_up_requests(frontend); !LIST_EMPTY(&frontend->clients) || frontend->worker.background_ops > 0;
         give_up_requests(frontend))
        turn(frontend);
    terms_leave(frontend);
    frontend->has_ended = true;
    return NULL;
}

struct frontend *frontend_start(struct workers *workers, uint32_t index)
{
    struct frontend *frontend = memory_aligned(sizeof *frontend);
    frontend->workers = workers;
    TAILQ_INIT(&frontend->corked);
    worker_init(&frontend->worker, index);
    frontend->uncork.on_time = on_uncork;
    frontend->tick.on_time = on_tick;
    timer_set(&frontend->worker, &frontend->tick, frontend->worker.now);
    frontend->thread = thread_start("worker", run, frontend);
    return frontend;
}

static void exit_soon(struct worker *worker, const struct task *task)
{
    (void)task;
    worker->exiting = true;
}

void frontend_stop(struct frontend *frontend)
{
    worker_post(&frontend->worker, (struct task){.run = exit_soon});
}

void frontend_join(struct frontend *frontend)
{
    pthread_join(frontend->thread, NULL);
}

void frontend_free(struct frontend *frontend)
{
    worker_free(&frontend->worker);
    terms_leave(frontend);
    free(frontend);
}
