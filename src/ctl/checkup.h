/* What one memcached says of itself when it is asked directly, through libmemcached, or, since that has
 * neither TLS nor the text login, through our own client where those are needed. */
#pragma once

#include "base/address.h"
#include "config/secrets.h"

struct checkup {
    char error[128]; /* empty if it answered */
    char version[64];
    uint64_t memory_limit, memory_used, items, evictions, item_size_limit;
};

/* Blocks for up to `timeout` milliseconds at each step. `login` may be NULL. */
struct checkup checkup_take(const struct address *address, const struct server_login *login,
                            uint32_t timeout);
