/* A mirror is one client's write on its way to several servers: the key's replicas, and its heirs during a
 * hand-over. It has the key's turn (claim.h) throughout, and the client hears only once every server has the
 * write or is distrusted about the key.
 *
 *     set, delete, touch:   spread                                the same command, to all
 *     add, cas, incr, ...:  survey -> decide -> fetch -> spread   the first that has the item decides,
 *                                                                 and the others get its result */
#pragma once

#include "protocol/reply.h"
#include "proxy/worker.h"

void mirror_start(struct slot *slot, const struct request *request);

/* A link hands each of a mirror's slots back through one of these. */
void mirror_replied(struct mirror *mirror, const struct server *server, const struct reply *reply);
void mirror_failed(struct mirror *mirror, const struct server *server, enum failure failure,
                   bool may_have_run);
