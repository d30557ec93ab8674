#include "admin/api.h"

#include "admin/metrics.h"
#include "admin/notes.h"
#include "admin/writer.h"
#include "base/clock.h"
#include "placement/circle.h"

#include <unistd.h>

enum { RING_SAMPLES = 1024, HOT_KEYS_LISTED = 20, LOCATION_ORDER_MAX = 5 };

static void write_histogram(struct buffer *out, const struct metric *metric, const void *view)
{
    buffer_append(out, SLICE("{"));
    write_key(out, "sum");
    write_millionths(out, snapshot_figure(view, metric->sum_offset, 0));
    write_open(out, "buckets", '[');
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        write_count(out, NULL, snapshot_figure(view, metric->offset, i));
    buffer_append(out, SLICE("]}"));
}

static void write_metrics(struct buffer *out, enum metric_scope scope, const void *view)
{
    write_open(out, "metrics", '{');
    for (const struct metric *metric = metrics; metric->name; metric++) {
        if (metric->scope != scope)
            continue;
        write_sliced_key(out, metric_key(metric));
        if (metric->type == METRIC_HISTOGRAM) {
            write_histogram(out, metric, view);
        } else if (metric->by) {
            buffer_append(out, SLICE("{"));
            for (size_t i = 0; i < metric->by->count; i++)
                write_count(out, metric->by->values[i].label, snapshot_figure(view, metric->offset, i));
            write_close(out, '}');
        } else if (metric->may_be_unknown && snapshot_figure(view, metric->offset, 0) == UINT64_MAX) {
            buffer_append(out, SLICE("null"));
        } else {
            uint64_t figure = snapshot_figure(view, metric->offset, 0);
            (metric->in_millionths ? write_millionths : write_integer)(out, figure);
        }
    }
    write_close(out, '}');
}

void api_write_groups(struct buffer *out, const char *key, const struct group_figures *groups, size_t count)
{
    write_open(out, key, '[');
    for (const struct group_figures *group = groups; count-- > 0; group++) {
        write_open(out, NULL, '{');
        write_key(out, "name");
        write_quoted(out, (struct slice){group->name, group->name_length});
        write_boolean(out, "is_other", group->is_other);
        write_metrics(out, SCOPE_GROUP, group);
        write_close(out, '}');
    }
    write_close(out, ']');
}

static void write_notes(struct buffer *out, struct buffer *notes)
{
    write_lines(out, "notes", buffer_bytes(notes));
    buffer_free(notes);
}

static void write_server(struct buffer *out, const struct server_figures *figures, uint64_t now)
{
    const struct node *node = figures->node;
    const struct server *server = node->server;
    struct buffer notes = {0};
    notes_on_server(&notes, figures);
    write_open(out, NULL, '{');
    write_text(out, "name", figures->name);
    write_text(out, "address", address_format(&server->label.address).text);
    struct address endpoint =
        server->endpoint.length ? endpoint_address(&server->endpoint) : server->label.address;
    write_text(out, "endpoint", server->endpoint.length ? address_format(&endpoint).text : NULL);
    write_text(out, "state",
               figures->up        ? "up"
               : figures->warming ? "warming"
               : figures->drained ? "drained"
               : figures->joining ? "joining"
                                  : "down");
    write_text(out, "reason", figures->reason);
    write_text(out, "change", figures->change);
    write_count(out, "down_seconds", node->out_since == 0 ? 0 : (now - MIN(node->out_since, now)) / SECOND);
    write_text(out, "cold_because", figures->cold_because);
    write_text(out, "awaits_flush", figures->awaits_flush);
    write_text(out, "awaits_sweep", figures->awaits_sweep);
    write_notes(out, &notes);
    write_metrics(out, SCOPE_SERVER, figures);
    write_close(out, '}');
}

static void write_event(struct buffer *out, const struct fleet_event *event)
{
    write_open(out, NULL, '{');
    write_count(out, "time", (uint64_t)event->time);
    write_text(out, "server", event->server);
    write_text(out, "state", event->reason ? "down" : "up");
    write_text(out, "reason", event->reason);
    write_close(out, '}');
}

