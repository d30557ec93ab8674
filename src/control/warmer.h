/* Copies keys to their heirs during a hand-over: one source at a time, first listing its keys to a spool at
 * full speed, and then copying them at the pool's warm_up_rate. */
#pragma once

#include "control/janitor.h"

void warmer_tend(struct janitor *janitor, struct pool *pool);
