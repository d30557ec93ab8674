#include "jobs/publish.h"

#include "jobs/cluster.h"

static void add_server(struct route_table *table, struct node *node, const struct pool *pool)
{
    struct route_server *server = route_table_add(table, node_upstream(node, pool));
    server->down = node->health.down;
    server->lacks_tokens = node->sync.tokens == TOKENS_UNUSABLE;
    server->rank = node->is_slow ? RANK_SLOW : RANK_USUAL;
    server->marks = node->sync.marks;
    table->oldest_version = MIN(table->oldest_version, node->server->version);
}

static struct route_table *make_table(struct coordinator *coordinator, const struct pool *pool)
{
    const struct view *view = &coordinator->view;
    const struct layout *now = view->now->layout, *next = view->next ? view->next->layout : now;
    struct route_table *table = route_table_create(coordinator->fleet, view, pool->config, pool->settings);
    table->self = coordinator->store.peers.self;
    table->serial = coordinator->serial;
    table->made_at = coordinator->worker->now;
    table->ejects = coordinator->ejects;
    table->is_shared = coordinator->cluster || coordinator->has_company;
    table->is_surely_shared = coordinator->cluster || coordinator->has_sure_company;
    table->is_stalled = coordinator->cluster && cluster_is_stalled(coordinator->cluster);
    table->oldest_version = UINT32_MAX;
    for (uint32_t number = 0; number < now->server_count; number++)
        add_server(table, coordinator_node(coordinator, now->server_ids[number]), pool);
    for (uint32_t number = 0; next->id != now->id && number < next->server_count; number++)
        if (layout_find(now, next->server_ids[number]) == PLACEMENT_NONE)
            add_server(table, coordinator_node(coordinator, next->server_ids[number]), pool);
    for (uint32_t i = 0; coordinator->host->zone != 0 && i < now->member_count; i++)
        if (now->members[i].zone == coordinator->host->zone &&
            table->servers[now->server_of[i]].rank == RANK_USUAL)
            table->servers[now->server_of[i]].rank = RANK_NEAR;
    route_table_finish(table);
    return table;
}

void publish_tables(struct coordinator *coordinator)
{
    coordinator->serial = ++coordinator->host->serial;
    if (coordinator->view_serial == 0)
        coordinator->view_serial = coordinator->serial;
    coordinator->is_outdated = false;
    for (uint32_t i = 0; i < coordinator->pool_count; i++)
        if (coordinator->pools[i]->fleet == coordinator->fleet)
            pool_publish(coordinator->pools[i], make_table(coordinator, coordinator->pools[i]));
}

void publish_review(struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        uint64_t clean_through = node->server->clean_through;
        coordinator->is_outdated |= node->published_clean != clean_through;
        node->published_clean = clean_through;
    }
    if (coordinator->is_outdated && coordinator->view.phase != PHASE_RECORDING)
        publish_tables(coordinator);
}
