/* A stamp is a small item on each server that says who may serve while the registry cannot be reached.
 * jobs/quorum.h reads and writes it. It is stored data, and untrusted input. This does no I/O. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Zeroed, there is none. */
struct stamp {
    uint64_t cluster_id;
    uint64_t epoch;  /* of the view that it was made from */
    uint64_t admits; /* as in that view */
    uint64_t ring;   /* the epoch of the ring that a proxy may start on, or 0 while the ring is changing */
    uint64_t used;   /* the highest `admits` under which a proxy has started without the registry, or 0 */
};

void stamp_write(struct buffer *out, const struct stamp *stamp);
/* One that makes no sense is none. */
struct stamp stamp_read(struct slice text);
