/* A warm-up, from its start to its end. While one is active, keys are read where they were, and written
 * there and to their heirs: the servers that are about to be their homes. Meanwhile transfer.h copies the
 * rest. At the end the next layout comes into force, and the servers that were being refilled return.
 *
 * Proxies do not coordinate, so another's write could be undone by a copy. One that finds that it is not
 * alone therefore copies nothing, and believes nothing that it has copied. */
#pragma once

#include "fleet/pool.h"

/* For the control thread, with the workers paused. */

/* Takes the enlisted layout as the next, or returns false if it should come into force at once.
 * Needs the pool's lock. */
bool handover_offer(struct pool *pool, struct layout *layout, uint64_t now);
/* Starts filling servers that are empty, and ends a hand-over that is complete or out of time. */
void handover_advance(struct pool *pool, uint64_t now);

/* For any thread. */

/* Whether handover_advance() has anything to do. */
bool handover_is_due(struct pool *pool, uint64_t now);
/* This proxy has made itself known on the servers, and has or has not found another there. */
void handover_note_announcement(struct pool *pool, bool found_another, uint64_t now);

/* Call before the server is sent the key, with the pool's lock. */
void handover_note_heir(struct pool *pool, struct server *server, struct slice key);
