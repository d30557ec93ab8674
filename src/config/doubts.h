/* Warnings about a pool's settings that are valid, but that cannot do what they seem to. */
#pragma once

#include "config/config.h"
#include "config/document.h"

/* `source` is the entry from which the pool was read, without errors. */
void doubts_report(const struct pool_config *pool, const struct node_entry *source, struct report *report);
