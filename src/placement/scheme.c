#include "placement/scheme.h"

#include "base/memory.h"

#include <stdlib.h>

/* How many servers walk_by_cost() picks by scanning, before sorting the rest becomes cheaper. */
enum { SCANS_BEFORE_SORTING = 8 };

uint32_t walk_run(const struct placement *placement, struct slice key, placement_accept *accept,
                  void *context)
{
    struct walk walk; /* no initialiser, which would clear the bits of the largest fleet */
    walk.accept = accept;
    walk.context = context;
    walk.left = placement->count;
    walk.chosen = PLACEMENT_NONE;
    memset(walk.offered, 0, howmany(placement->count, 64) * sizeof *walk.offered);

    placement->scheme->walk(placement, key, &walk);
    if (walk.left > 0) {
        uint64_t start = hash_xxh3(key, 0) % placement->count;
        for (uint32_t i = 0; walk.left > 0; i++)
            walk_offer(&walk, placement->order[(start + i) % placement->count]);
    }
    return walk.chosen;
}

bool walk_offer(struct walk *walk, uint32_t member)
{
    uint64_t *word = &walk->offered[member / 64], bit = UINT64_C(1) << member % 64;
    if (*word & bit)
        return false;
    *word |= bit;
    if (!walk->accept || walk->accept(walk->context, member)) {
        walk->chosen = member;
        walk->left = 0;
        return true;
    }
    return --walk->left == 0;
}

static int compare_costs(const void *left, const void *right, void *context)
{
    const uint64_t *costs = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return costs[a] < costs[b] || (costs[a] == costs[b] && a < b) ? -1 : 1;
}

void walk_by_cost(struct walk *walk, const struct placement *placement, uint64_t *costs)
{
    for (int scan = 0; scan < SCANS_BEFORE_SORTING; scan++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < placement->count; i++)
            best = costs[i] < costs[best] ? i : best;
        if (walk_offer(walk, placement->order[best]))
            return;
        costs[best] = UINT64_MAX;
    }
    struct workspace workspace;
    uint32_t *ranks = workspace_take(&workspace, placement->count * sizeof *ranks);
    for (uint32_t i = 0; i < placement->count; i++)
        ranks[i] = i;
    qsort_r(ranks, placement->count, sizeof *ranks, compare_costs, costs);
    for (uint32_t i = 0; i < placement->count && walk->left > 0; i++)
        walk_offer(walk, placement->order[ranks[i]]);
    workspace_release(&workspace);
}

void *workspace_take(struct workspace *workspace, size_t size)
{
    workspace->heap = size > sizeof workspace->stack ? memory_allocate(size) : NULL;
    return workspace->heap ? workspace->heap : workspace->stack;
}

void workspace_release(struct workspace *workspace)
{
    free(workspace->heap);
}
