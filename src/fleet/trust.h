/* The rules that keep reads fresh, shared by routing, upkeep and membership. All need the pool's lock.
 *
 * A key's homes are the first `replicas` servers in its order, and its targets are the first that are up.
 * A target that is not a home is a stand-in. During a hand-over, the homes that it is about to have are
 * its heirs, and take its writes too.
 *
 * A server is believed about a key if the table marks it as current or as holding a copy, or if it has no
 * mark and is trusted by default. What always holds:
 *   - A server that is believed holds the latest acknowledged value, or nothing.
 *   - With one replica, while a stand-in's copy is believed, the key's home has a mark. So no write takes
 *     the fast path, which changes no marks, past a copy that it would outdate. */
#pragma once

#include "fleet/pool.h"

struct lineup trust_targets(const struct pool *pool, struct slice key);
/* The homes, and then the heirs. */
struct lineup trust_keepers(const struct pool *pool, struct slice key);
/* Adds the heirs that can take a write. */
void trust_add_heirs(const struct pool *pool, struct slice key, struct lineup *targets);

/* Whether the server is one of the key's homes, and cannot hold a value from a time when it was not. */
bool trust_owns(const struct pool *pool, const struct server *server, struct slice key);
/* The server's mark, where no mark counts as current or suspect by default. */
enum mark trust_status(const struct pool *pool, const struct entry *entry, const struct server *server,
                       struct slice key);

/* Notes a write that goes to the targets, and so outdates every other server's value. Returns a bit for
 * each target that this worker must scrub first, and the generation to acknowledge that with. */
uint32_t trust_record_write(struct pool *pool, struct slice key, const struct lineup *targets,
                            uint32_t worker, uint64_t *generation, uint64_t now);
/* The server has the latest value or nothing, provided that the generation still stands. */
void trust_believe(struct pool *pool, struct slice key, struct server *server, uint64_t generation);
void trust_suspect(struct pool *pool, struct slice key, struct server *server, uint64_t now);

/* Marks as suspect the copies on servers that are no longer targets, and removes the marks that say no
 * more than the default. That may leave the entry empty. */
void trust_retire_copies(struct pool *pool, struct entry *entry);

/* The server stays out until it has been flushed. */
void trust_demand_flush(struct pool *pool, struct server *server, enum flush_reason reason, uint64_t now);
/* The server is believed only about its own keys until it has been swept. */
void trust_demand_sweep(struct pool *pool, struct server *server, enum sweep_reason reason);
