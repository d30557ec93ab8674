#include "ring/view.h"

#include "ring/ring_edit.h"

struct view view_retain(const struct view *view)
{
    ring_retain(view->now);
    ring_retain(view->next);
    return *view;
}

void view_release(struct view *view)
{
    ring_release(view->now);
    ring_release(view->next);
    *view = (struct view){0};
}

static bool enter(enum phase phase, const struct view *view, const struct reports *reports, struct view *next)
{
    *next = view_retain(view);
    next->epoch = reports->epoch;
    next->phase = phase;
    return true;
}

static bool settle_on(struct ring *ring, const struct reports *reports, struct view *next)
{
    *next = (struct view){.epoch = reports->epoch, .now = ring_retain(ring)};
    return true;
}

static bool propose(const struct view *view, const struct reports *reports, struct view *next)
{
    enum change_kind kind;
    struct ring *ring = plan_ring(view->now, reports, reports->epoch, &kind);
    if (!ring || (kind == CHANGE_PLANNED && reports->far_behind)) {
        ring_release(ring);
        return false;
    }
    /* Taking over another proxy's ring whole is no news, so it keeps that one's epoch. */
    if (reports->heard && reports->heard->epoch > view->now->epoch && ring_equals(ring, reports->heard))
        ring->epoch = reports->heard->epoch;
    enum phase phase = kind == CHANGE_FILLED ? PHASE_FILLING : PHASE_SWITCHING;
    *next = (struct view){reports->epoch, phase, kind, ring_retain(view->now), ring};
    return true;
}

static bool is_still_wanted(const struct view *view, const struct reports *reports)
{
    enum change_kind kind;
    struct ring *ring = plan_ring(view->now, reports, view->next->epoch, &kind);
    bool wanted = ring && kind == view->kind && ring_equals(ring, view->next);
    ring_release(ring);
    return wanted;
}

static bool finish_recording(const struct view *view, const struct reports *reports, struct view *next)
{
    struct ring *retreat = plan_retreat(view->now, view->next, reports);
    if (!retreat)
        return settle_on(view->next, reports, next);
    *next = (struct view){reports->epoch, PHASE_RECORDING, view->kind, ring_retain(view->now), retreat};
    return true;
}

bool view_next(const struct view *view, const struct reports *reports, struct view *next)
{
    if (view->phase == PHASE_STEADY)
        return propose(view, reports, next);
    if (view->phase == PHASE_RECORDING)
        return reports->recorded && finish_recording(view, reports, next);
    if (!is_still_wanted(view, reports))
        return settle_on(view->now, reports, next);
    if (!reports->acknowledged)
        return false;
    if (view->phase == PHASE_FILLING)
        return reports->filled && !reports->far_behind && enter(PHASE_SWITCHING, view, reports, next);
    return (view->kind == CHANGE_URGENT || reports->paid) && enter(PHASE_RECORDING, view, reports, next);
}

bool view_moves(const struct view *view, const struct targets *now, const struct targets *next)
{
    for (const struct target *target = now->list; target < now->list + now->count; target++) {
        const struct target *stays =
            ring_find_target(view->next, next, view->now->layout->server_ids[target->server]);
        if (!stays || stays->since > target->since)
            return true;
    }
    return now->count != next->count || now->barred != next->barred;
}
