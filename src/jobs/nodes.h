/* Which nodes a coordinator has: one for each server of the wanted layout and of the view. A server that
 * stays keeps its node, and with it its health, counters and connections. */
#pragma once

#include "jobs/coordinator.h"

/* Adds those of the layout that are missing, and gives all of its servers their names. A server that only
 * another proxy's config names has no endpoint, and so is down. */
void nodes_add(struct coordinator *coordinator, const struct layout *layout);
/* Lets go of those that are no longer in any layout. */
void nodes_review(struct coordinator *coordinator);