static void write_pool(struct buffer *out, const struct pool_figures *view, uint64_t now)
{
    const struct pool_config *settings = view->settings;
    const struct coordinator *coordinator = view->service->coordinator;
    const struct journal *journal = &coordinator->journal;
    struct buffer notes = {0}, problems = {0};
    notes_on_pool(&notes, view);
    notes_on_problems(&problems, view);
    write_open(out, NULL, '{');
    write_text(out, "name", settings->name);
    write_text(out, "listen", settings->listens ? address_format(&settings->listen).text : "");
    write_count(out, "layout", journal->layout_serial);
    write_count(out, "epoch", coordinator->view.now->epoch);
    write_count(out, "max_value_size", settings->max_value_size);
    write_boolean(out, "track_hot_keys", settings->track_hot_keys);
    write_boolean(out, "server_tls", settings->server_tls);
    write_boolean(out, "server_login", settings->server_auth_file != NULL);
    write_text(out, "held_still_because", view->held_still ? "other proxies use the same servers" : NULL);
    write_text(out, "shadow", settings->shadow.pool ? settings->shadow.pool->name : NULL);
    write_text(out, "last_fill_ended_because", view->last_fill_incomplete ? coordinator->fill.outcome : NULL);
    write_text(out, "health", notes_health(view));
    write_lines(out, "problems", buffer_bytes(&problems));
    buffer_free(&problems);
    write_notes(out, &notes);
    write_metrics(out, SCOPE_POOL, view);
    api_write_groups(out, "key_groups", view->groups, view->group_count);
    write_open(out, "servers", '[');
    for (size_t i = 0; i < view->server_count; i++)
        write_server(out, &view->servers[i], now);
    write_close(out, ']');
    write_open(out, "events", '[');
    for (size_t i = 0; i < MIN(journal->event_count, EVENTS_MAX); i++)
        write_event(out, &journal->events[(journal->event_count - 1 - i) % EVENTS_MAX]);
    buffer_append(out, SLICE("]}"));
}

void api_write_status(struct buffer *out, const struct snapshot *snapshot)
{
    struct buffer why = {0};
    bool ready = snapshot_is_ready(snapshot->daemon, &why);
    buffer_append(&why, (struct slice){"", 1});
    write_open(out, NULL, '{');
    write_text(out, "version", MCRING_VERSION);
    write_count(out, "pid", (uint64_t)getpid());
    write_count(out, "time", (uint64_t)time(NULL));
    write_key(out, "clock");
    write_millionths(out, snapshot->now);
    write_boolean(out, "ready", ready);
    write_text(out, "not_ready_because", ready ? NULL : buffer_bytes(&why).data);
    buffer_free(&why);

    const char *error = snapshot->daemon->reloads.last_error;
    write_lines(out, "reload_errors", slice_of(error ? error : ""));
    write_open(out, "latency_bounds", '[');
    for (size_t i = 0; i + 1 < LATENCY_BUCKETS; i++) {
        write_key(out, NULL);
        write_millionths(out, (uint64_t)LATENCY_SMALLEST << i);
    }
    write_close(out, ']');
    write_metrics(out, SCOPE_PROCESS, snapshot);
    write_open(out, "pools", '[');
    for (uint32_t i = 0; i < snapshot->pool_count; i++)
        write_pool(out, &snapshot->pools[i], snapshot->now);
    buffer_append(out, SLICE("]}"));
}

static const char *name_of(const struct coordinator *coordinator, uint32_t number)
{
    return coordinator_node(coordinator, coordinator->view.now->layout->server_ids[number])
        ->server->label.name;
}

static const char *name_of_home(const struct coordinator *coordinator, struct slice key)
{
    return name_of(coordinator, layout_homes(coordinator->view.now->layout, key).servers[0]);
}

