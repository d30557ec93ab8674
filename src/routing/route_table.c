#include "routing/route_table.h"

#include "base/memory.h"

#include <stdlib.h>

struct route_table *route_table_create(struct fleet *fleet, const struct view *view, struct config *config,
                                       const struct pool_config *settings)
{
    uint32_t room = view->now->layout->server_count;
    if (view->next && view->next->layout_id != view->now->layout_id)
        room += view->next->layout->server_count;
    struct route_table *table = memory_allocate(sizeof *table + room * sizeof table->servers[0]);
    *table = (struct route_table){.view = view_retain(view),
                                  .fleet = fleet_retain(fleet),
                                  .settings = settings,
                                  .config = config_retain(config),
                                  .references = 1};
    return table;
}

struct route_server *route_table_add(struct route_table *table, struct upstream *upstream)
{
    struct route_server *server = &table->servers[table->server_count++];
    *server = (struct route_server){
        .server = upstream->server, .upstream = upstream_retain(upstream), .reach = REACH_ROUTED};
    return server;
}

static void work_out_reach(struct route_table *table, uint32_t number, enum rank best)
{
    struct route_server *server = &table->servers[number];
    const struct ring *ring = table->view.now;
    server->clean_through = server->server->clean_through;
    server->latest_mark = route_table_mark(table, server, ring_latest_as_home(ring, number));
    server->floor_mark = route_table_mark(table, server, ring_floor(ring, number));
    if (!server->down && ring->standing_of[number]->state == STATE_SERVING &&
        !view_is_switching(&table->view) && server->latest_mark != MARK_PENDING &&
        (server->rank == best || ring->layout->replicas == 1))
        server->reach = server->latest_mark == MARK_NONE ? REACH_PLAIN : REACH_MARKED;
    if (server->reach == REACH_MARKED && ring->past_count == 1 && ring->layout->replicas == 1 &&
        ring->past[0].layout && ring->past[0].layout->replicas == 1)
        table->former = ring->past[0].layout;
}

uint64_t route_table_patience(const struct pool_config *settings)
{
    enum { FAILURES_WAITED_FOR = 3 };
    uint64_t timeout = (settings->timeout > 0 ? settings->timeout : settings->probe_timeout) * MILLISECOND;
    uint64_t further_failures = MIN(MAX(settings->server_failure_limit, 1), FAILURES_WAITED_FOR) - 1;
    return MAX(timeout, SECOND) + MAX(further_failures * timeout, SECOND / 2);
}

void route_table_finish(struct route_table *table)
{
    const struct ring *now = table->view.now, *next = table->view.next;
    const struct pool_config *settings = table->settings;
    enum rank best = RANK_SLOW;
    for (uint32_t number = 0; number < now->layout->server_count; number++)
        best = MIN(best, table->servers[number].rank);
    for (uint32_t number = 0; number < now->layout->server_count; number++)
        work_out_reach(table, number, best);
    for (uint32_t i = 0; i < table->server_count; i++)
        table->is_worth_waiting |= !table->servers[i].down && !table->is_stalled;
    table->replicated = now->layout->replicas > 1 || (next && next->layout->replicas > 1);
    table->tags_tokens = table->replicated || settings->warm_up;
    table->leaves_debts = view_is_filled(&table->view) ||
                          (settings->stale_protection && now->serving_count < now->layout->server_count);
    table->patience = route_table_patience(settings);
    if (!next)
        return;
    table->of_next = memory_zeroed(next->layout->server_count, sizeof(struct route_server *));
    for (uint32_t i = 0; i < table->server_count; i++) {
        uint32_t number = layout_find(next->layout, table->servers[i].server->id);
        if (number != PLACEMENT_NONE)
            table->of_next[number] = &table->servers[i];
    }
}

struct route_table *route_table_retain(struct route_table *table)
{
    table->references++;
    return table;
}

void route_table_release(struct route_table *table)
{
    if (!table || --table->references > 0)
        return;
    for (uint32_t i = 0; i < table->server_count; i++)
        upstream_release(table->servers[i].upstream);
    view_release(&table->view);
    fleet_release(table->fleet);
    config_release(table->config);
    free(table->of_next);
    free(table);
}
