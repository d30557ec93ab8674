/* Routes and shadows link pools. This module finds the pools that they name, and refuses cycles, and routes
 * that would let a tenant name others' keys. */
#pragma once

#include "config/config.h"
#include "config/document.h"

/* Each pool has been read from its source without error. */
void links_make(struct config *config, const struct node_entry *sources, struct report *report);
