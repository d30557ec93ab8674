/* What one memcached says of itself when it is asked directly, through libmemcached. */
#pragma once

#include "base/address.h"

struct checkup {
    char error[128]; /* empty if it answered */
    char version[64];
    uint64_t memory_limit, memory_used, items, evictions, item_size_limit;
};

/* Blocks for up to `timeout` milliseconds at each step. */
struct checkup checkup_take(const struct address *address, uint32_t timeout);
