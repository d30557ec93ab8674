/* An upstream is one pool's use of one server: a connection and counters for each worker. The control thread
 * has one of its own for each server. It is reference-counted. */
#pragma once

#include "ring/server.h"

struct upstream {
    struct server *server;
    atomic_uint references;
    atomic_bool retired; /* no more is routed here, so its connections go once they are idle */
    uint32_t slot_count;
    /* Only the worker whose slot it is writes to it. */
    struct upstream_slot {
        alignas(CACHE_LINE) struct connection *connection;
        struct server_counters counters;
    } per_worker[];
};

struct upstream *upstream_create(struct server *server, uint32_t slot_count);
struct upstream *upstream_retain(struct upstream *upstream);
void upstream_release(struct upstream *upstream);

void upstream_add_counters(const struct upstream *upstream, struct server_counters *total);
