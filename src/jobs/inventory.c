#include "jobs/inventory.h"

struct inventory *inventory_start(const struct coordinator *coordinator, const struct pool *pool,
                                  const char *prefix)
{
    struct inventory *inventory = memory_allocate(sizeof *inventory);
    *inventory = (struct inventory){
        .servers = memory_zeroed(coordinator->node_count, sizeof *inventory->servers),
        .filter = {.wants_unnameable = true,
                   .view = view_retain(&coordinator->view),
                   .self = coordinator->store.peers.self},
        .config = config_retain(pool->config),
        .settings = pool->settings,
        .spool_directory = coordinator->host->spool_directory,
    };
    snprintf(inventory->filter.prefix, sizeof inventory->filter.prefix, "%s", prefix);
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (node->left_at == 0)
            inventory->servers[inventory->server_count++] = (struct inventory_server){
                .server = server_retain(node->server),
                .marks = node->sync.marks,
                .clean_through = node->server->clean_through,
                .is_down = !node_is_reachable(node),
                .is_read = !node->health.down && coordinator_serves(coordinator, node),
            };
    }
    return inventory;
}

/* This follows the choice that a read makes. */
static uint32_t rank_of(const struct inventory *inventory, const struct listed_item *item)
{
    const struct inventory_server *holder = &inventory->servers[inventory->done];
    const struct ring *ring = inventory->filter.view.now;
    struct slice key = listed_key(item);
    if (!holder->is_read || !key_is_nameable(key) || debts_has(&holder->server->debts, key))
        return INVENTORY_UNREAD;
    if (ring->layout->options.distribution == DISTRIBUTION_RANDOM)
        return 0;
    struct targets targets = ring_targets(ring, key, inventory->filter.self);
    const struct target *target = ring_find_target(ring, &targets, holder->server->id);
    if (!target || (targets.barred && target->stands_in))
        return INVENTORY_UNREAD;
    uint64_t mark = inventory->settings->stale_protection
                        ? marks_token(&holder->marks, target->since, holder->clean_through)
                        : MARK_NONE;
    return mark != MARK_NONE && item->metadata.token <= mark ? INVENTORY_UNREAD
                                                             : (uint32_t)(target - targets.list);
}

bool inventory_take(struct inventory *inventory, struct listed_item *item, uint32_t *rank)
{
    for (; inventory->done < inventory->server_count; inventory->done++) {
        struct inventory_server *next = &inventory->servers[inventory->done];
        if (next->is_down) {
            next->error = memory_copy_string("it is down");
            continue;
        }
        if (!inventory->scan)
            inventory->scan = scan_start(next->server, inventory->config, inventory->settings,
                                         inventory->spool_directory, &inventory->filter);
        if (scan_take(inventory->scan, item)) {
            *rank = rank_of(inventory, item);
            return true;
        }
        struct scan_progress progress = scan_progress(inventory->scan);
        if (progress.state == SCAN_RUNNING)
            break;
        if (progress.state == SCAN_FAILED)
            next->error = memory_copy_string(progress.error);
        scan_free(inventory->scan);
        inventory->scan = NULL;
    }
    return false;
}

void inventory_free(struct inventory *inventory)
{
    if (inventory->scan)
        scan_free(inventory->scan);
    for (uint32_t i = 0; i < inventory->server_count; i++) {
        server_release(inventory->servers[i].server);
        free(inventory->servers[i].error);
    }
    view_release(&inventory->filter.view);
    config_release(inventory->config);
    free(inventory->servers);
    free(inventory);
}
