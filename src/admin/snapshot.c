#include "admin/snapshot.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/number.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static uint64_t resident_bytes(void)
{
    char text[128];
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, text, sizeof text);
    close(file);
    struct slice sizes = {text, (size_t)MAX(length, 0)};
    uint64_t pages;
    slice_take_word(&sizes);
    return number_parse(slice_take_word(&sizes), UINT64_MAX, &pages) ? pages * (uint64_t)getpagesize() : 0;
}

static uint64_t cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec / 1000;
}

/* A server that warms up to replace another may bear its name, and Prometheus refuses a series twice. */
static void name_servers(struct pool_figures *pool, size_t serving)
{
    for (struct server_figures *each = pool->servers; each < pool->servers + pool->server_count; each++) {
        const struct server *server = each->node->server;
        bool taken = false;
        for (size_t i = 0; each >= pool->servers + serving && !taken && i < serving; i++)
            taken = strcmp(pool->servers[i].name, server->label.name) == 0;
        struct address address =
            server->endpoint.length ? endpoint_address(&server->endpoint) : server->label.address;
        snprintf(each->name, sizeof each->name, taken ? "%s (%s)" : "%s", server->label.name,
                 address_format(&address).text);
    }
}

static bool is_in(const struct layout *layout, const struct node *node)
{
    return layout_find(layout, node->server->id) != PLACEMENT_NONE;
}

/* In the config's order, and then those that are joining. Members that share a server add up. */
static void list_servers(struct pool_figures *pool, const struct coordinator *coordinator)
{
    const struct layout *wanted = coordinator->layout, *layout = coordinator->view.now->layout;
    layout = wanted->id == layout->id ? wanted : layout;
    struct server_figures **by_number = memory_zeroed(layout->server_count, sizeof(struct server_figures *));
    pool->servers = memory_zeroed(coordinator->node_count, sizeof *pool->servers);
    for (uint32_t member = 0; member < layout->member_count; member++) {
        struct server_figures **server = &by_number[layout->server_of[member]];
        if (!*server)
            *server = &pool->servers[pool->server_count++];
        (*server)->node = coordinator_node(coordinator, layout->members[member].server_id);
        (*server)->weight += layout->members[member].placed.weight;
        (*server)->share += (uint64_t)llround(layout->shares[member] * MILLION);
    }
    size_t serving = pool->server_count;
    const struct ring *next = coordinator->view.next;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (!is_in(layout, node) && (is_in(wanted, node) || (next && is_in(next->layout, node))))
            pool->servers[pool->server_count++].node = node;
    }
    free(by_number);
    name_servers(pool, serving);
}

static bool has_a_server_up(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->in_service)
            return true;
    return false;
}

static const char *change_of(const struct coordinator *coordinator, const struct node *node)
{
    const struct ring *now = coordinator->view.now, *next = coordinator->view.next;
    if (!is_in(now->layout, node))
        return "joining";
    if (next && !is_in(next->layout, node))
        return "leaving";
    bool drains = next && ring_standing(next, node->server->id)->drained &&
                  !ring_standing(now, node->server->id)->drained;
    return drains ? "draining" : NULL;
}

/* A server that is out has stand-ins, which hold its copies. During a fill, debts are how writes reach the
 * servers that will gain keys, and so tell of no loss. */
static const char *shortage_of(const struct coordinator *coordinator, const struct node *node)
{
    const struct ring *ring = coordinator->view.now;
    enum server_state state = ring_standing(ring, node->server->id)->state;
    if (ring->layout->replicas == 1 || !is_in(ring->layout, node) || state == STATE_OUT)
        return NULL;
    if (state == STATE_SKIPPED)
        return "it is skipped";
    if (node->health.down)
        return "it is down";
    if (node->empty)
        return "it has restarted empty";
    return node->server->debts.count > 0 && !view_is_filled(&coordinator->view) ? "it has missed writes"
                                                                                : NULL;
}

/* The cluster would have taken the server out, if most proxies found it down. */
static bool is_disputed(const struct coordinator *coordinator, const struct node *node)
{
    const struct cluster *cluster = coordinator->cluster;
    return node->health.down && coordinator_serves(coordinator, node) && cluster &&
           cluster_is_in_touch(cluster) && cluster->session.leader != 0 &&
           (coordinator->stand_ins || coordinator->view.now->layout->replicas > 1);
}

