/* Keeps a job to a number of items a second, in small bursts. A zeroed pace is ready. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>

#define PACE_BURST (20 * MILLISECOND)

struct pace {
    uint64_t due; /* when the items so far may have been done, in nanoseconds */
};

static inline bool pace_allows(const struct pace *pace, uint64_t now)
{
    return pace->due <= now * 1000;
}

/* A `rate` of 0 sets no limit. */
static inline void pace_count(struct pace *pace, uint32_t rate, uint64_t now)
{
    pace->due = MAX(pace->due, (now - MIN(now, PACE_BURST)) * 1000) + (rate > 0 ? SECOND * 1000 / rate : 0);
}
