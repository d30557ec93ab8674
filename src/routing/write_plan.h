/* Where a write may go under a route table, and the debts that it leaves. */
#pragma once

#include "routing/router.h"

struct write_plan {
    enum { WRITE_GOES, WRITE_WAITS, WRITE_FAILS } verdict;
    uint32_t count;
    const struct route_server *servers[REPLICAS_MAX];
    uint64_t marks[REPLICAS_MAX]; /* MARK_NONE unless the write has to look for a hidden item there first */
    uint32_t ttls[REPLICAS_MAX];  /* the cap on expiries there, or 0 */
    uint64_t since;               /* the epoch at which the last of them began to serve the key */
    bool has_marks, stands_in;
};

/* With `only_spreads`, the write has run, and what the targets hold is to be copied among them. */
void write_plan_make(struct write_plan *plan, const struct router *router, const struct request *request,
                     bool only_spreads);

/* Whether the key's targets are all up and owed nothing for it, so that a write which one of them missed may
 * be acknowledged. WRITE_WAITS if that is to be expected soon. */
void write_plan_review(struct write_plan *plan, const struct router *router, struct slice key);

/* A write has ended that may have changed the item, and these servers are known to have it. Leaves a debt on
 * each other home, and during a fill on each other target to come. */
void write_plan_note_end(struct router *router, struct slice key, struct server *const *current,
                         uint32_t count);
/* A target did not answer a write. Its fence, if any, has been raised. */
void write_plan_note_miss(struct router *router, struct slice key, struct server *server);
