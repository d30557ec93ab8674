/* A debt says that a server has missed a write of a key, and so may hold an old value of it. Deleting the key
 * there pays the debt. Until then this proxy does not read that key from that server, nor write it there.
 *
 * These are one server's debts. Any thread may note or look up one; only the control thread pays. */
#pragma once

#include "base/macros.h"
#include "base/table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

struct debt {
    struct table_entry in_table;
    STAILQ_ENTRY(debt) in_queue;
    bool renewed; /* it was noted again after it was taken, so the delete under way is too old to pay it */
    uint8_t key_length;
    char key[];
};

struct debts {
    _Atomic size_t count;
    atomic_bool lost; /* one could not be noted, so the rest are of no use either */
    _Atomic size_t bytes;
    pthread_mutex_t lock;
    struct table table;
    STAILQ_HEAD(debt_queue, debt) queue; /* those that are not being paid, oldest first */
};

void debts_init(struct debts *debts);
/* Forgets them all, and returns how many they were. None may be taken. */
size_t debts_clear(struct debts *debts);

/* Returns whether there is one more now. */
bool debts_note(struct debts *debts, struct slice key);
bool debts_look_up(struct debts *debts, struct slice key);

static inline bool debts_has(struct debts *debts, struct slice key)
{
    return debts->count > 0 && debts_look_up(debts, key);
}

/* The oldest debt that is not being paid, or NULL. It stands until debts_settle(), which must follow. */
struct debt *debts_take(struct debts *debts);
/* Returns whether there is one fewer now. */
bool debts_settle(struct debts *debts, struct debt *debt, bool paid);

static inline struct slice debt_key(const struct debt *debt)
{
    return (struct slice){debt->key, debt->key_length};
}
