/* The one table of metrics. /metrics, the figures in /api/v1/status and docs/metrics.md all follow from it.
 * To add one, give a view in snapshot.h the figure, and the table a row. */
#pragma once

#include "ring/counters.h"

enum metric_scope { SCOPE_PROCESS, SCOPE_POOL, SCOPE_SERVER, SCOPE_GROUP };
enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

/* A further label, for a figure that is an array. */
struct dimension {
    const char *label;
    const struct reason *values;
    size_t count;
};

struct metric {
    const char *name;
    enum metric_type type;
    enum metric_scope scope;
    size_t offset; /* in the scope's view */
    const char *help;
    const struct dimension *by;
    bool in_millionths;
    bool may_be_unknown; /* a figure of UINT64_MAX then has no series, and is null in JSON */
    size_t sum_offset;   /* a histogram's, whose figure is LATENCY_BUCKETS counts */
};

/* Ends with a row that has no name. */
extern const struct metric metrics[];
extern const char *const metric_type_names[];

/* What JSON calls it: the name, without its scope's prefix and a counter's suffix. */
struct slice metric_key(const struct metric *metric);
