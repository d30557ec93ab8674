#include "fleet/server.h"

#include "base/memory.h"

#include <stdlib.h>

struct server *server_create(const struct address *address, const struct endpoint *endpoint, uint32_t workers)
{
    struct server *server = memory_aligned(sizeof *server + workers * sizeof server->lanes[0]);
    server->references = 1;
    server->version = UINT32_MAX;
    server->address = *address;
    server->endpoint = *endpoint;
    server->lane_count = workers;
    server->standing = (struct standing){.flush = FLUSH_NONE, .sweep = SWEEP_NONE};
    slice_write(server->name, slice_of(address_format(address).text));
    return server;
}

struct server *server_retain(struct server *server)
{
    server->references++;
    return server;
}

void server_release(struct server *server)
{
    if (server && --server->references == 0)
        free(server);
}

void server_publish(struct server *server)
{
    uint32_t attention = (server->health.down ? ATTENTION_DOWN : 0) |
                         (server->standing.marks > server->standing.copy_marks ? ATTENTION_MARKED : 0) |
                         (server->absent ? ATTENTION_ABSENT : 0) |
                         (server->standing.doubted_since > 0 ? ATTENTION_DOUBTED : 0);
    if (server->attention != attention) /* a store would take the line from every worker's cache */
        server->attention = attention;
}

void server_raise_barrier(const struct server *server, struct barrier *barrier)
{
    for (uint32_t i = 0; i < server->lane_count; i++)
        barrier->writes[i] = counter_read(&server->lanes[i].writes_begun);
}

/* A link raises its fence before it ends the writes that it abandons, so the fences are read last. */
bool server_passed_barrier(const struct server *server, const struct barrier *barrier)
{
    for (uint32_t i = 0; i < server->lane_count; i++)
        if (counter_read(&server->lanes[i].writes_ended) < barrier->writes[i])
            return false;
    return server->fences == 0;
}

bool server_is_quiet(const struct server *server)
{
    struct barrier barrier = {0};
    server_raise_barrier(server, &barrier);
    return server->claims == 0 && server_passed_barrier(server, &barrier);
}

void server_add_counters(const struct server *server, struct server_counters *total)
{
    for (uint32_t i = 0; i < server->lane_count; i++)
        counters_accumulate(total, &server->lanes[i].counters, sizeof *total);
}
