/* Builds a ring: begin with ring_create() or ring_copy(), edit it, and end with ring_finish().
 * An edit takes effect at the ring's own epoch. */
#pragma once

#include "ring/ring.h"

/* A ring with no history, in which all servers serve. `layout` may be NULL. */
struct ring *ring_create(struct layout *layout, uint64_t epoch);
struct ring *ring_copy(const struct ring *ring, uint64_t epoch);
/* Needs a layout. Drops what no longer bears on any key, and returns the ring. */
struct ring *ring_finish(struct ring *ring);

/* The pointer lasts until the next edit. */
struct standing *ring_edit_standing(struct ring *ring, uint64_t server_id);
void ring_set_state(struct ring *ring, uint64_t server_id, enum server_state state, uint64_t owner);

/* The present layout becomes a past one, unless the new one has the same id. */
void ring_set_layout(struct ring *ring, struct layout *layout);
/* Notes that keys were written under this other layout until `ended`. */
void ring_add_past(struct ring *ring, uint64_t id, struct layout *layout, uint64_t ended);

/* Takes in what another proxy has recorded under the same layout. Merging in any order comes to the same.
 * Without `with_states`, who is out stays as it is. */
void ring_merge(struct ring *ring, const struct ring *other, bool with_states);
/* Hides whatever may be old by the account of a ring that is no ancestor of this one. */
void ring_absorb(struct ring *ring, const struct ring *other);

/* Compares all but the epochs. */
bool ring_equals(const struct ring *a, const struct ring *b);
