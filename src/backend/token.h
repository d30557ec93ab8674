/* Reads a server's CAS counter, by storing an empty item and asking for its token. That works on every
 * release of memcached. */
#pragma once

#include "backend/connection.h"

/* `token` is NULL if the server failed or would not store the item, and 0 if it keeps no tokens. */
typedef void token_taken(void *context, const uint64_t *token);
void token_take(struct connection *connection, token_taken *done, void *context);

/* A mark belongs to one run of its server. After a restart the counter is lower, and the mark would hide new
 * items. So this goes first on each new connection to a server with marks, and voids them if need be. */
void token_check_for_restart(struct connection *connection);
