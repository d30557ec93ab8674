/* A write is acknowledged only once every target of its key has it, or is no longer read for that key.
 * Most go straight to their one server. The others are held (hold.h) and take the steps in write_steps.h. */
#pragma once

#include "routing/router.h"

/* A server that is too old would answer ERROR, and then run the value as commands. */
#define ROUTE_TOO_OLD SLICE("SERVER_ERROR a server in this pool is too old for this command\r\n")

/* The op owns its request. */
void write_start(struct router *router, struct op *op);
