/* Where a request goes. A key's home is the first server in its order, its target is the first one
 * that is up, and a target other than the home is a stand-in. Only workers call these. */
#pragma once

#include "fleet/pool.h"

enum route_action {
    ROUTE_SEND,
    ROUTE_SCRUB_FIRST, /* send a delete of the key ahead of the request, on the same link */
    ROUTE_MISS,        /* the target may hold an old value, so it is not asked */
    ROUTE_FAIL,        /* no server can take it */
};

struct route {
    struct server *server;
    enum route_action action;
    bool at_stand_in;
    uint64_t generation; /* for route_scrubbed() */
};

struct route route_with_care(struct pool *pool, struct slice key, bool writes, uint32_t worker, uint64_t now);

/* A write that is routed to a server has begun, and route_end_write() must follow. */
static inline struct route route_key(struct pool *pool, struct slice key, bool writes, uint32_t worker,
                                     uint64_t now)
{
    if (pool->layout->count == 0)
        return (struct route){.action = ROUTE_FAIL};
    struct server *home = layout_home(pool->layout, key);
    if (home->attention != 0)
        return route_with_care(pool, key, writes, worker, now);
    if (writes)
        counter_add(&home->lanes[worker].writes_begun, 1);
    return (struct route){.server = home};
}

static inline void route_end_write(struct server *server, uint32_t worker)
{
    counter_add(&server->lanes[worker].writes_ended, 1);
}

/* The server has acknowledged a scrub. */
void route_scrubbed(struct pool *pool, struct slice key, struct server *server, uint64_t generation);

/* A write or a scrub got no reply, so the server may carry it out at any time until its fence falls.
 * Call this after raising the fence, and before ending the write or telling the client. */
void route_distrust(struct pool *pool, struct slice key, struct server *server, uint64_t now);

/* Whether a client's flush_all may be sent to the server now. If not, the server owes it. */
bool route_flush(struct pool *pool, struct server *server, uint64_t now);
/* The flush_all got no reply, so the server is out until it has had another. */
void route_flush_failed(struct pool *pool, struct server *server, uint64_t now);
