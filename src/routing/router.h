/* A router is one worker's part of a pool. It follows one route table at a time, and acknowledges that table
 * once every write that began under an earlier one has ended. Only its worker touches it. */
#pragma once

#include "backend/connection.h"
#include "routing/route_table.h"

/* A pool's `key_groups`, in a form that outlasts its config. */
struct grouping {
    char delimiter[DELIMITER_MAX + 1];
    uint32_t depth, max;
};

struct router {
    alignas(CACHE_LINE) struct route_table *table;
    struct worker *worker;
    struct pool *pool;
    uint32_t writes, earlier_writes; /* in flight, from this table and from those before it */
    uint16_t generation;             /* of the table, as a write remembers it */

    TAILQ_HEAD(holds, hold) held; /* see hold.h */
    struct timer retry;
    size_t shadow_weight;      /* of what it has under way as a shadow */
    struct groups *key_groups; /* NULL unless the pool has them */
    struct grouping grouping;
    struct keep_alive {
        size_t skips, stride; /* reads: until the next sample, and between two */
        uint64_t samples, period_end;
        struct parent parent;
    } keep_alive;

    /* Other threads read these. */
    _Atomic uint64_t acknowledged; /* a table's serial */
    struct pool_counters counters;
};

/* Takes over a reference to the table. */
void router_adopt(struct router *router, struct route_table *table);

struct connection *router_connect(struct router *router, const struct route_server *server);

static inline struct connection *router_connection(struct router *router, const struct route_server *server)
{
    struct connection *connection = server->upstream->per_worker[router->worker->index].connection;
    return connection ? connection : router_connect(router, server);
}

/* The key's first home, if a request can go there without a look at the key's other targets. Else NULL. */
static inline const struct route_server *router_healthy_home(const struct router *router, struct slice key)
{
    const struct route_table *table = router->table;
    const struct layout *layout = table->view.now->layout;
    if (!layout->placement || !route_table_is_leased(table, router->worker->now))
        return NULL;
    const struct route_server *home =
        &table->servers[layout->server_of[placement_home(layout->placement, key)]];
    return route_server_is_healthy(home) ? home : NULL;
}

/* Returns what router_end_write() must be given. */
static inline uint16_t router_begin_write(struct router *router)
{
    router->writes++;
    return router->generation;
}

void router_end_write(struct router *router, uint16_t generation);

/* Each of these ends an op that was routed. `cas_tag` is that of the server that replied. */
void router_answer(struct router *router, struct op *op, uint16_t cas_tag, const struct reply *reply);
void router_miss(struct router *router, struct op *op);
void router_refuse(struct router *router, struct op *op, struct slice error_line);
/* While a server fails, its reads are misses and its writes are errors. */
void router_give_up(struct router *router, struct op *op, enum failure failure);
