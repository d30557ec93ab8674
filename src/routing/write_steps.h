/* A write that has to wait, to look for a hidden item, or to reach several replicas. It is held (hold.h), and
 * makes attempts (attempt.h) until it can be answered.
 *
 * If a target fails, a `set`, `delete` or `touch` waits for its ejection and begins again. Any other write
 * that may have run is never repeated. It fails, or if it was decided, waits until the replica that missed it
 * is no longer read, and then copies its result to the targets that there are by then. */
#pragma once

#include "routing/router.h"

void write_steps_start(struct router *router, struct op *op);
/* For a write that went straight to its server, and did not succeed there. */
void write_steps_retry(struct router *router, struct op *op, enum failure failure, bool may_have_run);
