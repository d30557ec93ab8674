/* flush_all and stats go to every server of a pool, on the worker's own links, and so after whatever
 * the client sent before them. The client gets one answer when the last server has given its own. */
#pragma once

#include "protocol/reply.h"
#include "protocol/stats.h"
#include "proxy/worker.h"

/* `asker` is the client's slot, or NULL if nobody waits. */
void broadcast_flush(struct worker *worker, struct pool *pool, struct slot *asker);
void broadcast_stats(struct slot *asker, enum stats_section section);
/* `reply` is NULL if the server failed. */
void broadcast_replied(struct broadcast *broadcast, struct server *server, const struct reply *reply);

void broadcast_flush_if_due(struct worker *worker, struct pool *pool);
