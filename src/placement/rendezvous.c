/* Every server draws a 32-bit score for the key, and the highest wins.
 *
 * Servers of unequal weight are compared by cost: -log(score / 2^32) / weight. That is exponentially
 * distributed, so each server has the lowest cost in proportion to its weight. The logarithm is
 * taken in integers, to be the same everywhere. Cost falls strictly as the score rises, so a lookup
 * needs it only for the best server of each weight. */
#include "base/memory.h"
#include "placement/scheme.h"

#include <stdlib.h>

enum { LANES = 8, LOG_TABLE_BITS = 8, LOG_TABLE_SIZE = 1 << LOG_TABLE_BITS, COST_BITS = 26 };

/* The servers of one weight, in the placement's order. Seats that score 0 fill the last block. */
struct tier {
    uint64_t weight;
    uint32_t first, count, blocks;
};

struct rendezvous {
    uint32_t *masks, *multipliers, *ranks; /* by seat */
    struct tier *tiers;
    uint32_t tier_count;
    uint64_t logs[LOG_TABLE_SIZE + 1]; /* log2 from 1 to 2, with 32 binary places */
};

static inline uint32_t score(uint32_t hash, uint32_t mask, uint32_t multiplier)
{
    return (hash ^ mask) * multiplier;
}

/* Squaring a number doubles its logarithm, which shifts the next binary place into view. */
static void fill_logs(uint64_t *logs)
{
    for (uint64_t i = 0; i < LOG_TABLE_SIZE; i++) {
        uint64_t number = (LOG_TABLE_SIZE + i) << (31 - LOG_TABLE_BITS);
        for (int place = 0; place < 32; place++) {
            number = number * number >> 31;
            uint64_t digit = number >> 32;
            logs[i] = logs[i] << 1 | digit;
            number >>= digit;
        }
    }
    logs[LOG_TABLE_SIZE] = UINT64_C(1) << 32;
}

static uint64_t cost(const struct rendezvous *state, uint32_t drawn, uint64_t weight)
{
    const unsigned rest_bits = 32 - LOG_TABLE_BITS;
    uint64_t number = (uint64_t)drawn + 1;
    unsigned whole = 63 - (unsigned)__builtin_clzll(number);
    uint32_t fraction = (uint32_t)(number << (32 - whole));
    const uint64_t *entry = &state->logs[fraction >> rest_bits];
    uint64_t between = (entry[1] - entry[0]) * (fraction % (1U << rest_bits)) >> rest_bits;
    return ((((uint64_t)(32 - whole) << 32) - entry[0] - between) << COST_BITS) / weight;
}

static int compare_weights(const void *left, const void *right, void *context)
{
    const struct placement *placement = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t weight_a = placement->sizes[placement->order[a]],
             weight_b = placement->sizes[placement->order[b]];
    return weight_a < weight_b || (weight_a == weight_b && a < b) ? -1 : 1;
}

static void seat_server(struct rendezvous *state, const struct placement *placement, uint32_t rank)
{
    uint32_t member = placement->order[rank];
    struct tier *tier = &state->tiers[MAX(state->tier_count, 1) - 1];
    if (tier->weight != placement->sizes[member]) {
        uint32_t first = tier->first + tier->blocks * LANES;
        tier = &state->tiers[state->tier_count++];
        *tier = (struct tier){.weight = placement->sizes[member], .first = first};
    }
    uint32_t seat = tier->first + tier->count++;
    uint64_t identity = hash_xxh3(slice_of(placement->labels[member]), 0);
    tier->blocks = howmany(tier->count, LANES);
    state->masks[seat] = (uint32_t)(identity >> 32);
    state->multipliers[seat] = (uint32_t)identity | 1;
    state->ranks[seat] = rank;
}

