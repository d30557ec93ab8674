/* A shadow gets the traffic of a share of a pool's keys. Each request goes to the real pool first. The client
 * is answered from there, and the shadow is then sent whatever has the same effect, with nobody waiting for
 * it. What a worker has under way in one shadow is bounded, and the rest is dropped and counted. */
#pragma once

#include "routing/pool_map.h"
#include "routing/split.h"

bool shadow_takes(const struct pool_config *pool, struct slice key);

/* As split_route(), for a key that the pool's shadow takes. The op's parent must keep order on each key. */
void shadow_route(struct pool_map *map, const struct pool_config *pool, struct op *op,
                  const struct request *request, const struct split_asker *asker);
