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

void fan_open(struct pool *pool, struct claim *claim, struct fan *fan, uint32_t worker, uint64_t now)
{
    pool_lock(pool);
    struct lineup candidates = trust_targets(pool, claim->key), legs = {0};
    uint32_t targets = candidates.count;
    trust_add_heirs(pool, claim->key, &candidates);
    const struct entry *entry = table_find(&pool->table, claim->key);
    *fan = (struct fan){0};
    for (uint32_t i = 0; i < candidates.count && (i < targets || fan->targets > 0); i++) {
        struct server *server = candidates.servers[i];
        if (server->fences > 0 && trust_status(pool, entry, server, claim->key) >= MARK_SUSPECT)
            continue; /* it cannot be scrubbed yet, and stays suspect */
        lineup_add(&legs, server);
        fan->targets += i < targets;
        handover_note_heir(pool, server, claim->key);
    }
    claim_set_legs(claim, &legs);
    if (fan->targets > 0 && pool->settings->stale_protection)
        fan->scrubs = trust_record_write(pool, claim->key, &legs, worker, &fan->generation, now);
    pool_unlock(pool);
}

static void suspect_legs(struct pool *pool, const struct claim *claim, uint32_t legs, uint64_t now)
{
    for (uint32_t i = 0; i < claim->legs.count; i++)
        if (legs >> i & 1)
            trust_suspect(pool, claim->key, claim->legs.servers[i], now);
}

void fan_spoil(struct pool *pool, const struct claim *claim, uint64_t now)
{
    suspect_legs(pool, claim, claim->derives ? UINT32_MAX : 0, now);
}

static uint32_t stray_legs(const struct pool *pool, const struct claim *claim)
{
    struct lineup keepers = trust_keepers(pool, claim->key);
    uint32_t strays = 0;
    for (uint32_t i = 0; i < claim->legs.count; i++)
        strays |= (uint32_t)!lineup_has(&keepers, claim->legs.servers[i]) << i;
    return strays;
}

void fan_review_claims(struct pool *pool, uint64_t now)
{
    for (struct claim *claim = NULL; (claim = claims_next(&pool->claims, claim));)
        suspect_legs(pool, claim, stray_legs(pool, claim), now);
}

void fan_close(struct pool *pool, struct claim *claim, uint32_t missed, uint64_t now)
{
    pool_lock(pool);
    suspect_legs(pool, claim, missed, now);
    if (pool->flushes_running > 0)
        fan_spoil(pool, claim, now);
    claims_remove(&pool->claims, claim);
    pool_unlock(pool);
}

void fan_outdate_others(struct pool *pool, struct slice key, const struct server *server, uint64_t now)
{
    pool_lock(pool);
    struct lineup others = trust_keepers(pool, key), targets = trust_targets(pool, key);
    for (uint32_t i = 0; i < others.count; i++)
        if (others.servers[i] != server)
            trust_suspect(pool, key, others.servers[i], now);
    for (uint32_t i = 0; i < targets.count; i++)
        if (targets.servers[i] != server && !lineup_has(&others, targets.servers[i]))
            trust_suspect(pool, key, targets.servers[i], now);
    for (size_t i = 0; i < ENTRY_MARKS_MAX; i++) {
        const struct entry *entry = table_find(&pool->table, key); /* each change may drop it */
        if (entry && i < entry->mark_count && entry->marks[i] == MARK_COPY && entry->servers[i] != server->id)
            trust_suspect(pool, key, pool->roster[entry->servers[i]], now);
    }
    pool_unlock(pool);
}
