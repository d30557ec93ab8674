/* The copying in a hand-over. This module decides and records, and its caller talks to the servers. For
 * each source, the caller lists the keys, keeps those that transfer_wants(), and then, a batch at a time:
 *   1. transfer_claim() takes the keys' turns, so that no client's write comes between read and copy;
 *   2. the caller reads them from the source, and stores them at their heirs;
 *   3. transfer_release() records the outcome, and ends the turns.
 * Each function takes the pool's lock, and does nothing once the run is over. */
#pragma once

#include "fleet/pool.h"
#include "protocol/key.h"

struct transfer {
    struct pool *pool;
    uint64_t run;
};

enum copy_outcome { COPY_UNSENT, COPY_STORED, COPY_REFUSED, COPY_UNANSWERED };

struct parcel {
    struct claim claim; /* whose key the caller sets, to `bytes` */
    enum { PARCEL_NEEDLESS, PARCEL_BUSY, PARCEL_CLAIMED } state;
    uint64_t generation;
    uint32_t heir_count;
    struct parcel_heir {
        struct server *server;
        bool suspect; /* so what it has may be overwritten; otherwise that is current, or someone else's */
        enum copy_outcome outcome;
    } heirs[REPLICAS_MAX];
    char bytes[KEY_MAX];
};

/* Returns false if there is nothing to copy yet. */
bool transfer_begin(struct transfer *transfer, struct pool *pool, uint64_t now);
bool transfer_holds(const struct transfer *transfer);
/* Walks the servers to copy from. Start `*id` at 0. The caller releases each. */
struct server *transfer_next_source(const struct transfer *transfer, uint32_t *id);
bool transfer_wants(const struct transfer *transfer, const struct server *source, struct slice key);

void transfer_claim(const struct transfer *transfer, const struct server *source, struct parcel *parcels,
                    size_t count);
/* A copy that was not answered needs its fence raised first. */
void transfer_release(const struct transfer *transfer, struct parcel *parcels, size_t count, uint64_t now);

/* Adds to the number of keys that the sources hold, by which progress is shown. */
void transfer_add_keys(const struct transfer *transfer, uint64_t count);
/* The first trouble is the one that is logged at the end. */
void transfer_trouble(const struct transfer *transfer, const struct server *server, const char *what,
                      const char *why);
void transfer_end(const struct transfer *transfer);
