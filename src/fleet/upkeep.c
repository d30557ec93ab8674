#include "fleet/upkeep.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet/health.h"
#include "fleet/trust.h"

#include <inttypes.h>

#define SWEEP_WAIT_LEAST (250 * MILLISECOND)
#define SWEEP_WAIT_MOST (60 * SECOND)

/* Bounds how long a claim holds the lock. */
enum { ENTRIES_PER_CLAIM = 256 };

static size_t claim_entry(struct pool *pool, const struct entry *entry, struct chore *chores)
{
    size_t count = 0;
    for (size_t i = 0; i < entry->mark_count; i++) {
        struct server *server = pool->roster[entry->servers[i]];
        if (entry->marks[i] != MARK_SUSPECT || server->health.down)
            continue;
        struct chore *chore = &chores[count++];
        chore->server = server_retain(server);
        chore->generation = entry->generation;
        chore->wanted = chore->done = false;
        chore->key_length = entry->key_length;
        slice_write(chore->key, entry_key(entry));
    }
    return count;
}

size_t upkeep_claim(struct pool *pool, struct chore *chores, size_t limit, bool *more)
{
    size_t count = 0;
    pool_lock(pool);
    if (pool->entries_to_visit == 0 && pool->needs_cleaning) {
        pool->entries_to_visit = pool->table.count;
        pool->needs_cleaning = false;
    }
    for (int i = 0; i < ENTRIES_PER_CLAIM && count + ENTRY_MARKS_MAX <= limit; i++) {
        pool->entries_to_visit = MIN(pool->entries_to_visit, pool->table.count);
        if (pool->entries_to_visit == 0)
            break;
        pool->entries_to_visit--;
        struct entry *entry = table_rotate(&pool->table);
        if (claims_has(&pool->claims, entry_key(entry))) { /* it may have writes yet to send */
            pool->needs_cleaning = true;
            continue;
        }
        trust_retire_copies(pool, entry);
        count += claim_entry(pool, entry, chores + count);
        if (entry->mark_count == 0)
            table_remove(&pool->table, entry);
    }
    *more = pool->entries_to_visit > 0;
    pool_unlock(pool);
    return count;
}

/* The chore's entry, if nothing has happened to it since the claim. */
static struct entry *unchanged_entry(const struct pool *pool, const struct chore *chore)
{
    struct entry *entry = table_find(&pool->table, chore_key(chore));
    bool unchanged = entry && entry->generation == chore->generation && !chore->server->departed &&
                     entry_mark(entry, chore->server) == MARK_SUSPECT;
    return unchanged ? entry : NULL;
}

void upkeep_confirm(struct pool *pool, struct chore *chores, size_t count)
{
    pool_lock(pool);
    for (struct chore *chore = chores; chore < chores + count; chore++)
        chore->wanted = unchanged_entry(pool, chore) != NULL;
    pool_unlock(pool);
}

void upkeep_cleaned(struct pool *pool, struct chore *chores, size_t count)
{
    pool_lock(pool);
    for (struct chore *chore = chores; chore < chores + count; chore++) {
        struct entry *entry = chore->done ? unchanged_entry(pool, chore) : NULL;
        pool->totals.cleaned_keys += chore->done;
        pool->needs_cleaning |= !entry;
        if (entry)
            entry_set_mark(entry, chore->server, MARK_NONE);
        if (entry && entry->mark_count == 0)
            table_remove(&pool->table, entry);
        server_release(chore->server);
    }
    pool_unlock(pool);
}

struct server *upkeep_next_arrival(struct pool *pool, uint32_t *id, struct arrival_check *check)
{
    struct server *server;
    pool_lock(pool);
    while ((server = pool_next_server(pool, id))) {
        const struct health *health = &server->health;
        *check = (struct arrival_check){server->standing.flush != FLUSH_NONE, health->quiet_since,
                                        health->ejections, pool->handover.run};
        if (health->recovered && health->quiet_since > 0 && (!check->owes_flush || server_is_quiet(server)) &&
            (check->owes_flush ||
             (health->contents == CONTENTS_UNKNOWN && health_may_need_filling(pool, server))))
            break;
    }
    if (server)
        server_retain(server);
    pool_unlock(pool);
    return server;
}

static void clear_leftovers(struct pool *pool, struct server *server)
{
    server->standing.sweep = SWEEP_NONE;
    server->standing.sweep_refused = false;
    server->standing.sweep_wait = 0;
    server->standing.doubted_since = 0;
    server_publish(server);
    pool->needs_saving = pool->needs_cleaning = true;
}

static void note_flush(struct pool *pool, struct server *server, enum arrival_outcome outcome)
{
    enum flush_reason reason = server->standing.flush;
    if (outcome == ARRIVAL_FLUSHED) {
        pool->totals.flushes[reason]++;
        log_notice(SERVER_FORMAT "was flushed: %s", SERVER_ARGUMENTS(pool, server),
                   flush_reasons[reason].words);
    } else if (outcome == ARRIVAL_EMPTY) {
        log_notice(SERVER_FORMAT "is empty, and needs no flush", SERVER_ARGUMENTS(pool, server));
    } else {
        log_warning(SERVER_FORMAT "refused the flush that it owes: %s", SERVER_ARGUMENTS(pool, server),
                    flush_reasons[reason].words);
        pool_note_lapse(pool, LAPSE_FLUSH_REFUSED);
    }
    server->standing.flush = FLUSH_NONE;
    pool->needs_saving = true;
}

