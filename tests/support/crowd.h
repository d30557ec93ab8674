/* A crowd is several threads that read and write through the proxy, and check every read against the
 * writes that were acknowledged before it began. Each key has one writer, whose values only grow. */
#pragma once

#include "base/address.h"

#include <pthread.h>
#include <stdatomic.h>

enum { CROWD_THREADS = 4, CROWD_KEYS_MAX = 4096 };

struct crowd {
    struct endpoint endpoint;
    unsigned keys;
    bool deletes;
    _Atomic uint64_t floors[CROWD_KEYS_MAX]; /* no read may return less */
    atomic_ulong requests, hits, misses, stale, errors, disconnects;
    atomic_uint joined, filled;
    atomic_bool reconnects; /* once set, losing a connection is only an error, as when the proxy restarts */
    atomic_bool stopping;
    pthread_t threads[CROWD_THREADS];
};

/* Returns once every key has been stored. Without `deletes`, every read should hit. */
struct crowd *crowd_start(const char *address, unsigned keys, bool deletes);
/* Waits until this many more requests have been answered. */
void crowd_await(struct crowd *crowd, unsigned requests);
void crowd_stop(struct crowd *crowd);
