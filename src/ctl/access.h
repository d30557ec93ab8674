/* Reaching servers directly, with whatever TLS and login their pool's config asks for. */
#pragma once

#include "config/config.h"
#include "net/blocking.h"

/* Reads the pool's files for its servers, and none of its others. Ends the program if it cannot.
 * The login lasts as long as the config. */
const struct server_login *access_read_login(struct pool_config *pool);

/* As blocking_open(), with the name looked up and the login made. `login` may be NULL. */
MUST_CHECK bool access_open(struct blocking *connection, const struct address *address,
                            const struct server_login *login, int timeout);
