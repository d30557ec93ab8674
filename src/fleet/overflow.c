#include "fleet/overflow.h"

#include "base/log.h"
#include "fleet/trust.h"

/* How many of the oldest entries are considered for dropping, before the newest is. */
enum { DROP_CANDIDATES = 8 };

struct entry *overflow_add(struct pool *pool, struct slice key)
{
    if (pool->table.count == 0)
        pool->overflowing = false;
    return table_add(&pool->table, key, pool->settings->trust_table_size);
}

/* Whether nothing has happened to the entry since the server was last known to be empty. */
static bool is_outlived(const struct pool *pool, const struct entry *entry, const struct server *server)
{
    return entry->generation <= server->standing.empty_as_of && !claims_has(&pool->claims, entry_key(entry));
}

void overflow_drop(struct pool *pool, struct entry *entry, uint64_t now)
{
    bool exclusive = pool->settings->exclusive_servers;
    while (entry->mark_count > 0) {
        struct server *server = pool->roster[entry->servers[0]];
        bool matters = exclusive && entry->marks[0] != MARK_CURRENT &&
                       !(entry->marks[0] == MARK_SUSPECT && is_outlived(pool, entry, server));
        if (matters && entry->marks[0] != MARK_COPY && trust_owns(pool, server, entry_key(entry)))
            trust_demand_flush(pool, server, FLUSH_OVERFLOW, now);
        else if (matters)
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

/* Whether dropping the entry would take a server out of service, or undo its filling. */
static bool is_precious(const struct pool *pool, const struct entry *entry)
{
    for (size_t i = 0; i < entry->mark_count; i++) {
        const struct server *server = pool->roster[entry->servers[i]];
        if (entry->marks[i] >= MARK_SUSPECT && (!server->health.down || server->health.filling) &&
            !is_outlived(pool, entry, server) && trust_owns(pool, server, entry_key(entry)))
            return true;
    }
    return false;
}

void overflow_trim(struct pool *pool, struct entry *newest, uint64_t now)
{
    if (pool->table.count <= pool->settings->trust_table_size)
        return;
    struct entry *victim = newest;
    for (int i = 0; i < DROP_CANDIDATES && victim == newest; i++) {
        struct entry *oldest = table_rotate(&pool->table);
        if (!is_precious(pool, oldest))
            victim = oldest;
    }
    overflow_drop(pool, victim, now);
}
