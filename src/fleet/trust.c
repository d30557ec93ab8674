#include "fleet/trust.h"

#include "base/log.h"
#include "fleet/health.h"

/* How many of the oldest entries are considered for dropping, before the newest is. */
enum { DROP_CANDIDATES = 8 };

static bool takes_keys(void *context, uint32_t member)
{
    const struct pool *pool = context;
    const struct health *health = &pool->layout->servers[member]->health;
    return !health->down || (!pool->settings->auto_eject_hosts && !health->drained);
}

struct server *trust_target(const struct pool *pool, struct slice key)
{
    uint32_t member = placement_first(pool->layout->placement, key, takes_keys, (void *)pool);
    struct server *server = member == PLACEMENT_NONE ? NULL : pool->layout->servers[member];
    return server && !server->health.down ? server : NULL;
}

bool trust_owns(const struct pool *pool, const struct server *server, struct slice key)
{
    if (layout_home(pool->layout, key) != server)
        return false;
    uint64_t serial = server->standing.doubted_since;
    for (; serial > 0 && serial < pool->layout->serial; serial++) {
        const struct layout *past = pool->past[serial % PAST_LAYOUTS_MAX];
        if (!past || past->serial != serial ||
            !address_equals(&layout_home(past, key)->address, &server->address))
            return false;
    }
    return true;
}

enum mark trust_status(const struct pool *pool, const struct entry *entry, const struct server *server,
                       struct slice key)
{
    enum mark mark = entry_mark(entry, server);
    if (mark != MARK_NONE)
        return mark;
    return server->standing.sweep == SWEEP_NONE || trust_owns(pool, server, key) ? MARK_CURRENT
                                                                                 : MARK_SUSPECT;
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

/* Drops an entry whose marks still matter, and makes up for each by a mark on the whole server. */
static void drop(struct pool *pool, struct entry *entry, uint64_t now)
{
    struct slice key = entry_key(entry);
    bool exclusive = pool->settings->exclusive_servers;
    while (entry->mark_count > 0) {
        struct server *server = pool->roster[entry->servers[0]];
        bool harmless = entry->marks[0] == MARK_CURRENT && layout_home(pool->layout, key) == server;
        if (exclusive && !harmless && trust_owns(pool, server, key))
            trust_demand_flush(pool, server, FLUSH_OVERFLOW, now);
        else if (exclusive && !harmless)
            trust_demand_sweep(pool, server, SWEEP_OVERFLOW);
        entry_set_mark(entry, server, MARK_NONE);
    }
    table_remove(&pool->table, entry);
    pool->totals.dropped_entries++;
    if (!pool->overflowing && !exclusive)
        pool_note_lapse(pool, LAPSE_OVERFLOW);
    else if (!pool->overflowing)
        log_warning(POOL_FORMAT "the trust table is full, so servers will be flushed before they return",
                    pool->settings->name);
    pool->overflowing = true;
}

/* Whether dropping the entry would take a server out of service. */
static bool is_precious(const struct pool *pool, const struct entry *entry)
{
    for (size_t i = 0; i < entry->mark_count; i++) {
        const struct server *server = pool->roster[entry->servers[i]];
        if (entry->marks[i] != MARK_CURRENT && !server->health.down &&
            trust_owns(pool, server, entry_key(entry)))
            return true;
    }
    return false;
}

struct entry *trust_open(struct pool *pool, struct slice key, size_t marks, uint64_t now)
{
    struct entry *entry = table_find(&pool->table, key);
    if (entry && entry->mark_count + marks <= ENTRY_MARKS_MAX)
        return entry;
    if (entry)
        drop(pool, entry, now);
    if (pool->table.count == 0)
        pool->overflowing = false;
    return table_add(&pool->table, key, pool->settings->trust_table_size);
}

void trust_mark(struct pool *pool, struct entry *entry, struct server *server, enum mark mark)
{
    entry_set_mark(entry, server, mark);
    bool at_home = layout_home(pool->layout, entry_key(entry)) == server;
    bool *if_lost = at_home ? &server->standing.flush_if_lost : &server->standing.sweep_if_lost;
    pool->needs_saving |= !*if_lost;
    *if_lost = true;
    pool->needs_cleaning |= mark == MARK_SUSPECT && !server->health.down;
}

void trust_new_generation(struct pool *pool, struct entry *entry)
{
    entry->generation = ++pool->table.generations;
    entry->scrubbers = 0;
    for (size_t i = 0; i < entry->mark_count; i++)
        if (entry->marks[i] == MARK_SCRUBBING)
            trust_mark(pool, entry, pool->roster[entry->servers[i]], MARK_SUSPECT);
}

void trust_settle(struct pool *pool, struct entry *entry, uint64_t now)
{
    if (entry->mark_count == 0) {
        table_remove(&pool->table, entry);
        return;
    }
    if (pool->table.count <= pool->settings->trust_table_size)
        return;
    for (int i = 0; i < DROP_CANDIDATES; i++) {
        struct entry *oldest = table_rotate(&pool->table);
        if (!is_precious(pool, oldest)) {
            entry = oldest;
            break;
        }
    }
    drop(pool, entry, now);
}
