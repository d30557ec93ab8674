/* The order in which a key tries a pool's spare servers. It is a rendezvous of their names, or else of their
 * addresses as written, whatever the pool's own distribution. */
#pragma once

#include "base/slice.h"
#include "placement/options.h"

enum { SPARES_MAX = 64 };

uint64_t spare_seed(const struct placement_member *spare);
/* Fills `order` with the numbers from 0 to `count` - 1. */
void spares_order(const uint64_t *seeds, uint32_t count, struct slice key, uint32_t *order);
