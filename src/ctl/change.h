/* Rates and percentiles, from the difference between two of the daemon's documents. */
#pragma once

#include <jansson.h>

/* One pool, server, group or daemon at two moments. `before` is NULL for one that is new. */
struct change {
    const json_t *before, *after;
    double seconds;
};

struct change change_of_member(struct change parent, const char *list, size_t index);
/* A counter's growth per second. */
double change_rate(struct change change, const char *key);
/* The same for the count of its latencies. */
double change_answer_rate(struct change change);
/* These are NaN if nothing happened meanwhile. `bounds` are the status's `latency_bounds`. */
double change_hit_ratio(struct change change);
double change_quantile(struct change subject, const json_t *bounds, double fraction);