static void count_server(struct server_figures *server, const struct service *service)
{
    const struct coordinator *coordinator = service->coordinator;
    const struct ring *ring = coordinator->view.now;
    const struct server_counters *counters = &server->counters;
    struct node *node = coordinator_node(coordinator, server->node->server->id);
    upstream_add_counters(node_upstream(node, service->pool), &server->counters);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        server->replies += counters->latency[i];
    server->queued = counters->requests - server->replies;
    for (size_t i = 0; i < FAILURE_COUNT; i++)
        server->queued -= counters->failed[i];
    server->connections = counters->connections_opened - counters->connections_closed;

    bool serves = coordinator_serves(coordinator, node);
    server->reason = journal_reason(coordinator, node);
    server->up = serves && !server->reason;
    server->warming =
        !serves && view_is_filled(&coordinator->view) && coordinator_will_serve(coordinator, node);
    server->drained = ring_standing(ring, node->server->id)->drained;
    server->cold = node->cold && coordinator->settings->stale_protection;
    server->cold_because = server->cold ? sweep_reasons[node->cold_reason].words : NULL;
    server->awaits_flush = node->owes_flush ? flush_reasons[FLUSH_ORDERED].words : NULL;
    server->marked =
        serves &&
        coordinator_mark(coordinator, node,
                         ring_latest_as_home(ring, layout_find(ring->layout, node->server->id))) != MARK_NONE;
    if (server->marked && coordinator->settings->exclusive_servers)
        server->awaits_sweep = sweep_reasons[sweep_reason(node)].words;
    server->lacks_tokens = node->lacks_marks;
    server->change = change_of(coordinator, node);
    server->joining = !is_in(ring->layout, node) && !server->reason;
    server->short_because = shortage_of(coordinator, node);
    server->short_of_copies = server->short_because != NULL;
    server->slow = node->is_slow && server->up;
    server->disputed = is_disputed(coordinator, node);
    server->ejections = node->ejections;
    server->usage = usage_of(node);
    server->debts = node->server->debts.count;
}

struct cluster *snapshot_cluster(const struct service *service)
{
    return service->pool->settings->server_count > 0 ? service->coordinator->cluster : NULL;
}

/* Since when a change has been held up, or 0. Copying may take long, and does not count. Only the leader
 * knows whether that has begun, and how long an exclusion has kept changes from beginning. */
static uint64_t waiting_since(const struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    const struct view *view = &coordinator->view;
    if (cluster->lead.exclusion.needed_at > 0)
        return cluster->lead.exclusion.needed_at;
    if (view->phase == PHASE_STEADY ||
        (view->phase == PHASE_FILLING && (!coordinator_leads(coordinator) || coordinator->fill.is_copying)))
        return 0;
    return view_is_filled(view) ? cluster->phase_at : cluster->change_at;
}

static void count_cluster(struct pool_figures *pool, const struct cluster *cluster)
{
    const struct session *session = &cluster->session;
    uint64_t since = waiting_since(cluster), now = clock_now();
    bool is_in_touch = cluster_is_in_touch(cluster);
    pool->clustered = true;
    pool->leading = session_leads(session);
    pool->etcd_unreachable = !is_in_touch;
    pool->leaderless = is_in_touch && session->leader == 0;
    pool->config_differs =
        cluster_has_view(cluster) && session->shared.wanted != cluster->coordinator->layout->id;
    pool->change_wait = since > 0 ? now - MIN(since, now) : 0;
}

/* At worst, one item is on all the servers that are short. With few servers up, no stand-in is left. */
static uint64_t count_missing_copies(const struct pool_figures *pool)
{
    uint64_t wanted = MIN(pool->replicas, pool->service->coordinator->view.now->layout->server_count);
    return wanted > 1 ? MAX(MIN(pool->short_servers, wanted), wanted - MIN(pool->servers_up, wanted)) : 0;
}

