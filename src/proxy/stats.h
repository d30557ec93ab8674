/* The answers to `stats`, as from one large memcached: the process and the connections are the proxy's,
 * and every other count is the sum over the servers that answered. */
#pragma once

#include "proxy/client.h"

enum { STATS_USUAL_SIZE = 8 << 10 };

/* Zeroed totals are empty. */
struct stats_totals {
    struct stat_total *stats;
    size_t count;
    uint32_t servers;
};

void stats_add(struct stats_totals *totals, struct slice reply);
void stats_free(struct stats_totals *totals);

void stats_write(struct buffer *out, const struct client *client, const struct stats_totals *totals);
/* Answers `stats ARGUMENTS`. Sections that describe one server's insides are empty. */
void stats_write_section(struct buffer *out, const struct client *client, struct slice arguments);
