/* Says in plain words what is unusual about a pool or a server. The page and `mcringctl status` both show
 * these notes, so they always agree. Each function appends one line for each note. */
#pragma once

#include "admin/snapshot.h"

/* "healthy", "degraded" or "down", or NULL for an entry that has only routes. */
const char *notes_health(const struct pool_figures *pool);
/* What makes a pool less than healthy, besides servers that are down. */
void notes_on_problems(struct buffer *out, const struct pool_figures *pool);

void notes_on_pool(struct buffer *out, const struct pool_figures *pool);
void notes_on_server(struct buffer *out, const struct server_figures *server);
