/* A key lock lets the ops on one key go one at a time, in the order in which they came. Its scope says whose
 * ops wait for each other: one parent's, so that they keep their order, or a whole fleet's, so that replicas
 * get their writes in the same order from all workers. */
#pragma once

#include "backend/worker.h"

struct key_lock {
    const struct op *op;
    struct worker *worker;
    struct task granted; /* posted to the worker when a lock that had to wait is first in line */

    struct key_line *line;
    TAILQ_ENTRY(key_lock) in_line;
    bool waiting;
};

/* Joins the line. An op that has come back from a server goes ahead of its parent's later ones. */
void key_lock_join(struct key_lock *lock, const void *scope);
/* Whether it is first in line. If not, `granted` follows. Ask before each attempt, since an op can lose its
 * place. */
MUST_CHECK bool key_lock_is_first(struct key_lock *lock);
void key_lock_leave(struct key_lock *lock);

bool key_lock_is_taken(const void *scope, struct slice key);
