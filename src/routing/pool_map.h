/* A pool map gives one worker its router for each pool of one config. It keeps alive the pools that routes
 * and shadows join, so whoever has ops under way in those holds a reference. It is immutable. */
#pragma once

#include "routing/pool.h"

struct pool_map {
    struct config *config;
    atomic_uint references;
    struct pool_map *next; /* for its worker's list */
    struct router *routers[];
};

/* `pools` are in the config's order. */
struct pool_map *pool_map_create(struct config *config, struct pool *const *pools, uint32_t worker);
struct pool_map *pool_map_retain(struct pool_map *map);
/* Takes NULL too. */
void pool_map_release(struct pool_map *map);

static inline struct router *pool_map_router(const struct pool_map *map, const struct pool_config *pool)
{
    return map->routers[pool->index];
}
