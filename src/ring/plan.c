#include "ring/plan.h"

#include "ring/ring_edit.h"

#include <stdlib.h>

static int compare_with_report(const void *id, const void *report)
{
    uint64_t wanted = *(const uint64_t *)id, found = ((const struct server_report *)report)->id;
    return (wanted > found) - (wanted < found);
}

static const struct server_report *reports_on(const struct reports *reports, uint64_t server_id)
{
    const struct server_report *report =
        bsearch(&server_id, reports->servers, reports->server_count, sizeof *report, compare_with_report);
    INVARIANT(report);
    return report;
}

/* A ring that is being planned. */
struct draft {
    struct ring *ring;
    const struct reports *reports;
    bool ejects, fills;
};

typedef void server_step(struct draft *draft, const struct server_report *report, struct standing standing);

static void for_each_server(struct draft *draft, server_step *step)
{
    const struct layout *layout = draft->ring->layout;
    for (uint32_t server = 0; server < layout->server_count; server++) {
        uint64_t id = layout->server_ids[server];
        step(draft, reports_on(draft->reports, id), *ring_standing(draft->ring, id));
    }
}

/* An ejection is worth nothing if the keys have nowhere else to be. */
bool plan_ejects(const struct ring *now, const struct reports *reports)
{
    const struct layout *layout = now->layout;
    if (!reports_allow_moves(reports) || (!reports->stand_ins && layout->replicas == 1))
        return false;
    for (uint32_t server = 0; server < layout->server_count; server++) {
        uint64_t id = layout->server_ids[server];
        if (ring_standing(now, id)->state == STATE_SERVING && !reports_on(reports, id)->down)
            return true;
    }
    return false;
}

static uint32_t count_undrained(const struct ring *ring)
{
    uint32_t count = 0;
    for (uint32_t server = 0; server < ring->layout->server_count; server++)
        count += !ring_standing(ring, ring->layout->server_ids[server])->drained;
    return count;
}

/* The last server has nobody to hand its keys to. */
static bool is_to_be_drained(const struct draft *draft, const struct server_report *report)
{
    return report->order == ORDER_DRAIN_COLD ||
           (report->order == ORDER_DRAIN && count_undrained(draft->ring) > 1);
}

/* A reload can leave a pool with no other servers than drained ones, which is not what the operator ordered.
 */
static bool is_deserted(const struct ring *ring)
{
    bool is_by_reload = ring->past_count > 0 && count_undrained(ring) == 0;
    for (uint32_t server = 0; is_by_reload && server < ring->layout->server_count; server++)
        is_by_reload = ring_standing(ring, ring->layout->server_ids[server])->since <= ring->past[0].ended;
    return is_by_reload;
}

static bool is_to_be_restored(const struct draft *draft, const struct server_report *report)
{
    return report->order == ORDER_RESTORE || is_deserted(draft->ring);
}

static void set_drained(struct draft *draft, uint64_t id, bool drained, uint64_t owner)
{
    ring_set_state(draft->ring, id, STATE_OUT, owner);
    ring_edit_standing(draft->ring, id)->drained = drained;
    ring_edit_standing(draft->ring, id)->changed = draft->ring->epoch;
}

static void bring_back(struct draft *draft, uint64_t id, bool cold)
{
    ring_set_state(draft->ring, id, STATE_SERVING, 0);
    ring_edit_standing(draft->ring, id)->drained = false;
    if (cold)
        ring_edit_standing(draft->ring, id)->floor = draft->ring->epoch;
}

/* Its debts went with the proxy that took it out. */
static void take_over(struct draft *draft, const struct server_report *report, struct standing standing)
{
    const struct reports *reports = draft->reports;
    if (standing.owner == 0 || standing.owner == reports->self || !(report->owner_gone || reports->forced))
        return;
    if (!reports_allow_moves(reports))
        bring_back(draft, report->id, true);
    else if (standing.drained)
        set_drained(draft, report->id, true, 0);
    else
        ring_set_state(draft->ring, report->id, standing.state, reports->self);
}

