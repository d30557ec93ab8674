/* Follows a change in the daemon to its end, by asking for the progress document again and again. */
#pragma once

#include "ctl/remote.h"

#define PROGRESS_TIMEOUT_FLAG                                                                    \
    {                                                                                            \
        "timeout", "SECONDS", "How long to wait for a server, or for copying to go on. [300]", 0 \
    }

struct progress {
    const struct arguments *arguments;
    json_t *document; /* the latest; a refresh ends the life of all that is in it */
    uint64_t patience, deadline;
    bool is_shown;
};

struct progress progress_begin(const struct arguments *arguments);
void progress_end(struct progress *progress);
void progress_refresh(struct progress *progress);
/* The same, with each server's "stats" as they are now. A server that does not answer has none. */
void progress_survey(struct progress *progress);

json_t *progress_pools(const struct progress *progress);
json_t *progress_pool(const struct progress *progress, const char *name);
/* By its name or address. NULL if the pool has no such server. */
json_t *progress_server(const json_t *pool, const char *server);
bool progress_is(const json_t *subject, const char *key);
json_int_t progress_number(const json_t *subject, const char *key);

/* A wait is progress_restart(), and then progress_pause() before each new look. The pause shows `doing` on a
 * terminal, with a bar if `pool` is being filled. It returns false once --timeout has passed with no fill. */
void progress_restart(struct progress *progress);
bool progress_pause(struct progress *progress, const json_t *pool, const char *subject, const char *doing);
/* Takes that line off the terminal. */
void progress_hide(struct progress *progress);

/* These wait for an order's outcome. They return NULL, or why it has failed, which the caller frees. */
char *progress_await_drain(struct progress *progress, const char *pool, const char *server);
char *progress_await_return(struct progress *progress, const char *pool, const char *server);
