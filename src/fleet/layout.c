#include "fleet/layout.h"

#include "base/memory.h"

#include <stdlib.h>

struct layout *layout_create(const struct placement_options *options, const struct placement_member *members,
                             const struct endpoint *endpoints, uint32_t count)
{
    struct layout *layout = memory_allocate(sizeof *layout);
    *layout = (struct layout){
        .placement = count > 0 ? placement_create(options, members, count) : NULL,
        .servers = memory_zeroed(count, sizeof(struct server *)),
        .count = count,
        .members = memory_zeroed(count, sizeof *members),
        .endpoints = memory_zeroed(count, sizeof *endpoints),
        .shares = memory_zeroed(count, sizeof(double)),
    };
    if (layout->placement)
        placement_shares(layout->placement, layout->shares);
    for (uint32_t i = 0; i < count; i++) {
        layout->members[i] = members[i];
        layout->members[i].name = members[i].name ? memory_copy_string(members[i].name) : NULL;
        layout->endpoints[i] = endpoints[i];
    }
    return layout;
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (uint32_t i = 0; i < layout->count; i++) {
        server_release(layout->servers[i]);
        free((char *)layout->members[i].name);
    }
    if (layout->placement)
        placement_free(layout->placement);
    free(layout->servers);
    free(layout->members);
    free(layout->endpoints);
    free(layout->shares);
    free(layout);
}
