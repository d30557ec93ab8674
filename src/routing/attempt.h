/* An attempt is one try at a write on the targets of one plan. It is the parent of the ops that it sends.
 *
 * A `set`, `delete` or `touch` goes to every target. A command that depends on the item, such as `add`,
 * `incr` or `cas`, is decided by one, and its result is copied to the rest:
 *
 *     look      asks each target whether it has the item, and for its token
 *     clear     deletes the items that marks hide, by their tokens
 *     decide    sends the command to the first target that has the item, and reads the result back
 *     spread    stores that on the later targets, if their tokens are still as they were at the look
 *
 * Only the very first target may grant an `add`, and only if no other has the item. Nothing is
 * ever copied to an earlier target, so no replica can revive an item that has been deleted or has expired. */
#pragma once

#include "routing/write_plan.h"

/* The sets have a bit for each target. */
struct attempt {
    /* The caller sets these. */
    struct router *router;
    const struct request *request;
    struct write_plan plan;
    bool only_spreads; /* an earlier attempt has decided, and its answer is here */
    void (*on_end)(struct attempt *attempt);

    /* The outcome. */
    uint32_t silent; /* those that failed */
    uint32_t behind; /* those that may hold an older value than another does */
    enum failure failure;
    bool may_have_run;
    bool is_decided; /* so the answer stands, once no target that is behind is read */
    uint16_t answer_tag;
    struct buffer answer;

    struct parent parent;
    enum attempt_step {
        STEP_LOOK,
        STEP_CLEAR,
        STEP_LEAD, /* a `set` or `delete` at the first target alone */
        STEP_SEND,
        STEP_COMPARE,
        STEP_DECIDE,
        STEP_FETCH,
        STEP_SPREAD,
        STEP_LOOK_AGAIN,
    } step;
    uint32_t pending, passes, decider, answer_rank;
    uint32_t holders, hidden, current, refused, overtaken;
    uint64_t tokens[REPLICAS_MAX];
    bool changed, has_fetched, has_looked_back;
    struct buffer fetched, compared; /* replies, as they came */
};

/* `on_end` is called once, perhaps before this returns. */
void attempt_start(struct attempt *attempt);
