/* Says in plain words what is unusual about a pool or a server. The page and `mcringctl status` both show
 * these notes, so they always agree. Each function appends one line for each note. */
#pragma once

#include "admin/snapshot.h"

void notes_on_pool(struct buffer *out, const struct pool_figures *pool);
void notes_on_server(struct buffer *out, const struct server_figures *server);
