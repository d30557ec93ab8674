/* Asks ElastiCache's configuration endpoints for their nodes, at intervals, in the control thread's loop.
 * It remembers each one's last good list. A failed or refused answer changes nothing. */
#pragma once

#include "config/config.h"
#include "jobs/node_list.h"
#include "jobs/resolver.h"

struct elasticache;

/* `on_news` is called from the loop when an endpoint has its first outcome, or lists other nodes. */
struct elasticache *elasticache_create(struct event_base *base, struct resolver *resolver,
                                       void (*on_news)(void *context), void *context);
void elasticache_free(struct elasticache *elasticache);

/* What is known now, which is nothing for an endpoint not asked about before. It lasts until the loop runs.
 * Pools that name one endpoint share its list, so that they change together. It is asked with the TLS, login
 * and times of the last `settings` given here, which are copied. */
struct node_list elasticache_lookup(struct elasticache *elasticache, const struct address *address,
                                    const struct pool_config *settings);
/* Whether every endpoint whose name has resolved has answered, or has failed, at least once. */
bool elasticache_is_settled(const struct elasticache *elasticache);
/* Stops asking the endpoints that were not looked up since the last call. */
void elasticache_forget_unused(struct elasticache *elasticache);