static void *build(const struct placement *placement)
{
    struct rendezvous *state = memory_zeroed(1, sizeof *state);
    size_t most_seats = (size_t)placement->count * LANES;
    state->masks = memory_aligned(most_seats * sizeof *state->masks);
    state->multipliers = memory_aligned(most_seats * sizeof *state->multipliers);
    state->ranks = memory_zeroed(most_seats, sizeof *state->ranks);
    state->tiers = memory_zeroed(placement->count, sizeof *state->tiers);
    fill_logs(state->logs);

    uint32_t *ranks = memory_zeroed(placement->count, sizeof *ranks);
    for (uint32_t i = 0; i < placement->count; i++)
        ranks[i] = i;
    qsort_r(ranks, placement->count, sizeof *ranks, compare_weights, (void *)placement);
    for (uint32_t i = 0; i < placement->count; i++)
        seat_server(state, placement, ranks[i]);
    free(ranks);
    return state;
}

static void destroy(void *memory)
{
    struct rendezvous *state = memory;
    free(state->masks);
    free(state->multipliers);
    free(state->ranks);
    free(state->tiers);
    free(state);
}

/* Finding the highest score and then its seat, without branches, beats one pass with them. */
static ALWAYS_INLINE uint32_t highest_score(const struct rendezvous *state, const struct tier *tier,
                                            uint32_t hash)
{
    const uint32_t *masks = &state->masks[tier->first], *multipliers = &state->multipliers[tier->first];
    uint32_t highest = 0;
    for (uint32_t seat = 0; seat < tier->blocks * LANES; seat++) {
        uint32_t drawn = score(hash, masks[seat], multipliers[seat]);
        highest = MAX(highest, drawn);
    }
    return highest;
}

static ALWAYS_INLINE uint32_t rank_of(const struct rendezvous *state, const struct tier *tier, uint32_t hash,
                                      uint32_t drawn)
{
    const uint32_t *masks = &state->masks[tier->first], *multipliers = &state->multipliers[tier->first];
    uint32_t first = UINT32_MAX;
    for (uint32_t seat = 0; seat < tier->blocks * LANES; seat++) {
        uint32_t candidate = seat | -(uint32_t)(score(hash, masks[seat], multipliers[seat]) != drawn);
        first = MIN(first, candidate);
    }
    return state->ranks[tier->first + first];
}

VECTORISED static uint32_t best_rank(const struct rendezvous *state, uint32_t hash)
{
    const struct tier *best = state->tiers;
    uint32_t best_score = highest_score(state, best, hash);
    uint64_t best_cost = state->tier_count > 1 ? cost(state, best_score, best->weight) : 0;
    for (const struct tier *tier = best + 1; tier < state->tiers + state->tier_count; tier++) {
        uint32_t drawn = highest_score(state, tier, hash);
        uint64_t drawn_cost = cost(state, drawn, tier->weight);
        bool wins = drawn_cost < best_cost;
        if (drawn_cost == best_cost)
            wins = rank_of(state, tier, hash, drawn) < rank_of(state, best, hash, best_score);
        best = wins ? tier : best;
        best_score = wins ? drawn : best_score;
        best_cost = MIN(best_cost, drawn_cost);
    }
    return rank_of(state, best, hash, best_score);
}

static uint32_t home(const struct placement *placement, struct slice key)
{
    return placement->order[best_rank(placement->state, placement->hash(key))];
}

static void walk_by_score(const struct placement *placement, struct slice key, struct walk *walk)
{
    const struct rendezvous *state = placement->state;
    uint32_t hash = placement->hash(key);
    struct workspace workspace;
    uint64_t *costs = workspace_take(&workspace, placement->count * sizeof *costs);
    for (const struct tier *tier = state->tiers; tier < state->tiers + state->tier_count; tier++) {
        for (uint32_t seat = tier->first; seat < tier->first + tier->count; seat++) {
            uint32_t drawn = score(hash, state->masks[seat], state->multipliers[seat]);
            costs[state->ranks[seat]] = state->tier_count > 1 ? cost(state, drawn, tier->weight) : ~drawn;
        }
    }
    walk_by_cost(walk, placement, costs);
    workspace_release(&workspace);
}

const struct scheme rendezvous_scheme = {
    .name = "rendezvous", .build = build, .free = destroy, .home = home, .walk = walk_by_score};
