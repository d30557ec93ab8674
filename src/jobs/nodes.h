/* Which nodes a coordinator has: one for each server of the wanted layout and of the view. A server that
 * stays keeps its node, and with it its health, counters and connections. */
#pragma once

#include "jobs/coordinator.h"

/* Adds those of the wanted layout that are missing, and gives all of its servers their names. */
void nodes_add_members(struct coordinator *coordinator);
/* Lets go of those that are no longer in any layout. */
void nodes_review(struct coordinator *coordinator);
