/* A frontend is a worker that serves clients: one thread, and the clients that were dealt to it. Each turn of
 * its loop ends by writing, first to the servers and then to the clients. Only that thread touches it. */
#pragma once

#include "backend/worker.h"

enum { WATCHES_MAX = 16 };

struct frontend {
    struct worker worker;
    struct workers *workers;

    struct client *dirty_clients; /* with something to send */
    LIST_HEAD(, client) clients;
    TAILQ_HEAD(, client) corked;
    uint32_t asking_clients; /* with requests in their queues */
    uint32_t clients_heard;  /* in this turn */
    uint64_t first_heard_at;

    bool is_observed; /* see served.h */
    uint32_t watch_count;
    struct watch *watches[WATCHES_MAX];

    struct pool_map *map, *old_maps; /* see terms.h */

    uint64_t most_held;      /* since memory was last given back to the system */
    uint64_t abandoned;      /* the part of the worker's `held` that is for closed clients */
    bool is_short_of_memory; /* see budget.h */
    bool has_stopping_clients;
    bool awaits_logins;
    struct timer tick, uncork;

    pthread_t thread;
    atomic_bool has_ended;
};

static inline struct frontend *frontend_of(struct worker *worker)
{
    return CONTAINER_OF(worker, struct frontend, worker);
}

struct frontend *frontend_start(struct workers *workers, uint32_t index);
/* Has it close its clients, and end its thread once their requests have ended. */
void frontend_stop(struct frontend *frontend);
void frontend_join(struct frontend *frontend);
void frontend_free(struct frontend *frontend);
