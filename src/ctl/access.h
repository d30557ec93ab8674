/* Reaching servers directly, with whatever TLS and login their pool's config asks for. */
#pragma once

#include "config/config.h"
#include "control/direct.h"

/* Reads the pool's files for its servers, and none of its others. Ends the program if it cannot.
 * The pass lasts as long as the config. */
const struct pass *access_read_pass(struct pool_config *pool);

/* As direct_open(), with the name looked up and the pass shown. `pass` may be NULL. */
MUST_CHECK bool access_open(struct direct *direct, const struct address *address, const struct pass *pass,
                            int timeout);
