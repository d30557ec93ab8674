/* Changes to a pool's servers and settings. Only the control thread calls these, with the workers
 * paused: no two workers ever disagree on where a key lives. */
#pragma once

#include "fleet/pool.h"

/* What the state file says of a server. */
struct recollection {
    struct address address;
    struct endpoint endpoint;
    uint64_t label_hash;
    bool departed, drained, absent;
    enum flush_reason flush;
    bool sweep;
};

/* What should be recalled of the server if the process ended now. Needs the pool's lock. */
struct recollection membership_recollection(const struct server *server);
/* Tells a pool that has no layout yet about a server of the process before. */
void membership_recall(struct pool *pool, const struct recollection *recollection, uint64_t now);

/* Gives the pool new settings and a new layout, which it takes over. Servers that stay keep their
 * health, counters and links. With warm_up, a layout that moves keys comes into force only later. */
void membership_change(struct pool *pool, struct config *config, const struct pool_config *settings,
                       struct layout *layout, uint64_t now);

/* The operator takes a server out, or lets it back. These two need no pause. They return true if the
 * server's keys are to be handed over, which starts when the pool is next given a layout. */
MUST_CHECK bool membership_drain(struct pool *pool, struct server *server, uint64_t now);
MUST_CHECK bool membership_restore(struct pool *pool, struct server *server);
