#include "jobs/fingerprints.h"

#include "base/memory.h"

#include <stdlib.h>

enum { SLOTS_LEAST = 1 << 10, SLOTS_MOST = 1 << 22 };

static uint64_t *slot_for(const struct fingerprints *set, uint64_t hash)
{
    size_t i = hash & (set->size - 1);
    while (set->slots[i] != 0 && set->slots[i] != hash)
        i = (i + 1) & (set->size - 1);
    return &set->slots[i];
}

static void grow(struct fingerprints *set)
{
    struct fingerprints former = *set;
    set->size = former.size > 0 ? 2 * former.size : SLOTS_LEAST;
    set->slots = memory_zeroed(set->size, sizeof *set->slots);
    for (size_t i = 0; i < former.size; i++)
        if (former.slots[i] != 0)
            *slot_for(set, former.slots[i]) = former.slots[i];
    free(former.slots);
}

void fingerprints_add(struct fingerprints *set, uint64_t hash)
{
    if (set->count >= set->size / 4 * 3) {
        if (set->size == SLOTS_MOST)
            return;
        grow(set);
    }
    uint64_t *slot = slot_for(set, hash);
    set->count += *slot != hash;
    *slot = hash;
}

bool fingerprints_have(const struct fingerprints *set, uint64_t hash)
{
    return set->size > 0 && *slot_for(set, hash) != 0;
}

void fingerprints_free(struct fingerprints *set)
{
    free(set->slots);
    *set = (struct fingerprints){0};
}
