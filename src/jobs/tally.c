#include "jobs/tally.h"

#include "jobs/cluster.h"
#include "jobs/gather.h"

/* A proxy can reach only the servers of its own config, so a rollout that is still going on is waited for. */
#define LAYOUT_WAITS (5 * SECOND)
/* Each proxy probes in its own time, and one that is not ready would have to give up its debts. */
#define RETURN_WAITS (1500 * MILLISECOND)

static uint32_t count_live(const struct roster *roster)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < roster->count; i++)
        count += member_is_live(&roster->members[i]);
    return count;
}

bool tally_acknowledges(const struct cluster *cluster, uint64_t epoch)
{
    const struct roster *roster = &cluster->session.roster;
    bool has_self = false;
    for (uint32_t i = 0; i < roster->count; i++) {
        const struct member *member = &roster->members[i];
        if (member_is_live(member) && member->report.acknowledged < epoch)
            return false;
        has_self |= member->id == cluster->session.id && member_is_live(member);
    }
    return has_self;
}

/* Boyer and Moore's vote: only this one can have a majority. */
static uint64_t leading_layout(const struct roster *roster)
{
    uint64_t leading = 0;
    for (uint32_t i = 0, lead = 0; i < roster->count; i++) {
        if (roster->members[i].state != MEMBER_LIVE)
            continue;
        leading = lead == 0 ? roster->members[i].report.layout_id : leading;
        lead = leading == roster->members[i].report.layout_id ? lead + 1 : lead - 1;
    }
    return leading;
}

static bool has_carried(struct coordinator *coordinator, struct majority *majority, uint64_t subject,
                        uint32_t size, uint32_t voters, uint64_t wait)
{
    uint64_t now = coordinator->worker->now;
    if (2 * size <= voters) {
        *majority = (struct majority){0};
        return false;
    }
    if (majority->subject != subject || (size > majority->size && now < majority->since + wait))
        *majority = (struct majority){subject, now, size};
    if (size == voters)
        majority->since = 0;
    if (now < majority->since + wait)
        coordinator_wake_by(coordinator, majority->since + wait);
    return now >= majority->since + wait;
}

uint64_t tally_layout(struct cluster *cluster)
{
    const struct roster *roster = &cluster->session.roster;
    uint64_t leading = leading_layout(roster);
    uint32_t size = 0;
    for (uint32_t i = 0; i < roster->count; i++)
        size += roster->members[i].state == MEMBER_LIVE && roster->members[i].report.layout_id == leading;
    return has_carried(cluster->coordinator, &cluster->lead.layout, leading, size, count_live(roster),
                       LAYOUT_WAITS)
               ? leading
               : cluster->session.shared.wanted;
}

struct votes {
    uint32_t down, ready;
    uint64_t flags, order, order_epoch; /* the order is the latest */
    bool has_drain;
};

static int compare_with_report(const void *id, const void *report)
{
    uint64_t wanted = *(const uint64_t *)id, found = ((const struct server_report *)report)->id;
    return (wanted > found) - (wanted < found);
}

/* What a proxy says under an earlier ring may be about an outage that has ended. */
static void count_opinions(const struct shared_view *shared, uint64_t refused,
                           const struct member_report *report, const struct reports *reports,
                           struct votes *all)
{
    bool is_current = report->ring_epoch == shared->view.now->epoch;
    for (uint32_t i = 0; i < report->servers.count; i++) {
        const struct opinion *opinion = &report->servers.list[i];
        const struct server_report *server =
            bsearch(&opinion->server_id, reports->servers, reports->server_count, sizeof *server,
                    compare_with_report);
        if (!server)
            continue;
        struct votes *votes = &all[server - reports->servers];
        votes->down += (opinion->flags & OPINION_DOWN) != 0;
        votes->ready += is_current && opinion->flags & OPINION_READY;
        votes->flags |= opinion->flags & (is_current ? OPINION_COLD | OPINION_EMPTY : OPINION_COLD);
        bool is_void = opinion->order >= ORDER_COUNT ||
                       (opinion->order == ORDER_DRAIN && opinion->order_epoch <= refused);
        votes->has_drain |= is_current && !is_void && opinion->order == ORDER_DRAIN;
        if (is_current && !is_void && !record_epoch_is_absurd(opinion->order_epoch) &&
            opinion->order_epoch > votes->order_epoch) {
            bool has_failed = opinion->order == ORDER_REFILL && opinion->order_epoch <= refused;
            votes->order = has_failed ? ORDER_DRAIN_COLD : opinion->order;
            votes->order_epoch = opinion->order_epoch;
        }
    }
}

