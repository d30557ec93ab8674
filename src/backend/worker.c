#include "backend/worker.h"

#include "backend/connection.h"
#include "backend/fence.h"
#include "net/send_batch.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* An alarm that is answered later than this shows that the thread was not running. */
#define ALARM_SLACK (10 * MILLISECOND)

/* Tasks come before sockets, so a request that was sent after a route table was posted is routed by it. */
enum { PRIORITY_TASKS, PRIORITY_DEFAULT, PRIORITY_COUNT };

static _Thread_local struct worker *own_worker;

void worker_post(struct worker *worker, struct task task)
{
    struct slice bytes = {(const char *)&task, sizeof task};
    if (worker == own_worker) {
        buffer_append(&worker->own_tasks, bytes);
        return;
    }
    pthread_mutex_lock(&worker->tasks_lock);
    bool first = buffer_length(&worker->tasks) == 0;
    buffer_append(&worker->tasks, bytes);
    pthread_mutex_unlock(&worker->tasks_lock);
    if (first)
        eventfd_write(worker->wake_up, 1);
}

static struct buffer take_all(struct buffer *tasks)
{
    struct buffer taken = *tasks;
    *tasks = (struct buffer){0};
    return taken;
}

static void run_tasks(struct worker *worker, struct buffer tasks)
{
    const struct task *list = (const struct task *)tasks.memory;
    worker->now = clock_now();
    for (size_t i = 0; i < buffer_length(&tasks) / sizeof *list; i++)
        list[i].run(worker, &list[i]);
    buffer_free(&tasks);
}

static void on_wake_up(int wake_up, short events, void *context)
{
    struct worker *worker = context;
    (void)events;
    eventfd_read(wake_up, &(eventfd_t){0});
    pthread_mutex_lock(&worker->tasks_lock);
    struct buffer tasks = take_all(&worker->tasks);
    pthread_mutex_unlock(&worker->tasks_lock);
    run_tasks(worker, tasks);
}

void worker_set_alarm(struct worker *worker, uint64_t time)
{
    struct itimerspec setting = {.it_value = clock_timespec(time)};
    worker->alarm_at = MAX(time, worker->now);
    timerfd_settime(worker->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void on_alarm(int alarm, short events, void *context)
{
    (void)alarm, (void)events;
    ((struct worker *)context)->alarm_rang = true;
}

static void on_tick(struct timer *tick)
{
    struct worker *worker = CONTAINER_OF(tick, struct worker, tick);
    timer_set(worker, tick, worker_next_tick(worker));
    counter_add(&worker->ticks, 1);
    connections_tidy(worker);
    fences_review(worker);
}

/* The alarm is answered after the turn's reads, so that a reply which has come is never taken for a timeout.
 */
void worker_wait(struct worker *worker)
{
    uint64_t ran_at = worker->now; /* a pause may have begun at any time since */
    event_base_loop(worker->base, worker_has_work(worker) ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);
    if (!worker->alarm_rang)
        return;
    worker->alarm_rang = false;
    worker->now = clock_now();
    if (worker->now > worker->alarm_at + ALARM_SLACK)
        connections_note_pause(worker, worker->now - MIN(ran_at, worker->alarm_at));
    worker_set_alarm(worker, worker_next_tick(worker));
    connections_time_out(worker);
    timers_run(worker);
}

void worker_flush(struct worker *worker)
{
    if (buffer_length(&worker->own_tasks) > 0)
        run_tasks(worker, take_all(&worker->own_tasks));
    connections_flush(worker);
}

void worker_init(struct worker *worker, uint32_t index)
{
    worker->index = index;
    worker->now = clock_now();
    worker->random = worker->now + index;
    TAILQ_INIT(&worker->timers);
    worker->base = event_base_new();
    worker->wake_up = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    worker->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    INVARIANT(worker->base && worker->wake_up >= 0 && worker->alarm >= 0);
    event_base_priority_init(worker->base, PRIORITY_COUNT);
    pthread_mutex_init(&worker->tasks_lock, NULL);

    worker->wake_up_event =
        event_new(worker->base, worker->wake_up, EV_READ | EV_PERSIST, on_wake_up, worker);
    worker->alarm_event = event_new(worker->base, worker->alarm, EV_READ | EV_PERSIST, on_alarm, worker);
    event_priority_set(worker->wake_up_event, PRIORITY_TASKS);
    event_add(worker->wake_up_event, NULL);
    event_add(worker->alarm_event, NULL);
    worker->alarm_at = UINT64_MAX;
    worker->tick.on_time = on_tick;
    timer_set(worker, &worker->tick, worker->now);
}

void worker_enter(struct worker *worker)
{
    own_worker = worker;
    worker->ring = send_batch_open_ring();
}

void worker_free(struct worker *worker)
{
    worker->exiting = true;
    on_wake_up(worker->wake_up, EV_READ, worker);
    do
        while (worker_has_work(worker))
            worker_flush(worker);
    while (connections_fail_all(worker));
    connections_free_all(worker);
    fences_free_all(worker);
    send_batch_close_ring(worker->ring);
    free_list_free(worker);
    event_free(worker->wake_up_event);
    event_free(worker->alarm_event);
    event_base_free(worker->base);
    close(worker->wake_up);
    close(worker->alarm);
}
