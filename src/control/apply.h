/* Makes the daemon's pools and listeners those of a config. Everything that can fail or take long is done
 * first; then the workers pause, and see all of the change or none of it. */
#pragma once

#include "control/daemon.h"

/* Has the resolver ask about every name in the config. */
void apply_want_names(struct daemon *daemon, const struct config *config);

/* On failure, nothing has changed and `messages` says why. */
MUST_CHECK bool apply_config(struct daemon *daemon, struct config *config, struct buffer *messages);
/* Brings the running pools into line with DNS. */
void apply_answers(struct daemon *daemon);
/* Takes a server out for maintenance, or lets it back. With warm_up, its keys are handed over. */
void apply_drain(struct daemon *daemon, struct pool *pool, struct server *server, bool drained);
/* Starts and ends the warm-ups that are due. */
void apply_warm_ups(struct daemon *daemon);
/* Closes the listeners, and has the workers finish with their clients. */
void apply_stop(struct daemon *daemon);