static uint32_t count_skipped(const struct draft *draft)
{
    const struct layout *layout = draft->ring->layout;
    uint32_t count = 0;
    for (uint32_t server = 0; server < layout->server_count; server++) {
        enum server_state state = ring_standing(draft->ring, layout->server_ids[server])->state;
        count += state == STATE_SKIPPED ||
                 (state == STATE_SERVING && reports_on(draft->reports, layout->server_ids[server])->down);
    }
    return count;
}

/* While every key has a replica left, stand-ins are filled before they serve. */
static bool has_time_to_fill(const struct draft *draft)
{
    const struct layout *layout = draft->ring->layout;
    return layout->replicas > 1 && layout->server_count > layout->replicas && draft->reports->may_fill &&
           count_skipped(draft) < layout->replicas;
}

static void eject(struct draft *draft, const struct server_report *report, struct standing standing)
{
    const struct reports *reports = draft->reports;
    bool is_ours = standing.owner == reports->self && !standing.drained;
    if (!report->down || !(is_ours || (standing.state == STATE_SERVING && draft->ejects)))
        return;
    bool is_skipped = !reports->stand_ins || (standing.state != STATE_OUT && has_time_to_fill(draft));
    ring_set_state(draft->ring, report->id, is_skipped ? STATE_SKIPPED : STATE_OUT, reports->self);

    /* Proxies that agree on who is out use the same marks, and so share their writes on the stand-ins. */
    const struct standing *theirs = reports->heard ? ring_standing(reports->heard, report->id) : NULL;
    struct standing *ours = ring_edit_standing(draft->ring, report->id);
    if (reports->forced && reports->has_company && theirs && theirs->state == ours->state)
        ours->since = MIN(ours->since, theirs->since);
}

/* Nobody may read a server while it is filled, so one that has restarted in service is skipped for that long.
 */
static void skip_if_empty(struct draft *draft, const struct server_report *report, struct standing standing)
{
    if (report->empty && standing.state == STATE_SERVING && draft->reports->may_fill &&
        count_skipped(draft) + 1 < draft->ring->layout->replicas)
        ring_set_state(draft->ring, report->id, STATE_SKIPPED, draft->reports->self);
}

/* A drain is this proxy's own until it is in force, and only then open to all. A restore goes the other way,
 * and leaves the server to return as from an outage. */
static void obey(struct draft *draft, const struct server_report *report, struct standing standing)
{
    const struct reports *reports = draft->reports;
    bool hands_over = report->order == ORDER_DRAIN && standing.state != STATE_OUT;
    bool may_move = reports_allow_moves(reports) && (standing.owner == 0 || standing.owner == reports->self);
    if (standing.drained && standing.owner == reports->self)
        set_drained(draft, report->id, true, 0);
    else if (may_move && !hands_over &&
             (standing.drained ? is_to_be_restored : is_to_be_drained)(draft, report))
        set_drained(draft, report->id, !standing.drained, reports->self);
}

/* In a cluster, an order can come late. An item from before it may since have been copied above a later mark,
 * so the floor is that of this ring, and not of the order. */
static void plan_flush(struct ring *ring, const struct reports *reports)
{
    if (reports->flush.ordered > ring->flush.ordered)
        ring->flush = reports->flush;
    if (reports->floor <= ring->floor)
        return;
    ring->floor = MAX(ring->epoch, reports->floor);
    if (ring->flush.due == 0)
        ring->flush.ordered = MAX(ring->flush.ordered, ring->floor);
}

static void plan_urgent(struct draft *draft)
{
    const struct reports *reports = draft->reports;
    struct ring *ring = draft->ring;
    plan_flush(ring, reports);
    ring->trusted = MAX(ring->trusted, reports->trusted);
    if (reports->rival.ended > 0)
        ring_add_past(ring, reports->rival.id, reports->rival.layout, reports->rival.ended);
    for_each_server(draft, take_over);
    for_each_server(draft, obey);
    draft->ejects = plan_ejects(ring, reports);
    for_each_server(draft, eject);
    for_each_server(draft, skip_if_empty);
}

static void plan_return(struct draft *draft, const struct server_report *report, struct standing standing)
{
    const struct reports *reports = draft->reports;
    bool needs_fill = reports->may_fill && (reports->warms_up || report->order == ORDER_RESTORE) &&
                      (report->cold || report->empty);
    if (standing.owner == reports->self && !standing.drained && report->ready && needs_fill == draft->fills &&
        report->order != ORDER_DRAIN)
        bring_back(draft, report->id, report->cold);
}

