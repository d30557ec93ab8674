/* Finds addresses that a config uses twice: two pools on one listener, a pool that is its own server,
 * and exclusive servers that are shared. It asks no DNS, so two names for one host go unnoticed. */
#pragma once

#include "config/config.h"
#include "config/document.h"

/* `sources` holds the entry that each pool was read from. */
void overlap_check(const struct config *config, const struct node_entry *sources, struct report *report);
