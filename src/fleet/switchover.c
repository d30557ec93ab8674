#include "fleet/switchover.h"

#include "base/memory.h"
#include "fleet/enlist.h"
#include "fleet/fan.h"
#include "fleet/health.h"
#include "fleet/roster.h"
#include "fleet/trust.h"

#include <stdlib.h>
#include <xxhash.h>

/* For each server, by id: a hash of what the layout calls it, or 0 if it is no member. */
static uint64_t *hash_labels(const struct pool *pool, const struct layout *layout)
{
    uint64_t *hashes = memory_zeroed(pool->roster_size, sizeof *hashes);
    for (uint32_t i = 0; i < layout->count; i++) {
        const char *label = placement_label(layout->placement, i);
        hashes[layout->servers[i]->id] += XXH3_64bits(label, strlen(label));
    }
    return hashes;
}

bool switchover_moves_keys(const struct pool *pool, const struct layout *layout)
{
    bool moves = pool->fingerprint != 0 && pool->fingerprint != layout_fingerprint(layout);
    uint64_t *labels = hash_labels(pool, layout);
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct server *server = layout->servers[i];
        moves |= server->label_hash != 0 && server->label_hash != labels[server->id];
    }
    free(labels);
    return moves;
}

/* A server that had keys may have lost some. One that had leftovers already may also have regained those. */
static void suspect_leftovers(struct pool *pool, struct server *server)
{
    struct standing *standing = &server->standing;
    bool layout_known = pool->layout && pool->layout->count > 0;
    if (standing->sweep != SWEEP_NONE && !layout_known)
        standing->flush = MIN(standing->flush, FLUSH_RESTART);
    else if (standing->sweep != SWEEP_NONE && standing->doubted_since == 0)
        standing->doubted_since = pool->layout->serial;
    if (standing->sweep != SWEEP_NONE || (server->label_hash != 0 && !server->absent))
        trust_demand_sweep(pool, server, SWEEP_MEMBERSHIP);
}

static void reckon_with_past(struct pool *pool, bool moves)
{
    struct server *server;
    for (uint32_t id = 0; pool_is_strict(pool) && (server = pool_next_server(pool, &id));) {
        if (pool->state_lost)
            server->standing.flush = FLUSH_RESTART;
        if (moves)
            suspect_leftovers(pool, server);
    }
    if ((moves || pool->state_lost) && pool->settings->stale_protection && !pool_is_strict(pool))
        pool_note_lapse(pool, moves ? LAPSE_MEMBERSHIP : LAPSE_RESTART);
    pool->state_lost = false;
}

static void take_places(struct pool *pool, const struct layout *layout, uint64_t now)
{
    uint64_t *labels = hash_labels(pool, layout);
    for (uint32_t i = 0; i < layout->count; i++) {
        struct server *server = layout->servers[i];
        if (layout->absent[i] && !server->absent) { /* what it holds will not be kept current */
            health_hold_drained(pool, server, now);
            trust_demand_flush(pool, server, FLUSH_REJOINED, now);
        }
        server->absent = layout->absent[i];
        server->label_hash = labels[server->id];
        server->standing.inherits = false;
    }
    free(labels);
}

void switchover_review_entries(struct pool *pool, bool keys_moved)
{
    for (size_t left = pool->table.count; left > 0; left--) {
        struct entry *entry = table_rotate(&pool->table);
        if (keys_moved) {
            entry->generation = ++pool->table.generations;
            entry->scrubbers = 0;
        }
        for (size_t i = entry->mark_count; i-- > 0;) {
            struct server *server = pool->roster[entry->servers[i]];
            bool kept = pool->settings->stale_protection && !server->departed;
            if (keys_moved || !kept)
                entry_set_mark(entry, server, kept ? MARK_SUSPECT : MARK_NONE);
            server->standing.flush_if_lost |= kept && keys_moved;
        }
        if (entry->mark_count == 0)
            table_remove(&pool->table, entry);
    }
    pool->needs_cleaning = true;
}

void switchover_tidy(struct pool *pool, bool keys_moved, uint64_t now)
{
    bool dismissed = pool->layout->count > 0 && enlist_dismiss_others(pool, now);
    if (keys_moved || dismissed || !pool->settings->stale_protection)
        switchover_review_entries(pool, keys_moved);
    if (keys_moved || pool->handover.active)
        fan_review_claims(pool, now);
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (server->endpoint.length == 0)
            health_take_out(pool, server, failures[FAILURE_UNRESOLVED].words, now);
        if (server->standing.flush != FLUSH_NONE)
            trust_demand_flush(pool, server, server->standing.flush, now);
        server_publish(server);
    }
    roster_forget_oldest(pool);
    pool_review_versions(pool);
    if (pool->fans_out)
        pool->fanned_out_until = now;
    pool->fans_out = pool->layout->replicas > 1 || pool->handover.active;
    pool->needs_saving = true;
}

static bool has_same_servers(const struct layout *former, const struct layout *layout)
{
    for (uint32_t i = 0; i < layout->count; i++)
        if (layout->servers[i]->label_hash == 0)
            return false;
    return former->count == layout->count;
}

void switchover(struct pool *pool, struct layout *layout, uint64_t now)
{
    struct layout *former = pool->layout;
    bool moves = layout->count > 0 && switchover_moves_keys(pool, layout);
    bool differs = moves || (former && !has_same_servers(former, layout));
    if (layout->count > 0) {
        reckon_with_past(pool, moves);
        take_places(pool, layout, now);
        pool->fingerprint = layout_fingerprint(layout);
    }
    pool->layout = layout;
    layout->serial = former ? former->serial + differs : 1;
    if (differs && former && former->count > 0) {
        layout_free(pool->past[former->serial % PAST_LAYOUTS_MAX]);
        pool->past[former->serial % PAST_LAYOUTS_MAX] = former;
    } else {
        layout_free(former);
    }
    switchover_tidy(pool, differs, now);
}
