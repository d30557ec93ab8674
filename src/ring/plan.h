/* Decides what the next ring should be. The same ring, reports and epoch always give the same answer, so a
 * change under way is still wanted exactly if planning it again gives the same ring. */
#pragma once

#include "ring/reports.h"

enum change_kind {
    CHANGE_URGENT,  /* servers go out or items are hidden, which waits for no debt */
    CHANGE_PLANNED, /* servers return, or the layout changes */
    CHANGE_FILLED,  /* the same or a drain, with the keys copied first */
};

/* Returns NULL if the ring should stay as it is. */
struct ring *plan_ring(const struct ring *now, const struct reports *reports, uint64_t epoch,
                       enum change_kind *kind);

/* Whether a server that fails can expect to be ejected. */
bool plan_ejects(const struct ring *now, const struct reports *reports);

/* `next` has been recorded, and another proxy has turned up that may not have read it. Returns a ring that
 * takes back what only a lone proxy may do, or NULL if there is nothing of the kind in it. */
struct ring *plan_retreat(const struct ring *now, const struct ring *next, const struct reports *reports);
