/* Makes the daemon's services those of a config. Everything that can fail or take long is done first. The
 * workers then take the change in between two turns, and are never stopped for it. */
#pragma once

#include "daemon/daemon.h"

/* Has discovery ask about every name and endpoint in the config. */
void apply_want_names(struct daemon *daemon, const struct config *config);

/* On failure, nothing has changed and `messages` says why. */
MUST_CHECK bool apply_config(struct daemon *daemon, struct config *config, struct buffer *messages);
/* Brings the running pools into line with DNS. */
void apply_answers(struct daemon *daemon);

/* Closes the listening sockets, and has the workers finish with their clients. */
void apply_stop(struct daemon *daemon);
/* After that: lets go of the services. */
void apply_nothing(struct daemon *daemon);
