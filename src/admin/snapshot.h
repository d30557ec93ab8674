/* A snapshot is the daemon's state at one moment, with the workers' counters added up.
 * It is the control thread's, and must be freed before that thread returns to its loop.
 * Every figure is a uint64_t, in millionths where it has a fraction, so that tables can name it by offset. */
#pragma once

#include "daemon/daemon.h"
#include "jobs/cluster.h"

#define MILLION UINT64_C(1000000)

struct server_figures {
    const struct node *node;
    char name[SERVER_NAME_SIZE + sizeof " ()" + ADDRESS_TEXT_SIZE]; /* no other in the pool has the same */
    const char *reason;                                             /* why it is out of service, or NULL */
    const char *cold_because, *awaits_flush, *awaits_sweep;         /* reasons too, or NULL */
    const char *change;        /* "joining", "leaving", "draining" or NULL */
    const char *short_because; /* why its keys lack a copy, or NULL */
    struct server_counters counters;
    struct usage_figures usage;
    uint64_t up, drained, warming, cold, marked, lacks_tokens;
    uint64_t joining, slow, disputed, short_of_copies;
    uint64_t ejections, weight, share, queued, connections, replies, debts;
};

struct pool_figures {
    const struct service *service;
    const struct pool_config *settings;
    struct listener_counters listener;
    struct pool_counters counters;
    struct fleet_totals totals;
    uint64_t clients, servers_up, debts, debt_limit, debt_bytes;
    uint64_t other_proxies, held_still;
    uint64_t replicas, warming, warm_up_progress, last_fill_incomplete;
    uint64_t missing_copies, short_servers;
    uint64_t routes_only, has_lease;
    uint64_t clustered, leading, etcd_unreachable, leaderless, config_differs, disputed_servers, change_wait;
    struct server_figures *servers;
    uint64_t server_count;
    struct group_figures *groups;
    size_t group_count;
};

struct snapshot {
    const struct daemon *daemon;
    uint64_t now; /* as clock_now() gives it */
    uint64_t running, ready, started_at, workers, cpu_time, resident_bytes;
    uint64_t buffer_bytes, buffer_limit, clients, descriptor_limit;
    uint64_t reloads[2]; /* succeeded, and failed */
    uint64_t reload_succeeded, reloaded_at, failed_saves;
    uint64_t dropped_log_lines;
    struct pool_figures *pools;
    uint32_t pool_count;
};

struct snapshot snapshot_take(const struct daemon *daemon);
void snapshot_free(struct snapshot *snapshot);

/* The figure that lies `offset` bytes into a snapshot or its figures, or the `index`th of an array there. */
uint64_t snapshot_figure(const void *view, size_t offset, size_t index);

/* NULL if the pool is in none, or has only routes. */
struct cluster *snapshot_cluster(const struct service *service);

/* Why the pool cannot serve, or NULL. */
const char *snapshot_outage(const struct service *service);
/* Whether every pool that clients depend on can serve. If not, appends the reason to `why`. */
bool snapshot_is_ready(const struct daemon *daemon, struct buffer *why);
