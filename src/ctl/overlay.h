/* Chord and Kademlia as peer-to-peer networks would run them: each server knows only its own finger
 * tables or k-buckets, one set for each of its identifiers, and passes a lookup on. The proxy knows
 * the whole fleet and has no use for this. */
#pragma once

#include "ctl/blueprint.h"
#include "placement/circle.h"

enum { OVERLAY_BUCKET_SIZE = 20 };

struct overlay {
    const struct blueprint *blueprint;
    const struct circle *circle;
    uint32_t *points; /* grouped by server */
    uint32_t *firsts; /* where each server's begin, and where the last one's end */
};

struct hop {
    uint32_t server;
    uint32_t identifier; /* of the server's own, the one that it routes from, or that owns the key */
    uint32_t distance;   /* between that and the key */
    enum { HOP_START, HOP_FINGER, HOP_SUCCESSOR, HOP_BUCKET, HOP_SAME_IDENTIFIER } via;
    uint32_t entry;   /* the number of the previous server's finger or bucket */
    uint32_t skipped; /* contacts that the previous server passed over because they are down */
};

/* The blueprint's distribution is chord or kademlia. */
struct overlay overlay_create(const struct blueprint *blueprint);
void overlay_free(struct overlay *overlay);

/* The route from a live server to the key's owner, both included. The caller frees it. */
struct hop *overlay_route(const struct overlay *overlay, uint32_t start, struct slice key, size_t *length);
