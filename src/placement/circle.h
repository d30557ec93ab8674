/* A circle is the servers' points, sorted on the 32-bit numbers. Of points that coincide, the one
 * whose server comes first in the placement's order comes first. */
#pragma once

#include "placement/placement.h"

struct circle {
    uint32_t *positions;
    uint16_t *owners; /* the member that each point belongs to */
    uint32_t *starts; /* for each value of a position's top bits, the first point not below it */
    uint32_t count;
    uint32_t shift;  /* leaves those top bits */
    uint32_t mirror; /* all ones on a circle that runs backwards: positions are then stored inverted */
};

void circle_build(struct circle *circle, const struct placement *placement);
void circle_free(struct circle *circle);

/* The first point at or after the position, going round if need be. */
uint32_t circle_successor(const struct circle *circle, uint32_t position);

/* The placement's points, or NULL if its distribution has none. */
const struct circle *placement_circle(const struct placement *placement);
/* Where a key falls among them. */
uint32_t placement_position(const struct placement *placement, struct slice key);
/* The home of the keys that fall there. */
uint32_t placement_owner_at(const struct placement *placement, uint32_t position);
