/* A hash table of entries that their owners allocate, each with a `struct table_entry` inside.
 * It grows by linear hashing, one bucket at a time, so no call takes longer as the table gets larger.
 * A zeroed table is empty, and an empty one owns no memory. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

struct table_entry {
    struct table_entry *next;
    uint64_t hash;
};

struct table {
    struct table_entry **buckets;
    size_t count;
    size_t round; /* a power of two: the buckets below `split` have been divided between it and its double */
    size_t split;
};

/* The seed differs in each process, so that no client can aim at a bucket. */
uint64_t table_hash(struct slice key, uint64_t salt);

/* These two walk the entries that have this hash. */
struct table_entry *table_find(const struct table *table, uint64_t hash);
struct table_entry *table_find_next(const struct table_entry *entry);

void table_add(struct table *table, struct table_entry *entry, uint64_t hash);
void table_remove(struct table *table, struct table_entry *entry);
/* Forgets the entries, without touching them. */
void table_clear(struct table *table);
