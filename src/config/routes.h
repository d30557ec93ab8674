/* Where a config sends each key, and whether a tenant may use it. Any thread may ask. */
#pragma once

#include "config/config.h"

struct destination {
    const struct pool_config *pool; /* NULL if no pool takes the key */
    uint32_t stripped;              /* how many of the key's first bytes are not stored */
    uint32_t routing_prefix;        /* how many of those are mcrouter's, and went with no route's say */
};

/* Whether all of the pool's requests go straight to its own servers, as they are. */
static inline bool routes_are_plain(const struct pool_config *pool)
{
    return pool->route_count == 0 && !pool->knows_routing_prefixes && !pool->shadow.pool &&
           pool->split_values_over == 0;
}

/* routes_follow() for a key that starts with a slash. */
struct destination routes_follow_slash(const struct pool_config *pool, struct slice key);

/* `pool` is the listener's. */
static ALWAYS_INLINE struct destination routes_follow(const struct pool_config *pool, struct slice key)
{
    if (key.data[0] == '/')
        return routes_follow_slash(pool, key);
    struct slice rest = key;
    for (const struct route_config *route;
         pool->route_tree && (route = prefixes_find(pool->route_tree, rest));) {
        pool = route->pool;
        rest = slice_skip(rest, route->stripped);
    }
    return (struct destination){pool->server_count > 0 && rest.length > 0 ? pool : NULL,
                                (uint32_t)(key.length - rest.length), 0};
}

/* Adjacent keys mostly start alike, and then go the same way. */
struct route_memo {
    uint64_t mask, start; /* as in a prefix tree; at first, no key matches */
    struct destination destination;
};

#define ROUTE_MEMO_EMPTY ((struct route_memo){.start = 1})

/* routes_follow() for one of several keys. */
static ALWAYS_INLINE struct destination routes_follow_next(const struct pool_config *pool, struct slice key,
                                                           struct route_memo *memo)
{
    bool is_long = key.length >= sizeof memo->start;
    if (is_long && (prefixes_start_of(key) & memo->mask) == memo->start)
        return memo->destination;
    struct destination destination = routes_follow(pool, key);
    if (is_long && pool->deciding_length < sizeof memo->start && key.data[0] != '/') {
        uint64_t mask = (UINT64_C(1) << 8 * MAX(pool->deciding_length, 1)) - 1;
        *memo = (struct route_memo){mask, prefixes_start_of(key) & mask, destination};
    }
    return destination;
}

/* Whether `allowed_prefixes` lets a client of the listener's pool use the key, which has that destination. */
bool routes_allow(const struct pool_config *pool, const struct rights *rights, struct slice key,
                  struct destination destination);
/* Whether such a client has any name for a key that `holder` stores. */
bool routes_allow_stored(const struct pool_config *pool, const struct rights *rights,
                         const struct pool_config *holder, struct slice key);

/* False only if no client can have stored the key in `holder`. */
bool routes_may_store(const struct config *config, const struct pool_config *holder, struct slice key);

struct reached {
    bool stores;                            /* its servers may get the client's keys */
    const struct route_config *stripped_by; /* a route that leads straight to it, and is the first to strip */
};

/* What such a client can reach, shadows aside, by each pool's index. The caller frees it. */
struct reached *routes_reach(const struct config *config, const struct pool_config *pool,
                             const struct rights *rights);
