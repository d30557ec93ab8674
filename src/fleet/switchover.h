/* Puts a layout whose members are enlisted into force, and sees to it that no key which moves can be read
 * where it was, or where it once was before. Needs the pool's lock, and the workers paused. */
#pragma once

#include "fleet/pool.h"

/* Whether the two differ in any key's homes. A member that is replaced under its name is no difference. */
bool switchover_moves_keys(const struct pool *pool, const struct layout *layout);

/* Takes over the layout. */
void switchover(struct pool *pool, struct layout *layout, uint64_t now);

/* Brings the table and the roster into line, after any change of settings or servers. */
void switchover_tidy(struct pool *pool, bool keys_moved, uint64_t now);
/* Removes the marks of servers that have left. Once keys have moved, no mark that is believed can be relied
 * on to keep writes off the fast path, so all become suspect. */
void switchover_review_entries(struct pool *pool, bool keys_moved);
