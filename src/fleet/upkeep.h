/* What has to be done to the servers so that the table can forget: cleaning, flushes and sweeps. This
 * module decides and records, and its caller talks to the servers. Each function takes the pool's lock. */
#pragma once

#include "fleet/pool.h"
#include "protocol/key.h"

/* Cleaning deletes a key from a server that may hold an old value of it:
 *   1. upkeep_claim() names some;
 *   2. the caller waits for a barrier on each server named, raised after the claim;
 *   3. upkeep_confirm() says which are still wanted;
 *   4. the caller deletes those, and sets `done` on the ones acknowledged;
 *   5. upkeep_cleaned() records them, and releases the servers. */
struct chore {
    struct server *server;
    uint64_t generation;
    bool wanted, done;
    uint8_t key_length;
    char key[KEY_MAX];
};

/* Looks at a bounded number of entries, and says whether this pass has `more`. `limit` is at least
 * ENTRY_MARKS_MAX. */
size_t upkeep_claim(struct pool *pool, struct chore *chores, size_t limit, bool *more);
void upkeep_confirm(struct pool *pool, struct chore *chores, size_t count);
void upkeep_cleaned(struct pool *pool, struct chore *chores, size_t count);

static inline struct slice chore_key(const struct chore *chore)
{
    return (struct slice){chore->key, chore->key_length};
}

/* Walks the servers that would return, were it not that they owe a flush, or might be empty and need
 * filling. Start `*id` at 0. The caller releases each. */
struct arrival_check {
    bool owes_flush;
    uint64_t quiet_since;
    uint64_t ejections, handover_run; /* if either moves on, it may have been written to since */
};
struct server *upkeep_next_arrival(struct pool *pool, uint32_t *id, struct arrival_check *check);

enum arrival_outcome { ARRIVAL_EMPTY, ARRIVAL_USED, ARRIVAL_FLUSHED, ARRIVAL_FLUSH_REFUSED };
void upkeep_arrived(struct pool *pool, struct server *server, const struct arrival_check *check,
                    enum arrival_outcome outcome, uint64_t now);

/* A sweep lists a server's keys, once upkeep_sweep_may_list(), and deletes its leftovers. */
struct sweep {
    struct server *server; /* the caller releases it */
    uint64_t leftovers_added, claims_made;
    struct barrier barrier;
};

/* Walks the servers in service that need one. Start `*id` at 0. */
bool upkeep_next_sweep(struct pool *pool, uint32_t *id, struct sweep *sweep, uint64_t now);
/* Whether every write that was under way when the sweep began has ended. */
bool upkeep_sweep_may_list(struct pool *pool, const struct sweep *sweep);
/* False once more leftovers have come, which the listing may have missed. */
bool upkeep_sweep_holds(struct pool *pool, const struct sweep *sweep);
bool upkeep_is_leftover(struct pool *pool, const struct sweep *sweep, struct slice key);
void upkeep_swept(struct pool *pool, const struct sweep *sweep, uint64_t deleted, uint64_t now);
void upkeep_sweep_failed(struct pool *pool, const struct sweep *sweep, const char *why, uint64_t now);

/* Lets go of what is no longer needed: marks in the state file, and past layouts. */
void upkeep_tidy(struct pool *pool);
