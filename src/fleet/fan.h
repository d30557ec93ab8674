/* Routing for a write that goes to several servers: replicas, and the heirs of a hand-over.
 *   1. fan_claim() waits for the key's turn;
 *   2. fan_open() names the servers, and the caller scrubs those that need it and then writes;
 *   3. fan_close() distrusts the servers that missed the write, and ends the turn. */
#pragma once

#include "fleet/pool.h"

struct fan {
    struct lineup legs; /* retained: the targets, and then the heirs */
    uint32_t targets;   /* how many are targets, of which alone a result is asked */
    uint32_t scrubs;    /* a bit for each leg that needs one */
    uint64_t generation, serial;
};

/* Returns whether it is the claim's turn at once. Otherwise its `granted` will be called. */
bool fan_claim(struct pool *pool, struct claim *claim);
/* Whether a write must fan out, if only to wait for one that did. Needs no lock while none does. */
bool fan_is_needed(struct pool *pool, struct slice key);
/* A zeroed fan is opened for the first time. It may be opened again if nothing has been written. */
void fan_open(struct pool *pool, const struct claim *claim, struct fan *fan, uint32_t worker, uint64_t now);
/* `missed` has a bit for each leg that lacks a write which another has. */
void fan_close(struct pool *pool, struct claim *claim, struct fan *fan, uint32_t missed, uint64_t now);

/* A write to this server alone has ended, having begun before the pool's writes fanned out. */
void fan_outdate_others(struct pool *pool, struct slice key, const struct server *server, uint64_t now);

/* A value that was read before a flush_all may be written after it, so the key is believed nowhere.
 * Needs the pool's lock. */
void fan_spoil(struct pool *pool, const struct claim *claim, uint64_t now);
