#include "fleet/table.h"

#include "base/memory.h"

#include <stdlib.h>
#include <sys/random.h>
#include <xxhash.h>

void table_init(struct table *table)
{
    *table = (struct table){0};
    TAILQ_INIT(&table->order);
    INVARIANT(getentropy(&table->seed, sizeof table->seed) == 0); /* so that no client can aim at a bucket */
}

static struct entry **bucket_of(const struct table *table, struct slice key)
{
    return &table->buckets[XXH3_64bits_withSeed(key.data, key.length, table->seed) % table->bucket_count];
}

struct entry *table_find(const struct table *table, struct slice key)
{
    struct entry *entry = table->buckets ? *bucket_of(table, key) : NULL;
    while (entry && !slice_equals(entry_key(entry), key))
        entry = entry->next_in_bucket;
    return entry;
}

static void file_entry(struct table *table, struct entry *entry)
{
    struct entry **bucket = bucket_of(table, entry_key(entry));
    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

/* Refiling a large table would hold up traffic, so one that outgrows a small start goes straight to its
 * full size. The kernel provides the pages only as they are used. */
static void make_buckets(struct table *table, size_t capacity)
{
    enum { FEW_BUCKETS = 4096 };
    free(table->buckets);
    table->bucket_count = table->buckets ? MAX(capacity, table->count) : FEW_BUCKETS;
    table->buckets = memory_zeroed(table->bucket_count, sizeof(struct entry *));
    struct entry *entry;
    TAILQ_FOREACH (entry, &table->order, order)
        file_entry(table, entry);
}

struct entry *table_add(struct table *table, struct slice key, size_t capacity)
{
    if (table->count >= 2 * table->bucket_count)
        make_buckets(table, capacity);
    struct entry *entry = memory_zeroed(1, sizeof *entry + key.length);
    entry->generation = ++table->generations;
    entry->key_length = (uint8_t)key.length;
    slice_write(entry->key, key);
    file_entry(table, entry);
    TAILQ_INSERT_TAIL(&table->order, entry, order);
    table->count++;
    table->bytes += sizeof *entry + key.length;
    return entry;
}

void table_remove(struct table *table, struct entry *entry)
{
    INVARIANT(entry->mark_count == 0);
    struct entry **place = bucket_of(table, entry_key(entry));
    while (*place != entry)
        place = &(*place)->next_in_bucket;
    *place = entry->next_in_bucket;
    TAILQ_REMOVE(&table->order, entry, order);
    table->bytes -= sizeof *entry + entry->key_length;
    free(entry);
    if (--table->count == 0) {
        free(table->buckets);
        table->buckets = NULL;
        table->bucket_count = 0;
    }
}

struct entry *table_rotate(struct table *table)
{
    struct entry *entry = TAILQ_FIRST(&table->order);
    TAILQ_REMOVE(&table->order, entry, order);
    TAILQ_INSERT_TAIL(&table->order, entry, order);
    return entry;
}

static size_t index_of(const struct entry *entry, const struct server *server)
{
    size_t i = 0;
    while (i < entry->mark_count && entry->servers[i] != server->id)
        i++;
    return i;
}

enum mark entry_mark(const struct entry *entry, const struct server *server)
{
    size_t i = entry ? index_of(entry, server) : 0;
    return entry && i < entry->mark_count ? entry->marks[i] : MARK_NONE;
}

void entry_set_mark(struct entry *entry, struct server *server, enum mark mark)
{
    size_t i = index_of(entry, server);
    enum mark old = entry_mark(entry, server);
    if (mark != MARK_NONE) {
        INVARIANT(i < ENTRY_MARKS_MAX);
        entry->servers[i] = server->id;
        entry->marks[i] = mark;
        entry->mark_count += old == MARK_NONE;
    } else if (old != MARK_NONE) {
        entry->mark_count--;
        entry->servers[i] = entry->servers[entry->mark_count];
        entry->marks[i] = entry->marks[entry->mark_count];
    }
    server->standing.marks += (mark != MARK_NONE) - (old != MARK_NONE);
    server->standing.copy_marks += (mark == MARK_COPY) - (old == MARK_COPY);
    server->standing.suspect_marks += (mark >= MARK_SUSPECT) - (old >= MARK_SUSPECT);
    server_publish(server);
}
