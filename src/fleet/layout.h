/* A layout is a placement together with the servers that its members stand for. It never changes once
 * a pool has it: a reload or a new DNS answer makes another. */
#pragma once

#include "fleet/server.h"
#include "placement/placement.h"

struct layout {
    struct placement *placement; /* NULL while DNS has named no server */
    struct server **servers;     /* for each member; two members may share one */
    uint32_t count;
    uint64_t serial; /* 1 for a pool's first layout, and so on */
    struct placement_member *members;
    struct endpoint *endpoints;
    double *shares; /* for each member, the fraction of all keys whose home it is */
};

/* Builds the placement, which takes a while for many members. The pool fills in `servers`. */
struct layout *layout_create(const struct placement_options *options, const struct placement_member *members,
                             const struct endpoint *endpoints, uint32_t count);
void layout_free(struct layout *layout);

static inline struct server *layout_home(const struct layout *layout, struct slice key)
{
    return layout->servers[placement_home(layout->placement, key)];
}
