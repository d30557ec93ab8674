#include "jobs/nodes.h"

#include "jobs/probe.h"

/* A server that has left is remembered while a fence stands, in case it joins again, but not for ever. */
#define FENCE_REMEMBERED_FOR (60 * SECOND)

static int compare_nodes(const void *a, const void *b)
{
    uint64_t first = (*(struct node *const *)a)->server->id, second = (*(struct node *const *)b)->server->id;
    return (first > second) - (first < second);
}

static int compare_with_node(const void *id, const void *node)
{
    uint64_t wanted = *(const uint64_t *)id, found = (*(struct node *const *)node)->server->id;
    return (wanted > found) - (wanted < found);
}

struct node *coordinator_node(const struct coordinator *coordinator, uint64_t server_id)
{
    if (coordinator->node_count == 0)
        return NULL;
    struct node **found = bsearch(&server_id, coordinator->nodes, coordinator->node_count,
                                  sizeof(struct node *), compare_with_node);
    return found ? *found : NULL;
}

/* It follows from the id, so that other proxies, and this one's next run, come to the same. */
static uint16_t take_tag(uint8_t *taken, uint64_t server_id)
{
    uint16_t tag = (uint16_t)server_id;
    while (taken[tag / 8] >> tag % 8 & 1)
        tag++;
    taken[tag / 8] |= (uint8_t)(1U << tag % 8);
    return tag;
}

static void add_missing(struct coordinator *coordinator, const struct layout *layout,
                        const struct layout_member *const *members)
{
    uint8_t taken[(UINT16_MAX + 1) / 8] = {0};
    uint32_t count = coordinator->node_count;
    for (uint32_t i = 0; i < count; i++)
        take_tag(taken, coordinator->nodes[i]->server->cas_tag);
    coordinator->nodes =
        memory_resize(coordinator->nodes, count + layout->server_count, sizeof(struct node *));
    for (uint32_t number = 0; number < layout->server_count; number++)
        if (!coordinator_node(coordinator, layout->server_ids[number]))
            coordinator->nodes[count++] =
                node_create(coordinator, members[number], take_tag(taken, layout->server_ids[number]));
    coordinator->node_count = count;
    qsort(coordinator->nodes, count, sizeof(struct node *), compare_nodes);
}

/* Members that share a server give it the first one's name. */
void nodes_add(struct coordinator *coordinator, const struct layout *layout)
{
    const struct layout_member **members =
        memory_zeroed(layout->server_count, sizeof(struct layout_member *));
    for (uint32_t i = layout->member_count; i-- > 0;)
        members[layout->server_of[i]] = &layout->members[i];
    add_missing(coordinator, layout, members);
    for (uint32_t number = 0; number < layout->server_count; number++) {
        struct node *node = coordinator_node(coordinator, layout->server_ids[number]);
        if (layout != coordinator->layout && node->probe.timer.on_time && node->left_at == 0)
            continue;
        if (node->server->endpoint.length == 0) /* then no worker has used it */
            node->server->endpoint = members[number]->endpoint;
        server_set_label(node->server, &members[number]->placed.address, members[number]->placed.name);
        node->left_at = 0;
        probe_start(node); /* also since the interval may have been shortened */
    }
    free(members);
}

static bool matters(const struct coordinator *coordinator, uint64_t server_id)
{
    const struct view *view = &coordinator->view;
    return layout_find(coordinator->layout, server_id) != PLACEMENT_NONE ||
           layout_find(view->now->layout, server_id) != PLACEMENT_NONE ||
           (view->next && layout_find(view->next->layout, server_id) != PLACEMENT_NONE);
}

/* Returns whether it can be freed. Until the workers have the view, they may still send to it. */
static bool let_go(struct coordinator *coordinator, struct node *node)
{
    uint64_t now = coordinator->worker->now;
    if (node->left_at == 0) {
        node->left_at = now;
        node->order = ORDER_NONE;
        probe_stop(node);
    }
    return coordinator_is_acknowledged(coordinator) && !node_is_in_use(node) &&
           (node->server->fences == 0 || now > node->left_at + FENCE_REMEMBERED_FOR);
}

void nodes_review(struct coordinator *coordinator)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (!matters(coordinator, node->server->id) && let_go(coordinator, node))
            node_free(node);
        else
            coordinator->nodes[kept++] = node;
    }
    coordinator->node_count = kept;
}
