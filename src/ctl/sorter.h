/* A sorter puts any number of items in order, by key and then by token, in a few megabytes of memory. The
 * rest waits in unnamed files in $TMPDIR. If those fail, these functions end the program. A zeroed one is
 * empty. */
#pragma once

#include "jobs/spool.h"

enum { SORTER_FAN_IN = 16, SORTER_LEVELS = 12 };

struct sorter {
    struct listed_item *batch;
    size_t count;
    /* Sorted runs. A level that fills is merged into one run of the next. */
    struct sorter_level {
        struct spool runs[SORTER_FAN_IN];
        size_t count;
    } levels[SORTER_LEVELS];
    struct spool sorted;
    uint64_t total;
};

void sorter_add(struct sorter *sorter, const struct listed_item *item);
/* Ends the adding, or starts the taking over again. */
void sorter_rewind(struct sorter *sorter);
/* Returns false at the end. */
MUST_CHECK bool sorter_take(struct sorter *sorter, struct listed_item *item);
void sorter_free(struct sorter *sorter);
