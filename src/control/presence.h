/* A warm-up is safe only for a proxy that has its servers to itself. So each proxy with warm_up writes its
 * own identity under one key, every second, and looks at whose it replaces. */
#pragma once

#include "control/janitor.h"

#define PRESENCE_KEY "mcring:presence"

void presence_announce(struct janitor *janitor, struct pool *pool);
