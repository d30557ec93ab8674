#include "routing/key_lock.h"

#include "base/memory.h"
#include "base/table.h"

#include <stdlib.h>

enum { SHARDS = 64, SHARD_SHIFT = 58 };

/* The locks on one key in one scope. It is never empty. */
struct key_line {
    struct table_entry in_table;
    const void *scope;
    TAILQ_HEAD(key_locks, key_lock) locks;
};

/* A zeroed mutex is a valid one on Linux. */
static struct shard {
    alignas(CACHE_LINE) pthread_mutex_t mutex;
    struct table lines;
} shards[SHARDS];

static struct shard *lock_shard(uint64_t hash)
{
    struct shard *shard = &shards[hash >> SHARD_SHIFT];
    pthread_mutex_lock(&shard->mutex);
    return shard;
}

static struct key_line *find(const struct shard *shard, const void *scope, struct slice key, uint64_t hash)
{
    for (struct table_entry *entry = table_find(&shard->lines, hash); entry; entry = table_find_next(entry)) {
        struct key_line *line = CONTAINER_OF(entry, struct key_line, in_table);
        if (line->scope == scope && slice_equals(op_key(TAILQ_FIRST(&line->locks)->op), key))
            return line;
    }
    return NULL;
}

bool key_lock_is_taken(const void *scope, struct slice key)
{
    uint64_t hash = table_hash(key, (uintptr_t)scope);
    struct shard *shard = lock_shard(hash);
    bool taken = find(shard, scope, key, hash) != NULL;
    pthread_mutex_unlock(&shard->mutex);
    return taken;
}

static struct key_lock *first_later_sibling(const struct key_line *line, const struct op *op)
{
    struct key_lock *other;
    if ((uint16_t)(op->sequence + 1) == op->parent->made)
        return NULL;
    TAILQ_FOREACH (other, &line->locks, in_line)
        if (other->op->parent == op->parent && (int16_t)(other->op->sequence - op->sequence) > 0)
            break;
    return other;
}

void key_lock_join(struct key_lock *lock, const void *scope)
{
    uint64_t hash = table_hash(op_key(lock->op), (uintptr_t)scope);
    struct shard *shard = lock_shard(hash);
    struct key_line *line = find(shard, scope, op_key(lock->op), hash);
    if (!line) {
        line = memory_allocate(sizeof *line);
        line->scope = scope;
        TAILQ_INIT(&line->locks);
        table_add(&shard->lines, &line->in_table, hash);
    }
    struct key_lock *later = first_later_sibling(line, lock->op);
    if (later)
        TAILQ_INSERT_BEFORE(later, lock, in_line);
    else
        TAILQ_INSERT_TAIL(&line->locks, lock, in_line);
    lock->line = line;
    lock->waiting = false;
    pthread_mutex_unlock(&shard->mutex);
}

bool key_lock_is_first(struct key_lock *lock)
{
    struct shard *shard = lock_shard(lock->line->in_table.hash);
    bool first = TAILQ_FIRST(&lock->line->locks) == lock;
    lock->waiting = !first;
    pthread_mutex_unlock(&shard->mutex);
    return first;
}

void key_lock_leave(struct key_lock *lock)
{
    struct key_line *line = lock->line;
    struct shard *shard = lock_shard(line->in_table.hash);
    TAILQ_REMOVE(&line->locks, lock, in_line);
    struct key_lock *next = TAILQ_FIRST(&line->locks);
    if (!next) {
        table_remove(&shard->lines, &line->in_table);
        free(line);
    } else if (next->waiting) {
        next->waiting = false;
        worker_post(next->worker, next->granted);
    }
    pthread_mutex_unlock(&shard->mutex);
}
