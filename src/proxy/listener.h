/* A listener accepts one pool's connections, on the first worker, and deals them out to all the workers
 * in turn. The control thread makes, changes and frees listeners while the workers are paused. */
#pragma once

#include "proxy/crew.h"

struct listener;

/* Takes over a listening socket. */
struct listener *listener_create(struct crew *crew, int socket);
/* From now on it accepts for this pool, with this pool's settings. */
void listener_serve(struct listener *listener, struct pool *pool);
void listener_free(struct listener *listener);
