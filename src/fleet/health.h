/* Which servers are in service. Failures seen by traffic or by probes take a server out, and only
 * probes bring it back. Each change is one line in the log. Any thread may call. */
#pragma once

#include "fleet/pool.h"

void health_traffic_failed(struct pool *pool, struct server *server, enum failure failure, uint64_t now);
void health_probe_failed(struct pool *pool, struct server *server, enum failure failure, uint64_t now);
void health_probe_succeeded(struct pool *pool, struct server *server, uint64_t now);

static inline void health_traffic_succeeded(struct server *server)
{
    if (server->traffic_failures != 0)
        server->traffic_failures = 0;
}

/* A drained server is down until it is restored, and then returns as from any outage. */
void health_drain(struct pool *pool, struct server *server, uint64_t now);
void health_restore(struct pool *pool, struct server *server);

/* These need the pool's lock. */

/* Takes out a server that has not failed, so it need not wait to return. `reason` must last. */
void health_take_out(struct pool *pool, struct server *server, const char *reason, uint64_t now);
void health_hold_drained(struct pool *pool, struct server *server, uint64_t now);

/* Whether a server that is down has recovered, owes no flush, and has no write in flight. */
bool health_is_ready(const struct server *server);
/* Whether it is to be filled first, should it turn out to be empty. */
bool health_may_need_filling(const struct pool *pool, const struct server *server);
/* Brings a server back if it is ready and needs no filling. */
void health_try_return(struct pool *pool, struct server *server, uint64_t now);
void health_bring_back(struct pool *pool, struct server *server, uint64_t now);
