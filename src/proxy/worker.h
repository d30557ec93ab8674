/* A worker is one thread with an event loop, its own clients, and its own link to each server. Only
 * that thread touches them, apart from the control thread while it holds the workers paused.
 *
 * A turn of the loop reads whatever is ready, and then writes: first to the links, then to the clients.
 * So requests that arrive together leave together. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "fleet/pool.h"
#include "proxy/slot.h"

#include <event2/event.h>

#define WORKER_TICK (250 * MILLISECOND)

enum { SPARE_SLOTS_MAX = 4096, SPARE_BUFFERS_MAX = 256, OUTPUT_BUFFER_SIZE = 16 << 10 };

struct worker;

/* Something that another thread wants a worker to do. */
struct errand {
    void (*run)(struct worker *worker, const struct errand *errand);
    void *subject;
    int socket;
};

struct worker {
    struct crew *crew;
    uint32_t index;
    struct event_base *base;
    struct io_uring *ring; /* for its volleys */
    uint64_t now;          /* as of the present callback */
    struct buffer scratch, retagged;

    struct link *dirty_links; /* with something to send */
    struct client *dirty_clients;
    LIST_HEAD(, link) links;
    LIST_HEAD(, client) clients;
    TAILQ_HEAD(, client) lingering;
    LIST_HEAD(, fence) fences;
    uint32_t asking_clients; /* with requests in their queues */
    uint32_t clients_heard;  /* in this turn */
    uint64_t first_heard_at;

    uint32_t spare_slot_count, spare_buffer_count;
    struct slot *spare_slots[SPARE_SLOTS_MAX];
    char *spare_buffers[SPARE_BUFFERS_MAX];

    int alarm;
    uint64_t alarm_at, tick_at;
    bool alarm_rang;

    uint64_t random;
    uint64_t most_held; /* since memory was last given back to the system */
    uint64_t abandoned; /* the part of `held` that is for closed clients */
    bool summoned;      /* the control thread wants it paused */
    bool has_stopping_clients;
    bool awaits_logins;
    bool exiting;

    /* Other threads read these. */
    counter held; /* bytes, in its clients and links */
    counter ticks;

    /* And write these. */
    alignas(CACHE_LINE) pthread_mutex_t mail_lock;
    struct buffer errands;
    int doorbell;

    struct event *bell_event, *alarm_event;
    pthread_t thread;
};

struct worker *worker_start(struct crew *crew, uint32_t index);
/* The worker must have been told to exit. */
void worker_join(struct worker *worker);

void worker_set_alarm(struct worker *worker, uint64_t time);

/* One timerfd serves all deadlines. With a timer of libevent's pending, the kernel would have to set and
 * cancel one of its own each time the worker sleeps. */
static inline void worker_wake_by(struct worker *worker, uint64_t time)
{
    if (time < worker->alarm_at)
        worker_set_alarm(worker, time);
}

/* Any thread may call these two. */
void worker_ring(struct worker *worker);
void worker_post(struct worker *worker, struct errand errand);

static inline struct pool_counters *worker_counters(const struct worker *worker, struct pool *pool)
{
    return &pool->lanes[worker->index].counters;
}
