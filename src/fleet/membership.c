#include "fleet/membership.h"

#include "base/log.h"
#include "fleet/enlist.h"
#include "fleet/handover.h"
#include "fleet/health.h"
#include "fleet/roster.h"
#include "fleet/switchover.h"

struct recollection membership_recollection(const struct server *server)
{
    const struct standing *standing = &server->standing;
    bool dirty = standing->flush_if_lost || standing->doubted_since > 0;
    return (struct recollection){
        .address = server->address,
        .endpoint = server->endpoint,
        .label_hash = server->label_hash,
        .departed = server->departed,
        .drained = server->health.drained,
        .absent = server->absent,
        .flush = standing->flush == FLUSH_NONE && dirty ? FLUSH_RESTART : standing->flush,
        .sweep = standing->sweep != SWEEP_NONE || standing->sweep_if_lost || standing->inherits,
    };
}

void membership_recall(struct pool *pool, const struct recollection *recollection, uint64_t now)
{
    struct server *server = roster_add(pool, &recollection->address, &recollection->endpoint);
    server->label_hash = recollection->label_hash;
    server->departed = recollection->departed;
    server->withdrawn = server->absent = recollection->absent;
    server->standing.flush = recollection->flush;
    server->standing.sweep = recollection->sweep ? SWEEP_RESTART : SWEEP_NONE;
    if (recollection->drained && !recollection->departed)
        health_drain(pool, server, now);
}

/* Outside exclusive_servers, the only flush that may be sent is one that a client ordered. */
static void forgive(struct pool *pool)
{
    bool forgave = false;
    for (uint32_t id = 0; id < pool->roster_size; id++) {
        struct server *server = pool->roster[id];
        if (!server)
            continue;
        struct standing *standing = &server->standing;
        bool owed = standing->flush != FLUSH_NONE && standing->flush != FLUSH_ORDERED;
        forgave |= !server->departed && (owed || standing->sweep != SWEEP_NONE);
        standing->flush = owed ? FLUSH_NONE : standing->flush;
        standing->sweep = SWEEP_NONE;
        standing->doubted_since = 0;
        server_publish(server);
    }
    if (forgave && pool->settings->stale_protection)
        pool_note_lapse(pool, pool->layout ? LAPSE_MEMBERSHIP : LAPSE_RESTART);
}

void membership_change(struct pool *pool, struct config *config, const struct pool_config *settings,
                       struct layout *layout, uint64_t now)
{
    pool_lock(pool);
    struct config *former_config = pool->config;
    pool->config = config_retain(config);
    pool->settings = settings;
    config_release(former_config);
    if (!pool_is_strict(pool))
        forgive(pool);

    if (layout->count == 0 && pool->layout) { /* as with an empty DNS answer, the last good set stays */
        layout_free(layout);
        switchover_tidy(pool, false, now);
    } else {
        enlist_members(pool, layout, now);
        if (!handover_offer(pool, layout, now))
            switchover(pool, layout, now);
    }
    pool_unlock(pool);
}

bool membership_drain(struct pool *pool, struct server *server, uint64_t now)
{
    pool_lock(pool);
    bool warm = pool->settings->warm_up && !server->health.down;
    if (warm && !pool_is_strict(pool))
        log_warning(SERVER_FORMAT
                    "keeps its keys: handing them over needs exclusive_servers, as it would have "
                    "to be flushed before it returns",
                    SERVER_ARGUMENTS(pool, server));
    bool withdraws = warm && pool_is_strict(pool);
    if (withdraws)
        server->withdrawn = true;
    else
        health_hold_drained(pool, server, now);
    pool_unlock(pool);
    return withdraws;
}

bool membership_restore(struct pool *pool, struct server *server)
{
    health_restore(pool, server);
    pool_lock(pool);
    bool was_withdrawn = server->withdrawn;
    server->withdrawn = false;
    pool_unlock(pool);
    return was_withdrawn;
}
