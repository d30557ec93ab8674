/* Lists the keys of each server that has leftovers, and deletes those that it should not hold. */
#pragma once

#include "control/janitor.h"

void sweeper_tend(struct janitor *janitor, struct pool *pool);
