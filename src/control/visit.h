/* The connections that one of the janitor's threads keeps to a pool's servers for the length of a job.
 * One that has failed stays failed, so a dead server is waited for only once. */
#pragma once

#include "control/janitor.h"

/* It needs only `janitor` and `pool` to start with. */
struct visit {
    struct janitor *janitor;
    struct pool *pool;
    struct visit_stop *stops;
};

/* It lasts until visit_end(). */
struct direct *visit_connection(struct visit *visit, struct server *server);
void visit_end(struct visit *visit);