/* If nothing has been sent to the server since it was seen to be empty, whatever made it owe a flush
 * meanwhile is met too. */
void upkeep_arrived(struct pool *pool, struct server *server, const struct arrival_check *check,
                    enum arrival_outcome outcome, uint64_t now)
{
    bool empty = outcome == ARRIVAL_EMPTY || outcome == ARRIVAL_FLUSHED;
    pool_lock(pool);
    if (server->health.down && !server->departed && server->health.ejections == check->ejections &&
        pool->handover.run == check->handover_run) {
        if (server->standing.flush != FLUSH_NONE && outcome != ARRIVAL_USED)
            note_flush(pool, server, outcome);
        if (empty) {
            clear_leftovers(pool, server);
            server->standing.empty_as_of = pool->table.generations;
        }
        server->health.contents = empty ? CONTENTS_EMPTY : CONTENTS_USED;
        health_try_return(pool, server, now);
    }
    pool_unlock(pool);
}

bool upkeep_next_sweep(struct pool *pool, uint32_t *id, struct sweep *sweep, uint64_t now)
{
    struct server *server;
    pool_lock(pool);
    while ((server = pool_next_server(pool, id)))
        if (server->standing.sweep != SWEEP_NONE && !server->health.down && pool->layout->count > 0 &&
            now >= server->standing.sweep_retry_at)
            break;
    if (server) {
        sweep->server = server_retain(server);
        sweep->leftovers_added = server->standing.leftovers_added;
        sweep->claims_made = pool->claims.made;
        server_raise_barrier(server, &sweep->barrier);
    }
    pool_unlock(pool);
    return server != NULL;
}

bool upkeep_sweep_may_list(struct pool *pool, const struct sweep *sweep)
{
    const struct claim *claim = NULL;
    pool_lock(pool);
    while ((claim = claims_next(&pool->claims, claim)))
        if (claim->number <= sweep->claims_made && lineup_has(&claim->legs, sweep->server))
            break;
    pool_unlock(pool);
    return !claim && server_passed_barrier(sweep->server, &sweep->barrier);
}

static bool holds(const struct sweep *sweep)
{
    const struct standing *standing = &sweep->server->standing;
    return standing->sweep != SWEEP_NONE && standing->leftovers_added == sweep->leftovers_added &&
           !sweep->server->departed;
}

bool upkeep_sweep_holds(struct pool *pool, const struct sweep *sweep)
{
    pool_lock(pool);
    bool result = holds(sweep);
    pool_unlock(pool);
    return result;
}

bool upkeep_is_leftover(struct pool *pool, const struct sweep *sweep, struct slice key)
{
    pool_lock(pool);
    enum mark mark = entry_mark(table_find(&pool->table, key), sweep->server);
    bool leftover =
        holds(sweep) && mark != MARK_CURRENT && mark != MARK_COPY && !trust_owns(pool, sweep->server, key);
    pool_unlock(pool);
    return leftover;
}

/* A listing is costly for the server, so each one that comes to nothing doubles the wait for the next. */
static void put_off_sweep(struct server *server, uint64_t now)
{
    struct standing *standing = &server->standing;
    standing->sweep_wait = MIN(MAX(2 * standing->sweep_wait, SWEEP_WAIT_LEAST), SWEEP_WAIT_MOST);
    standing->sweep_retry_at = now + standing->sweep_wait;
}

void upkeep_swept(struct pool *pool, const struct sweep *sweep, uint64_t deleted, uint64_t now)
{
    struct server *server = sweep->server;
    pool_lock(pool);
    pool->totals.swept_keys += deleted;
    if (holds(sweep)) {
        pool->totals.sweeps[server->standing.sweep]++;
        log_notice(SERVER_FORMAT "was swept of %" PRIu64 " keys: %s", SERVER_ARGUMENTS(pool, server), deleted,
                   sweep_reasons[server->standing.sweep].words);
        clear_leftovers(pool, server);
    } else {
        put_off_sweep(server, now);
    }
    pool_unlock(pool);
}

void upkeep_sweep_failed(struct pool *pool, const struct sweep *sweep, const char *why, uint64_t now)
{
    pool_lock(pool);
    pool->totals.sweep_failures++;
    if (!sweep->server->standing.sweep_refused)
        log_warning(SERVER_FORMAT
                    "could not be swept, and until it is, only its own keys are read from it: %s",
                    SERVER_ARGUMENTS(pool, sweep->server), why);
    sweep->server->standing.sweep_refused = true;
    put_off_sweep(sweep->server, now);
    pool_unlock(pool);
}

void upkeep_tidy(struct pool *pool)
{
    bool doubted = false;
    struct server *server;
    pool_lock(pool);
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        struct standing *standing = &server->standing;
        doubted |= standing->doubted_since > 0;
        if (standing->marks == 0 && (standing->flush_if_lost || standing->sweep_if_lost)) {
            standing->flush_if_lost = standing->sweep_if_lost = false;
            pool->needs_saving = true;
        }
    }
    for (size_t i = 0; !doubted && i < PAST_LAYOUTS_MAX; i++) {
        layout_free(pool->past[i]);
        pool->past[i] = NULL;
    }
    pool_unlock(pool);
}
