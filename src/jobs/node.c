#include "jobs/node.h"

#include "jobs/coordinator.h"
#include "jobs/probe.h"

enum { CONTROL_SLOT, JOB_SLOT, FRESH_SLOT, SLOT_COUNT };

static struct connection *connection_in(struct node *node, uint32_t slot)
{
    struct coordinator *coordinator = node->coordinator;
    struct connection *connection = node->own->per_worker[slot].connection;
    connection = connection ? connection : connection_create(coordinator->worker, node->own, slot);
    connection_configure(connection, coordinator->config, coordinator->settings);
    if (slot != CONTROL_SLOT || !node->probe.hurried)
        connection->terms.timeout = coordinator->settings->probe_timeout * MILLISECOND;
    return connection;
}

struct connection *node_control_connection(struct node *node)
{
    return connection_in(node, CONTROL_SLOT);
}

struct connection *node_job_connection(struct node *node)
{
    node->has_had_jobs = true;
    return connection_in(node, JOB_SLOT);
}

static void close_fresh_connection(struct node *node)
{
    struct connection *connection = node->own->per_worker[FRESH_SLOT].connection;
    if (connection && connection_is_idle(connection))
        connection_hang_up(connection);
}

struct connection *node_fresh_connection(struct node *node)
{
    close_fresh_connection(node);
    return connection_in(node, FRESH_SLOT);
}

void node_tidy(struct node *node)
{
    close_fresh_connection(node);
    struct connection *connection = node->own->per_worker[JOB_SLOT].connection;
    if (connection && !node->has_had_jobs && connection_is_idle(connection))
        connection_hang_up(connection);
    node->has_had_jobs = false;
}

struct node *node_create(struct coordinator *coordinator, const struct layout_member *member,
                         uint16_t cas_tag)
{
    struct node *node = memory_zeroed(1, sizeof *node);
    node->coordinator = coordinator;
    node->server = server_create(member->server_id, &member->endpoint, cas_tag);
    node->own = upstream_create(node->server, SLOT_COUNT);
    node->cold_reason = SWEEP_MEMBERSHIP;
    sync_init(&node->sync, &coordinator->store, node_control_connection(node), records_on_sync_end);
    return node;
}

void node_abandon(struct node *node)
{
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) {
        struct connection *connection = node->own->per_worker[slot].connection;
        if (connection && !connection_is_idle(connection))
            connection_fail(connection, FAILURE_TIMEOUT);
    }
}

bool node_is_in_use(const struct node *node)
{
    return node->users > 0 || node->sync.running || node->probe.asking || node->usage.asking ||
           node->stamp.is_running;
}

static void retire(struct upstream *upstream)
{
    upstream->retired = true;
    upstream_release(upstream);
}

void node_free(struct node *node)
{
    probe_stop(node);
    node->coordinator->fleet->debt_count -= debts_clear(&node->server->debts);
    for (uint32_t i = 0; i < node->upstream_count; i++)
        retire(node->upstreams[i].upstream);
    retire(node->own);
    server_release(node->server);
    free(node->upstreams);
    free(node);
}

struct upstream *node_upstream(struct node *node, const struct pool *pool)
{
    for (uint32_t i = 0; i < node->upstream_count; i++)
        if (node->upstreams[i].pool == pool)
            return node->upstreams[i].upstream;
    node->upstreams = memory_resize(node->upstreams, node->upstream_count + 1, sizeof *node->upstreams);
    node->upstreams[node->upstream_count] =
        (struct pool_upstream){pool, upstream_create(node->server, pool->router_count)};
    return node->upstreams[node->upstream_count++].upstream;
}

void node_forget_pool(struct node *node, const struct pool *pool)
{
    for (uint32_t i = node->upstream_count; i-- > 0;) {
        if (node->upstreams[i].pool == pool) {
            retire(node->upstreams[i].upstream);
            node->upstreams[i] = node->upstreams[--node->upstream_count];
        }
    }
}

bool node_order_was_refused(const struct node *node)
{
    return node->order_epoch > 0 && node->order_epoch <= node->coordinator->fill.refused;
}

void node_make_cold(struct node *node, enum sweep_reason reason)
{
    if (!node->cold)
        node->cold_reason = reason;
    node->cold = true;
    node->server->debts.lost = true;
}
