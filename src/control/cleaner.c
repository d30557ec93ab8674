#include "control/cleaner.h"

#include "base/clock.h"
#include "base/memory.h"
#include "fleet/upkeep.h"

#include <stdlib.h>

/* memcached's flush passes over recent items that it cannot lock, so none may be recent. */
#define QUIET_BEFORE_FLUSH (2 * SECOND)
/* A shift keeps its connections, and then lets flushes and other pools have their turn. */
#define SHIFT (250 * MILLISECOND)

enum { BATCH = 128, CONNECTIONS_MAX = 32 };

struct shift {
    struct janitor *janitor;
    struct pool *pool;
    struct connection {
        struct server *server;
        struct direct direct;
    } connections[CONNECTIONS_MAX];
    size_t connection_count;
};

static void close_connections(struct shift *shift)
{
    while (shift->connection_count > 0) {
        struct connection *connection = &shift->connections[--shift->connection_count];
        direct_close(&connection->direct);
        server_release(connection->server);
    }
}

/* A connection that has failed stays failed for the shift, so a dead server is waited for only once. */
static struct direct *connection_to(struct shift *shift, struct server *server)
{
    for (size_t i = 0; i < shift->connection_count; i++)
        if (shift->connections[i].server == server)
            return &shift->connections[i].direct;
    if (shift->connection_count == CONNECTIONS_MAX)
        close_connections(shift);
    struct connection *connection = &shift->connections[shift->connection_count++];
    connection->server = server_retain(server);
    janitor_connect(shift->janitor, shift->pool, server, &connection->direct);
    return &connection->direct;
}

/* The chores are all of one server. Returns how many were done. */
static size_t clean_server(struct shift *shift, struct chore *chores, size_t count)
{
    struct barrier barrier;
    server_raise_barrier(chores->server, &barrier);
    struct direct *direct = connection_to(shift, chores->server);
    if (direct->error[0] || !janitor_await_barrier(shift->janitor, chores->server, &barrier))
        return 0;
    upkeep_confirm(shift->pool, chores, count);
    for (struct chore *chore = chores; chore < chores + count; chore++) {
        struct request request;
        request_begin_delete(&request, chore_key(chore));
        if (chore->wanted)
            direct_queue(direct, &request);
    }
    size_t done = 0;
    for (struct chore *chore = chores; chore < chores + count; chore++) {
        struct reply reply;
        chore->done = chore->wanted && direct_reply(direct, &reply) && !reply_is_error(&reply);
        done += chore->done;
    }
    return done;
}

static int by_server(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)((const struct chore *)a)->server;
    uintptr_t second = (uintptr_t)((const struct chore *)b)->server;
    return (first > second) - (first < second);
}

static size_t clean_batch(struct shift *shift, struct chore *chores, size_t count)
{
    size_t done = 0;
    qsort(chores, count, sizeof *chores, by_server);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && chores[end].server == chores[start].server)
            end++;
        done += clean_server(shift, chores + start, end - start);
    }
    upkeep_cleaned(shift->pool, chores, count);
    return done;
}

static bool clean(struct janitor *janitor, struct pool *pool)
{
    struct shift shift;
    struct chore chores[BATCH];
    shift.janitor = janitor;
    shift.pool = pool;
    shift.connection_count = 0;
    bool more = true;
    for (uint64_t end = clock_now() + SHIFT; more && clock_now() < end;) {
        size_t count = upkeep_claim(pool, chores, BATCH, &more);
        /* Even a batch with nothing to do rests, so that the workers can have the lock. */
        if (count > 0 || more)
            more &= janitor_pace(janitor, pool, MAX(clean_batch(&shift, chores, count), 1));
    }
    close_connections(&shift);
    return more;
}

static void flush(struct janitor *janitor, struct pool *pool, struct server *server, uint64_t quiet_since)
{
    struct direct direct;
    struct reply reply;
    uint64_t items;
    if (janitor_connect(janitor, pool, server, &direct) && direct_stat(&direct, "curr_items", &items) &&
        items == 0) {
        upkeep_flushed(pool, server, FLUSH_NEEDLESS, clock_now());
    } else if (clock_now() >= quiet_since + QUIET_BEFORE_FLUSH) {
        direct_queue_command(&direct, COMMAND_FLUSH_ALL);
        if (direct_reply(&direct, &reply))
            upkeep_flushed(pool, server, reply.code == REPLY_OK ? FLUSH_DONE : FLUSH_REFUSED, clock_now());
    }
    direct_close(&direct);
}

bool cleaner_tend(struct janitor *janitor, struct pool *pool)
{
    struct server *server;
    uint64_t quiet_since;
    for (uint32_t id = 0; (server = upkeep_next_flush(pool, &id, &quiet_since)); server_release(server))
        flush(janitor, pool, server, quiet_since);
    bool more = clean(janitor, pool);
    if (!more)
        upkeep_tidy(pool);
    return more;
}
