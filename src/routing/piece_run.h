/* A piece run does one thing to every piece of a split value, a few at a time. Each piece is routed like any
 * other key, so it has its own replicas, debts and marks. */
#pragma once

#include "protocol/pieces.h"
#include "routing/router.h"

enum piece_action { PIECES_STORE, PIECES_FETCH, PIECES_TOUCH, PIECES_DELETE };

struct piece_run {
    /* Its owner sets these. */
    struct router *router;
    struct head head;
    int32_t expiry;     /* the head's, for storing and touching */
    const char *source; /* the value to store */
    char *target;       /* where the fetched value goes, or NULL */

    struct parent parent;
    enum piece_action action;
    void (*done)(struct piece_run *run);
    uint32_t sent, pending;
    bool is_sending;
    bool failed;           /* to store or fetch some piece */
    struct buffer refusal; /* the first error line; its owner frees it */
};

/* `done` is called once, perhaps before this returns. */
void piece_run_start(struct piece_run *run, enum piece_action action, void (*done)(struct piece_run *run));
