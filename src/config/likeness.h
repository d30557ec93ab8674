/* Whether two pools are written alike. Pools that are not may still turn out so, once names have resolved. */
#pragma once

#include "config/config.h"

/* They have servers, the same ones in the same order, and place keys on them alike. */
bool likeness_of_placement(const struct pool_config *a, const struct pool_config *b);
bool likeness_of_spares(const struct pool_config *a, const struct pool_config *b);
