#include "fleet/membership.h"

#include "base/log.h"
#include "base/memory.h"
#include "fleet/health.h"
#include "fleet/roster.h"
#include "fleet/trust.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

static bool is_strict(const struct pool *pool)
{
    return pool->settings->stale_protection && pool->settings->exclusive_servers;
}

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
        .flush = standing->flush == FLUSH_NONE && dirty ? FLUSH_RESTART : standing->flush,
        .sweep = standing->sweep != SWEEP_NONE || standing->sweep_if_lost,
    };
}

void membership_recall(struct pool *pool, const struct recollection *recollection, uint64_t now)
{
    struct server *server = roster_add(pool, &recollection->address, &recollection->endpoint);
    server->label_hash = recollection->label_hash;
    server->departed = recollection->departed;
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

/* The same address at a new endpoint may be the same memcached, so it inherits what was known. */
static void succeed(struct pool *pool, struct server *heir, struct server *former)
{
    enum flush_reason own_flush = heir->standing.flush;
    heir->health = former->health;
    heir->standing = former->standing;
    heir->standing.flush = MIN(own_flush, former->standing.flush);
    heir->label_hash = former->label_hash;
    heir->departed = false;
    if (former->endpoint.length == 0) /* it was out only for want of an endpoint */
        heir->health.rise = pool->settings->probe_rise;
    heir->health.recovered = false;
    heir->health.quiet_since = 0;
    heir->health.retry_at = 0;
    former->standing.marks = former->standing.suspect_marks = 0;
    roster_swap(pool, heir, former);
}

static void depart(struct pool *pool, struct server *server, uint64_t now)
{
    server->departed = true;
    server->health.changed_at = now;
    if (is_strict(pool) && server->endpoint.length > 0)
        server->standing.flush = MIN(server->standing.flush, FLUSH_REJOINED);
}

/* Finds or makes the server for a member. `joined` says that it was not in the pool before. */
static struct server *enlist(struct pool *pool, const struct layout *layout, uint32_t member, bool *joined,
                             uint64_t now)
{
    const struct address *address = &layout->members[member].address;
    const struct endpoint *endpoint = &layout->endpoints[member];
    struct server *former = roster_find(pool, address, NULL, member);
    *joined = !former;
    if (former && (endpoint->length == 0 || endpoint_compare(endpoint, &former->endpoint) == 0))
        return former;
    struct server *server = roster_find(pool, address, endpoint, member);
    if (!server)
        server = roster_add(pool, address, endpoint);
    if (former) {
        succeed(pool, server, former);
        depart(pool, former, now);
    } else {
        server->departed = false;
        server->health = (struct health){.ejections = server->health.ejections};
    }
    return server;
}

/* What binding a layout found out about each server, by id. */
struct binding {
    bool present, joined;
    uint64_t label_hash;
};

static struct binding *bind_servers(struct pool *pool, struct layout *layout, uint64_t now)
{
    struct binding *bindings = memory_zeroed(pool->roster_size + layout->count, sizeof *bindings);
    for (uint32_t i = 0; i < layout->count; i++) {
        bool joined;
        struct server *server = layout->servers[i] = server_retain(enlist(pool, layout, i, &joined, now));
        struct binding *binding = &bindings[server->id];
        const char *name = layout->members[i].name, *label = placement_label(layout->placement, i);
        if (!binding->present)
            snprintf(server->name, sizeof server->name, "%s",
                     name ? name : address_format(&server->address).text);
        binding->present = true;
        binding->joined |= joined;
        binding->label_hash += XXH3_64bits(label, strlen(label));
    }
    return bindings;
}

/* Homes have changed, so no mark of current can be relied on to keep writes off the fast path. */
static void review_entries(struct pool *pool)
{
    for (size_t left = pool->table.count; left > 0; left--) {
        struct entry *entry = table_rotate(&pool->table);
        entry->generation = ++pool->table.generations;
        entry->scrubbers = 0;
        for (size_t i = entry->mark_count; i-- > 0;) {
            struct server *server = pool->roster[entry->servers[i]];
            bool kept = pool->settings->stale_protection && !server->departed;
            entry_set_mark(entry, server, kept ? MARK_SUSPECT : MARK_NONE);
            server->standing.flush_if_lost |= kept;
        }
        if (entry->mark_count == 0)
            table_remove(&pool->table, entry);
    }
    pool->needs_cleaning = true;
}

/* The server may have lost keys. If it had leftovers already, it may also have regained some of those. */
static void suspect_leftovers(struct pool *pool, struct server *server)
{
    struct standing *standing = &server->standing;
    bool layout_known = pool->layout && pool->layout->count > 0;
    if (standing->sweep != SWEEP_NONE && !layout_known)
        standing->flush = MIN(standing->flush, FLUSH_RESTART);
    else if (standing->sweep != SWEEP_NONE && standing->doubted_since == 0)
        standing->doubted_since = pool->layout->serial;
    trust_demand_sweep(pool, server, SWEEP_MEMBERSHIP);
}

/* Returns whether any key's home may have changed. */
static bool take_members(struct pool *pool, struct layout *layout, uint64_t now)
{
    struct binding *bindings = bind_servers(pool, layout, now);
    uint64_t fingerprint = placement_fingerprint(layout->placement);
    bool moved = pool->fingerprint != 0 && pool->fingerprint != fingerprint, replaced = false;
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        const struct binding *binding = &bindings[server->id];
        if (pool->layout && (binding->joined || !binding->present))
            log_notice(SERVER_FORMAT "%s the pool", SERVER_ARGUMENTS(pool, server),
                       binding->present ? "has joined" : "has left");
        if (!binding->present)
            depart(pool, server, now);
        replaced |= !binding->present;
        moved |= binding->present && !binding->joined && binding->label_hash != server->label_hash;
        server->label_hash = binding->label_hash;
    }
    for (uint32_t id = 0; moved && is_strict(pool) && (server = pool_next_server(pool, &id));)
        if (!bindings[server->id].joined)
            suspect_leftovers(pool, server);
    if (moved && pool->settings->stale_protection && !is_strict(pool))
        pool_note_lapse(pool, LAPSE_MEMBERSHIP);
    for (uint32_t id = 0; pool->state_lost && is_strict(pool) && (server = pool_next_server(pool, &id));)
        server->standing.flush = FLUSH_RESTART;
    if (pool->state_lost && pool->settings->stale_protection && !is_strict(pool))
        pool_note_lapse(pool, LAPSE_RESTART);
    pool->state_lost = false;
    pool->fingerprint = fingerprint;
    free(bindings);
    return moved || replaced;
}

/* A layout in which keys live where they did takes the place, and the serial, of the one before. */
static void install(struct pool *pool, struct layout *layout, bool moved)
{
    struct layout *former = pool->layout;
    pool->layout = layout;
    layout->serial = former ? former->serial + moved : 1;
    if (moved && former && former->count > 0) {
        layout_free(pool->past[former->serial % PAST_LAYOUTS_MAX]);
        pool->past[former->serial % PAST_LAYOUTS_MAX] = former;
    } else {
        layout_free(former);
    }
}

void membership_change(struct pool *pool, struct config *config, const struct pool_config *settings,
                       struct layout *layout, uint64_t now)
{
    pool_lock(pool);
    struct config *former_config = pool->config;
    pool->config = config_retain(config);
    pool->settings = settings;
    config_release(former_config);
    if (!is_strict(pool))
        forgive(pool);

    if (layout->count == 0 && pool->layout) { /* as with an empty DNS answer, the last good set stays */
        layout_free(layout);
    } else {
        bool moved = layout->count > 0 && take_members(pool, layout, now);
        install(pool, layout, moved);
        if (moved || !settings->stale_protection)
            review_entries(pool);
    }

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
    pool->needs_saving = true;
    pool_unlock(pool);
}
