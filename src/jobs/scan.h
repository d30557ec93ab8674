/* A scan lists one server's keys, on a thread and a blocking connection of its own, so that no pool waits for
 * another's. The server stalls while its listing waits to be read, so the items that are wanted are first
 * spooled at full speed, and only then handed to the control thread. */
#pragma once

#include "jobs/spool.h"
#include "ring/marks.h"
#include "ring/server.h"
#include "ring/view.h"

/* What the scan's thread may look at. None of it changes. */
struct scan_filter {
    bool (*wants)(const struct scan_filter *filter, struct slice key, uint64_t token); /* NULL for all */
    const void *context;
    bool wants_only_one;
    bool wants_unnameable;    /* keys that no command can name */
    char prefix[KEY_MAX + 1]; /* of the keys that are wanted; it may be empty */
    struct view view;
    uint64_t self, server_id;
    struct marks marks;
    uint64_t clean_through;
};

struct scan_progress {
    enum { SCAN_RUNNING, SCAN_ENDED, SCAN_FAILED } state; /* it has ended only once all has been taken */
    uint64_t passed_over;                                 /* items that were not wanted */
    const char *error;
};

struct scan;

/* Copies the filter. The proxy's own items are never wanted. */
struct scan *scan_start(struct server *server, struct config *config, const struct pool_config *settings,
                        const char *spool_directory, const struct scan_filter *filter);
/* Returns false if no item is ready. */
MUST_CHECK bool scan_take(struct scan *scan, struct listed_item *item);
struct scan_progress scan_progress(struct scan *scan);
/* Ends it at any point. */
void scan_free(struct scan *scan);
