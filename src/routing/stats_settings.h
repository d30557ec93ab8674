/* Merges servers' replies to `stats settings` into what is true of them all. It does no I/O. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Zeroed, it has had no reply. */
struct stats_settings {
    uint32_t servers;
    struct buffer agreed;             /* STAT lines on how items are kept, which every reply had */
    uint64_t maxbytes, item_size_max; /* the sum and the least; 0 if some server did not say */
    bool lacks_cas, lacks_flush;      /* some server does */
};

void stats_settings_add(struct stats_settings *settings, struct slice reply);
void stats_settings_free(struct stats_settings *settings);
