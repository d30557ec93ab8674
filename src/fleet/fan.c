#include "fleet/fan.h"

#include "fleet/handover.h"
#include "fleet/trust.h"

bool fan_claim(struct pool *pool, struct claim *claim)
{
    pool_lock(pool);
    bool granted = claims_add(&pool->claims, claim);
    pool_unlock(pool);
    return granted;
}

bool fan_is_needed(struct pool *pool, struct slice key)
{
    if (pool->fans_out || pool->claims.count == 0)
        return pool->fans_out;
    pool_lock(pool);
    bool claimed = claims_has(&pool->claims, key);
    pool_unlock(pool);
    return claimed;
}

static void release_legs(struct fan *fan)
{
    while (fan->legs.count > 0)
        server_release(fan->legs.servers[--fan->legs.count]);
}

void fan_open(struct pool *pool, const struct claim *claim, struct fan *fan, uint32_t worker, uint64_t now)
{
    release_legs(fan);
    pool_lock(pool);
    struct lineup candidates = trust_targets(pool, claim->key);
    uint32_t targets = candidates.count;
    trust_add_heirs(pool, claim->key, &candidates);
    const struct entry *entry = table_find(&pool->table, claim->key);
    *fan = (struct fan){.serial = pool->handover.run + pool->layout->serial};
    for (uint32_t i = 0; i < candidates.count && (i < targets || fan->targets > 0); i++) {
        struct server *server = candidates.servers[i];
        if (server->fences > 0 && trust_status(pool, entry, server, claim->key) >= MARK_SUSPECT)
            continue; /* it cannot be scrubbed yet, and stays suspect */
        lineup_add(&fan->legs, server_retain(server));
        fan->targets += i < targets;
        handover_note_heir(pool, server, claim->key);
    }
    if (fan->targets > 0 && pool->settings->stale_protection)
        fan->scrubs = trust_record_write(pool, claim->key, &fan->legs, worker, &fan->generation, now);
    pool_unlock(pool);
}

static void suspect_all_but(struct pool *pool, struct slice key, const struct server *spared, uint64_t now)
{
    struct lineup keepers = trust_keepers(pool, key), targets = trust_targets(pool, key);
    for (uint32_t i = 0; i < keepers.count; i++)
        if (keepers.servers[i] != spared)
            trust_suspect(pool, key, keepers.servers[i], now);
    for (uint32_t i = 0; i < targets.count; i++)
        if (targets.servers[i] != spared && !lineup_has(&keepers, targets.servers[i]))
            trust_suspect(pool, key, targets.servers[i], now);
    for (size_t i = 0; i < ENTRY_MARKS_MAX; i++) {
        const struct entry *entry = table_find(&pool->table, key); /* each change may drop it */
        if (entry && i < entry->mark_count && entry->marks[i] == MARK_COPY &&
            pool->roster[entry->servers[i]] != spared)
            trust_suspect(pool, key, pool->roster[entry->servers[i]], now);
    }
}

void fan_spoil(struct pool *pool, const struct claim *claim, uint64_t now)
{
    if (claim->derives)
        suspect_all_but(pool, claim->key, NULL, now);
}

void fan_close(struct pool *pool, struct claim *claim, struct fan *fan, uint32_t missed, uint64_t now)
{
    pool_lock(pool);
    bool moved = fan->serial != pool->handover.run + pool->layout->serial;
    struct lineup keepers = moved ? trust_keepers(pool, claim->key) : (struct lineup){0};
    for (uint32_t i = 0; i < fan->legs.count; i++) /* a sweep may have passed before the write landed */
        if (missed >> i & 1 || (moved && !lineup_has(&keepers, fan->legs.servers[i])))
            trust_suspect(pool, claim->key, fan->legs.servers[i], now);
    if (pool->flushes_running > 0)
        fan_spoil(pool, claim, now);
    claims_remove(&pool->claims, claim);
    pool_unlock(pool);
    release_legs(fan);
}

void fan_outdate_others(struct pool *pool, struct slice key, const struct server *server, uint64_t now)
{
    pool_lock(pool);
    suspect_all_but(pool, key, server, now);
    pool_unlock(pool);
}
