#include "config/routes.h"

#include "base/memory.h"
#include "protocol/key.h"

#include <stdlib.h>

/* The length of mcrouter's "/region/cluster/" at the start of the key, or 0. */
static uint32_t measure_routing_prefix(struct slice key)
{
    for (uint32_t at = 1, slashes = 1; at < key.length && (uint8_t)key.data[at] > ' '; at++)
        if (key.data[at] == '/' && ++slashes == 3)
            return at + 1;
    return 0;
}

/* As in mcrouter, a routing prefix that has no route of its own is passed over, and what follows it picks the
 * route. It is then left off the stored key, unless the pool keeps it. */
struct destination routes_follow_slash(const struct pool_config *pool, struct slice key)
{
    uint32_t routing_prefix = 0, stripped = 0;
    bool passed_over = false;
    for (;;) {
        if (pool->knows_routing_prefixes && stripped == 0)
            routing_prefix = measure_routing_prefix(key);
        uint32_t start = stripped;
        const struct route_config *route = prefixes_find(pool->route_tree, slice_skip(key, start));
        if ((!route || route->length == 0) && stripped < routing_prefix) {
            start = routing_prefix;
            route = prefixes_find(pool->route_tree, slice_skip(key, start));
        }
        if (!route)
            break;
        if (route->stripped > 0) {
            passed_over |= start > stripped;
            stripped = start + route->stripped;
        }
        pool = route->pool;
    }
    if (stripped < routing_prefix && !pool->keep_routing_prefix) {
        passed_over = true;
        stripped = routing_prefix;
    }
    return (struct destination){pool->server_count > 0 && stripped < key.length ? pool : NULL, stripped,
                                passed_over ? routing_prefix : 0};
}

/* A routing prefix is the client's to choose, so it earns no right: the key must be allowed without it, and
 * be the same item either way. */
bool routes_allow(const struct pool_config *pool, const struct rights *rights, struct slice key,
                  struct destination destination)
{
    if (!rights->tree)
        return true;
    struct slice bare = slice_skip(key, destination.routing_prefix),
                 stored = slice_skip(key, destination.stripped);
    if (!prefixes_find(rights->tree, bare) || slice_starts_with(stored, KEY_RESERVED) ||
        slice_starts_with(stored, KEY_OF_PIECE))
        return false;
    if (destination.routing_prefix == 0)
        return true;
    struct destination without = routes_follow(pool, bare);
    return without.pool == destination.pool && without.routing_prefix == 0 &&
           without.stripped + destination.routing_prefix == destination.stripped;
}

static bool is_allowed_name(const struct pool_config *pool, const struct rights *rights,
                            const struct pool_config *holder, struct slice stripped, struct slice key)
{
    char room[KEY_MAX];
    if (stripped.length + key.length > KEY_MAX)
        return false;
    struct slice name = slice_between(room, slice_write(slice_write(room, stripped), key));
    struct destination destination = routes_follow(pool, name);
    return destination.pool == holder && destination.stripped == stripped.length &&
           routes_allow(pool, rights, name, destination);
}

/* links.c has seen to it that a tenant's keys lose nothing on their way, or else what all the holder's do. */
bool routes_allow_stored(const struct pool_config *pool, const struct rights *rights,
                         const struct pool_config *holder, struct slice key)
{
    return is_allowed_name(pool, rights, holder, SLICE(""), key) ||
           (holder->stripped.length > 0 && is_allowed_name(pool, rights, holder, holder->stripped, key));
}

static const struct rights unconfined;

/* Then a stored key does not tell which name a client had for it. */
static bool strips_keys_for(const struct config *config, const struct pool_config *pool,
                            const struct pool_config *holder)
{
    bool strips = pool->knows_routing_prefixes;
    for (uint32_t i = 0; i < pool->route_count; i++)
        strips |= pool->routes[i].strip_prefix;
    if (!strips)
        return false;
    struct reached *reached = routes_reach(config, pool, &unconfined);
    bool reaches = reached[holder->index].stores;
    free(reached);
    return reaches;
}

bool routes_may_store(const struct config *config, const struct pool_config *holder, struct slice key)
{
    if (slice_starts_with(key, KEY_OF_PIECE))
        return holder->split_values_over > 0;
    for (const struct pool_config *pool = config->pools; pool < config->pools + config->pool_count; pool++) {
        const struct rights *rights = pool->user_count > 0 ? &unconfined : &pool->rights;
        if (pool->shadow.pool == holder || strips_keys_for(config, pool, holder) ||
            (pool->listens && routes_allow_stored(pool, rights, holder, key)))
            return true;
    }
    return false;
}

struct walk {
    struct reached *reached;
    uint32_t *rounds; /* for each pool, the last in which it was entered */
};

enum { EVERY_ROUND = UINT32_MAX / 2 };

/* Follows the keys that start with `prefix`. Once some of it has been stripped, that may be any key. */
static void enter(const struct walk *walk, const struct pool_config *pool, struct slice prefix,
                  uint32_t round)
{
    if (walk->rounds[pool->index] >= round)
        return;
    walk->rounds[pool->index] = round;
    const struct route_config *widest = prefixes_find(pool->route_tree, prefix);
    walk->reached[pool->index].stores |= !widest && pool->server_count > 0;
    for (uint32_t i = 0; i < pool->route_count; i++) {
        const struct route_config *route = &pool->routes[i];
        if ((!widest || widest->prefix != route->prefix) &&
            !slice_starts_with((struct slice){route->prefix, route->length}, prefix))
            continue;
        if (route->stripped > 0 && round != EVERY_ROUND)
            walk->reached[route->pool->index].stripped_by = route;
        if (route->stripped > 0)
            enter(walk, route->pool, SLICE(""), EVERY_ROUND);
        else
            enter(walk, route->pool, prefix, round);
    }
}

struct reached *routes_reach(const struct config *config, const struct pool_config *pool,
                             const struct rights *rights)
{
    struct walk walk = {memory_zeroed(config->pool_count, sizeof *walk.reached),
                        memory_zeroed(config->pool_count, sizeof *walk.rounds)};
    if (!rights->tree)
        enter(&walk, pool, SLICE(""), EVERY_ROUND);
    for (uint32_t i = 0; rights->tree && i < rights->prefix_count; i++)
        enter(&walk, pool, rights->prefixes[i].text, i + 1);
    free(walk.rounds);
    return walk.reached;
}
