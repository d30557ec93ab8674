#include "fleet/enlist.h"

#include "base/log.h"
#include "base/memory.h"
#include "fleet/roster.h"

#include <stdio.h>
#include <stdlib.h>

static void depart(struct pool *pool, struct server *server, uint64_t now)
{
    server->departed = true;
    server->health.filling = false;
    server->standing.sweep = SWEEP_NONE;
    server->standing.doubted_since = 0;
    server->health.changed_at = now;
    if (pool_is_strict(pool) && server->endpoint.length > 0)
        server->standing.flush = MIN(server->standing.flush, FLUSH_REJOINED);
}

static void replace_in(struct layout *layout, struct server *former, struct server *successor)
{
    for (uint32_t i = 0; layout && i < layout->count; i++) {
        if (layout->servers[i] == former) {
            layout->servers[i] = server_retain(successor);
            layout->endpoints[i] = successor->endpoint;
            server_release(former);
        }
    }
}

/* The same address at a new endpoint may be the same memcached, so it takes over what was known. */
static void succeed(struct pool *pool, struct server *successor, struct server *former, uint64_t now)
{
    enum flush_reason own_flush = successor->standing.flush;
    memcpy(successor->name, former->name, sizeof successor->name);
    successor->label_hash = former->label_hash;
    successor->withdrawn = former->withdrawn;
    successor->absent = former->absent;
    successor->departed = false;
    successor->standing = former->standing;
    successor->standing.empty_as_of = 0;
    successor->standing.flush = MIN(own_flush, former->standing.flush);
    successor->health = (struct health){
        .down = former->health.down,
        .drained = former->health.drained,
        .reason = former->health.reason,
        .changed_at = former->health.changed_at,
        .rise = former->endpoint.length == 0 ? pool->settings->probe_rise : 0, /* that was no failure */
    };
    former->standing.marks = former->standing.copy_marks = former->standing.suspect_marks = 0;
    roster_swap(pool, successor, former);
    replace_in(pool->layout, former, successor);
    replace_in(pool->next_layout, former, successor);
    depart(pool, former, now);
}

static struct server *enlist(struct pool *pool, const struct layout *layout, uint32_t member, uint64_t now)
{
    const struct address *address = &layout->members[member].address;
    const struct endpoint *endpoint = &layout->endpoints[member];
    const char *name = layout->members[member].name;
    struct server *former = roster_find(pool, address, NULL, member), *server = former;
    if (!former || (endpoint->length > 0 && endpoint_compare(endpoint, &former->endpoint) != 0)) {
        server = roster_find(pool, address, endpoint, member);
        server = server ? server : roster_add(pool, address, endpoint);
    }
    if (former && server != former)
        succeed(pool, server, former, now);
    snprintf(server->name, sizeof server->name, "%s", name ? name : address_format(address).text);
    if (!former) {
        server->departed = server->withdrawn = server->absent = false;
        server->label_hash = 0;
        server->health = (struct health){.ejections = server->health.ejections};
        if (pool->layout)
            log_notice(SERVER_FORMAT "has joined the pool", SERVER_ARGUMENTS(pool, server));
    }
    return server;
}

void enlist_members(struct pool *pool, struct layout *layout, uint64_t now)
{
    for (uint32_t i = 0; i < layout->count; i++) {
        layout->servers[i] = server_retain(enlist(pool, layout, i, now));
        layout->absent[i] = layout->servers[i]->withdrawn;
    }
}

static void note_members(const struct layout *layout, bool *is_member)
{
    for (uint32_t i = 0; layout && i < layout->count; i++)
        is_member[layout->servers[i]->id] = true;
}

bool enlist_dismiss_others(struct pool *pool, uint64_t now)
{
    bool *is_member = memory_zeroed(pool->roster_size, sizeof *is_member), any = false;
    note_members(pool->layout, is_member);
    note_members(pool->next_layout, is_member);
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (is_member[server->id])
            continue;
        log_notice(SERVER_FORMAT "has left the pool", SERVER_ARGUMENTS(pool, server));
        depart(pool, server, now);
        any = true;
    }
    free(is_member);
    return any;
}
