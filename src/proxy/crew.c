#include "proxy/crew.h"

#include "proxy/worker.h"

#include <stdlib.h>
#include <sys/resource.h>

void crew_start(struct crew *crew, const struct fleet *fleet, const struct options *options)
{
    *crew = (struct crew){.count = options->threads,
                          .fleet = fleet,
                          .max_buffer_memory = options->max_buffer_memory,
                          .batch_wait = options->batch_wait * MILLISECOND,
                          .started_at = time(NULL)};
    pthread_barrier_init(&crew->barrier, NULL, crew->count + 1);
    for (uint32_t i = 0; i < crew->count; i++)
        crew->workers[i] = worker_start(crew, i);
}

void crew_stop(struct crew *crew)
{
    crew_pause(crew);
    for (uint32_t i = 0; i < crew->count; i++)
        crew->workers[i]->exiting = true;
    crew_resume(crew);
    for (uint32_t i = 0; i < crew->count; i++)
        worker_join(crew->workers[i]);
    for (uint32_t i = 0; i < crew->count; i++)
        free(crew->workers[i]);
    pthread_barrier_destroy(&crew->barrier);
}

void crew_pause(struct crew *crew)
{
    crew->pausing = true;
    for (uint32_t i = 0; i < crew->count; i++)
        worker_ring(crew->workers[i]);
    pthread_barrier_wait(&crew->barrier);
    crew->pausing = false;
}

/* Each server takes a descriptor for each worker's link, a probe, and upkeep. */
static int descriptor_limit(const struct crew *crew)
{
    uint64_t reserve = 32;
    for (uint32_t i = 0; i < crew->fleet->count; i++)
        reserve += (uint64_t)crew->fleet->pools[i]->layout->count * (crew->count + 2);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur - MIN(reserve, limit.rlim_cur / 2), INT_MAX);
}

void crew_resume(struct crew *crew)
{
    crew->descriptor_limit = descriptor_limit(crew);
    pthread_barrier_wait(&crew->barrier);
}

void crew_wait_while_paused(struct crew *crew)
{
    pthread_barrier_wait(&crew->barrier);
    pthread_barrier_wait(&crew->barrier);
}

uint64_t crew_held(const struct crew *crew)
{
    uint64_t held = 0;
    for (uint32_t i = 0; i < crew->count; i++)
        held += counter_read(&crew->workers[i]->held);
    return held;
}

uint64_t crew_pulse(const struct crew *crew)
{
    uint64_t fewest = UINT64_MAX;
    for (uint32_t i = 0; i < crew->count; i++)
        fewest = MIN(fewest, counter_read(&crew->workers[i]->ticks));
    return fewest;
}
