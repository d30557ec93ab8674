/* A view is what requests follow: the ring in force, and how far a change to the next one has got.
 * Views are immutable, and view_next() alone makes them.
 *
 *     steady --> [filling] --> switching --> recording --> steady, with the next ring in force
 *                    |             |
 *                    +-------------+-------> steady, with the change abandoned
 *
 * Filling:    keys that will move are copied. Their writes leave debts on the servers that will gain them.
 * Switching:  writes of keys that move wait, until earlier writes have ended and debts are paid.
 * Recording:  they still wait, while marks are taken and the next ring is recorded. There is no way back,
 *             since a restart, or another proxy, may already have read the record. */
#pragma once

#include "ring/plan.h"

enum phase { PHASE_STEADY, PHASE_FILLING, PHASE_SWITCHING, PHASE_RECORDING };

struct view {
    uint64_t epoch;
    enum phase phase;
    enum change_kind kind;
    struct ring *now;
    struct ring *next; /* NULL while it is steady */
};

/* Returns false if the view stands. Otherwise the caller releases both. */
MUST_CHECK bool view_next(const struct view *view, const struct reports *reports, struct view *next);

struct view view_retain(const struct view *view);
void view_release(struct view *view);

/* Whether writes of keys that move must wait. */
static inline bool view_is_switching(const struct view *view)
{
    return view->phase >= PHASE_SWITCHING;
}

/* Whether the servers that are about to gain keys are kept current. */
static inline bool view_is_filled(const struct view *view)
{
    return view->next && view->kind == CHANGE_FILLED;
}

/* Whether a key with these targets in the ring in force has others in the next, or is hidden anew there. */
bool view_moves(const struct view *view, const struct targets *now, const struct targets *next);
