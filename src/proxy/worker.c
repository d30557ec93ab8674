#include "proxy/worker.h"

#include "base/volley.h"
#include "proxy/broadcast.h"
#include "proxy/budget.h"
#include "proxy/client.h"
#include "proxy/crew.h"
#include "proxy/fence.h"
#include "proxy/linger.h"
#include "proxy/link.h"
#include "proxy/rest.h"
#include "proxy/spares.h"

#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { WORTH_GIVING_BACK = 4 << 20 };

void worker_ring(struct worker *worker)
{
    eventfd_write(worker->doorbell, 1);
}

void worker_post(struct worker *worker, struct errand errand)
{
    pthread_mutex_lock(&worker->mail_lock);
    bool first = buffer_length(&worker->errands) == 0;
    buffer_append(&worker->errands, (struct slice){(const char *)&errand, sizeof errand});
    pthread_mutex_unlock(&worker->mail_lock);
    if (first)
        worker_ring(worker);
}

static void run_errands(struct worker *worker)
{
    pthread_mutex_lock(&worker->mail_lock);
    struct buffer errands = worker->errands;
    worker->errands = (struct buffer){0};
    pthread_mutex_unlock(&worker->mail_lock);
    const struct errand *list = (const struct errand *)errands.memory;
    for (size_t i = 0; i < buffer_length(&errands) / sizeof *list; i++)
        list[i].run(worker, &list[i]);
    buffer_free(&errands);
}

static void on_bell(int doorbell, short events, void *context)
{
    struct worker *worker = context;
    (void)events;
    eventfd_read(doorbell, &(eventfd_t){0});
    worker->now = clock_now();
    worker->summoned = worker->crew->pausing;
    run_errands(worker);
}

/* malloc keeps what is freed, so after a peak it is asked to hand that back. */
static void give_back_memory(struct worker *worker)
{
    uint64_t held = counter_read(&worker->held);
    if (worker->most_held >= WORTH_GIVING_BACK && held < worker->most_held / 4) {
        malloc_trim(0);
        worker->most_held = held;
    }
}

void worker_set_alarm(struct worker *worker, uint64_t time)
{
    struct itimerspec setting = {.it_value = clock_timespec(time)};
    worker->alarm_at = time;
    timerfd_settime(worker->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void on_alarm(int alarm, short events, void *context)
{
    (void)alarm, (void)events;
    ((struct worker *)context)->alarm_rang = true;
}

static void tick(struct worker *worker)
{
    const struct fleet *fleet = worker->crew->fleet;
    worker->tick_at = worker->now + WORKER_TICK;
    counter_add(&worker->ticks, 1);
    for (uint32_t i = 0; worker->index == 0 && !worker->exiting && i < fleet->count; i++)
        broadcast_flush_if_due(worker, fleet->pools[i]);
    links_tidy(worker);
    fences_review(worker);
    if (worker->has_stopping_clients)
        clients_stop(worker);
    if (worker->awaits_logins)
        clients_time_out(worker);
    give_back_memory(worker);
}

/* After the turn's reads, so that a reply which has come is never taken for a timeout. */
static void answer_alarm(struct worker *worker)
{
    worker->alarm_rang = false;
    worker->now = clock_now();
    if (worker->now >= worker->tick_at)
        tick(worker);
    worker_set_alarm(worker, worker->tick_at);
    links_time_out(worker);
    linger_time_out(worker);
}

/* A client that is flushed may go on to requests that had to wait, which dirties links again. */
static void flush(struct worker *worker)
{
    do {
        links_flush(worker);
        clients_flush(worker);
        budget_enforce(worker);
    } while (worker->dirty_links || worker->dirty_clients);
}

static void turn(struct worker *worker)
{
    event_base_loop(worker->base, EVLOOP_ONCE);
    if (worker->alarm_rang)
        answer_alarm(worker);
    flush(worker);
    uint64_t rest = rest_earned(worker, clock_now());
    if (rest > 0)
        usleep((useconds_t)rest);
}

/* The config may be another when this returns. */
static void attend(struct worker *worker)
{
    const struct fleet *fleet = worker->crew->fleet;
    worker->summoned = false;
    crew_wait_while_paused(worker->crew);
    worker->now = clock_now();
    run_errands(worker);
    clients_stop(worker);
    for (uint32_t i = 0; i < fleet->count; i++)
        if (fleet->pools[i]->settings->preconnect && !fleet->pools[i]->stopped)
            links_preconnect(worker, fleet->pools[i]);
}

static void give_up_requests(struct worker *worker)
{
    do
        flush(worker);
    while (links_fail_all(worker));
}

static void *run(void *context)
{
    struct worker *worker = context;
    worker->ring = volley_open_ring();
    while (!worker->exiting) {
        turn(worker);
        if (worker->summoned) {
            attend(worker);
            flush(worker);
        }
    }
    clients_close_all(worker);
    /* A client that is left has a write whose turn another worker has yet to hand on. */
    for (give_up_requests(worker); !LIST_EMPTY(&worker->clients); give_up_requests(worker))
        turn(worker);
    links_free_all(worker);
    fences_free_all(worker);
    volley_close_ring(worker->ring);
    return NULL;
}

struct worker *worker_start(struct crew *crew, uint32_t index)
{
    struct worker *worker = memory_aligned(sizeof *worker);
    worker->crew = crew;
    worker->index = index;
    TAILQ_INIT(&worker->lingering);
    worker->random = clock_now() + index;
    worker->base = event_base_new();
    worker->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    worker->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    INVARIANT(worker->base && worker->doorbell >= 0 && worker->alarm >= 0);
    pthread_mutex_init(&worker->mail_lock, NULL);

    worker->bell_event = event_new(worker->base, worker->doorbell, EV_READ | EV_PERSIST, on_bell, worker);
    worker->alarm_event = event_new(worker->base, worker->alarm, EV_READ | EV_PERSIST, on_alarm, worker);
    event_add(worker->bell_event, NULL);
    event_add(worker->alarm_event, NULL);
    worker_set_alarm(worker, clock_now());

    INVARIANT(pthread_create(&worker->thread, NULL, run, worker) == 0);
    pthread_setname_np(worker->thread, "worker");
    return worker;
}

void worker_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    spares_free(worker);
    event_free(worker->bell_event);
    event_free(worker->alarm_event);
    event_base_free(worker->base);
    close(worker->doorbell);
    close(worker->alarm);
}
