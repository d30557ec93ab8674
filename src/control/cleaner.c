#include "control/cleaner.h"

#include "base/clock.h"
#include "control/purge.h"
#include "control/visit.h"
#include "fleet/upkeep.h"

#include <stdlib.h>

/* memcached's flush passes over recent items that it cannot lock, so none may be recent. */
#define QUIET_BEFORE_FLUSH (2 * SECOND)
/* A shift keeps its connections, and then lets flushes and other pools have their turn. */
#define SHIFT (250 * MILLISECOND)
#define SHORTEST_REST (MILLISECOND / 10)

static void confirm(void *pool, struct chore *chores, size_t count)
{
    upkeep_confirm(pool, chores, count);
}

/* The chores are all of one server. */
static void clean_server(struct visit *visit, struct chore *chores, size_t count)
{
    struct barrier barrier;
    server_raise_barrier(chores->server, &barrier);
    struct direct *direct = visit_connection(visit, chores->server);
    for (uint64_t waited = 0; !server_passed_barrier(chores->server, &barrier);)
        if (!janitor_wait_longer(visit->janitor, &waited))
            return;
    purge(direct, chores, count, confirm, visit->pool);
}

static int by_server(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)((const struct chore *)a)->server;
    uintptr_t second = (uintptr_t)((const struct chore *)b)->server;
    return (first > second) - (first < second);
}

static void clean_batch(struct visit *visit, struct chore *chores, size_t count)
{
    qsort(chores, count, sizeof *chores, by_server);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && chores[end].server == chores[start].server)
            end++;
        clean_server(visit, chores + start, end - start);
    }
    upkeep_cleaned(visit->pool, chores, count);
}

/* A slow clean_rate is kept by coming back later, since sleeping here would hold up flushes and other pools.
 */
static bool clean(struct janitor *janitor, struct pool *pool)
{
    struct visit visit = {.janitor = janitor, .pool = pool};
    struct chore chores[PURGE_BATCH];
    bool more = true;
    for (uint64_t now = clock_now(), end = now + SHIFT; more && now < end; now = clock_now()) {
        if (pool->clean_at >= end || !janitor_sleep(janitor, pool->clean_at - MIN(pool->clean_at, now))) {
            more = false;
            break;
        }
        size_t count = upkeep_claim(pool, chores, PURGE_BATCH, &more);
        if (count > 0)
            clean_batch(&visit, chores, count);
        /* Even a batch with nothing to do is followed by a rest, so that the workers can have the lock. */
        pool->clean_at = clock_now() + (count > 0 ? janitor_time_for(pool, count) : SHORTEST_REST);
    }
    visit_end(&visit);
    return more;
}

static void check_arrival(struct janitor *janitor, struct pool *pool, struct server *server,
                          const struct arrival_check *check)
{
    struct direct direct;
    struct reply reply;
    uint64_t items;
    if (janitor_connect(janitor, pool, server, &direct) && direct_stat(&direct, "curr_items", &items) &&
        items == 0) {
        upkeep_arrived(pool, server, check, ARRIVAL_EMPTY, clock_now());
    } else if (!check->owes_flush) {
        upkeep_arrived(pool, server, check, ARRIVAL_USED, clock_now());
    } else if (clock_now() >= check->quiet_since + QUIET_BEFORE_FLUSH) {
        direct_queue_command(&direct, COMMAND_FLUSH_ALL);
        if (direct_reply(&direct, &reply))
            upkeep_arrived(pool, server, check,
                           reply.code == REPLY_OK ? ARRIVAL_FLUSHED : ARRIVAL_FLUSH_REFUSED, clock_now());
    }
    direct_close(&direct);
}

bool cleaner_tend(struct janitor *janitor, struct pool *pool)
{
    struct server *server;
    struct arrival_check check;
    for (uint32_t id = 0; (server = upkeep_next_arrival(pool, &id, &check)); server_release(server))
        check_arrival(janitor, pool, server, &check);
    bool more = clean(janitor, pool);
    if (!more)
        upkeep_tidy(pool);
    return more;
}
