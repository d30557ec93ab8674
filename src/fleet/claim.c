#include "fleet/claim.h"

#include "base/memory.h"

#include <stdlib.h>
#include <xxhash.h>

/* There are only as many claims as writes in flight. */
enum { BUCKETS = 8192 };

static uint32_t bucket_of(const struct claims *claims, struct slice key)
{
    return XXH3_64bits_withSeed(key.data, key.length, (uintptr_t)claims->buckets) % BUCKETS;
}

static struct claim **place_of(const struct claims *claims, uint32_t bucket, struct slice key)
{
    struct claim **place = &claims->buckets[bucket];
    while (*place && !slice_equals((*place)->key, key))
        place = &(*place)->next_in_bucket;
    return place;
}

bool claims_has(const struct claims *claims, struct slice key)
{
    return claims->count > 0 && *place_of(claims, bucket_of(claims, key), key);
}

bool claims_add(struct claims *claims, struct claim *claim)
{
    if (!claims->buckets)
        claims->buckets = memory_zeroed(BUCKETS, sizeof(struct claim *));
    claims->count++;
    claim->number = ++claims->made;
    claim->legs.count = 0;
    claim->bucket = bucket_of(claims, claim->key);
    claim->next_in_bucket = claim->next_waiting = NULL;
    struct claim **place = place_of(claims, claim->bucket, claim->key), *holder = *place;
    if (holder)
        holder->last_waiting->next_waiting = claim;
    else
        *place = claim;
    (*place)->last_waiting = claim;
    return !holder;
}

void claim_set_legs(struct claim *claim, const struct lineup *legs)
{
    for (uint32_t i = 0; i < legs->count; i++)
        server_retain(legs->servers[i])->claims++;
    for (uint32_t i = 0; i < claim->legs.count; i++) {
        claim->legs.servers[i]->claims--;
        server_release(claim->legs.servers[i]);
    }
    claim->legs = *legs;
}

void claims_remove(struct claims *claims, struct claim *claim)
{
    struct claim **place = place_of(claims, claim->bucket, claim->key), *next = claim->next_waiting;
    INVARIANT(*place == claim);
    claims->count--;
    claim_set_legs(claim, &(struct lineup){0});
    *place = next ? next : claim->next_in_bucket;
    if (next) {
        next->next_in_bucket = claim->next_in_bucket;
        next->last_waiting = claim->last_waiting;
        next->granted(next);
    }
}

struct claim *claims_next(const struct claims *claims, const struct claim *previous)
{
    if (previous && previous->next_in_bucket)
        return previous->next_in_bucket;
    for (uint32_t bucket = previous ? previous->bucket + 1 : 0; claims->count > 0 && bucket < BUCKETS;
         bucket++)
        if (claims->buckets[bucket])
            return claims->buckets[bucket];
    return NULL;
}

void claims_free(struct claims *claims)
{
    free(claims->buckets);
}
