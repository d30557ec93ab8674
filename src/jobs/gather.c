#include "jobs/gather.h"

#include "jobs/pay.h"

static bool is_ours(const struct coordinator *coordinator, const struct standing *standing)
{
    return standing->owner == coordinator->store.peers.self;
}

/* Only the proxy that took a server out has its debts. All that share a drained one have some. */
static void review_debts(struct coordinator *coordinator, struct node *node, const struct standing *standing)
{
    if (standing->state == STATE_SERVING)
        return;
    if (node->server->debts.lost) {
        node_make_cold(node, SWEEP_OVERFLOW);
    } else if (!is_ours(coordinator, standing) && (standing->owner != 0 || coordinator->has_company)) {
        node_make_cold(node, SWEEP_RESTART);
    }
}

/* Once it is ready it stays so, or each new debt would call its return off. */
static bool is_ready(const struct coordinator *coordinator, const struct node *node,
                     const struct standing *standing)
{
    if (standing->state == STATE_SERVING || standing->drained || node->health.down || node->owes_flush)
        return false;
    bool is_known = !coordinator->settings->stale_protection || node->synced_at >= node->health.changed_at;
    return node->ready || (is_known && node->server->fences == 0 && (node->cold || !pay_is_far_behind(node)));
}

/* An order to restore lasts until the server serves, so that it is filled, unless it is drained again first.
 */
static void review_order(struct node *node, const struct standing *standing)
{
    const struct ring *next = node->coordinator->view.next;
    bool stays =
        standing->state == STATE_SERVING && !(next && ring_standing(next, node->server->id)->drained);
    if (node->order == ORDER_REFILL && standing->state != STATE_SERVING && node_order_was_refused(node))
        node->order = ORDER_DRAIN_COLD;
    bool has_ended = order_restores(node->order)
                         ? stays || (standing->drained && node->was_restored)
                         : standing->drained || (node->order == ORDER_DRAIN && node_order_was_refused(node));
    node->was_restored =
        order_restores(node->order) && !standing->drained && standing->state != STATE_SERVING;
    if (has_ended)
        node->order = ORDER_NONE;
}

static struct server_report report_on(struct coordinator *coordinator, struct node *node)
{
    const struct view *view = &coordinator->view;
    const struct standing *standing = ring_standing(view->now, node->server->id);
    review_debts(coordinator, node, standing);
    node->ready = is_ready(coordinator, node, standing);
    review_order(node, standing);
    bool owner_gone = standing->owner != 0 && !peers_include(&coordinator->store.peers, standing->owner,
                                                             view->now->layout, coordinator->worker->now);
    return (struct server_report){node->server->id, node->health.down, node->ready, node->cold,
                                  node->empty,      owner_gone,        node->order};
}

static bool hides_nothing(const struct coordinator *coordinator)
{
    const struct ring *ring = coordinator->view.now;
    for (uint32_t number = 0; number < ring->layout->server_count; number++)
        if (coordinator_mark(coordinator, coordinator_node(coordinator, ring->layout->server_ids[number]),
                             ring_latest(ring, number)) != MARK_NONE)
            return false;
    return true;
}

struct reports gather_reports(struct coordinator *coordinator)
{
    struct store *store = &coordinator->store;
    struct server_report *servers = memory_zeroed(coordinator->node_count, sizeof *servers);
    bool has_company = peers_count_company(&store->peers, store->layout, false, coordinator->worker->now) > 0;
    bool is_sure =
        has_company && peers_count_company(&store->peers, store->layout, true, coordinator->worker->now) > 0;
    coordinator->is_outdated |=
        has_company != coordinator->has_company || is_sure != coordinator->has_sure_company;
    coordinator->has_sure_company = is_sure;
    coordinator->has_company = has_company;
    struct reports reports = {
        .self = store->peers.self,
        .epoch = store_new_epoch(store),
        .layout = coordinator->layout,
        .servers = servers,
        .server_count = coordinator->node_count,
        .floor = coordinator->flush.floor,
        .trusted = coordinator->trusted,
        .flush = coordinator->flush.latest,
        .rival = coordinator->records.rival,
        .heard = store->heard,
        .stand_ins = coordinator->stand_ins,
        .forced = coordinator->forced,
        .has_company = coordinator->has_company,
        .may_fill = !fill_obstacle(coordinator),
        .warms_up = fill_is_wanted(coordinator),
        .nothing_hidden = hides_nothing(coordinator),
        .acknowledged = coordinator_is_acknowledged(coordinator),
        .paid = true,
        .filled = coordinator->fill.is_done,
        .recorded = records_are_written(coordinator),
    };
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        servers[i] = report_on(coordinator, node);
        if (node->health.down || !coordinator_will_serve(coordinator, node))
            continue;
        reports.far_behind |= pay_is_far_behind(node) && !node->payer.stalled;
        reports.paid &= node->server->debts.count == 0;
    }
    return reports;
}

void gather_free(struct reports *reports)
{
    free(reports->servers);
}
