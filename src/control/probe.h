/* A probe asks one server for its version, over and over, on a connection of its own in the control
 * thread's loop. Being able to connect is not health: a full memcached accepts, and a frozen one too. */
#pragma once

#include "fleet/pool.h"

#include <event2/event.h>

LIST_HEAD(probes, probe);

/* Leaves one probe running for each server of the fleet, and no other. */
void probes_update(struct probes *probes, struct event_base *base, const struct fleet *fleet);
void probes_free(struct probes *probes);
