#include "jobs/neighbours.h"

#include "config/routes.h"
#include "jobs/coordinator.h"

static bool is_neighbour_on(const struct coordinator *other, const struct coordinator *coordinator,
                            uint64_t server_id)
{
    return other != coordinator && other->stage == COORDINATOR_RUNNING && other->settings->stale_protection &&
           coordinator_node(other, server_id);
}

bool neighbours_exist(const struct coordinator *coordinator)
{
    const struct coordinator *other;
    LIST_FOREACH (other, &coordinator->host->coordinators, in_host)
        for (uint32_t i = 0; i < coordinator->node_count; i++)
            if (is_neighbour_on(other, coordinator, coordinator->nodes[i]->server->id))
                return true;
    return false;
}

static bool may_store(const struct coordinator *coordinator, struct slice key)
{
    for (uint32_t i = 0; i < coordinator->pool_count; i++)
        if (routes_may_store(coordinator->pools[i]->config, coordinator->pools[i]->settings, key))
            return true;
    return false;
}

/* On any other server, a mark will hide the copy before the fleet reads there. */
static bool would_read(const struct coordinator *other, const struct ring *ring, struct slice key,
                       uint64_t server_id)
{
    if (!ring)
        return false;
    struct targets targets = ring_targets(ring, key, other->store.peers.self);
    return layout_is_home(ring->layout, key, server_id) || ring_find_target(ring, &targets, server_id);
}

static bool is_current(const struct coordinator *other, struct slice key, uint64_t token, uint64_t server_id)
{
    struct targets targets = ring_targets(other->view.now, key, other->store.peers.self);
    const struct target *target = ring_find_target(other->view.now, &targets, server_id);
    const struct node *node = coordinator_node(other, server_id);
    uint64_t mark = target ? coordinator_mark(other, node, target->since) : MARK_PENDING;
    return mark != MARK_PENDING && (mark == MARK_NONE || token > mark) &&
           !debts_has(&node->server->debts, key);
}

enum ownership neighbours_judge_copy(const struct coordinator *coordinator, struct slice key, uint64_t token,
                                     uint64_t source_id, uint64_t home_id)
{
    const struct coordinator *other;
    LIST_FOREACH (other, &coordinator->host->coordinators, in_host)
        if (is_neighbour_on(other, coordinator, home_id) &&
            (would_read(other, other->view.now, key, home_id) ||
             would_read(other, other->view.next, key, home_id)) &&
            !is_current(other, key, token, source_id) && may_store(other, key))
            return may_store(coordinator, key) ? OWNERSHIP_UNKNOWN : OWNERSHIP_THEIRS;
    return OWNERSHIP_OURS;
}
