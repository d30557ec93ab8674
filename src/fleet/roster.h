/* A pool's roster gives each server a small id, which is how the trust table names it. Servers that have
 * left stay on it for a while, since one that comes back may hold old values. Needs the pool's lock. */
#pragma once

#include "fleet/pool.h"

enum { DEPARTED_MAX = 1024 };

struct server *roster_add(struct pool *pool, const struct address *address, const struct endpoint *endpoint);

/* With no endpoint, finds the server in the pool that has this address. With one, finds the departed
 * server that had both. The search starts at `hint`. */
struct server *roster_find(const struct pool *pool, const struct address *address,
                           const struct endpoint *endpoint, uint32_t hint);

/* Exchanges two servers' ids, and so their marks. */
void roster_swap(struct pool *pool, struct server *a, struct server *b);

/* Forgets the departed servers that owe nothing, and then those beyond DEPARTED_MAX. */
void roster_forget_oldest(struct pool *pool);
