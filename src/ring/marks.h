/* memcached takes CAS tokens from one counter that only rises, so a token tells when its item was written.
 * A mark is that counter at some moment after an epoch began. An item counts for a key only if its token is
 * above the mark for the target's `since` (ring.h); otherwise it is hidden. A later mark is always safe. */
#pragma once

#include "ring/ring.h"

enum { MARKS_MAX = RING_PAST_MAX + 8 };

#define MARK_NONE UINT64_C(0)
#define MARK_PENDING UINT64_MAX /* it has not been taken yet, and so hides everything */

struct mark {
    uint64_t epoch, token;
};

/* One server's marks. Zeroed, it has none. */
struct marks {
    uint32_t count;
    struct mark list[MARKS_MAX]; /* by ascending epoch */
};

/* The epochs up to `clean_through` are known to hide nothing on this server. */
static inline uint64_t marks_token(const struct marks *marks, uint64_t since, uint64_t clean_through)
{
    if (since <= clean_through)
        return MARK_NONE;
    for (uint32_t i = 0; i < marks->count; i++)
        if (marks->list[i].epoch >= since)
            return marks->list[i].token;
    return MARK_PENDING;
}

/* Zeroed if there is none. */
struct mark marks_latest(const struct marks *marks);

/* Returns whether that changed anything. If they are full, one goes that matters least to `ring`. */
bool marks_add(struct marks *marks, struct mark mark, const struct ring *ring, uint64_t server_id);
void marks_drop_through(struct marks *marks, uint64_t epoch);

/* A token that is not above a mark taken earlier shows that the server has restarted, and so holds nothing
 * from before that mark. Returns the latest epoch of which that is true, or 0. */
uint64_t marks_voided_by(const struct marks *marks, uint64_t later_token);
