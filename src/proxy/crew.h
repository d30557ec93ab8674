/* The crew is all the workers. The control thread owns it, and changes what they share only between
 * crew_pause() and crew_resume(), which takes microseconds: every worker then sees the change at once. */
#pragma once

#include "config/options.h"
#include "fleet/pool.h"

struct crew {
    struct worker *workers[WORKERS_MAX];
    uint32_t count;
    const struct fleet *fleet;
    uint64_t max_buffer_memory;
    uint64_t batch_wait;
    time_t started_at;
    int descriptor_limit; /* a client above this would leave none for the servers */
    atomic_uint clients;
    atomic_bool pausing;
    pthread_barrier_t barrier;
};

void crew_start(struct crew *crew, const struct fleet *fleet, const struct options *options);
/* Closes whatever is still open, and ends the threads. There must be no listener left. */
void crew_stop(struct crew *crew);

void crew_pause(struct crew *crew);
void crew_resume(struct crew *crew);
/* The workers' side of those two. */
void crew_wait_while_paused(struct crew *crew);

/* The bytes held for all clients. */
uint64_t crew_held(const struct crew *crew);
/* The fewest ticks that any worker has seen, which stands still if one is stuck. */
uint64_t crew_pulse(const struct crew *crew);
