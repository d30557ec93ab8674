/* Neighbours are fleets of one proxy that have servers in common, but not the same layout. memcached does not
 * record whose an item is, so a fill takes whatever lies where its own fleet would put it. If that is a
 * neighbour's old copy, and the fill puts it where the neighbour reads, the neighbour serves a stale value.
 * Such copies are not made. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

struct coordinator;

/* Whether the fleet has a neighbour with stale protection. If not, a fill need not ask about each item. */
bool neighbours_exist(const struct coordinator *coordinator);

enum ownership {
    OWNERSHIP_OURS,    /* or it does not matter */
    OWNERSHIP_THEIRS,  /* no route leads its key to this fleet */
    OWNERSHIP_UNKNOWN, /* the copy could harm a neighbour, and leaving it out could lose a key */
};

/* For copying the item with this token from one server to another. */
enum ownership neighbours_judge_copy(const struct coordinator *coordinator, struct slice key, uint64_t token,
                                     uint64_t source_id, uint64_t home_id);
