#include "base/table.h"

#include "base/memory.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum { FIRST_ROUND = 8 };

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    INVARIANT(getentropy(&seed, sizeof seed) == 0);
}

uint64_t table_hash(struct slice key, uint64_t salt)
{
    return XXH3_64bits_withSeed(key.data, key.length, seed + salt);
}

static struct table_entry **bucket_of(const struct table *table, uint64_t hash)
{
    size_t index = hash & (table->round - 1);
    return &table->buckets[index < table->split ? hash & (2 * table->round - 1) : index];
}

static struct table_entry *first_with(struct table_entry *entry, uint64_t hash)
{
    while (entry && entry->hash != hash)
        entry = entry->next;
    return entry;
}

struct table_entry *table_find(const struct table *table, uint64_t hash)
{
    return table->buckets ? first_with(*bucket_of(table, hash), hash) : NULL;
}

struct table_entry *table_find_next(const struct table_entry *entry)
{
    return first_with(entry->next, entry->hash);
}

static void file_entry(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void split_bucket(struct table *table)
{
    if (table->split == 0)
        table->buckets = memory_resize(table->buckets, 2 * table->round, sizeof(struct table_entry *));
    struct table_entry *entry = table->buckets[table->split];
    table->buckets[table->split] = table->buckets[table->round + table->split] = NULL;
    if (++table->split == table->round) {
        table->round *= 2;
        table->split = 0;
    }
    for (struct table_entry *next; entry; entry = next) {
        next = entry->next;
        file_entry(table, entry);
    }
}

void table_add(struct table *table, struct table_entry *entry, uint64_t hash)
{
    if (!table->buckets)
        *table = (struct table){memory_zeroed(FIRST_ROUND, sizeof(struct table_entry *)), 0, FIRST_ROUND, 0};
    if (++table->count > table->round + table->split)
        split_bucket(table);
    entry->hash = hash;
    file_entry(table, entry);
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **place = bucket_of(table, entry->hash);
    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    if (--table->count == 0)
        table_clear(table);
}

void table_clear(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}
