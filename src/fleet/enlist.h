/* Finds the server that each member of a new layout stands for, so that one that stays keeps its health,
 * counters and links. Needs the pool's lock, and the workers paused. */
#pragma once

#include "fleet/pool.h"

/* Fills in the layout's `servers` and `absent`. */
void enlist_members(struct pool *pool, struct layout *layout, uint64_t now);

/* Takes out of the pool every server that is in neither its layout nor the next. Returns whether any was. */
bool enlist_dismiss_others(struct pool *pool, uint64_t now);
