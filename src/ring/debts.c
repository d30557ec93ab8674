#include "ring/debts.h"

#include "base/memory.h"

#include <stdlib.h>

static size_t size_for(size_t key_length)
{
    return offsetof(struct debt, key) + key_length;
}

void debts_init(struct debts *debts)
{
    *debts = (struct debts){.lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&debts->queue);
}

/* Freeing a million takes a while, so it is done outside the lock. */
size_t debts_clear(struct debts *debts)
{
    pthread_mutex_lock(&debts->lock);
    struct debt *debt = STAILQ_FIRST(&debts->queue);
    struct table table = debts->table;
    debts->table = (struct table){0};
    STAILQ_INIT(&debts->queue);
    debts->count = debts->bytes = 0;
    pthread_mutex_unlock(&debts->lock);
    for (struct debt *next; debt; debt = next) {
        next = STAILQ_NEXT(debt, in_queue);
        free(debt);
    }
    size_t count = table.count;
    table_clear(&table);
    return count;
}

static struct debt *find(const struct debts *debts, struct slice key, uint64_t hash)
{
    struct table_entry *entry = table_find(&debts->table, hash);
    while (entry && !slice_equals(debt_key(CONTAINER_OF(entry, struct debt, in_table)), key))
        entry = table_find_next(entry);
    return entry ? CONTAINER_OF(entry, struct debt, in_table) : NULL;
}

bool debts_note(struct debts *debts, struct slice key)
{
    uint64_t hash = table_hash(key, 0);
    pthread_mutex_lock(&debts->lock);
    struct debt *debt = find(debts, key, hash);
    bool is_new = !debt;
    if (is_new) {
        debt = memory_allocate(MAX(size_for(key.length), sizeof *debt));
        debt->key_length = (uint8_t)key.length;
        slice_write(debt->key, key);
        table_add(&debts->table, &debt->in_table, hash);
        STAILQ_INSERT_TAIL(&debts->queue, debt, in_queue);
        debts->count++;
        debts->bytes += size_for(key.length);
    }
    debt->renewed = true;
    pthread_mutex_unlock(&debts->lock);
    return is_new;
}

bool debts_look_up(struct debts *debts, struct slice key)
{
    uint64_t hash = table_hash(key, 0);
    pthread_mutex_lock(&debts->lock);
    bool found = find(debts, key, hash) != NULL;
    pthread_mutex_unlock(&debts->lock);
    return found;
}

struct debt *debts_take(struct debts *debts)
{
    pthread_mutex_lock(&debts->lock);
    struct debt *debt = STAILQ_FIRST(&debts->queue);
    if (debt) {
        STAILQ_REMOVE_HEAD(&debts->queue, in_queue);
        debt->renewed = false;
    }
    pthread_mutex_unlock(&debts->lock);
    return debt;
}

bool debts_settle(struct debts *debts, struct debt *debt, bool paid)
{
    pthread_mutex_lock(&debts->lock);
    bool ends = paid && !debt->renewed;
    if (ends) {
        table_remove(&debts->table, &debt->in_table);
        debts->count--;
        debts->bytes -= size_for(debt->key_length);
    } else {
        STAILQ_INSERT_TAIL(&debts->queue, debt, in_queue);
    }
    pthread_mutex_unlock(&debts->lock);
    if (ends)
        free(debt);
    return ends;
}
