/* The way into a pool. Each op that is routed ends through its parent, with a reply that is never NULL,
 * perhaps before the call returns.
 *
 * One parent's ops on one key take effect in the order in which they were routed, with one exception. While
 * the table is `replicated`, the parent itself must keep an op back until any earlier one on its key has
 * ended, if either is a write. */
#pragma once

#include "protocol/reader.h"
#include "routing/keep_alive.h"
#include "routing/read.h"
#include "routing/write.h"

/* For a parent that frees the op when it ends. */
static inline struct op *route_make_op(struct router *router, struct parent *parent,
                                       const struct request *request)
{
    struct op *op = op_create(router->worker, parent, &request->form, request->key);
    op->length = (uint32_t)request->value.length;
    return op;
}

/* The op is new, and was made for this request, which has a key. */
static inline void route_op(struct router *router, struct op *op, const struct request *request)
{
    if (router->table->oldest_version < commands[request->form.command].since) {
        router_refuse(router, op, ROUTE_TOO_OLD);
        return;
    }
    if (op_keeps_request(&request->form))
        op_keep_request(router->worker, op, request);
    if (request->form.writes) {
        write_start(router, op);
        return;
    }
    keep_alive_note_reads(router, &request->key, 1);
    read_start(router, op);
}

/* Plain gets are the commonest requests, and are placed several at a time. */
struct get_batch {
    const struct layout *layout;
    const struct layout *former; /* the only past one, if it and the present one have one copy of each key */
    uint32_t homes[GETS_MAX], former_homes[GETS_MAX]; /* members */
};

static inline void route_begin_gets(struct router *router, struct get_batch *batch, const struct slice *keys,
                                    size_t count)
{
    const struct route_table *table = router->table;
    keep_alive_note_reads(router, keys, count);
    batch->layout = table->view.now->layout;
    batch->former = table->former;
    placement_homes(batch->layout->placement, keys, count, batch->homes);
    if (batch->former)
        placement_homes(batch->former->placement, keys, count, batch->former_homes);
}

static inline uint64_t route_get_mark(const struct route_table *table, const struct get_batch *batch,
                                      size_t index, const struct route_server *server, struct slice key)
{
    if (!batch->former || server->server->clean_through != server->clean_through)
        return route_table_home_mark(table, server, key);
    bool has_stayed = batch->former->members[batch->former_homes[index]].server_id == server->server->id;
    return has_stayed ? server->floor_mark : server->latest_mark;
}

/* route_op() for one of the batch, in a few steps while its home is healthy. The caller has seen to
 * route_gets_are_plain(). */
static ALWAYS_INLINE void route_get(struct router *router, const struct get_batch *batch, size_t index,
                                    struct op *op, struct slice key)
{
    const struct route_table *table = router->table;
    const struct route_server *server = &table->servers[batch->layout->server_of[batch->homes[index]]];
    enum command command = COMMAND_GET;
    if (!route_server_is_healthy(server)) {
        read_route(router, op);
        return;
    }
    if (server->reach == REACH_MARKED) { /* all ask for the token, so that they can be merged */
        op->mark = route_get_mark(table, batch, index, server, key);
        command = COMMAND_GETS;
    }
    op->on_return = read_returned;
    op->takes_short_cut = true;
    struct connection *connection = router_connection(router, server);
    if (!connection_merge(connection, op, command, key))
        read_send_get(connection, op, command);
}

static inline bool route_gets_are_plain(const struct router *router, const struct parent *parent)
{
    const struct route_table *table = router->table;
    return table->view.now->layout->placement && route_table_is_leased(table, router->worker->now) &&
           !table->settings->track_hot_keys && (parent->holds == 0 || table->replicated);
}
