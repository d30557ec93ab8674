/* The way into a pool that may have split values (protocol/pieces.h). A command on such a value goes to its
 * head, as to any item, and the head's reply decides. The pieces are written before it and read after it.
 *
 * That takes several steps, so the op's parent must keep order on each key, as for replicas (route.h). */
#pragma once

#include "routing/router.h"

/* One client's reads that have found a head. Each gathers its pieces only when the client is ready to be sent
 * them, so a multiget of huge values holds one at a time. A zeroed one is empty. */
struct split_queue {
    LIST_HEAD(, split_read) waiting;
    size_t bytes; /* being gathered */
};

struct split_asker {
    struct split_queue *queue;
    struct op *op;                     /* the client's own */
    void (*on_waiting)(struct op *op); /* that has joined the queue */
};

/* Whether the request's value will be stored in pieces. */
bool split_stores(const struct pool_config *pool, const struct request *request);

/* As route_op(). Without an `asker`, pieces are fetched but not kept, and a hit has no value. */
void split_route(struct router *router, const struct pool_config *pool, struct op *op,
                 const struct request *request, const struct split_asker *asker);

/* Lets the read for this op of the client's go on, if it is waiting. */
void split_queue_resume(struct split_queue *queue, const struct op *op);
/* Ends all that wait, as misses. */
void split_queue_abandon(struct split_queue *queue);
