#include "fleet/trust.h"

#include "fleet/health.h"
#include "fleet/overflow.h"

static bool takes_keys(const void *context, const struct server *server)
{
    const struct pool *pool = context;
    return !server->health.down || (!pool->settings->auto_eject_hosts && !server->health.drained);
}

struct lineup trust_targets(const struct pool *pool, struct slice key)
{
    struct lineup targets = layout_choose(pool->layout, key, takes_keys, pool);
    uint32_t up = 0;
    for (uint32_t i = 0; i < targets.count; i++)
        if (!targets.servers[i]->health.down)
            targets.servers[up++] = targets.servers[i];
    targets.count = up;
    return targets;
}

struct lineup trust_keepers(const struct pool *pool, struct slice key)
{
    struct lineup keepers = layout_choose(pool->layout, key, NULL, NULL);
    if (pool->next_layout) {
        struct lineup heirs = layout_choose(pool->next_layout, key, NULL, NULL);
        for (uint32_t i = 0; i < heirs.count; i++)
            lineup_add(&keepers, heirs.servers[i]);
    }
    return keepers;
}

void trust_add_heirs(const struct pool *pool, struct slice key, struct lineup *targets)
{
    if (!pool->handover.active)
        return;
    struct lineup heirs =
        layout_choose(pool->next_layout ? pool->next_layout : pool->layout, key, NULL, NULL);
    for (uint32_t i = 0; i < heirs.count; i++)
        if (!heirs.servers[i]->health.down || heirs.servers[i]->health.filling)
            lineup_add(targets, heirs.servers[i]);
}

/* By address, since a past layout may name the server at an earlier endpoint. */
static bool was_home(const struct layout *layout, const struct server *server, struct slice key)
{
    struct lineup homes = layout_choose(layout, key, NULL, NULL);
    for (uint32_t i = 0; i < homes.count; i++)
        if (homes.servers[i] == server || address_equals(&homes.servers[i]->address, &server->address))
            return true;
    return false;
}

bool trust_owns(const struct pool *pool, const struct server *server, struct slice key)
{
    for (uint64_t serial = server->standing.doubted_since; serial > 0 && serial < pool->layout->serial;
         serial++) {
        const struct layout *past = pool->past[serial % PAST_LAYOUTS_MAX];
        if (!past || past->serial != serial || !was_home(past, server, key))
            return false;
    }
    return was_home(pool->layout, server, key);
}

static bool is_trusted_by_default(const struct pool *pool, const struct server *server, struct slice key)
{
    return server->standing.sweep == SWEEP_NONE || trust_owns(pool, server, key);
}

enum mark trust_status(const struct pool *pool, const struct entry *entry, const struct server *server,
                       struct slice key)
{
    enum mark mark = entry_mark(entry, server);
    return mark != MARK_NONE ? mark : is_trusted_by_default(pool, server, key) ? MARK_CURRENT : MARK_SUSPECT;
}

void trust_demand_flush(struct pool *pool, struct server *server, enum flush_reason reason, uint64_t now)
{
    if (reason < server->standing.flush) { /* a client's order comes first, as it holds for any pool */
        server->standing.flush = reason;
        pool->needs_saving = true;
    }
    health_take_out(pool, server, flush_reasons[reason].words, now);
}

void trust_demand_sweep(struct pool *pool, struct server *server, enum sweep_reason reason)
{
    server->standing.leftovers_added++;
    if (server->standing.sweep == SWEEP_NONE) {
        server->standing.sweep = reason;
        pool->needs_saving = true;
    }
}

static void set_mark(struct pool *pool, struct entry *entry, struct server *server, enum mark mark)
{
    if (entry_mark(entry, server) == MARK_NONE) {
        struct standing *standing = &server->standing;
        bool *if_lost = was_home(pool->layout, server, entry_key(entry)) ? &standing->flush_if_lost
                                                                         : &standing->sweep_if_lost;
        pool->needs_saving |= !*if_lost;
        *if_lost = true;
    }
    entry_set_mark(entry, server, mark);
    pool->needs_cleaning |= mark == MARK_SUSPECT && !server->health.down;
}

/* Voids the deletes that are on their way for this entry. */
static void new_generation(struct pool *pool, struct entry *entry)
{
    entry->generation = ++pool->table.generations;
    entry->scrubbers = 0;
    for (size_t i = 0; i < entry->mark_count; i++)
        if (entry->marks[i] == MARK_SCRUBBING)
            set_mark(pool, entry, pool->roster[entry->servers[i]], MARK_SUSPECT);
}

/* The marks that a write calls for, where they differ from those that the entry has. */
struct changes {
    uint32_t count;
    struct server *servers[2 * ENTRY_MARKS_MAX];
    enum mark marks[2 * ENTRY_MARKS_MAX];
    bool any;
};

static void want(struct changes *changes, const struct entry *entry, struct server *server, enum mark mark)
{
    changes->servers[changes->count] = server;
    changes->marks[changes->count] = mark;
    changes->count += mark != MARK_NONE;
    changes->any |= entry_mark(entry, server) != mark;
}

