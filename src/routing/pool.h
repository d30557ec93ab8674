/* A pool is where requests are sent: one named entry of the config, with a router for each worker. It
 * outlives reloads, and is reference-counted. route.h is the way in. */
#pragma once

#include "routing/groups.h"
#include "routing/hot_keys.h"
#include "routing/router.h"
#include "routing/stats_sum.h"

struct pool {
    /* The control thread's. The workers have theirs from the route table. */
    const struct pool_config *settings;
    struct config *config;
    const struct fleet *fleet; /* the one whose tables it gets */
    uint64_t serial;           /* of the last of those */
    struct groups *key_groups; /* NULL unless it has them */
    struct grouping grouping;

    struct hot_keys hot_keys;
    struct stats_history *stats_history;
    atomic_uint references;
    atomic_uint listeners; /* that may still send it requests */
    atomic_uint flushes;   /* that it has been sent as a shadow */
    uint32_t router_count;
    struct router routers[];
};

/* It routes nothing until it has been given a table. */
struct pool *pool_create(struct worker *const *workers, uint32_t count);
struct pool *pool_retain(struct pool *pool);
void pool_release(struct pool *pool);

/* These are for the control thread. */
void pool_configure(struct pool *pool, struct config *config, const struct pool_config *settings);
/* Takes over the table, and posts it to the workers. */
void pool_publish(struct pool *pool, struct route_table *table);
bool pool_has_acknowledged(const struct pool *pool, uint64_t serial);

void pool_add_counters(const struct pool *pool, struct pool_counters *total);