static void count_pool(struct pool_figures *pool, const struct service *service)
{
    const struct coordinator *coordinator = service->coordinator;
    *pool = (struct pool_figures){
        .service = service,
        .settings = service->pool->settings,
        .totals = coordinator->journal.totals,
        .clients = service->listener->clients,
        .debts = coordinator->fleet->debt_count,
        .debt_limit = service->pool->settings->trust_table_size,
        .other_proxies = coordinator->journal.company,
        .held_still = coordinator->journal.company > 0 && !coordinator->forced,
        .replicas = coordinator->view.now->layout->replicas,
        .warming = coordinator->fill.started_at > 0,
        .warm_up_progress = (uint64_t)(fill_progress(&coordinator->fill) * MILLION),
        .last_fill_incomplete = coordinator->fill.outcome[0] != '\0',
        .routes_only = service->pool->settings->server_count == 0,
        .has_lease = records_allow_changes(coordinator),
    };
    if (snapshot_cluster(service))
        count_cluster(pool, coordinator->cluster);
    listener_add_counters(service->listener, &pool->listener);
    pool_add_counters(service->pool, &pool->counters);
    if (service->pool->key_groups)
        pool->groups = groups_list(service->pool->key_groups, &pool->group_count);
    list_servers(pool, coordinator);
    for (struct server_figures *server = pool->servers; server < pool->servers + pool->server_count;
         server++) {
        count_server(server, service);
        pool->servers_up += server->up;
        pool->debt_bytes += server->node->server->debts.bytes;
        pool->short_servers += server->short_of_copies;
        pool->disputed_servers += server->disputed;
    }
    pool->missing_copies = count_missing_copies(pool);
}

struct snapshot snapshot_take(const struct daemon *daemon)
{
    struct buffer why = {0};
    struct snapshot snapshot = {
        .daemon = daemon,
        .running = 1,
        .ready = snapshot_is_ready(daemon, &why),
        .started_at = (uint64_t)daemon->workers.started_at,
        .workers = daemon->workers.count,
        .cpu_time = cpu_time(),
        .resident_bytes = resident_bytes(),
        .buffer_bytes = workers_held(&daemon->workers),
        .buffer_limit = daemon->workers.max_buffer_memory,
        .clients = daemon->workers.clients,
        .descriptor_limit = (uint64_t)daemon->workers.descriptor_limit,
        .reloads = {daemon->reloads.succeeded, daemon->reloads.failed},
        .reload_succeeded = !daemon->reloads.last_error,
        .reloaded_at = (uint64_t)daemon->reloads.last_success,
        .dropped_log_lines = log_dropped_lines(),
        .failed_saves = daemon->host.state ? state_failed_saves(daemon->host.state) : 0,
        .pools = memory_zeroed(daemon->service_count, sizeof(struct pool_figures)),
        .pool_count = daemon->service_count,
    };
    buffer_free(&why);
    for (uint32_t i = 0; i < snapshot.pool_count; i++)
        count_pool(&snapshot.pools[i], &daemon->services[i]);
    snapshot.now = clock_now();
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->pool_count; i++) {
        free(snapshot->pools[i].servers);
        free(snapshot->pools[i].groups);
    }
    free(snapshot->pools);
}

uint64_t snapshot_figure(const void *view, size_t offset, size_t index)
{
    uint64_t figure;
    memcpy(&figure, (const char *)view + offset + index * sizeof figure, sizeof figure);
    return figure;
}

const char *snapshot_outage(const struct service *service)
{
    const struct coordinator *coordinator = service->coordinator;
    if (service->pool->settings->server_count == 0)
        return NULL;
    if (!has_a_server_up(coordinator))
        return "no server is up";
    if (records_allow_changes(coordinator))
        return NULL;
    return coordinator->cluster ? "it has no lease: neither etcd nor a quorum of servers confirms its ring"
                                : "it has no lease: the servers' records have not been read";
}

/* No client waits for a shadow, so its outage is no reason to send clients elsewhere. */
static bool is_only_a_shadow(const struct daemon *daemon, const struct pool_config *pool)
{
    bool is_a_shadow = false;
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        const struct pool_config *other = daemon->services[i].pool->settings;
        is_a_shadow |= other->shadow.pool == pool;
        for (uint32_t route = 0; route < other->route_count; route++)
            if (other->routes[route].pool == pool)
                return false;
    }
    return is_a_shadow && !pool->listens;
}

bool snapshot_is_ready(const struct daemon *daemon, struct buffer *why)
{
    if (daemon->phase != DAEMON_RUNNING) {
        buffer_format(why, "the proxy is %s", daemon->phase == DAEMON_STARTING ? "starting" : "stopping");
        return false;
    }
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        const struct pool_config *settings = daemon->services[i].pool->settings;
        const char *outage = snapshot_outage(&daemon->services[i]);
        if (outage && !is_only_a_shadow(daemon, settings)) {
            buffer_format(why, POOL_FORMAT "%s", settings->name, outage);
            return false;
        }
    }
    return true;
}
