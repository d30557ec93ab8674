#include "fleet/route.h"

#include "fleet/trust.h"

/* A write at the target outdates whatever the home and the other holders have. */
static void outdate_others(struct pool *pool, struct entry *entry, struct server *target)
{
    struct server *home = layout_home(pool->layout, entry_key(entry));
    if (home != target)
        trust_mark(pool, entry, home, MARK_SUSPECT);
    for (size_t i = 0; i < entry->mark_count; i++)
        if (entry->servers[i] != target->id && entry->marks[i] != MARK_SUSPECT)
            trust_mark(pool, entry, pool->roster[entry->servers[i]], MARK_SUSPECT);
}

/* Whether the entry already says all that a write at the target would make true. */
static bool is_recorded(const struct entry *entry, const struct route *route)
{
    enum mark mark = entry_mark(entry, route->server);
    if (mark == MARK_SUSPECT || (mark == MARK_NONE && route->action == ROUTE_SCRUB_FIRST) ||
        (mark == MARK_NONE && route->at_stand_in))
        return false;
    for (size_t i = 0; entry && i < entry->mark_count; i++)
        if (entry->servers[i] != route->server->id && entry->marks[i] != MARK_SUSPECT)
            return false;
    return true;
}

static void record_write(struct pool *pool, struct entry *entry, struct slice key, struct route *route,
                         uint32_t worker, uint64_t now)
{
    bool recorded = is_recorded(entry, route);
    if (!recorded) {
        if (entry && entry_mark(entry, route->server) == MARK_SCRUBBING)
            route->action = ROUTE_SCRUB_FIRST; /* the new generation voids the scrub that is queued */
        entry = trust_open(pool, key, 2, now);
        trust_new_generation(pool, entry);
        outdate_others(pool, entry, route->server);
        trust_mark(pool, entry, route->server, route->action == ROUTE_SEND ? MARK_CURRENT : MARK_SCRUBBING);
    }
    if (route->action == ROUTE_SCRUB_FIRST) {
        entry->scrubbers |= UINT64_C(1) << worker;
        route->generation = entry->generation;
    }
    if (!recorded)
        trust_settle(pool, entry, now);
}

static void protect(struct pool *pool, struct slice key, bool writes, struct route *route, uint32_t worker,
                    uint64_t now)
{
    struct entry *entry = table_find(&pool->table, key);
    enum mark status = trust_status(pool, entry, route->server, key);
    /* A worker that has queued a scrub may use the key at once, as its link keeps order. */
    bool believed = status == MARK_CURRENT || (status == MARK_SCRUBBING && entry->scrubbers >> worker & 1);
    if (!believed && !writes)
        route->action = ROUTE_MISS;
    else if (!believed) /* behind a fence, an abandoned write could land after the scrub */
        route->action = route->server->fences > 0 ? ROUTE_FAIL : ROUTE_SCRUB_FIRST;
    if (writes && route->action != ROUTE_FAIL)
        record_write(pool, entry, key, route, worker, now);
}

struct route route_with_care(struct pool *pool, struct slice key, bool writes, uint32_t worker, uint64_t now)
{
    pool_lock(pool);
    struct route route = {.server = trust_target(pool, key)};
    route.at_stand_in = route.server != layout_home(pool->layout, key);
    if (!route.server)
        route.action = ROUTE_FAIL;
    else if (pool->settings->stale_protection)
        protect(pool, key, writes, &route, worker, now);
    if (writes && route.action != ROUTE_FAIL) /* under the lock, so that no barrier misses it */
        counter_add(&route.server->lanes[worker].writes_begun, 1);
    pool_unlock(pool);
    return route;
}

void route_scrubbed(struct pool *pool, struct slice key, struct server *server, uint64_t generation)
{
    pool_lock(pool);
    struct entry *entry = table_find(&pool->table, key);
    if (entry && entry->generation == generation && !server->departed &&
        entry_mark(entry, server) == MARK_SCRUBBING) {
        entry_set_mark(entry, server, trust_owns(pool, server, key) ? MARK_NONE : MARK_CURRENT);
        if (entry->mark_count == 0)
            table_remove(&pool->table, entry);
    }
    pool_unlock(pool);
}

void route_distrust(struct pool *pool, struct slice key, struct server *server, uint64_t now)
{
    pool_lock(pool);
    if (pool->settings->stale_protection && !server->departed) {
        struct entry *entry = trust_open(pool, key, 1, now);
        trust_new_generation(pool, entry);
        trust_mark(pool, entry, server, MARK_SUSPECT);
        trust_settle(pool, entry, now);
    }
    pool_unlock(pool);
}

bool route_flush(struct pool *pool, struct server *server, uint64_t now)
{
    pool_lock(pool);
    bool down = server->health.down;
    if (down)
        trust_demand_flush(pool, server, FLUSH_ORDERED, now);
    pool_unlock(pool);
    return !down;
}

void route_flush_failed(struct pool *pool, struct server *server, uint64_t now)
{
    pool_lock(pool);
    trust_demand_flush(pool, server, FLUSH_ORDERED, now);
    pool_unlock(pool);
}
