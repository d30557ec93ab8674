#include "admin/metrics.h"

#include "admin/snapshot.h"

#define X(id, name, ...) {name, NULL},
static const struct reason command_names[] = {COMMANDS(X)};
#undef X
static const struct reason versions[] = {{MCRING_VERSION, NULL}};
static const struct reason sides[SIDE_COUNT] = {{"real", NULL}, {"shadow", NULL}};
static const struct reason outcomes[] = {{"succeeded", NULL}, {"failed", NULL}};

#define BY(label, values)               \
    .by = &(const struct dimension)     \
    {                                   \
        label, values, COUNT_OF(values) \
    }
#define PROCESS(field) SCOPE_PROCESS, offsetof(struct snapshot, field)
#define POOL(field) SCOPE_POOL, offsetof(struct pool_figures, field)
#define SERVER(field) SCOPE_SERVER, offsetof(struct server_figures, field)
#define GROUP(field) SCOPE_GROUP, offsetof(struct group_figures, counters.field)
#define COUNTER(name, figure, ...)                        \
    {                                                     \
        name, METRIC_COUNTER, figure, .help = __VA_ARGS__ \
    }
#define GAUGE(name, figure, ...)                        \
    {                                                   \
        name, METRIC_GAUGE, figure, .help = __VA_ARGS__ \
    }
#define HISTOGRAM(name, figure, sum, ...)                                                   \
    {                                                                                       \
        name, METRIC_HISTOGRAM, figure, .sum_offset = offsetof(struct server_figures, sum), \
                                        .help = __VA_ARGS__                                 \
    }

#define SHADOW_HISTOGRAM(name, side, words)                                                               \
    {                                                                                                     \
        name, METRIC_HISTOGRAM, POOL(counters.shadow.latency[side]),                                      \
            .sum_offset = offsetof(struct pool_figures, counters.shadow.latency_sum[side]), .help = words \
    }

#define SERVED_HISTOGRAM(name, scope, view, words)                                   \
    {                                                                                \
        name, METRIC_HISTOGRAM, scope, offsetof(view, counters.served.latency),      \
            .sum_offset = offsetof(view, counters.served.latency_sum), .help = words \
    }