void api_write_ring(struct buffer *out, const struct service *service)
{
    const struct coordinator *coordinator = service->coordinator;
    const struct layout *layout = coordinator->view.now->layout;
    bool has_points = layout->placement && placement_circle(layout->placement);
    write_open(out, NULL, '{');
    write_count(out, "layout", coordinator->journal.layout_serial);
    write_open(out, "owners", '[');
    for (uint32_t i = 0; has_points && i < RING_SAMPLES; i++) {
        uint32_t member = placement_owner_at(layout->placement, i * (UINT32_MAX / RING_SAMPLES + 1));
        write_text(out, NULL, name_of(coordinator, layout->server_of[member]));
    }
    buffer_append(out, SLICE("]}"));
}

struct order {
    struct buffer *out;
    const struct coordinator *coordinator;
    unsigned count;
};

static bool list_member(void *context, uint32_t member)
{
    struct order *order = context;
    write_text(order->out, NULL,
               name_of(order->coordinator, order->coordinator->view.now->layout->server_of[member]));
    return ++order->count == LOCATION_ORDER_MAX;
}

/* The targets that are up. */
static struct server_list live_targets(const struct coordinator *coordinator, struct slice key)
{
    const struct ring *ring = coordinator->view.now;
    struct targets targets = ring_targets(ring, key, coordinator->store.peers.self);
    struct server_list live = {0};
    for (const struct target *target = targets.list; target < targets.list + targets.count; target++)
        if (coordinator_node(coordinator, ring->layout->server_ids[target->server])->in_service &&
            !(targets.barred && target->stands_in))
            live.servers[live.count++] = target->server;
    return live;
}

void api_write_location(struct buffer *out, const struct service *service, struct slice key)
{
    const struct coordinator *coordinator = service->coordinator;
    const struct placement *placement = coordinator->view.now->layout->placement;
    struct server_list targets = live_targets(coordinator, key);
    write_open(out, NULL, '{');
    write_key(out, "key");
    write_quoted(out, key);
    write_text(out, "home", name_of_home(coordinator, key));
    write_text(out, "target", targets.count > 0 ? name_of(coordinator, targets.servers[0]) : NULL);
    write_open(out, "replicas", '[');
    for (uint32_t i = 0; i < targets.count; i++)
        write_text(out, NULL, name_of(coordinator, targets.servers[i]));
    write_close(out, ']');
    write_open(out, "order", '[');
    placement_first(placement, key, list_member, &(struct order){out, coordinator, 0});
    write_close(out, ']');
    write_key(out, "position");
    if (placement_circle(placement))
        write_millionths(out, placement_position(placement, key) * MILLION >> 32);
    else
        buffer_append(out, SLICE("null"));
    write_close(out, '}');
}

static void write_hottest(struct buffer *out, const char *name, const struct service *service,
                          enum hot_measure measure)
{
    struct pool *pool = service->pool;
    struct hot_key keys[HOT_KEYS_LISTED];
    bool listed = pool->settings->track_hot_keys && service->coordinator->view.now->layout->placement;
    size_t count = listed ? hot_keys_list(&pool->hot_keys, measure, keys, COUNT_OF(keys), clock_now()) : 0;
    write_open(out, name, '[');
    for (size_t i = 0; i < count; i++) {
        struct slice key = {keys[i].key, keys[i].length};
        write_open(out, NULL, '{');
        write_key(out, "key");
        write_quoted(out, key);
        write_count(out, "weight", keys[i].weight);
        write_count(out, "rate", keys[i].rate);
        write_text(out, "home", name_of_home(service->coordinator, key));
        write_close(out, '}');
    }
    write_close(out, ']');
}

void api_write_hot_keys(struct buffer *out, const struct service *service)
{
    write_open(out, NULL, '{');
    write_boolean(out, "tracked", service->pool->settings->track_hot_keys);
    write_hottest(out, "by_requests", service, HOT_BY_REQUESTS);
    write_hottest(out, "by_bytes", service, HOT_BY_BYTES);
    write_close(out, '}');
}
