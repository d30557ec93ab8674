/* A set of 64-bit hashes that takes at most 32 MiB. Once it is full, it takes no more. A zeroed one is empty.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fingerprints {
    uint64_t *slots; /* 0 is a free one */
    size_t size, count;
};

void fingerprints_add(struct fingerprints *set, uint64_t hash);
bool fingerprints_have(const struct fingerprints *set, uint64_t hash);
/* Leaves it empty. */
void fingerprints_free(struct fingerprints *set);
