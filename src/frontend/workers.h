/* All the workers that serve clients. The control thread starts and stops them, and changes what they do by
 * posting them tasks: it never makes them wait. */
#pragma once

#include "config/options.h"
#include "frontend/frontend.h"

struct tenant_flush_order;

struct workers {
    struct worker *list[WORKERS_MAX];
    uint32_t count;
    uint64_t max_buffer_memory;
    uint64_t batch_wait;
    time_t started_at;
    void (*flush_tenant)(const struct tenant_flush_order *order); /* a job, which the daemon wires in */
    const char *spool_directory;
    atomic_int descriptor_limit; /* a client above this would leave none for the servers */
    atomic_uint clients;
    /* Those under way. A shadow's may outlast its client, and can end only while all workers run. */
    atomic_uint flushes;
};

void workers_start(struct workers *workers, const struct options *options);
/* There must be no acceptor left. Their requests may need the control thread's loop in order to end. */
void workers_stop(struct workers *workers);
bool workers_have_ended(const struct workers *workers);
void workers_free(struct workers *workers);

/* Waits until each has run the tasks that were posted to it before. */
void workers_catch_up(struct workers *workers);
/* Keeps descriptors for this many servers, over all pools. */
void workers_reserve_descriptors(struct workers *workers, uint64_t servers);

/* The bytes held for all requests. */
uint64_t workers_held(const struct workers *workers);
/* The fewest ticks that any worker has seen, which stands still if one is stuck. */
uint64_t workers_pulse(const struct workers *workers);
