/* The storage of the trust table: for each key in it, what is known of the servers that may hold it.
 * The rules are in trust.c. The pool's lock guards the table. */
#pragma once

#include "config/config.h"
#include "fleet/server.h"

#include <sys/queue.h>

enum { ENTRY_MARKS_MAX = 3 * REPLICAS_MAX }; /* homes, stand-ins and heirs */

enum __attribute__((packed)) mark {
    MARK_NONE,
    MARK_COPY,      /* a stand-in that holds the latest value, or nothing */
    MARK_CURRENT,   /* a home or an heir that does */
    MARK_SUSPECT,   /* it may hold an older value */
    MARK_SCRUBBING, /* suspect, but a delete is on its way there */
};

struct entry {
    struct entry *next_in_bucket;
    TAILQ_ENTRY(entry) order;
    uint64_t generation; /* a delete's acknowledgement counts only if this is what it was when sent */
    uint64_t scrubbers;  /* a bit for each worker that has queued this generation's deletes */
    uint16_t servers[ENTRY_MARKS_MAX]; /* ids in the pool's roster */
    enum mark marks[ENTRY_MARKS_MAX];
    uint8_t mark_count, key_length;
    char key[];
};

struct table {
    struct entry **buckets; /* NULL while the table is empty */
    size_t bucket_count, count;
    size_t bytes;
    uint64_t seed, generations;
    TAILQ_HEAD(, entry) order;
};

void table_init(struct table *table);
struct entry *table_find(const struct table *table, struct slice key);
/* Adds a key that is not there yet, at the end of the order. `capacity` sizes an empty table. */
struct entry *table_add(struct table *table, struct slice key, size_t capacity);
/* The entry must have no marks left. */
void table_remove(struct table *table, struct entry *entry);
/* Moves the first entry to the end of the order, and returns it. */
struct entry *table_rotate(struct table *table);

enum mark entry_mark(const struct entry *entry, const struct server *server);
/* Also keeps the server's counts of marks. A new mark needs room in the entry. */
void entry_set_mark(struct entry *entry, struct server *server, enum mark mark);

static inline struct slice entry_key(const struct entry *entry)
{
    return (struct slice){entry->key, entry->key_length};
}
