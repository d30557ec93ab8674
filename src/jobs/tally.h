/* Turns the reports of a cluster's proxies into the one set that view_next() takes. Majorities decide which
 * servers are down and which layout is wanted, so one proxy's bad network or config moves no keys. Any one
 * proxy can make a server cold, give an order, or hold up a change that it has not acknowledged. */
#pragma once

#include "store/roster.h"
#include "store/shared_view.h"

struct cluster;

/* A majority that is not everyone waits a little for the rest. */
struct majority {
    uint64_t subject, since;
    uint32_t size;
};

/* Whether every live proxy has acknowledged this epoch, and this one has seen itself do so. */
bool tally_acknowledges(const struct cluster *cluster, uint64_t epoch);
uint64_t tally_layout(struct cluster *cluster);

/* The caller frees them with gather_free(). `servers` gets what the shared view should say of each. */
struct reports tally_reports(struct cluster *cluster, struct layout *layout, struct opinions *servers);