static void want_for_write(struct changes *changes, const struct pool *pool, const struct entry *entry,
                           struct slice key, const struct lineup *targets)
{
    struct lineup keepers = trust_keepers(pool, key);
    bool guards_a_copy = pool->layout->replicas == 1 && !lineup_has(&keepers, targets->servers[0]);
    for (uint32_t i = 0; i < targets->count; i++) {
        struct server *target = targets->servers[i];
        enum mark mark = entry_mark(entry, target);
        if (trust_status(pool, entry, target, key) >= MARK_SUSPECT)
            mark = MARK_SCRUBBING;
        else if (mark == MARK_NONE)
            mark = !lineup_has(&keepers, target) ? MARK_COPY : guards_a_copy ? MARK_CURRENT : MARK_NONE;
        want(changes, entry, target, mark);
    }
    for (uint32_t i = 0; i < keepers.count; i++)
        if (!lineup_has(targets, keepers.servers[i]))
            want(changes, entry, keepers.servers[i], MARK_SUSPECT);
    for (size_t i = 0; entry && i < entry->mark_count; i++) {
        struct server *other = pool->roster[entry->servers[i]];
        if (!lineup_has(targets, other) && !lineup_has(&keepers, other))
            want(changes, entry, other, MARK_SUSPECT);
    }
}

uint32_t trust_record_write(struct pool *pool, struct slice key, const struct lineup *targets,
                            uint32_t worker, uint64_t *generation, uint64_t now)
{
    struct entry *entry = table_find(&pool->table, key);
    struct changes changes;
    for (;;) {
        changes.count = changes.any = 0;
        want_for_write(&changes, pool, entry, key, targets);
        if (changes.count <= ENTRY_MARKS_MAX)
            break;
        overflow_drop(pool, entry, now);
        entry = NULL;
    }
    if (changes.any) {
        entry = entry ? entry : overflow_add(pool, key);
        new_generation(pool, entry);
        for (uint32_t i = 0; i < changes.count; i++)
            set_mark(pool, entry, changes.servers[i], changes.marks[i]);
    }
    uint32_t scrubs = 0;
    for (uint32_t i = 0; entry && !(entry->scrubbers >> worker & 1) && i < targets->count; i++)
        scrubs |= (uint32_t)(entry_mark(entry, targets->servers[i]) == MARK_SCRUBBING) << i;
    if (scrubs != 0) {
        entry->scrubbers |= UINT64_C(1) << worker;
        *generation = entry->generation;
    }
    if (changes.any)
        overflow_trim(pool, entry, now);
    return scrubs;
}

void trust_suspect(struct pool *pool, struct slice key, struct server *server, uint64_t now)
{
    if (!pool->settings->stale_protection || server->departed)
        return;
    struct entry *entry = table_find(&pool->table, key);
    if (entry && entry->mark_count == ENTRY_MARKS_MAX && entry_mark(entry, server) == MARK_NONE) {
        overflow_drop(pool, entry, now);
        entry = NULL;
    }
    entry = entry ? entry : overflow_add(pool, key);
    new_generation(pool, entry);
    set_mark(pool, entry, server, MARK_SUSPECT);
    overflow_trim(pool, entry, now);
}

static void remove_needless_marks(const struct pool *pool, struct entry *entry)
{
    for (size_t i = 0; i < entry->mark_count; i++)
        if (entry->marks[i] == MARK_COPY || entry->marks[i] == MARK_SCRUBBING)
            return;
    for (size_t i = entry->mark_count; i-- > 0;) {
        struct server *server = pool->roster[entry->servers[i]];
        if (entry->marks[i] == MARK_CURRENT && is_trusted_by_default(pool, server, entry_key(entry)))
            entry_set_mark(entry, server, MARK_NONE);
    }
}

void trust_believe(struct pool *pool, struct slice key, struct server *server, uint64_t generation)
{
    struct entry *entry = table_find(&pool->table, key);
    if (!entry || entry->generation != generation || server->departed ||
        entry_mark(entry, server) < MARK_SUSPECT)
        return;
    struct lineup keepers = trust_keepers(pool, key);
    entry_set_mark(entry, server, lineup_has(&keepers, server) ? MARK_CURRENT : MARK_COPY);
    remove_needless_marks(pool, entry);
    if (entry->mark_count == 0)
        table_remove(&pool->table, entry);
}

void trust_retire_copies(struct pool *pool, struct entry *entry)
{
    struct slice key = entry_key(entry);
    struct lineup targets = trust_targets(pool, key);
    trust_add_heirs(pool, key, &targets);
    for (size_t i = 0; i < entry->mark_count; i++) {
        struct server *server = pool->roster[entry->servers[i]];
        if ((entry->marks[i] == MARK_COPY || entry->marks[i] == MARK_SCRUBBING) &&
            !lineup_has(&targets, server)) {
            new_generation(pool, entry);
            entry_set_mark(entry, server, MARK_SUSPECT);
        }
    }
    remove_needless_marks(pool, entry);
}
