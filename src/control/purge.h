/* Deletes old values from a server, and never a value that a client has stored meanwhile: the items' CAS
 * tokens are read first, the caller then says which keys it still wants gone, and each delete names its
 * token. A server too old for that gets plain deletes, which may cost a fresh value. */
#pragma once

#include "control/direct.h"
#include "fleet/upkeep.h"

enum { PURGE_BATCH = 128 };

/* Sets `wanted` on the chores that are still to be done. */
typedef void purge_confirm(void *context, struct chore *chores, size_t count);

/* The chores are of one server, and at most PURGE_BATCH. Sets `done` on those whose old value is gone, and
 * returns how many items were deleted. */
size_t purge(struct direct *direct, struct chore *chores, size_t count, purge_confirm *confirm,
             void *context);
