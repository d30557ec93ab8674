#include "jobs/drains.h"

#define RETRY_AFTER (60 * SECOND)

enum drain_order drains_order_for(const struct node *node)
{
    const struct layout *layout = node->coordinator->view.now->layout;
    bool has_no_keys = layout_find(layout, node->server->id) == PLACEMENT_NONE ||
                       layout->options.distribution == DISTRIBUTION_RANDOM ||
                       (node->health.down && layout->replicas == 1);
    return has_no_keys ? ORDER_DRAIN_COLD : ORDER_DRAIN;
}

static void mark(const struct layout *layout, const struct address *address, bool *marked)
{
    for (uint32_t i = 0; i < layout->member_count; i++)
        marked[layout->server_of[i]] |= address_equals(&layout->members[i].placed.address, address);
}

void drains_note_config(struct coordinator *coordinator)
{
    const struct layout *layout = coordinator->layout;
    bool *marked = memory_zeroed(layout->server_count + 1, sizeof *marked);
    for (uint32_t i = 0; i < coordinator->pool_count; i++) {
        const struct pool_config *settings = coordinator->pools[i]->settings;
        for (uint32_t n = 0; n < settings->server_count; n++)
            if (settings->servers[n].drained)
                mark(layout, &settings->servers[n].member.address, marked);
    }
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        uint32_t number = layout_find(layout, node->server->id);
        bool is_member = number != PLACEMENT_NONE;
        if (is_member && node->is_marked && !marked[number])
            coordinator_order_drain(coordinator, node, ORDER_RESTORE);
        node->is_marked = is_member && marked[number];
        node->drain_at = 0;
    }
    free(marked);
}

void drains_review(struct coordinator *coordinator)
{
    const struct ring *ring = coordinator->view.now;
    uint64_t now = coordinator->worker->now;
    /* Until the records have been read, it is not known which servers are drained already. */
    for (uint32_t i = 0; coordinator->store.ring && i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (!node->is_marked || node->order == ORDER_DRAIN || node->order == ORDER_DRAIN_COLD ||
            now < node->drain_at ||
            (node->order == ORDER_NONE && ring_standing(ring, node->server->id)->drained))
            continue;
        coordinator_order_drain(coordinator, node, drains_order_for(node));
        node->drain_at = now + RETRY_AFTER;
    }
}
