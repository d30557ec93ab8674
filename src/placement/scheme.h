/* The inside of a placement. A scheme is one mechanism for turning a key into an order of servers.
 * It is given only the part of the key that is hashed, and never writes after it has been built. */
#pragma once

#include "placement/hash.h"
#include "placement/placement.h"
#include "placement/recipe.h"

struct placement {
    const struct scheme *scheme;
    void *state; /* the scheme's own */
    hash_function *hash;
    uint32_t count;
    bool hashes_whole_keys;
    bool hash_stop; /* by the setting: mcrouter's own is part of its tag rule */

    const struct recipe *recipe;
    enum key_hash key_hash;
    enum key_type key_type;
    struct slice hash_tag, unhashed_prefix, hash_seed; /* copies; empty where the config has none */

    char **labels;   /* by member */
    uint64_t *sizes; /* by member, as the recipe's size rule gives them */
    uint32_t *order; /* the members, as the recipe's order rule sorts them */
};

/* One key's pass over the servers. */
struct walk {
    placement_accept *accept;
    void *context;
    uint32_t left;   /* servers not yet offered */
    uint32_t chosen; /* or PLACEMENT_NONE */
    uint64_t offered[PLACEMENT_MEMBERS_MAX / 64 + 1];
};

/* Runs the scheme's walk, as placement_first() does. A NULL `accept` takes the first offer. */
uint32_t walk_run(const struct placement *placement, struct slice key, placement_accept *accept,
                  void *context);

/* Offers the member unless it has been offered before. Returns true when the walk is over. */
bool walk_offer(struct walk *walk, uint32_t member);

/* Offers the members from the lowest cost up. `costs` follows the placement's order, and is spoilt. */
void walk_by_cost(struct walk *walk, const struct placement *placement, uint64_t *costs);

struct scheme {
    const char *name;
    void *(*build)(const struct placement *placement);
    void (*free)(void *state);
    uint32_t (*home)(const struct placement *placement, struct slice key);
    /* Where the keys with this hash fall among the points. NULL where that is the hash itself. */
    uint32_t (*position_of)(uint32_t hash);
    /* The home of the keys that fall there. Only for schemes with points. */
    uint32_t (*owner_at)(const struct placement *placement, uint32_t position);
    /* Optional, where a key's position is its hash: replaces each of several with its owner. */
    void (*owners_at)(const struct placement *placement, uint32_t *positions, size_t count);
    /* Offers the home first. Any servers that it leaves out are offered after it returns. */
    void (*walk)(const struct placement *placement, struct slice key, struct walk *walk);
    /* Adds to zeroed shares. NULL where they are in proportion to the sizes. */
    void (*shares)(const struct placement *placement, double *shares);
    bool positional; /* a key's home follows from the servers' order, and not from their labels */
};

extern const struct scheme circle_scheme, bucket_scheme, kademlia_scheme, rendezvous_scheme,
    pymemcache_scheme;
extern const struct scheme modula_scheme, jump_scheme, jump_xxh64_scheme, furc_scheme, random_scheme;

/* Room for one lookup: on the stack for the usual keys and fleets, and on the heap beyond them. */
struct workspace {
    void *heap;
    uint64_t stack[512];
};

void *workspace_take(struct workspace *workspace, size_t size);
void workspace_release(struct workspace *workspace);
