#include "routing/pool_map.h"

#include "config/routes.h"

/* Any other pool is reached only by its own listener, which keeps it alive. */
static bool is_kept(const struct pool_config *settings)
{
    return settings->is_linked_to || !routes_are_plain(settings);
}

struct pool_map *pool_map_create(struct config *config, struct pool *const *pools, uint32_t worker)
{
    struct pool_map *map = memory_aligned(sizeof *map + config->pool_count * sizeof(struct router *));
    map->config = config_retain(config);
    map->references = 1;
    for (uint32_t i = 0; i < config->pool_count; i++) {
        map->routers[i] = &pools[i]->routers[worker];
        if (is_kept(&config->pools[i]))
            pool_retain(pools[i])->listeners++;
    }
    return map;
}

struct pool_map *pool_map_retain(struct pool_map *map)
{
    map->references++;
    return map;
}

void pool_map_release(struct pool_map *map)
{
    if (!map || --map->references > 0)
        return;
    for (uint32_t i = 0; i < map->config->pool_count; i++) {
        if (is_kept(&map->config->pools[i])) {
            map->routers[i]->pool->listeners--;
            pool_release(map->routers[i]->pool);
        }
    }
    config_release(map->config);
    free(map);
}
