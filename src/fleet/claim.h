/* Where a write goes to several servers, writes to one key take turns, across all threads. Otherwise two
 * could reach the servers in different orders, and a later read could go back in time. A claim is one
 * such turn. The pool's lock guards the claims. */
#pragma once

#include "fleet/layout.h"

#include <stdatomic.h>

struct claim {
    struct slice key;
    bool derives; /* what it writes to some servers, it has read from another */
    /* Called, on any thread, when a claim that had to wait has its turn. */
    void (*granted)(struct claim *claim);

    struct lineup legs; /* the servers that it may write to, which it retains */
    struct claim *next_in_bucket, *next_waiting, *last_waiting;
    uint64_t number; /* in the order in which claims were made */
    uint32_t bucket;
};

/* Zeroed claims are empty. */
struct claims {
    struct claim **buckets;
    uint64_t made;
    atomic_uint count; /* of those held or waiting; any thread may read it */
};

bool claims_has(const struct claims *claims, struct slice key);
/* Returns whether it is the claim's turn at once. */
bool claims_add(struct claims *claims, struct claim *claim);
void claim_set_legs(struct claim *claim, const struct lineup *legs);
/* Ends the claim's turn, and grants the next. */
void claims_remove(struct claims *claims, struct claim *claim);

/* Walks the claims whose turn it is: start with NULL. */
struct claim *claims_next(const struct claims *claims, const struct claim *previous);
void claims_free(struct claims *claims);
