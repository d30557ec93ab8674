#include "frontend/workers.h"

#include "backend/lanes.h"
#include <errno.h>
#include <semaphore.h>
#include <sys/resource.h>

void workers_start(struct workers *workers, const struct options *options)
{
    *workers = (struct workers){.count = options->threads,
                                .max_buffer_memory = options->max_buffer_memory,
                                .batch_wait = options->batch_wait * MILLISECOND,
                                .started_at = time(NULL)};
    workers_reserve_descriptors(workers, 0);
    for (uint32_t i = 0; i < workers->count; i++)
        workers->list[i] = &frontend_start(workers, i)->worker;
}

void workers_stop(struct workers *workers)
{
    workers_catch_up(workers); /* so that the clients which the first has dealt out have been posted */
    for (uint32_t i = 0; i < workers->count; i++)
        frontend_stop(frontend_of(workers->list[i]));
}

bool workers_have_ended(const struct workers *workers)
{
    for (uint32_t i = 0; i < workers->count; i++)
        if (!frontend_of(workers->list[i])->has_ended)
            return false;
    return true;
}

void workers_free(struct workers *workers)
{
    for (uint32_t i = 0; i < workers->count; i++)
        frontend_join(frontend_of(workers->list[i]));
    for (uint32_t i = 0; i < workers->count; i++)
        frontend_free(frontend_of(workers->list[i]));
}

static void signal_arrival(struct worker *worker, const struct task *task)
{
    (void)worker;
    sem_post(task->subject);
}

void workers_catch_up(struct workers *workers)
{
    sem_t arrived;
    sem_init(&arrived, 0, 0);
    for (uint32_t i = 0; i < workers->count; i++)
        worker_post(workers->list[i], (struct task){.run = signal_arrival, .subject = &arrived});
    for (uint32_t i = 0; i < workers->count; i++)
        while (sem_wait(&arrived) != 0 && errno == EINTR)
            continue;
    sem_destroy(&arrived);
}

/* Each server takes a descriptor for each of a worker's lanes, and three for the control thread's. */
void workers_reserve_descriptors(struct workers *workers, uint64_t servers)
{
    uint64_t reserve = 32 + servers * (workers->count * LANES_MAX + 3);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    workers->descriptor_limit = (int)MIN(limit.rlim_cur - MIN(reserve, limit.rlim_cur / 2), INT_MAX);
}

uint64_t workers_held(const struct workers *workers)
{
    uint64_t held = 0;
    for (uint32_t i = 0; i < workers->count; i++)
        held += counter_read(&workers->list[i]->held);
    return held;
}

uint64_t workers_pulse(const struct workers *workers)
{
    uint64_t fewest = UINT64_MAX;
    for (uint32_t i = 0; i < workers->count; i++)
        fewest = MIN(fewest, counter_read(&workers->list[i]->ticks));
    return fewest;
}
