/* `stats` goes to every server in service, on the worker's own connections, and so after whatever the client
 * sent before it. A broadcast is the parent of those ops, and gathers their replies. */
#pragma once

#include "routing/router.h"
#include "routing/stats_settings.h"
#include "routing/stats_sum.h"

struct gathered_stats {
    enum stats_section section;
    uint32_t members, asked, answered; /* servers */
    struct stats_sum *sum;             /* NULL for STATS_SETTINGS */
    struct stats_settings settings;
    bool splits; /* every pool splits large values */
};

typedef void broadcast_done(struct op *asker, const struct gathered_stats *stats);

/* A server that several of the pools have counts once. `done` is called once, perhaps before this returns. */
void broadcast_stats(struct router *const *routers, uint32_t count, struct stats_history *history,
                     enum stats_section section, struct op *asker, broadcast_done *done);
