/* The other proxies that use the same servers. Each proxy announces itself there with a random id and a
 * counter that rises, in a list that it passes on with what it has heard of the others. This does no I/O.
 *
 * A proxy serves only for LEASE after it last announced itself. So one that has not been heard from for
 * longer than that has stopped, and will read the record before it goes on. */
#pragma once

#include "base/clock.h"
#include "ring/layout.h"

#define LEASE (3 * SECOND)

enum { PEERS_MAX = 128 };

struct peer {
    uint64_t id, counter;
    uint64_t layout_id, fingerprint;
    uint64_t first_heard_at, heard_at;
    bool has_run; /* its counter has been seen to rise, so it is not just what a crash has left behind */
    bool has_left;
};

/* It needs only `self` to start with. */
struct peers {
    uint64_t self, counter;
    struct peer list[PEERS_MAX];
    uint32_t count;
};

void peers_become(struct peers *peers, uint64_t id);

/* A list that makes no sense is taken for a proxy of a later release. */
void peers_read(struct peers *peers, struct slice text, uint64_t now);
void peers_write(struct peers *peers, struct buffer *out, const struct layout *layout, bool leaving,
                 uint64_t now);

/* How many others place keys as this layout does. Unless `for_certain`, that includes any that may have
 * crashed just before this proxy started. */
uint32_t peers_count_company(const struct peers *peers, const struct layout *layout, bool for_certain,
                             uint64_t now);
/* Whether this proxy runs, and on this very layout. */
bool peers_include(const struct peers *peers, uint64_t id, const struct layout *layout, uint64_t now);
/* One that has lately run on another layout, or NULL. */
const struct peer *peers_rival(const struct peers *peers, const struct layout *layout, uint64_t now);
