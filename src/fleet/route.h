/* Where a request goes, for the workers. trust.h says what homes, targets and stand-ins are. */
#pragma once

#include "fleet/pool.h"

enum route_action {
    ROUTE_SEND,
    ROUTE_SCRUB_FIRST, /* send a delete of the key ahead of the request, on the same link */
    ROUTE_MISS,        /* the targets may hold old values, so none is asked */
    ROUTE_FAIL,        /* no server can take it */
};

struct route {
    struct server *server;
    enum route_action action;
    bool at_stand_in;
    uint64_t generation; /* for route_scrubbed() */
};

/* The servers that a read has been to. */
struct tried {
    uint16_t count;
    uint16_t ids[REPLICAS_MAX + 2];
};

/* The first target that is believed, and not yet tried. `tried` may be NULL. */
struct route route_read(struct pool *pool, struct slice key, uint32_t worker, const struct tried *tried);
struct route route_write(struct pool *pool, struct slice key, uint32_t worker, uint64_t now);

static inline void route_begin_write(struct server *server, uint32_t worker)
{
    counter_add(&server->lanes[worker].writes_begun, 1);
}

static inline void route_end_write(struct server *server, uint32_t worker)
{
    counter_add(&server->lanes[worker].writes_ended, 1);
}

/* For a read, or a write that goes to one server. Such a write has then begun, and must be ended. */
static inline struct route route_key(struct pool *pool, struct slice key, bool writes, uint32_t worker,
                                     uint64_t now)
{
    if (pool->layout->count == 0)
        return (struct route){.action = ROUTE_FAIL};
    struct server *home = layout_first(pool->layout, key);
    if (home->attention != 0)
        return writes ? route_write(pool, key, worker, now) : route_read(pool, key, worker, NULL);
    if (writes)
        route_begin_write(home, worker);
    return (struct route){.server = home};
}

/* The server has acknowledged a scrub. */
void route_scrubbed(struct pool *pool, struct slice key, struct server *server, uint64_t generation);

/* A write or a scrub got no reply, so the server may carry it out at any time until its fence falls.
 * Call this after raising the fence, and before ending the write or telling the client. */
void route_distrust(struct pool *pool, struct slice key, struct server *server, uint64_t now);

/* A client's flush_all begins, goes to each server that route_flush() allows, and ends before the client
 * hears of it. A server that does not get it is out until it has had another. */
void route_begin_flush(struct pool *pool);
bool route_flush(struct pool *pool, struct server *server, uint64_t now);
void route_flush_failed(struct pool *pool, struct server *server, uint64_t now);
void route_end_flush(struct pool *pool, uint64_t now);
