/* Turns a pool's server entries into members with endpoints, by what DNS has said so far. */
#pragma once

#include "config/config.h"
#include "control/resolver.h"
#include "fleet/layout.h"

/* `present` is the pool's layout, or NULL: a name with several addresses keeps the one that it has there.
 * The members' names point into the settings. */
struct roll discovery_roll(struct resolver *resolver, const struct pool_config *settings,
                           const struct layout *present);
bool roll_matches(const struct roll *roll, const struct layout *layout);
void roll_free(struct roll *roll);
