/* flush_all changes the view, so a worker hands it to the control thread as an order. The parent must send it
 * only once its earlier ops have ended, and send nothing more until it has. */
#pragma once

#include "routing/router.h"

struct flush_order {
    uint64_t due; /* Unix time in milliseconds, or 0 for now */
    uint64_t deadline;
    STAILQ_ENTRY(flush_order) in_queue;

    struct fleet *fleet;
    struct worker *worker;
    struct op *op;
    struct buffer answer;
};

/* `expiry` is the command's argument. The op ends with a REPLY_LOCAL. */
void flush_start(struct router *router, struct op *op, int32_t expiry);

/* For the control thread, once for each order. */
void flush_order_end(struct flush_order *order, struct slice text);

/* A tenant's flush_all in one pool, which jobs/tenant_flush.h carries out. The op ends with a REPLY_LOCAL,
 * and until then its parent keeps the config and the pool alive. */
struct tenant_flush_order {
    struct op *op;
    struct router *router;
    const struct pool_config *listener;
    const struct rights *rights;
    const struct pool_config *holder,
        *pool; /* whose keys are meant, and the router's: the same, or its shadow */
    const char *spool_directory;
};
