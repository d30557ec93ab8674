/* When a connection has timed out: its server has made no progress for the timeout, or its oldest request has
 * waited many times as long. Time that the proxy did not run counts towards neither. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>

/* Less than this, short of a whole reply, is a trickle and no progress. */
enum { PROGRESS_BYTES = 4 << 10 };

/* This bounds a queue that grows faster than its server works through it. */
enum { LONGEST_WAIT_TIMEOUTS = 10 };
#define LONGEST_WAIT_LEAST (10 * SECOND)

/* Zeroed, it is ready for use. `queued_at` below is always that of the oldest request. */
struct deadline {
    uint64_t progress_at;
    uint64_t excused_until; /* requests from before this are taken to have been queued then */
    size_t trickled;        /* bytes since the last progress */
};

static inline void deadline_note_progress(struct deadline *deadline, uint64_t time)
{
    deadline->progress_at = MAX(deadline->progress_at, time);
    deadline->trickled = 0;
}

static inline void deadline_note_input(struct deadline *deadline, size_t count, bool ends_a_reply,
                                       uint64_t now)
{
    deadline->trickled += count;
    if (ends_a_reply || deadline->trickled >= PROGRESS_BYTES)
        deadline_note_progress(deadline, now);
}

static inline void deadline_note_pause(struct deadline *deadline, uint64_t queued_at, uint64_t pause,
                                       uint64_t now)
{
    deadline->progress_at = MIN(MAX(deadline->progress_at, queued_at) + pause, now);
    deadline->excused_until = MIN(MAX(deadline->excused_until, queued_at) + pause, now);
}

static inline uint64_t deadline_time(const struct deadline *deadline, uint64_t queued_at, uint64_t timeout)
{
    return MIN(MAX(queued_at, deadline->progress_at) + timeout,
               MAX(queued_at, deadline->excused_until) +
                   MAX(LONGEST_WAIT_TIMEOUTS * timeout, LONGEST_WAIT_LEAST));
}
