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
/* Brings a recovered server back, unless it owes a flush or has writes in flight. */
void health_try_return(struct pool *pool, struct server *server, uint64_t now);
