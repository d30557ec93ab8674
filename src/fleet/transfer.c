#include "fleet/transfer.h"

#include "base/clock.h"
#include "fleet/handover.h"
#include "fleet/trust.h"

#include <stdio.h>

/* How long a newcomer that is down, perhaps only for the flush that it owes, is waited for. */
#define NEWCOMER_PATIENCE (10 * SECOND)

static bool holds(const struct transfer *transfer)
{
    const struct handover *handover = &transfer->pool->handover;
    return handover->active && handover->run == transfer->run && !handover->copied && !handover->spoiled;
}

static void note_trouble(struct pool *pool, const struct server *server, const char *what, const char *why)
{
    if (!pool->handover.trouble[0])
        snprintf(pool->handover.trouble, sizeof pool->handover.trouble, "server %s %s: %s", server->name,
                 what, why);
}

static const struct server *newcomer_that_is_down(const struct layout *next)
{
    for (uint32_t i = 0; next && i < next->count; i++) {
        const struct server *server = next->servers[i];
        if (server->health.down && !next->absent[i] && (server->label_hash == 0 || server->absent))
            return server;
    }
    return NULL;
}

bool transfer_begin(struct transfer *transfer, struct pool *pool, uint64_t now)
{
    pool_lock(pool);
    *transfer = (struct transfer){pool, pool->handover.run};
    const struct server *down = newcomer_that_is_down(pool->next_layout);
    bool begins = holds(transfer) && pool->announced_at > 0 &&
                  (!down || now > pool->handover.started_at + NEWCOMER_PATIENCE);
    if (begins && down)
        note_trouble(pool, down, "is down", down->health.reason);
    pool_unlock(pool);
    return begins;
}

bool transfer_holds(const struct transfer *transfer)
{
    pool_lock(transfer->pool);
    bool result = holds(transfer);
    pool_unlock(transfer->pool);
    return result;
}

static bool serves(const struct server *server)
{
    return server->label_hash != 0 && !server->absent && !server->health.filling;
}

static bool is_lost_source(const struct server *server)
{
    return serves(server) && server->health.down && !server->health.drained;
}

/* Whether some keys may have no copy left on a server that is up. */
static bool has_lost_copies(const struct pool *pool)
{
    uint32_t lost = 0;
    const struct server *server;
    for (uint32_t id = 0; lost < pool->layout->replicas && (server = pool_next_server(pool, &id));)
        lost += is_lost_source(server);
    return lost == pool->layout->replicas;
}

struct server *transfer_next_source(const struct transfer *transfer, uint32_t *id)
{
    struct pool *pool = transfer->pool;
    struct server *server = NULL;
    pool_lock(pool);
    while (holds(transfer) && (server = pool_next_server(pool, id))) {
        if (serves(server) && !server->health.down)
            break;
        if (is_lost_source(server) && has_lost_copies(pool))
            note_trouble(pool, server, "is down", server->health.reason);
    }
    if (server)
        server_retain(server);
    pool_unlock(pool);
    return server;
}

/* The heirs that need the source's value of the key. One with leftovers would not be believed about it. */
static struct lineup needy_heirs(const struct pool *pool, const struct server *source, struct slice key)
{
    struct lineup all = trust_targets(pool, key), needy = {0};
    uint32_t targets = all.count;
    if (!lineup_has(&all, source) ||
        trust_status(pool, table_find(&pool->table, key), source, key) >= MARK_SUSPECT)
        return needy;
    trust_add_heirs(pool, key, &all);
    for (uint32_t i = targets; i < all.count; i++)
        if (all.servers[i]->standing.sweep == SWEEP_NONE && all.servers[i]->fences == 0)
            lineup_add(&needy, all.servers[i]);
    return needy;
}

bool transfer_wants(const struct transfer *transfer, const struct server *source, struct slice key)
{
    pool_lock(transfer->pool);
    bool wanted = holds(transfer) && needy_heirs(transfer->pool, source, key).count > 0;
    transfer->pool->handover.keys_done += holds(transfer) && !wanted;
    pool_unlock(transfer->pool);
    return wanted;
}

