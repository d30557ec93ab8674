/* A hold keeps an op that cannot just be sent and forgotten: it must wait for a switch, a mark, a debt, an
 * ejection or the lease, or it takes several steps. It has the key's lock throughout, so that its parent's
 * later ops on that key stay behind it.
 *
 * All that wait stand in their router's one queue. Each is resumed when a new table comes, and every few
 * milliseconds besides, and then works out afresh what to do. */
#pragma once

#include "routing/key_lock.h"
#include "routing/router.h"

struct hold {
    struct router *router;
    struct op *op;
    void (*resume)(struct hold *hold);
    uint64_t deadline;
    bool has_waited;
    struct key_lock lock;
    TAILQ_ENTRY(hold) in_router;
};

/* `resume` is called whenever the op is first in line and should try again, perhaps before this returns. */
void hold_begin(struct hold *hold, struct router *router, struct op *op, const void *lock_scope,
                void (*resume)(struct hold *hold));
void hold_resume(struct hold *hold);
/* Joins the queue, or returns false if the op has waited long enough. */
MUST_CHECK bool hold_wait(struct hold *hold);
void hold_end(struct hold *hold);

static inline bool hold_is_overdue(const struct hold *hold)
{
    return hold->router->worker->now >= hold->deadline || hold->router->worker->exiting;
}

/* Whether an earlier or later op of the same parent, on the same key, is held. */
static inline bool hold_concerns(const struct op *op)
{
    return op->parent->holds > 0 && key_lock_is_taken(op->parent, op_key(op));
}

void holds_retry(struct router *router);
