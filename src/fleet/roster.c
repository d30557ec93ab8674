#include "fleet/roster.h"

#include "base/memory.h"

#include <xxhash.h>

/* It follows from the endpoint, so that other proxies, and this one's next run, come to the same. */
static uint16_t free_tag(const struct pool *pool, const struct endpoint *endpoint)
{
    uint16_t tag = (uint16_t)XXH3_64bits(&endpoint->local, endpoint->length);
    for (uint32_t id = 0; endpoint->length > 0 && id < pool->roster_size; id++) {
        if (pool->roster[id] && pool->roster[id]->cas_tag == tag) {
            tag++;
            id = UINT32_MAX; /* and look again */
        }
    }
    return tag;
}

struct server *roster_add(struct pool *pool, const struct address *address, const struct endpoint *endpoint)
{
    uint32_t id = 0;
    while (id < pool->roster_size && pool->roster[id])
        id++;
    INVARIANT(id <= UINT16_MAX);
    if (id == pool->roster_size)
        pool->roster = memory_resize(pool->roster, ++pool->roster_size, sizeof(struct server *));
    pool->roster[id] = NULL;
    struct server *server = server_create(address, endpoint, pool->lane_count);
    server->id = (uint16_t)id;
    server->cas_tag = free_tag(pool, endpoint);
    return pool->roster[id] = server;
}

struct server *roster_find(const struct pool *pool, const struct address *address,
                           const struct endpoint *endpoint, uint32_t hint)
{
    for (uint32_t i = 0; i < pool->roster_size; i++) {
        struct server *server = pool->roster[(hint + i) % pool->roster_size];
        if (server && server->departed == (endpoint != NULL) && address_equals(&server->address, address) &&
            (!endpoint || endpoint_compare(&server->endpoint, endpoint) == 0))
            return server;
    }
    return NULL;
}

void roster_swap(struct pool *pool, struct server *a, struct server *b)
{
    uint16_t id = a->id;
    a->id = b->id;
    b->id = id;
    pool->roster[a->id] = a;
    pool->roster[b->id] = b;
}

static void forget(struct pool *pool, struct server *server)
{
    pool->roster[server->id] = NULL;
    server_release(server);
}

void roster_forget_oldest(struct pool *pool)
{
    for (;;) {
        struct server *oldest = NULL;
        uint32_t departed = 0;
        for (uint32_t id = 0; id < pool->roster_size; id++) {
            struct server *server = pool->roster[id];
            if (!server || !server->departed)
                continue;
            if (server->standing.flush == FLUSH_NONE) {
                forget(pool, server);
                continue;
            }
            departed++;
            if (!oldest || server->health.changed_at < oldest->health.changed_at)
                oldest = server;
        }
        if (departed <= DEPARTED_MAX)
            return;
        forget(pool, oldest);
    }
}
