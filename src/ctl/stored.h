/* What a running pool's servers hold under a prefix, as the daemon lists it: each copy once, in order of key.
 * A key's first copy is the one that a client would get, if there is such a one. */
#pragma once

#include "ctl/remote.h"
#include "ctl/sorter.h"

/* clang-format off */
#define STORED_FLAGS REMOTE_FLAG, {"pool", "NAME", "The pool, if the daemon has several.", 0}
/* clang-format on */

struct stored_copy {
    struct listed_item item;
    const char *server_id;
    bool is_first; /* of its key */
    bool is_live;  /* a client could read it */
};

struct stored {
    json_t
        *outcome; /* the listing's last page, with "pool", "servers", "ring_changed", "routes" and "shadow" */
    struct sorter sorter;
    struct listed_item last;
};

/* Follows --control-socket and --prefix. `pool` may be NULL if the daemon has only one. Ends the program if
 * the daemon refuses. `stored` must be zeroed. */
void stored_fetch(struct stored *stored, const struct arguments *arguments, const char *pool, bool only_live);
/* Warns of each route that takes keys with the prefix to another pool. Returns how many they are. */
size_t stored_warn_of_routes(const struct stored *stored);
/* Warns of each server that could not be listed. Returns how many they are: all, or those that are read. */
size_t stored_warn_of_gaps(const struct stored *stored, bool only_live);

MUST_CHECK bool stored_next(struct stored *stored, struct stored_copy *copy);
void stored_rewind(struct stored *stored);
void stored_free(struct stored *stored);

/* A progress bar on standard error, if that is a terminal. It goes when `done` reaches `total`. */
void stored_show_progress(const char *activity, uint64_t done, uint64_t total);
