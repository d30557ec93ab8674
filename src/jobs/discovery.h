/* Turns a pool's server entries into members with endpoints, by what DNS and ElastiCache have said so far. */
#pragma once

#include "jobs/elasticache.h"
#include "jobs/resolver.h"
#include "ring/layout.h"

struct discovery {
    struct resolver *resolver;
    struct elasticache *elasticache;
};

/* As resolver_create(), and `on_news` is called for either source. discovery_free() may follow a failure. */
MUST_CHECK bool discovery_init(struct discovery *discovery, struct event_base *base,
                               const struct address *nameserver, void (*on_news)(void *context),
                               void *context);
void discovery_free(struct discovery *discovery);
/* Whether every question has been answered, or has failed, at least once. */
bool discovery_is_settled(const struct discovery *discovery);
/* Stops asking the questions that discovery_members() has not needed since the last call. */
void discovery_forget_unused(struct discovery *discovery);

/* A pool's members, as its config and those sources have them. Their names point into the settings. */
struct member_list {
    struct layout_member *members; /* the caller frees them */
    uint32_t count;
};

/* `present` is the pool's layout, or NULL: a name with several addresses keeps the one that it has there. */
struct member_list discovery_members(struct discovery *discovery, const struct pool_config *settings,
                                     const struct layout *present);
bool member_list_matches(const struct member_list *list, const struct layout *layout);
