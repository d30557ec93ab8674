#include "admin/snapshot.h"

#include "base/clock.h"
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

static void copy_guarded(struct pool_view *view, struct pool *pool)
{
    pool_lock(pool);
    view->totals = pool->totals;
    view->trust_keys = pool->table.count;
    view->trust_bytes = pool->table.bytes;
    view->warming = pool->handover.active;
    /* Keys come and go meanwhile, so the total is an estimate. */
    view->warm_up_progress =
        MIN(pool->handover.keys_done * MILLION / MAX(pool->handover.keys_total, 1), MILLION);
    view->event_count = MIN(pool->event_count, POOL_EVENTS_MAX);
    for (size_t i = 0; i < view->event_count; i++)
        view->events[i] = pool->events[(pool->event_count - 1 - i) % POOL_EVENTS_MAX];
    for (struct server_view *server = view->servers; server < view->servers + view->server_count; server++) {
        server->health = server->server->health;
        server->standing = server->server->standing;
    }
    pool_unlock(pool);
}

/* A server that warms up to replace another may bear its name, and Prometheus refuses a series twice. */
static void name_servers(struct pool_view *view, size_t serving)
{
    for (struct server_view *each = view->servers; each < view->servers + view->server_count; each++) {
        const struct server *server = each->server;
        bool taken = false;
        for (size_t i = 0; each >= view->servers + serving && !taken && i < serving; i++)
            taken = strcmp(view->servers[i].name, server->name) == 0;
        snprintf(each->name, sizeof each->name, taken ? "%s (%s)" : "%s", server->name,
                 address_format(&server->address).text);
    }
}

/* In the config's order, and then those that are joining. Members that share a server add up. */
static void list_servers(struct pool_view *view, const struct pool *pool)
{
    const struct layout *layout = pool->layout;
    struct server_view **by_id = memory_zeroed(pool->roster_size, sizeof *by_id);
    view->servers = memory_zeroed(pool->roster_size, sizeof *view->servers);
    for (uint32_t member = 0; member < layout->count; member++) {
        struct server_view **server = &by_id[layout->servers[member]->id];
        if (!*server)
            *server = &view->servers[view->server_count++];
        (*server)->server = layout->servers[member];
        (*server)->weight += layout->members[member].weight;
        (*server)->share += (uint64_t)llround(layout->shares[member] * MILLION);
    }
    size_t serving = view->server_count;
    const struct server *joining;
    for (uint32_t id = 0; pool->next_layout && (joining = pool_next_server(pool, &id));)
        if (!by_id[joining->id])
            view->servers[view->server_count++].server = joining;
    free(by_id);
    name_servers(view, serving);
}

static void count_server(struct server_view *view)
{
    const struct server_counters *counters = &view->counters;
    server_add_counters(view->server, &view->counters);
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        view->replies += counters->latency[i];
    view->queued = counters->requests - view->replies;
    for (size_t i = 0; i < FAILURE_COUNT; i++)
        view->queued -= counters->failed[i];
    view->links = counters->links_opened - counters->links_closed;
    bool awaits_keys = view->server->label_hash == 0 || view->server->absent;
    view->up = !view->health.down && !awaits_keys;
    view->warming = view->health.filling || (!view->health.down && awaits_keys);
    view->drained = view->health.drained;
    view->suspect_keys = view->standing.suspect_marks;
}

static void view_pool(struct pool_view *view, struct pool *pool)
{
    view->pool = pool;
    view->clients = pool->clients;
    view->replicas = pool->layout->replicas;
    view->trust_capacity = pool->settings->trust_table_size;
    pool_add_counters(pool, &view->counters);
    list_servers(view, pool);
    copy_guarded(view, pool);
    for (size_t i = 0; i < view->server_count; i++) {
        count_server(&view->servers[i]);
        view->servers_up += view->servers[i].up;
    }
}

struct snapshot snapshot_take(const struct daemon *daemon)
{
    struct buffer why = {0};
    struct snapshot snapshot = {
        .daemon = daemon,
        .running = 1,
        .ready = snapshot_is_ready(daemon, &why),
        .started_at = (uint64_t)daemon->crew.started_at,
        .workers = daemon->crew.count,
        .cpu_time = cpu_time(),
        .resident_bytes = resident_bytes(),
        .buffer_bytes = crew_held(&daemon->crew),
        .buffer_limit = daemon->crew.max_buffer_memory,
        .clients = daemon->crew.clients,
        .descriptor_limit = (uint64_t)daemon->crew.descriptor_limit,
        .reloads = {daemon->reloads.succeeded, daemon->reloads.failed},
        .reload_succeeded = !daemon->reloads.last_error,
        .reloaded_at = (uint64_t)daemon->reloads.last_success,
        .dropped_log_lines = log_dropped_lines(),
        .pools = memory_zeroed(daemon->fleet.count, sizeof(struct pool_view)),
        .pool_count = daemon->fleet.count,
    };
    buffer_free(&why);
    for (uint32_t i = 0; i < snapshot.pool_count; i++)
        view_pool(&snapshot.pools[i], daemon->fleet.pools[i]);
    snapshot.now = clock_now();
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (uint32_t i = 0; i < snapshot->pool_count; i++)
        free(snapshot->pools[i].servers);
    free(snapshot->pools);
}

uint64_t snapshot_figure(const void *view, size_t offset, size_t index)
{
    uint64_t figure;
    memcpy(&figure, (const char *)view + offset + index * sizeof figure, sizeof figure);
    return figure;
}

static bool has_a_server_up(const struct pool *pool)
{
    for (uint32_t i = 0; i < pool->layout->count; i++)
        if (!server_is_down(pool->layout->servers[i]) && !pool->layout->absent[i])
            return true;
    return false;
}

bool snapshot_is_ready(const struct daemon *daemon, struct buffer *why)
{
    if (daemon->phase != DAEMON_RUNNING) {
        buffer_format(why, "the proxy is %s", daemon->phase == DAEMON_STARTING ? "starting" : "stopping");
        return false;
    }
    for (uint32_t i = 0; i < daemon->fleet.count; i++) {
        if (!has_a_server_up(daemon->fleet.pools[i])) {
            buffer_format(why, POOL_FORMAT "no server is up", daemon->fleet.pools[i]->settings->name);
            return false;
        }
    }
    return true;
}
