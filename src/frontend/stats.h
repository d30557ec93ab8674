/* The answers to `stats`, as from one large memcached: the process and the connections are the proxy's, and
 * the rest comes from the servers. Where there is no true answer, there is an error. */
#pragma once

#include "frontend/client.h"
#include "routing/broadcast.h"

/* Appends the whole answer, or returns false if no server gave one. */
MUST_CHECK bool stats_write(struct buffer *out, const struct client *client,
                            const struct gathered_stats *stats);

/* The answer to `stats ARGUMENTS` for anything but a section that the servers are asked for. */
struct slice stats_answer_locally(struct slice arguments);
