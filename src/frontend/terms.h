/* The terms on which a worker serves its clients: each listener's settings, the pools that those lead to, and
 * each client's rights. A reload changes them all between two turns. The old pools are kept until the
 * requests that were sent to them have ended. */
#pragma once

#include "frontend/client.h"

/* For the control thread. `listeners` and `pools` are in the config's order, and each pool has been sent a
 * table. */
void terms_publish(struct workers *workers, struct config *config, struct listener *const *listeners,
                   struct pool *const *pools);

/* For a client that is new, or has just logged in. */
void terms_apply(struct client *client);
/* Lets go of the old pools, unless a request may still be using them. */
void terms_review(struct frontend *frontend);

/* Lets go of all pools. No client is left. */
void terms_leave(struct frontend *frontend);
