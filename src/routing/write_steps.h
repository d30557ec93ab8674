/* A write that has to wait, to look for a hidden item, or to reach several replicas. It is the parent of the
 * ops that it sends. Each attempt takes these steps, and leaves out those that it does not need:
 *
 *     look      asks each target whether it has the item, and for its token
 *     clear     deletes the items that marks hide, by their tokens
 *     decide    sends an `add`, `incr`, `cas` or the like to the first target that has the item, or else
 *               to the first
 *     fetch     reads back the result from that target
 *     spread    stores that result on the other targets; or sends a `set`, `delete` or `touch` to all
 *
 * If a target fails, a `set`, `delete` or `touch` waits for its ejection and begins again. Any other write
 * that may have run is never repeated: it fails, or if it was decided, waits until the replica that missed it
 * is no longer read. */
#pragma once

#include "routing/router.h"

void write_steps_start(struct router *router, struct op *op);
/* For a write that went straight to its server, and did not succeed there. */
void write_steps_retry(struct router *router, struct op *op, enum failure failure, bool may_have_run);
