/* What one proxy of a cluster, or the cluster as a whole, has to say about some servers. A server that is not
 * listed is up, and there is nothing more to say. This does no I/O. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* These numbers are stored in etcd. */
enum {
    OPINION_DOWN = 1,
    OPINION_READY = 2,
    OPINION_COLD = 4,
    OPINION_EMPTY = 8,
};

struct opinion {
    uint64_t server_id;
    uint64_t flags;
    uint64_t order, order_epoch; /* an enum drain_order, and when it was given */
};

/* Zeroed, there are none. */
struct opinions {
    struct opinion *list; /* by ascending id */
    uint32_t count;
};

/* Its id must be above all so far. One that says nothing is left out. */
void opinions_add(struct opinions *opinions, struct opinion opinion);
uint64_t opinions_flags(const struct opinions *opinions, uint64_t server_id);
void opinions_free(struct opinions *opinions);

void opinions_write(struct buffer *out, const struct opinions *opinions);
/* Takes their lines off `text`. Returns false if they make no sense. */
MUST_CHECK bool opinions_take(struct slice *text, struct opinions *opinions);
