/* Adds servers' replies to `stats`, `stats items` and `stats slabs` up into one. It does no I/O.
 *
 * A gauge comes from the replies at hand. A counter must never fall, whichever servers answer, so a history
 * keeps each server's last reading, and a total that takes only what has been counted since. */
#pragma once

#include "base/buffer.h"
#include "protocol/stats.h"

#include <stdint.h>

/* One for each pool. Any thread may use it. */
struct stats_history *stats_history_create(void);
void stats_history_free(struct stats_history *history);

struct stats_reading {
    uint64_t server; /* any number that stands for this server alone */
    uint64_t asked_at, answered_at;
    struct slice reply;
};

/* One for each request. */
struct stats_sum *stats_sum_create(struct stats_history *history, enum stats_section section);
void stats_sum_add(struct stats_sum *sum, const struct stats_reading *reading);
/* Appends the STAT lines, with no END. */
void stats_sum_write(const struct stats_sum *sum, struct buffer *out);
void stats_sum_free(struct stats_sum *sum);
