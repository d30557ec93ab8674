#include "fleet/route.h"

#include "fleet/fan.h"
#include "fleet/trust.h"

static bool was_tried(const struct tried *tried, const struct server *server)
{
    for (uint32_t i = 0; tried && i < tried->count; i++)
        if (tried->ids[i] == server->id)
            return true;
    return false;
}

/* A worker that has queued a scrub may use the key at once, as its link keeps order. */
static bool is_believed(const struct pool *pool, const struct entry *entry, const struct server *server,
                        struct slice key, uint32_t worker)
{
    enum mark status = trust_status(pool, entry, server, key);
    return status < MARK_SUSPECT || (status == MARK_SCRUBBING && entry->scrubbers >> worker & 1);
}

struct route route_read(struct pool *pool, struct slice key, uint32_t worker, const struct tried *tried)
{
    pool_lock(pool);
    struct lineup targets = trust_targets(pool, key);
    const struct entry *entry = table_find(&pool->table, key);
    struct route route = {.action = targets.count > 0 ? ROUTE_MISS : ROUTE_FAIL};
    for (uint32_t i = 0; i < targets.count && !route.server; i++)
        if (!was_tried(tried, targets.servers[i]) &&
            is_believed(pool, entry, targets.servers[i], key, worker))
            route = (struct route){.server = targets.servers[i]};
    pool_unlock(pool);
    route.at_stand_in = route.server && route.server != layout_first(pool->layout, key);
    return route;
}

struct route route_write(struct pool *pool, struct slice key, uint32_t worker, uint64_t now)
{
    struct route route = {.action = ROUTE_FAIL};
    pool_lock(pool);
    struct lineup targets = trust_targets(pool, key);
    struct server *target = targets.count > 0 ? targets.servers[0] : NULL;
    /* Behind a fence, an abandoned write could land after the scrub. */
    if (target &&
        (target->fences == 0 || is_believed(pool, table_find(&pool->table, key), target, key, worker))) {
        route = (struct route){.server = target, .at_stand_in = target != layout_first(pool->layout, key)};
        if (pool->settings->stale_protection &&
            trust_record_write(pool, key, &targets, worker, &route.generation, now))
            route.action = ROUTE_SCRUB_FIRST;
        route_begin_write(target, worker); /* under the lock, so that no barrier misses it */
    }
    pool_unlock(pool);
    return route;
}

void route_scrubbed(struct pool *pool, struct slice key, struct server *server, uint64_t generation)
{
    pool_lock(pool);
    trust_believe(pool, key, server, generation);
    pool_unlock(pool);
}

void route_distrust(struct pool *pool, struct slice key, struct server *server, uint64_t now)
{
    pool_lock(pool);
    trust_suspect(pool, key, server, now);
    pool_unlock(pool);
}

void route_begin_flush(struct pool *pool)
{
    pool_lock(pool);
    pool->flushes_running++;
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

void route_end_flush(struct pool *pool, uint64_t now)
{
    pool_lock(pool);
    pool->flushes_running--;
    for (struct claim *claim = NULL; (claim = claims_next(&pool->claims, claim));)
        fan_spoil(pool, claim, now);
    pool_unlock(pool);
}
