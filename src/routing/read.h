/* A read goes to the first of its key's targets that is up and is not owed that key. Where a mark applies it
 * asks for the item's token too, and an item that the mark hides is a miss. After a miss or a failure it goes
 * on to the next replica, so that neither a dead server nor an empty one hides a copy. */
#pragma once

#include "routing/router.h"

void read_start(struct router *router, struct op *op);

/* For route_get(). The first is read_start() for a key whose first home may not be the one to ask. */
void read_route(struct router *router, struct op *op);
void read_send_get(struct connection *connection, struct op *op, enum command command);
void read_returned(struct op *op, struct connection *connection, const struct reply *reply);
