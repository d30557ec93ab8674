/* The schemes that number the servers and compute a number from the key: modula, jump, furc and
 * random. They give no order beyond the home, so stand-ins are drawn by a second hash, by weight. */
#include "base/clock.h"
#include "base/memory.h"
#include "placement/scheme.h"

#include <endian.h>
#include <stdlib.h>

enum { LEAST_DRAWS = 32, FURC_TRIES = 32, FURC_STRIDE = 23, FURC_DEPTH_MAX = 14 };

#define FURC_SEED UINT64_C(4193360111)

_Static_assert(PLACEMENT_MEMBERS_MAX <= 1 << FURC_DEPTH_MAX, "furc_bits must hold the deepest search");

/* Each server has as many slots in a row as its size. */
struct slots {
    uint64_t seed;
    uint32_t total;
    uint32_t ends[]; /* by rank */
};

static void *build(const struct placement *placement)
{
    struct slots *slots = memory_zeroed(1, sizeof *slots + placement->count * sizeof *slots->ends);
    slots->seed = placement->hash_seed.length > 0 ? hash_xxh3(placement->hash_seed, 0) : 0;
    for (uint32_t rank = 0; rank < placement->count; rank++)
        slots->ends[rank] = slots->total += (uint32_t)placement->sizes[placement->order[rank]];
    return slots;
}

static uint32_t owner_of(const struct placement *placement, uint32_t number)
{
    const struct slots *slots = placement->state;
    uint32_t slot = number % slots->total, rank = 0;
    if (slots->total == placement->count)
        return placement->order[slot];
    for (uint32_t span = placement->count; span > 1; span -= span / 2)
        rank += slots->ends[rank + span / 2 - 1] <= slot ? span / 2 : 0;
    return placement->order[rank];
}

static void draw_stand_ins(const struct placement *placement, uint64_t seed, struct walk *walk)
{
    for (uint32_t draw = 0; draw < LEAST_DRAWS + placement->count; draw++)
        if (walk_offer(walk, owner_of(placement, (uint32_t)hash_number(draw, seed))))
            return;
}

static void walk_by_second_hash(const struct placement *placement, struct slice key, struct walk *walk)
{
    if (!walk_offer(walk, placement->scheme->home(placement, key)))
        draw_stand_ins(placement, hash_xxh3(key, 0), walk);
}

static uint32_t modula_home(const struct placement *placement, struct slice key)
{
    uint32_t hash = placement->hash(key);
    return owner_of(placement, hash == 0 && placement->recipe->hash_is_never_zero ? 1 : hash);
}

static void modula_shares(const struct placement *placement, double *shares)
{
    const struct slots *slots = placement->state;
    uint64_t range = hash_range(placement->key_hash), rest = range % slots->total, start = 0;
    for (uint32_t rank = 0; rank < placement->count; start = slots->ends[rank++]) {
        uint64_t end = slots->ends[rank];
        uint64_t hashes = (end - start) * (range / slots->total) + MIN(end, rest) - MIN(start, rest);
        shares[placement->order[rank]] = (double)hashes / (double)range;
    }
}

/* Lamping and Veach's jump hash. Its division and product are exactly rounded on every CPU. */
static uint32_t jump(uint64_t hash, uint32_t count)
{
    uint64_t slot = 0;
    for (uint64_t next = 0; next < count;) {
        slot = next;
        hash = hash * UINT64_C(2862933555777941757) + 1;
        double stride = 0x1p31 / (double)((hash >> 33) + 1);
        next = (uint64_t)(double)((double)(slot + 1) * stride);
    }
    return (uint32_t)slot;
}

static uint32_t jump_home(const struct placement *placement, struct slice key)
{
    const struct slots *slots = placement->state;
    return placement->order[jump(hash_xxh3(key, slots->seed), placement->count)];
}

/* Grafana's clients weight a server by listing it several times. */
static uint32_t jump_xxh64_home(const struct placement *placement, struct slice key)
{
    const struct slots *slots = placement->state;
    return owner_of(placement, jump(hash_xxh64(key), slots->total));
}

/* An endless string of bits, in which each word is the hash of the one before. */
struct furc_bits {
    uint32_t count;
    uint64_t words[(FURC_TRIES + 1) * FURC_STRIDE * FURC_DEPTH_MAX / 64 + 1];
};

static uint32_t furc_bit(struct furc_bits *bits, uint32_t index)
{
    for (; bits->count <= index / 64; bits->count++) {
        uint64_t previous = htole64(bits->words[bits->count - 1]);
        bits->words[bits->count] =
            hash_murmur64((struct slice){(char *)&previous, sizeof previous}, FURC_SEED);
    }
    return bits->words[index / 64] >> index % 64 & 1;
}

static uint32_t furc(uint64_t hash, uint32_t count)
{
    struct furc_bits bits;
    bits.count = 1;
    bits.words[0] = hash;
    uint32_t depth = count > 1 ? 32 - (uint32_t)__builtin_clz(count - 1) : 0, at = depth;
    for (int try = 0; try < FURC_TRIES; try++) {
        while (depth > 0 && !furc_bit(&bits, at))
            at = --depth;
        if (depth == 0)
            break;
        uint32_t rank = 1;
        for (uint32_t place = 1; place < depth; place++)
            rank = rank << 1 | furc_bit(&bits, at + FURC_STRIDE * place);
        at += FURC_STRIDE * depth;
        if (rank < count)
            return rank;
    }
    return 0;
}

/* mcrouter's ch3, in which the seed is a salt after the key. */
static uint32_t furc_home(const struct placement *placement, struct slice key)
{
    struct workspace workspace;
    char *salted = workspace_take(&workspace, key.length + placement->hash_seed.length);
    char *end = slice_write(slice_write(salted, key), placement->hash_seed);
    uint64_t hash = hash_murmur64(slice_between(salted, end), FURC_SEED);
    workspace_release(&workspace);
    return placement->order[furc(hash, placement->count)];
}

static uint64_t random_number(void)
{
    static _Thread_local uint64_t seed, counter;
    if (counter == 0)
        seed = hash_number((uintptr_t)&seed, clock_now());
    return hash_number(counter++, seed);
}

static uint32_t random_home(const struct placement *placement, struct slice key)
{
    (void)key;
    return owner_of(placement, (uint32_t)random_number());
}

static void walk_at_random(const struct placement *placement, struct slice key, struct walk *walk)
{
    (void)key;
    draw_stand_ins(placement, random_number(), walk);
}

#define SLOTS .build = build, .free = free, .positional = true

const struct scheme modula_scheme = {
    .name = "modula", SLOTS, .home = modula_home, .walk = walk_by_second_hash, .shares = modula_shares};
const struct scheme jump_scheme = {.name = "jump", SLOTS, .home = jump_home, .walk = walk_by_second_hash};
const struct scheme jump_xxh64_scheme = {
    .name = "jump_xxh64", SLOTS, .home = jump_xxh64_home, .walk = walk_by_second_hash};
const struct scheme furc_scheme = {.name = "furc", SLOTS, .home = furc_home, .walk = walk_by_second_hash};
const struct scheme random_scheme = {.name = "random", SLOTS, .home = random_home, .walk = walk_at_random};
