/* A listener is the side of a config entry that clients meet: its logins, limits and counters, and the pool
 * that its requests go to. It keeps its clients through reloads, even one that moves it to another address
 * (acceptor.h), and is reference-counted. terms.h gives it its settings. */
#pragma once

#include "frontend/workers.h"
#include "routing/pool_map.h"

/* One worker's part of a listener. Only that worker writes to it. */
struct listener_part {
    alignas(CACHE_LINE) const struct pool_config *settings;
    struct pool_map *map; /* of the config that those are from */
    struct router *router;
    struct listener *listener;
    bool stopped; /* it has left the config, or the process is ending */
    struct listener_counters counters;
};

struct listener {
    struct workers *workers;
    struct pool *pool;
    atomic_uint references;
    atomic_uint clients;
    struct listener_part per_worker[];
};

struct listener *listener_create(struct workers *workers, struct pool *pool);
struct listener *listener_retain(struct listener *listener);
void listener_release(struct listener *listener);

/* For the control thread. Its clients are closed, each at the end of a request. */
void listener_stop(struct listener *listener);

void listener_add_counters(const struct listener *listener, struct listener_counters *total);
