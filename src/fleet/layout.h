/* A layout is a placement together with the servers that its members stand for. It never changes once
 * a pool has it, except to follow a member to a new endpoint: a reload or a DNS answer makes another. */
#pragma once

#include "config/config.h"
#include "fleet/server.h"
#include "placement/placement.h"

/* A pool's members, as its config and DNS have them. */
struct roll {
    struct placement_member *members;
    struct endpoint *endpoints; /* empty for a name that has not resolved */
    const char **zones;         /* NULL for a member that is in none */
    uint32_t count;
};

struct layout {
    struct placement *placement; /* NULL while DNS has named no server */
    struct server **servers;     /* for each member; two members may share one */
    uint32_t count;
    uint32_t replicas;
    uint64_t serial; /* goes up when keys move */
    struct placement_member *members;
    struct endpoint *endpoints;
    double *shares;      /* for each member, the fraction of all keys whose first home it is */
    uint64_t *zones;     /* a hash of each member's zone, or 0 */
    uint32_t zone_count; /* where each member that is in none counts as one */
    bool *absent;        /* it has handed its keys over, and is passed over as if it were no member */
};

/* A few servers, in a key's order. */
struct lineup {
    uint32_t count;
    struct server *servers[2 * REPLICAS_MAX];
};

/* Builds the placement, which takes a while for many members. The pool fills in `servers` and `absent`. */
struct layout *layout_create(const struct pool_config *settings, const struct roll *roll);
void layout_free(struct layout *layout);

/* Equal for two layouts that give every key the same labels as its homes, in any process. */
uint64_t layout_fingerprint(const struct layout *layout);

/* The first `replicas` distinct servers in the key's order that `takes` accepts, in as many different zones
 * as can be. Without `takes`, these are the key's homes. */
typedef bool layout_filter(const void *context, const struct server *server);
struct lineup layout_choose(const struct layout *layout, struct slice key, layout_filter *takes,
                            const void *context);

/* The first home, unless that member is absent. */
static inline struct server *layout_first(const struct layout *layout, struct slice key)
{
    return layout->servers[placement_home(layout->placement, key)];
}

static inline bool lineup_has(const struct lineup *lineup, const struct server *server)
{
    for (uint32_t i = 0; i < lineup->count; i++)
        if (lineup->servers[i] == server)
            return true;
    return false;
}

static inline void lineup_add(struct lineup *lineup, struct server *server)
{
    if (!lineup_has(lineup, server))
        lineup->servers[lineup->count++] = server;
}