static void count_report(struct cluster *cluster, const struct member_report *report, struct reports *reports)
{
    const struct view *view = &cluster->session.shared.view;
    reports->floor = MAX(reports->floor, report->floor);
    reports->trusted = MAX(reports->trusted, report->trusted);
    reports->flush = report->flush.ordered > reports->flush.ordered ? report->flush : reports->flush;
    reports->far_behind |= report->far_behind;
    reports->paid &= report->paid;
    if (report->lost_debts && view_is_filled(view) && report->acknowledged >= view->next->epoch)
        fill_give_up(cluster->coordinator, "a proxy could not pass on the writes that were made meanwhile");
    store_note_epoch(&cluster->coordinator->store,
                     MAX(report->floor, MAX(report->trusted, report->flush.ordered)));
}

static struct opinion decide(struct cluster *cluster, struct node *node, const struct votes *votes,
                             uint32_t voters, struct server_report *server)
{
    const struct shared_view *shared = &cluster->session.shared;
    bool is_out = ring_standing(shared->view.now, server->id)->state != STATE_SERVING;
    uint64_t flags = votes->flags & (is_out ? OPINION_COLD | OPINION_EMPTY : OPINION_EMPTY);
    flags |= is_out ? opinions_flags(&shared->servers, server->id) & (OPINION_COLD | OPINION_EMPTY) : 0;
    server->down = 2 * votes->down > voters;
    server->ready =
        has_carried(cluster->coordinator, &node->readiness, 1, votes->ready, voters, RETURN_WAITS);
    server->cold = flags & OPINION_COLD;
    server->empty = flags & OPINION_EMPTY;
    server->order = (enum drain_order)votes->order;
    store_note_epoch(&cluster->coordinator->store, votes->order_epoch);
    if (votes->has_drain && order_restores(server->order) &&
        !is_out) /* or it would win once the restore ends */
        fill_call_off_drains(cluster->coordinator, votes->order_epoch);
    node->is_outvoted = node->health.down && !server->down && !is_out;
    return (struct opinion){server->id, is_out ? flags : votes->down > 0 ? OPINION_DOWN : 0, 0, 0};
}

struct reports tally_reports(struct cluster *cluster, struct layout *layout, struct opinions *servers)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct roster *roster = &cluster->session.roster;
    struct reports reports = gather_reports(coordinator);
    struct votes *votes = memory_zeroed(reports.server_count, sizeof *votes);
    reports.layout = layout;
    reports.paid = true;
    for (uint32_t i = 0; i < roster->count; i++) {
        if (roster->members[i].state != MEMBER_LIVE)
            continue;
        count_report(cluster, &roster->members[i].report, &reports);
        count_opinions(&cluster->session.shared, coordinator->fill.refused, &roster->members[i].report,
                       &reports, votes);
    }
    for (uint32_t i = 0, voters = count_live(roster); i < reports.server_count; i++)
        opinions_add(servers, decide(cluster, coordinator->nodes[i], &votes[i], voters, &reports.servers[i]));
    free(votes);
    fill_review_reports(coordinator, &reports);
    reports.epoch = store_new_epoch(&coordinator->store);
    reports.acknowledged = tally_acknowledges(cluster, cluster->session.shared.view.epoch);
    return reports;
}