static void claim_parcel(struct pool *pool, const struct server *source, struct parcel *parcel)
{
    struct slice key = parcel->claim.key;
    struct lineup heirs = needy_heirs(pool, source, key);
    if (heirs.count == 0 || claims_has(&pool->claims, key)) {
        parcel->state = heirs.count == 0 ? PARCEL_NEEDLESS : PARCEL_BUSY;
        return;
    }
    const struct entry *entry = table_find(&pool->table, key);
    parcel->state = PARCEL_CLAIMED;
    parcel->claim.derives = true;
    parcel->generation = entry ? entry->generation : 0;
    parcel->heir_count = heirs.count;
    claims_add(&pool->claims, &parcel->claim);
    claim_set_legs(&parcel->claim, &heirs);
    for (uint32_t i = 0; i < heirs.count; i++) {
        struct server *heir = heirs.servers[i];
        parcel->heirs[i] = (struct parcel_heir){heir, entry_mark(entry, heir) >= MARK_SUSPECT, COPY_UNSENT};
        handover_note_heir(pool, heir, key);
    }
}

void transfer_claim(const struct transfer *transfer, const struct server *source, struct parcel *parcels,
                    size_t count)
{
    pool_lock(transfer->pool);
    if (holds(transfer) && source->health.down)
        note_trouble(transfer->pool, source, "is down", source->health.reason);
    for (struct parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        parcel->state = PARCEL_NEEDLESS;
        parcel->heir_count = 0;
        if (holds(transfer))
            claim_parcel(transfer->pool, source, parcel);
    }
    pool_unlock(transfer->pool);
}

static void release_parcel(struct pool *pool, struct parcel *parcel, uint64_t now)
{
    struct slice key = parcel->claim.key;
    bool overtaken = pool->flushes_running > 0; /* it may have been read before the flush, and stored after */
    for (struct parcel_heir *heir = parcel->heirs; heir < parcel->heirs + parcel->heir_count; heir++) {
        if (heir->outcome == COPY_UNANSWERED || (heir->outcome == COPY_STORED && overtaken))
            trust_suspect(pool, key, heir->server, now);
        else if (heir->outcome == COPY_STORED && heir->suspect)
            trust_believe(pool, key, heir->server, parcel->generation);
        pool->totals.copied_keys += heir->outcome == COPY_STORED;
    }
    claims_remove(&pool->claims, &parcel->claim);
}

void transfer_release(const struct transfer *transfer, struct parcel *parcels, size_t count, uint64_t now)
{
    pool_lock(transfer->pool);
    for (struct parcel *parcel = parcels; parcel < parcels + count; parcel++) {
        if (parcel->state == PARCEL_CLAIMED)
            release_parcel(transfer->pool, parcel, now);
        transfer->pool->handover.keys_done += holds(transfer) && parcel->state != PARCEL_BUSY;
    }
    pool_unlock(transfer->pool);
}

void transfer_add_keys(const struct transfer *transfer, uint64_t count)
{
    pool_lock(transfer->pool);
    if (holds(transfer))
        transfer->pool->handover.keys_total += count;
    pool_unlock(transfer->pool);
}

void transfer_trouble(const struct transfer *transfer, const struct server *server, const char *what,
                      const char *why)
{
    pool_lock(transfer->pool);
    if (holds(transfer))
        note_trouble(transfer->pool, server, what, why);
    pool_unlock(transfer->pool);
}

void transfer_end(const struct transfer *transfer)
{
    pool_lock(transfer->pool);
    const struct server *down = newcomer_that_is_down(transfer->pool->next_layout);
    if (holds(transfer) && down)
        note_trouble(transfer->pool, down, "is down", down->health.reason);
    transfer->pool->handover.copied |= holds(transfer);
    pool_unlock(transfer->pool);
}
