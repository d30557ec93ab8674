#include "jobs/reporting.h"

#include "backend/fence.h"
#include "jobs/cluster.h"
#include "jobs/gather.h"

#define PAYING_TAKES_AT_LEAST (100 * MILLISECOND)

/* A proxy that cannot pay in time declares its debts lost, so that it holds nobody up. */
static void review_debts(struct cluster *cluster, struct member_report *report)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct view *view = &coordinator->view;
    bool is_late =
        view->phase == PHASE_SWITCHING && view->kind != CHANGE_URGENT &&
        coordinator->worker->now >=
            cluster->phase_at + MAX(coordinator->settings->timeout * MILLISECOND, PAYING_TAKES_AT_LEAST);
    report->paid = true;
    for (uint32_t i = 0; view->next && i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        struct debts *debts = &node->server->debts;
        if (!coordinator_will_serve(coordinator, node))
            continue;
        bool serves = coordinator_serves(coordinator, node), owes = debts->count > 0;
        if (owes && is_late && !serves)
            node_make_cold(node, SWEEP_OVERFLOW);
        if (owes && is_late && view_is_filled(view))
            debts->lost = true;
        report->paid &= node->server->fences == 0 ||
                        coordinator->worker->now >= node->server->fenced_at + FENCE_SENDS_FOR;
        report->lost_debts |= debts->lost && view_is_filled(view);
        report->paid &= !owes || (serves && !view_is_filled(view) && (is_late || node->health.down));
    }
}

static struct opinion opinion_of(const struct node *node, const struct server_report *server)
{
    uint64_t flags = (server->down ? OPINION_DOWN : 0) | (server->ready ? OPINION_READY : 0) |
                     (server->cold ? OPINION_COLD : 0) | (server->empty ? OPINION_EMPTY : 0);
    return (struct opinion){server->id, flags, server->order, server->order ? node->order_epoch : 0};
}

void reporting_send(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct member_report report = {.layout_id = coordinator->layout->id,
                                   .ring_epoch = coordinator->view.now->epoch,
                                   .acknowledged = cluster->acknowledged};
    review_debts(cluster, &report);
    struct reports own = gather_reports(coordinator);
    report.far_behind = own.far_behind;
    report.floor = own.floor;
    report.trusted = own.trusted;
    report.flush = own.flush;
    for (uint32_t i = 0; i < own.server_count; i++)
        opinions_add(&report.servers, opinion_of(coordinator->nodes[i], &own.servers[i]));
    session_report(&cluster->session, &report, coordinator->view.phase == PHASE_SWITCHING);
    opinions_free(&report.servers);
    gather_free(&own);
}

enum departure reporting_departure(const struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    bool has_debts = coordinator->copies.current + coordinator->copies.earlier > 0 ||
                     (view_is_filled(&coordinator->view) && coordinator->fill.is_copying);
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (node->server->fences > 0 && coordinator->worker->now < node->server->fenced_at + FENCE_SENDS_FOR)
            return DEPARTURE_AS_LOST;
        bool is_known = opinions_flags(&cluster->noted, node->server->id) & OPINION_COLD &&
                        !coordinator_will_serve(coordinator, node);
        has_debts |= !is_known && (node->server->debts.count > 0 || node->server->debts.lost);
    }
    return has_debts ? DEPARTURE_IN_DEBT : DEPARTURE_CLEAN;
}
