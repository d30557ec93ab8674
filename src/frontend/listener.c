#include "frontend/listener.h"

#include "frontend/client.h"

struct listener *listener_create(struct workers *workers, struct pool *pool)
{
    struct listener *listener =
        memory_aligned(sizeof *listener + workers->count * sizeof listener->per_worker[0]);
    listener->workers = workers;
    listener->pool = pool_retain(pool);
    pool->listeners++;
    listener->references = 1;
    for (uint32_t i = 0; i < workers->count; i++) {
        listener->per_worker[i].listener = listener;
        listener->per_worker[i].router = &pool->routers[i];
    }
    return listener;
}

struct listener *listener_retain(struct listener *listener)
{
    listener->references++;
    return listener;
}

void listener_release(struct listener *listener)
{
    if (--listener->references > 0)
        return;
    for (uint32_t i = 0; i < listener->pool->router_count; i++)
        pool_map_release(listener->per_worker[i].map);
    listener->pool->listeners--;
    pool_release(listener->pool);
    free(listener);
}

static void stop(struct worker *worker, const struct task *task)
{
    struct listener *listener = task->subject;
    struct frontend *frontend = frontend_of(worker);
    listener->per_worker[worker->index].stopped = true;
    frontend->has_stopping_clients = true;
    timer_set(worker, &frontend->tick, worker->now); /* once, however many listeners stop */
    listener_release(listener);
}

void listener_stop(struct listener *listener)
{
    for (uint32_t i = 0; i < listener->workers->count; i++)
        worker_post(listener->workers->list[i],
                    (struct task){.run = stop, .subject = listener_retain(listener)});
}

void listener_add_counters(const struct listener *listener, struct listener_counters *total)
{
    for (uint32_t i = 0; i < listener->pool->router_count; i++)
        counters_accumulate(total, &listener->per_worker[i].counters, sizeof *total);
}
