/* Keeps the trust table within its size. What a dropped entry said of one key is made up for by a mark on
 * the whole server: a home must be flushed, and any other swept. Without exclusive_servers neither may be
 * done, and the promise lapses. All need the pool's lock. */
#pragma once

#include "fleet/pool.h"

/* Adds an entry even to a full table, so overflow_trim() must follow. */
struct entry *overflow_add(struct pool *pool, struct slice key);
/* Brings the table back within its size, which may cost this very entry. */
void overflow_trim(struct pool *pool, struct entry *newest, uint64_t now);
void overflow_drop(struct pool *pool, struct entry *entry, uint64_t now);
