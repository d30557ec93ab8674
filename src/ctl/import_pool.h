/* Reads one of mcrouter's pools: its servers, and how they are reached. */
#pragma once

#include "ctl/handles.h"

/* `pool` is a name, or a definition that has one. `weights` becomes the pool's, or NULL. */
struct pool_plan *import_pool(struct handles *handles, json_t *pool, json_t **weights);
