/* A worker is one thread's event loop, with its own connections to servers. Only that thread touches them:
 * other threads post it tasks. The threads that serve clients are workers, and so is the control thread.
 *
 * A turn of the loop reads whatever is ready, and then writes. So requests that arrive together leave
 * together. */
#pragma once

#include "backend/op.h"
#include "backend/timer.h"
#include "base/clock.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdalign.h>

#define WORKER_TICK (250 * MILLISECOND)

enum { WORKERS_MAX = 64, OUTPUT_BUFFER_SIZE = 16 << 10, SMALL_REQUEST_SIZE = 1 << 10 };
enum { FREE_OPS_MAX = 4096, FREE_REQUESTS_MAX = 1024, FREE_BUFFERS_MAX = 256 };

struct task {
    void (*run)(struct worker *worker, const struct task *task);
    void *subject, *object;
    int socket;
};

struct worker {
    uint32_t index;
    struct event_base *base;
    struct io_uring *ring; /* for its batches of sends */
    uint64_t now;          /* as of the present callback */
    struct buffer scratch, reworded;
    struct server *answering; /* while its replies or its failure are handed to their ops */

    struct connection *dirty_connections; /* with something to send */
    LIST_HEAD(, connection) connections;
    LIST_HEAD(, fence) fences;
    TAILQ_HEAD(timers, timer) timers; /* the next first */
    struct buffer own_tasks;          /* that it has posted to itself */

    uint32_t free_op_count, free_request_count, free_buffer_count;
    struct op *free_ops[FREE_OPS_MAX];
    struct request *free_requests[FREE_REQUESTS_MAX];
    char *free_buffers[FREE_BUFFERS_MAX];

    int alarm;
    uint64_t alarm_at;
    bool alarm_rang;
    struct timer tick;
    uint64_t random;
    size_t copied_bytes;     /* of hot values (sharing.h) */
    uint32_t background_ops; /* that no client waits for, and that must end before the thread does */
    bool exiting;            /* so nothing is waited for or tried again */

    /* Other threads read these. */
    counter held; /* bytes, for requests */
    counter ticks;
    counter connections_made; /* with clients and servers */

    /* And write these. */
    alignas(CACHE_LINE) pthread_mutex_t tasks_lock;
    struct buffer tasks;
    int wake_up;

    struct event *wake_up_event, *alarm_event;
};

/* The worker must be zeroed. */
void worker_init(struct worker *worker, uint32_t index);
/* For the thread that runs it, before its first turn. */
void worker_enter(struct worker *worker);
/* Once it has taken its last turn, and no thread posts to it any more. Runs the tasks that are left. */
void worker_free(struct worker *worker);

/* A turn is worker_wait() and then worker_flush(). Flushing can make more work, and then the next wait only
 * polls, so tasks that post one another cannot keep sockets, signals and timers waiting. */
void worker_wait(struct worker *worker);
void worker_flush(struct worker *worker);

static inline bool worker_has_work(const struct worker *worker)
{
    return worker->dirty_connections || buffer_length(&worker->own_tasks) > 0;
}

/* Any thread may call this. The task never runs before it returns, and one thread's tasks run in order. */
void worker_post(struct worker *worker, struct task task);

static inline uint32_t worker_random(struct worker *worker)
{
    worker->random = worker->random * UINT64_C(6364136223846793005) + 1;
    return (uint32_t)(worker->random >> 32);
}

/* Timers that repeat with the tick share their wake-ups. */
static inline uint64_t worker_next_tick(const struct worker *worker)
{
    return worker->now + WORKER_TICK - worker->now % WORKER_TICK;
}

void worker_set_alarm(struct worker *worker, uint64_t time);

/* One timerfd serves all deadlines. With a timer of libevent's pending, the kernel would have to set and
 * cancel one of its own each time the worker sleeps. */
static inline void worker_wake_by(struct worker *worker, uint64_t time)
{
    if (time < worker->alarm_at)
        worker_set_alarm(worker, time);
}
