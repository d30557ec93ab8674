/* Routing for a write that goes to several servers: replicas, and the heirs of a hand-over.
 *   1. fan_claim() waits for the key's turn;
 *   2. fan_open() names the servers, and the caller scrubs those that need it and then writes;
 *   3. fan_close() distrusts the servers that missed the write, and ends the turn. */
#pragma once

#include "fleet/pool.h"

/* The claim's legs are the targets, and then the heirs. */
struct fan {
    uint32_t targets; /* how many are targets, of which alone a result is asked */
    uint32_t scrubs;  /* a bit for each leg that needs one */
    uint64_t generation;
};

/* Returns whether it is the claim's turn at once. Otherwise its `granted` will be called. */
bool fan_claim(struct pool *pool, struct claim *claim);
/* Whether a write must fan out, if only to wait for one that did. Needs no lock while none does. */
bool fan_is_needed(struct pool *pool, struct slice key);
/* It may be opened again if nothing has been written. */
void fan_open(struct pool *pool, struct claim *claim, struct fan *fan, uint32_t worker, uint64_t now);
/* `missed` has a bit for each leg that lacks a write which another has. */
void fan_close(struct pool *pool, struct claim *claim, uint32_t missed, uint64_t now);

/* Whether a write that went to one server, at this time, has been in flight while others fanned out. */
static inline bool fan_has_overtaken(const struct pool *pool, uint64_t sent_at)
{
    return pool->fans_out || sent_at < pool->fanned_out_until;
}

/* Such a write has ended, and copies made meanwhile lack it. */
void fan_outdate_others(struct pool *pool, struct slice key, const struct server *server, uint64_t now);

/* These two need the pool's lock. */

/* A value that was read before a flush_all may be written after it, so no leg is believed. */
void fan_spoil(struct pool *pool, const struct claim *claim, uint64_t now);
/* Keys have moved, so claims may be about to write to servers that no longer keep their keys current. */
void fan_review_claims(struct pool *pool, uint64_t now);
