/* A key belongs to the identifier at the least XOR distance from its hash. The identifiers are the
 * points of a circle, and a binary trie over them finds the nearest: at each fork, follow the key's
 * own bit. Bits on which all identifiers below a fork agree cannot change the order, and are skipped. */
#include "base/memory.h"
#include "placement/circle.h"
#include "placement/scheme.h"

#include <stdlib.h>

/* A reference is a fork's index, or this flag and the first of some points that coincide. */
#define LEAF (UINT32_C(1) << 31)

enum { DEPTH_MAX = 33 };

struct fork {
    uint32_t bit;
    uint32_t sides[2];
};

struct trie {
    struct circle circle; /* first, for placement_circle() */
    struct fork *forks;
    uint32_t root;
};

static void grow(struct trie *trie)
{
    struct span {
        uint32_t first, last, *reference;
    } pending[DEPTH_MAX] = {{0, trie->circle.count - 1, &trie->root}};
    const uint32_t *identifiers = trie->circle.positions;
    for (uint32_t depth = 1, fork_count = 0; depth > 0;) {
        struct span span = pending[--depth];
        uint32_t differing = identifiers[span.first] ^ identifiers[span.last];
        if (differing == 0) {
            *span.reference = LEAF | span.first;
            continue;
        }
        struct fork *fork = &trie->forks[fork_count];
        *span.reference = fork_count++;
        fork->bit = UINT32_C(1) << (31 - __builtin_clz(differing));
        uint32_t split = circle_successor(&trie->circle, identifiers[span.last] & ~(fork->bit - 1));
        pending[depth++] = (struct span){split, span.last, &fork->sides[1]};
        pending[depth++] = (struct span){span.first, split - 1, &fork->sides[0]};
    }
}

static void *build(const struct placement *placement)
{
    struct trie *trie = memory_allocate(sizeof *trie);
    circle_build(&trie->circle, placement);
    trie->forks = memory_zeroed(trie->circle.count, sizeof *trie->forks);
    grow(trie);
    return trie;
}

static void destroy(void *state)
{
    struct trie *trie = state;
    circle_free(&trie->circle);
    free(trie->forks);
    free(trie);
}

static uint32_t owner_at(const struct placement *placement, uint32_t hash)
{
    const struct trie *trie = placement->state;
    uint32_t at = trie->root;
    while (!(at & LEAF))
        at = trie->forks[at].sides[(hash & trie->forks[at].bit) != 0];
    return trie->circle.owners[at & ~LEAF];
}

static uint32_t home(const struct placement *placement, struct slice key)
{
    return owner_at(placement, placement->hash(key));
}

static void walk_outwards(const struct placement *placement, struct slice key, struct walk *walk)
{
    const struct trie *trie = placement->state;
    const struct circle *circle = &trie->circle;
    uint32_t hash = placement->hash(key), farther[DEPTH_MAX] = {trie->root};
    for (uint32_t depth = 1; depth > 0;) {
        uint32_t at = farther[--depth];
        while (!(at & LEAF)) {
            bool side = hash & trie->forks[at].bit;
            farther[depth++] = trie->forks[at].sides[!side];
            at = trie->forks[at].sides[side];
        }
        uint32_t first = at & ~LEAF;
        for (uint32_t i = first; i < circle->count && circle->positions[i] == circle->positions[first]; i++)
            if (walk_offer(walk, circle->owners[i]))
                return;
    }
}

/* Each fork halves the keys that reach it, unless its bit is one that the hash never sets. */
static void measure_leaves(const struct placement *placement, double *shares)
{
    const struct trie *trie = placement->state;
    struct branch {
        uint32_t at;
        double share;
    } pending[DEPTH_MAX] = {{trie->root, 1}};
    for (uint32_t depth = 1; depth > 0;) {
        struct branch branch = pending[--depth];
        if (branch.at & LEAF) {
            shares[trie->circle.owners[branch.at & ~LEAF]] += branch.share;
            continue;
        }
        const struct fork *fork = &trie->forks[branch.at];
        double ones = fork->bit < hash_range(placement->key_hash) ? branch.share / 2 : 0;
        pending[depth++] = (struct branch){fork->sides[0], branch.share - ones};
        pending[depth++] = (struct branch){fork->sides[1], ones};
    }
}

const struct scheme kademlia_scheme = {.name = "kademlia",
                                       .build = build,
                                       .free = destroy,
                                       .home = home,
                                       .owner_at = owner_at,
                                       .walk = walk_outwards,
                                       .shares = measure_leaves};