static void plan_hand_over(struct draft *draft, const struct server_report *report, struct standing standing)
{
    const struct reports *reports = draft->reports;
    bool is_ours = standing.owner == reports->self;
    if (report->order == ORDER_DRAIN && standing.state != STATE_OUT && (is_ours || standing.owner == 0) &&
        is_to_be_drained(draft, report))
        set_drained(draft, report->id, true, reports->self);
    else if (standing.state == STATE_SKIPPED && is_ours && report->down && reports->stand_ins)
        ring_set_state(draft->ring, report->id, STATE_OUT, reports->self);
}

static void plan_layout(struct draft *draft)
{
    if (draft->reports->layout->id == draft->ring->layout_id)
        return;
    struct layout *former = layout_retain(draft->ring->layout);
    ring_set_layout(draft->ring, draft->reports->layout);
    /* A server that is to be drained as it joins takes no keys in between. */
    for (uint32_t i = 0; reports_allow_moves(draft->reports) && i < draft->ring->layout->server_count; i++) {
        uint64_t id = draft->ring->layout->server_ids[i];
        if (layout_find(former, id) == PLACEMENT_NONE &&
            is_to_be_drained(draft, reports_on(draft->reports, id)))
            set_drained(draft, id, true, draft->reports->self);
    }
    layout_release(former);
    draft->ejects = plan_ejects(draft->ring, draft->reports);
    for_each_server(draft, eject);
}

static void plan_merge(struct draft *draft)
{
    const struct reports *reports = draft->reports;
    if (reports->heard && reports->heard->layout_id == draft->ring->layout_id)
        ring_merge(draft->ring, reports->heard, !reports->forced);
}

static void plan_unfilled(struct draft *draft)
{
    for_each_server(draft, plan_return);
    if (!draft->reports->may_fill || !draft->reports->warms_up)
        plan_layout(draft);
}

static void plan_filled(struct draft *draft)
{
    if (!draft->reports->may_fill)
        return;
    draft->fills = true;
    for_each_server(draft, plan_return);
    for_each_server(draft, plan_hand_over);
    plan_layout(draft);
}

static void plan_forgetting(struct draft *draft)
{
    struct ring *ring = draft->ring;
    bool has_history = ring->past_count > 0 || ring->floor > ring->trusted || ring->standing_count > 0;
    for (uint32_t i = 0; i < ring->standing_count; i++)
        has_history &= ring->standings[i].state == STATE_SERVING;
    if (has_history && draft->reports->nothing_hidden && !draft->reports->has_company)
        ring->trusted = ring->epoch;
}

struct ring *plan_ring(const struct ring *now, const struct reports *reports, uint64_t epoch,
                       enum change_kind *kind)
{
    /* The first that changes anything is the next change. */
    static const struct {
        void (*plan)(struct draft *draft);
        enum change_kind kind;
    } steps[] = {
        {plan_merge, CHANGE_URGENT},  {plan_urgent, CHANGE_URGENT},     {plan_unfilled, CHANGE_PLANNED},
        {plan_filled, CHANGE_FILLED}, {plan_forgetting, CHANGE_URGENT},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct draft draft = {.ring = ring_copy(now, epoch), .reports = reports};
        steps[i].plan(&draft);
        if (!ring_equals(ring_finish(draft.ring), now)) {
            *kind = steps[i].kind;
            return draft.ring;
        }
        ring_release(draft.ring);
    }
    return NULL;
}

struct ring *plan_retreat(const struct ring *now, const struct ring *next, const struct reports *reports)
{
    struct ring *ring = NULL;
    for (uint32_t i = 0; !reports_allow_moves(reports) && i < next->standing_count; i++) {
        uint64_t id = next->standings[i].server_id;
        struct standing former = *ring_standing(now, id);
        if (next->standings[i].owner != reports->self || former.owner == reports->self)
            continue;
        ring = ring ? ring : ring_copy(next, reports->epoch);
        former.server_id = id;
        former.changed = ring->epoch;
        *ring_edit_standing(ring, id) = former;
    }
    return ring ? ring_finish(ring) : NULL;
}
