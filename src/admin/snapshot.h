/* A snapshot is the daemon's state at one moment, copied so that it can be written out with no lock held.
 * It is the control thread's, and must be freed before that thread returns to its loop.
 * Every figure is a uint64_t, in millionths where it has a fraction, so that tables can name it by offset. */
#pragma once

#include "control/daemon.h"

#define MILLION UINT64_C(1000000)

struct server_view {
    const struct server *server; /* for what only the control thread changes */
    char name[SERVER_NAME_SIZE + sizeof " ()" + ADDRESS_TEXT_SIZE]; /* no other in the pool has the same */
    struct health health;
    struct standing standing;
    struct server_counters counters;
    uint64_t up, drained, warming, weight, share, queued, links, replies, suspect_keys;
};

struct pool_view {
    const struct pool *pool; /* likewise */
    struct pool_counters counters;
    struct pool_totals totals;
    uint64_t clients, servers_up, trust_keys, trust_capacity, trust_bytes;
    uint64_t replicas, warming, warm_up_progress;
    struct pool_event events[POOL_EVENTS_MAX]; /* the latest first */
    size_t event_count;
    struct server_view *servers;
    uint64_t server_count;
};

struct snapshot {
    const struct daemon *daemon;
    uint64_t now; /* as clock_now() gives it */
    uint64_t running, ready, started_at, workers, cpu_time, resident_bytes;
    uint64_t buffer_bytes, buffer_limit, clients, descriptor_limit;
    uint64_t reloads[2]; /* succeeded, and failed */
    uint64_t reload_succeeded, reloaded_at;
    uint64_t dropped_log_lines;
    struct pool_view *pools;
    uint32_t pool_count;
};

struct snapshot snapshot_take(const struct daemon *daemon);
void snapshot_free(struct snapshot *snapshot);

/* The figure that lies `offset` bytes into a snapshot or a view, or the `index`th of an array there. */
uint64_t snapshot_figure(const void *view, size_t offset, size_t index);

/* Whether every pool can serve. If not, appends the reason to `why`. */
bool snapshot_is_ready(const struct daemon *daemon, struct buffer *why);