/* clang-format off */
const struct metric metrics[] = {
    GAUGE("mcring_build_info", PROCESS(running),
          "Always 1, with the version as a label.", BY("version", versions)),
    GAUGE("mcring_ready", PROCESS(ready), "1 while /readyz succeeds."),
    GAUGE("mcring_start_time_seconds", PROCESS(started_at), "When the process started, in Unix time."),
    GAUGE("mcring_workers", PROCESS(workers), "Worker threads."),
    COUNTER("mcring_cpu_seconds_total", PROCESS(cpu_time), "CPU time used.", .in_millionths = true),
    GAUGE("mcring_resident_memory_bytes", PROCESS(resident_bytes), "The process's resident memory."),
    GAUGE("mcring_buffer_memory_bytes", PROCESS(buffer_bytes), "Requests and replies held for clients."),
    GAUGE("mcring_buffer_memory_limit_bytes", PROCESS(buffer_limit), "The value of --max-buffer-memory."),
    GAUGE("mcring_clients", PROCESS(clients), "Open client connections, over all pools."),
    GAUGE("mcring_clients_limit", PROCESS(descriptor_limit),
          "About how many clients the limit on open files leaves room for."),
    COUNTER("mcring_dropped_log_lines_total", PROCESS(dropped_log_lines),
            "Lines lost because the log was stalled or could not be written."),
    COUNTER("mcring_reloads_total", PROCESS(reloads), "Reloads of the config.", BY("outcome", outcomes)),
    GAUGE("mcring_last_reload_succeeded", PROCESS(reload_succeeded), "0 if the latest reload was refused."),
    GAUGE("mcring_config_time_seconds", PROCESS(reloaded_at),
          "When the running config was put in force, in Unix time."),
    COUNTER("mcring_state_save_failures_total", PROCESS(failed_saves), "Times that the state file could not be written."),

    COUNTER("mcring_pool_requests_total", POOL(listener.requests),
            "Requests from clients. A multiget counts once for each key.", BY("command", command_names)),
    COUNTER("mcring_pool_hits_total", POOL(counters.served.hits), "Keys that clients read and got."),
    COUNTER("mcring_pool_misses_total", POOL(counters.served.misses), "Keys that clients read and did not get, for any reason."),
    COUNTER("mcring_pool_errors_total", POOL(counters.served.errors),
            "Requests that were answered with an error, or with a miss because they failed."),
    SERVED_HISTOGRAM("mcring_pool_latency_seconds", SCOPE_POOL, struct pool_figures,
                     "Time from reading a request to having its answer, with waits, retries and timeouts."),
    COUNTER("mcring_pool_failed_requests_total", POOL(counters.failed),
            "Requests that no server answered, whether or not they were sent."),
    COUNTER("mcring_pool_received_bytes_total", POOL(listener.bytes_received), "Bytes from clients."),
    COUNTER("mcring_pool_sent_bytes_total", POOL(listener.bytes_sent), "Bytes to clients."),
    GAUGE("mcring_pool_clients", POOL(clients), "Open client connections."),
    COUNTER("mcring_pool_client_connections_total", POOL(listener.connections), "Clients that connected."),
    COUNTER("mcring_pool_client_closes_total", POOL(listener.closes),
            "Client connections that ended.", BY("reason", client_closes)),
    COUNTER("mcring_pool_failed_logins_total", POOL(listener.failed_logins),
            "Clients' logins that were rejected."),
    COUNTER("mcring_pool_forbidden_requests_total", POOL(listener.forbidden),
            "Requests with a key that allowed_prefixes or read_only stopped."),
    GAUGE("mcring_pool_members", POOL(server_count), "Servers in the pool."),
    GAUGE("mcring_pool_members_up", POOL(servers_up), "Servers in service."),
    COUNTER("mcring_pool_stand_in_requests_total", POOL(counters.stand_in_requests),
            "Requests sent to a server other than the key's home."),
    COUNTER("mcring_pool_untrusted_reads_total", POOL(counters.untrusted_reads),
            "Reads that a mark or a debt stopped, because the server may hold an old value."),
    COUNTER("mcring_pool_held_requests_total", POOL(counters.holds),
            "Requests that waited for a change of ring, a mark, a debt or the proxy's lease."),
    COUNTER("mcring_pool_resent_writes_total", POOL(counters.resends), "Writes tried again after a server failed."),
    COUNTER("mcring_pool_ring_changes_total", POOL(totals.ring_changes), "Changes of ring, such as ejections, returns and new lists of servers."),
    GAUGE("mcring_pool_other_proxies", POOL(other_proxies), "Other proxies that are known to use the same servers."),
    GAUGE("mcring_pool_held_still", POOL(held_still), "1 while this proxy moves no keys, because others use the same servers."),
    GAUGE("mcring_pool_routes_only", POOL(routes_only),
          "1 for an entry that has routes and no servers."),
    GAUGE("mcring_pool_has_lease", POOL(has_lease),
          "1 while the proxy knows that its ring is current. Without that, reads miss and writes fail."),
    GAUGE("mcring_pool_clustered", POOL(clustered),
          "1 if the pool's view is shared through etcd."),
    GAUGE("mcring_pool_leading", POOL(leading),
          "1 while this proxy leads the pool's cluster."),
    GAUGE("mcring_pool_etcd_unreachable", POOL(etcd_unreachable),
          "1 while this proxy is out of touch with etcd."),
    GAUGE("mcring_pool_leaderless", POOL(leaderless),
          "1 while etcd answers, and the cluster has no leader."),
    GAUGE("mcring_pool_config_differs", POOL(config_differs),
          "1 while this proxy's config asks for other servers or another placement than its cluster follows."),
    GAUGE("mcring_pool_disputed_servers", POOL(disputed_servers),
          "Servers that this proxy finds down, and its cluster keeps in service."),
    GAUGE("mcring_pool_change_wait_seconds", POOL(change_wait),
          "How long the cluster's present change has been held up, apart from copying keys, or 0.", .in_millionths = true),
    GAUGE("mcring_pool_trust_table_keys", POOL(debts), "Debts: keys whose last write a server has missed, over all servers."),
    GAUGE("mcring_pool_trust_table_limit_keys", POOL(debt_limit), "The value of trust_table_size."),
    GAUGE("mcring_pool_trust_table_bytes", POOL(debt_bytes), "Memory that debts take."),
    COUNTER("mcring_pool_trust_table_drops_total", POOL(totals.dropped_debts),
            "Debts that were dropped because their server will return cold."),
    COUNTER("mcring_pool_scrubs_total", POOL(counters.scrubs),
            "Hidden items that were deleted ahead of a command that depends on the item."),
    COUNTER("mcring_pool_cleaned_keys_total", POOL(totals.paid_debts), "Debts that were paid, by deleting the key from the server that missed its write."),
    COUNTER("mcring_pool_flushes_total", POOL(totals.flushes),
            "Servers flushed before they returned to service. Only a pool with stale_protection off needs this.", BY("reason", flush_reasons)),
    COUNTER("mcring_pool_sweeps_total", POOL(totals.sweeps),
            "Sweeps that left no hidden item on a server, and so ended its marks.", BY("reason", sweep_reasons)),
    COUNTER("mcring_pool_swept_keys_total", POOL(totals.swept_keys), "Items that sweeps deleted. They delete only with exclusive_servers."),
    COUNTER("mcring_pool_sweep_failures_total", POOL(totals.sweep_failures), "Sweeps that could not list a server's keys or delete an item."),
    COUNTER("mcring_pool_protection_lapses_total", POOL(totals.lapses),
            "Events after which an old value may be read.", BY("reason", lapses)),
    GAUGE("mcring_pool_replicas", POOL(replicas), "How many servers hold each item."),
    GAUGE("mcring_pool_missing_copies", POOL(missing_copies),
          "With replicas, the most copies that an item may lack now."),
    GAUGE("mcring_pool_last_fill_incomplete", POOL(last_fill_incomplete),
          "1 if the last warm-up or drain ended early."),
    COUNTER("mcring_pool_failed_drains_total", POOL(totals.failed_drains),
          "Drains that could not hand all keys over. In a cluster, the leader counts them."),
    GAUGE("mcring_pool_warming", POOL(warming), "1 during a warm-up."),
    GAUGE("mcring_pool_warm_up_progress_ratio", POOL(warm_up_progress),
          "The fraction of the sources' keys that the present warm-up has dealt with.", .in_millionths = true),
    COUNTER("mcring_pool_copied_keys_total", POOL(totals.copied_keys), "Copies that warm-ups have stored."),
    COUNTER("mcring_pool_warm_ups_total", POOL(totals.warm_ups), "Warm-ups that were complete."),
    COUNTER("mcring_pool_cold_joins_total", POOL(totals.cold_joins),
            "Warm-ups that ended early, or could not begin."),
    COUNTER("mcring_pool_shadow_hits_total", POOL(counters.shadow.hits),
            "Shadowed keys read and found, in this pool and in its shadow.", BY("side", sides)),
    COUNTER("mcring_pool_shadow_misses_total", POOL(counters.shadow.misses),
            "Shadowed keys read and not found, in this pool and in its shadow.", BY("side", sides)),
    COUNTER("mcring_pool_shadow_dropped_requests_total", POOL(counters.shadow.dropped),
            "Requests that the shadow was too far behind to be sent. A write may have gone as a delete instead."),
    COUNTER("mcring_pool_shadow_missed_writes_total", POOL(counters.shadow.missed_writes),
            "Writes and flushes that did not reach the shadow, which may therefore hold old values."),
    SHADOW_HISTOGRAM("mcring_pool_shadow_latency_seconds", SIDE_SHADOW, "Time that the shadow took over a request."),
    SHADOW_HISTOGRAM("mcring_pool_shadow_real_latency_seconds", SIDE_REAL, "Time that this pool took over a shadowed request."),

    GAUGE("mcring_server_up", SERVER(up), "1 while the server is in service."),
    GAUGE("mcring_server_drained", SERVER(drained), "1 while an operator keeps the server out."),
    GAUGE("mcring_server_warming", SERVER(warming), "1 while the server is filled, before it takes its keys."),
    COUNTER("mcring_server_ejections_total", SERVER(ejections),
            "Times that the server was taken out of service, drains included."),
    GAUGE("mcring_server_joining", SERVER(joining),
          "1 while the server waits to enter the ring, and is not down."),
    GAUGE("mcring_server_slow", SERVER(slow),
          "1 while reads prefer the other replicas, because it answers slowly."),
    GAUGE("mcring_server_short_of_copies", SERVER(short_of_copies),
          "1 while its keys lack a copy: it is skipped, down, empty or has missed writes."),
    GAUGE("mcring_server_weight", SERVER(weight), "The server's weight."),
    GAUGE("mcring_server_share_ratio", SERVER(share),
          "The fraction of all keys whose home it is.", .in_millionths = true),
    COUNTER("mcring_server_requests_total", SERVER(counters.requests), "Requests queued for the server."),
    COUNTER("mcring_server_hits_total", SERVER(counters.hits), "Keys read and found."),
    COUNTER("mcring_server_misses_total", SERVER(counters.misses), "Keys read and not found."),
    COUNTER("mcring_server_error_replies_total", SERVER(counters.error_replies),
            "Replies that were errors, such as a value too large for the server."),
    COUNTER("mcring_server_failed_requests_total", SERVER(counters.failed),
            "Requests that got no reply.", BY("reason", failures)),
    COUNTER("mcring_server_connection_failures_total", SERVER(counters.connection_failures),
            "Workers' connections that failed.", BY("reason", failures)),
    GAUGE("mcring_server_connections", SERVER(connections), "Workers' open connections to the server."),
    GAUGE("mcring_server_queue_depth", SERVER(queued), "Requests that await the server's reply."),
    COUNTER("mcring_server_sent_bytes_total", SERVER(counters.bytes_sent), "Bytes to the server."),
    COUNTER("mcring_server_received_bytes_total", SERVER(counters.bytes_received), "Bytes from the server."),
    GAUGE("mcring_server_suspect_keys", SERVER(debts), "Debts: keys whose last write the server has missed."),
    GAUGE("mcring_server_cold", SERVER(cold), "1 while the server is out, and all that it holds will be hidden when it returns."),
    GAUGE("mcring_server_marked", SERVER(marked), "1 while a mark is in force for keys whose home it is."),
    GAUGE("mcring_server_lacks_tokens", SERVER(lacks_tokens),
          "1 while some of its keys cannot be cached, because it needs a mark and has no usable CAS tokens."),
    HISTOGRAM("mcring_server_latency_seconds", SERVER(counters.latency), counters.latency_sum,
              "Time from queuing a request to reading its reply."),
    GAUGE("mcring_server_memory_bytes", SERVER(usage.bytes), "Memory that the server's items take.", .may_be_unknown = true),
    GAUGE("mcring_server_memory_limit_bytes", SERVER(usage.limit_bytes), "Memory that they may take.", .may_be_unknown = true),
    GAUGE("mcring_server_items", SERVER(usage.items), "Items that the server holds.", .may_be_unknown = true),
    COUNTER("mcring_server_evictions_total", SERVER(usage.evictions),
            "Live items that the server has dropped to make room, since it started.", .may_be_unknown = true),

    COUNTER("mcring_group_requests_total", GROUP(requests), "Requests that were answered."),
    COUNTER("mcring_group_hits_total", GROUP(served.hits), "Keys that clients read and got."),
    COUNTER("mcring_group_misses_total", GROUP(served.misses), "Keys that clients read and did not get."),
    COUNTER("mcring_group_errors_total", GROUP(served.errors), "Requests that failed or were refused."),
    COUNTER("mcring_group_writes_total", GROUP(writes), "Requests to store, change, touch or delete an item."),
    COUNTER("mcring_group_read_bytes_total", GROUP(read_bytes), "Bytes of the values that clients got."),
    COUNTER("mcring_group_written_bytes_total", GROUP(written_bytes), "Bytes of the values that clients sent."),
    SERVED_HISTOGRAM("mcring_group_latency_seconds", SCOPE_GROUP, struct group_figures,
                     "Time from reading a request to having its answer."),
    {0},
};
/* clang-format on */

const char *const metric_type_names[] = {
    [METRIC_COUNTER] = "counter", [METRIC_GAUGE] = "gauge", [METRIC_HISTOGRAM] = "histogram"};

struct slice metric_key(const struct metric *metric)
{
    static const char *const prefixes[] = {[SCOPE_PROCESS] = "mcring_",
                                           [SCOPE_POOL] = "mcring_pool_",
                                           [SCOPE_SERVER] = "mcring_server_",
                                           [SCOPE_GROUP] = "mcring_group_"};
    struct slice key = slice_skip(slice_of(metric->name), strlen(prefixes[metric->scope]));
    if (metric->type == METRIC_COUNTER)
        key.length -= strlen("_total");
    return key;
}
