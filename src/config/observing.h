/* Reads the settings that let keys out, into the metrics and the log: `key_groups` and `slow_log`. */
#pragma once

#include "config/config.h"
#include "config/document.h"

void observing_read(struct pool_config *pool, const struct node *mapping, struct arena *storage,
                    struct report *report);
