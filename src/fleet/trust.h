/* The rules that keep reads fresh, shared by routing, upkeep and membership. All need the pool's lock.
 *
 * A server is believed about a key if the table marks it current, or if it has no mark and is trusted
 * by default. What always holds:
 *   - A server that is believed holds the latest acknowledged value, or nothing.
 *   - While a stand-in is marked current, the key's home is marked suspect. So no write takes the fast
 *     path, which changes no marks, past a copy that it would outdate. */
#pragma once

#include "fleet/pool.h"

/* The first server in the key's order that is up, or NULL if the key has nowhere to go. */
struct server *trust_target(const struct pool *pool, struct slice key);

/* Whether the server is the key's home, and cannot hold a value from a time when it was not. */
bool trust_owns(const struct pool *pool, const struct server *server, struct slice key);

/* The server's mark, where no mark counts as current or suspect by default. */
enum mark trust_status(const struct pool *pool, const struct entry *entry, const struct server *server,
                       struct slice key);

/* Finds or adds the key's entry, with room for `marks` more. Follow with trust_settle(). */
struct entry *trust_open(struct pool *pool, struct slice key, size_t marks, uint64_t now);
void trust_mark(struct pool *pool, struct entry *entry, struct server *server, enum mark mark);
/* Voids the deletes that are on their way for this entry. */
void trust_new_generation(struct pool *pool, struct entry *entry);
/* Brings the table back within its size, which may cost this very entry. */
void trust_settle(struct pool *pool, struct entry *entry, uint64_t now);

/* The server stays out until it has been flushed. */
void trust_demand_flush(struct pool *pool, struct server *server, enum flush_reason reason, uint64_t now);
/* The server is believed only about its own keys until it has been swept. */
void trust_demand_sweep(struct pool *pool, struct server *server, enum sweep_reason reason);
