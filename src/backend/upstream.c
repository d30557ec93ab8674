#include "backend/upstream.h"

#include "base/memory.h"

#include <stdlib.h>

struct upstream *upstream_create(struct server *server, uint32_t slot_count)
{
    struct upstream *upstream =
        memory_aligned(sizeof *upstream + slot_count * sizeof upstream->per_worker[0]);
    upstream->server = server_retain(server);
    upstream->references = 1;
    upstream->slot_count = slot_count;
    return upstream;
}

struct upstream *upstream_retain(struct upstream *upstream)
{
    upstream->references++;
    return upstream;
}

void upstream_release(struct upstream *upstream)
{
    if (--upstream->references > 0)
        return;
    server_release(upstream->server);
    free(upstream);
}

void upstream_add_counters(const struct upstream *upstream, struct server_counters *total)
{
    for (uint32_t i = 0; i < upstream->slot_count; i++)
        counters_accumulate(total, &upstream->per_worker[i].counters, sizeof *total);
}
