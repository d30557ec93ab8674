/* Turns a pool's server entries into members with endpoints, by what DNS has said so far. */
#pragma once

#include "jobs/resolver.h"
#include "ring/layout.h"

/* A pool's members, as its config and DNS have them. Their names point into the settings. */
struct member_list {
    struct layout_member *members; /* the caller frees them */
    uint32_t count;
};

/* `present` is the pool's layout, or NULL: a name with several addresses keeps the one that it has there. */
struct member_list discovery_members(struct resolver *resolver, const struct pool_config *settings,
                                     const struct layout *present);
bool member_list_matches(const struct member_list *list, const struct layout *layout);
