/* Makes a worker's connections, and frees or renews them when they are idle. */
#include "backend/connection.h"
#include "backend/lanes.h"
#include "backend/sharing.h"

enum { IDLE_BUFFER_MAX = 64 << 10 };

static struct connection *create(struct worker *worker, struct upstream *upstream, uint32_t slot)
{
    struct connection *connection = memory_zeroed(1, sizeof *connection);
    connection->worker = worker;
    connection->upstream = upstream_retain(upstream);
    connection->slot = slot;
    connection->server = upstream->server;
    connection->counters = &upstream->per_worker[slot].counters;
    connection->stream.socket = -1;
    LIST_INSERT_HEAD(&worker->connections, connection, in_worker);
    return connection;
}

struct connection *connection_create(struct worker *worker, struct upstream *upstream, uint32_t slot)
{
    struct connection *connection = create(worker, upstream, slot);
    connection->first_lane = connection;
    connection_review_short_cut(connection);
    return upstream->per_worker[slot].connection = connection;
}

struct connection *connection_add_lane(struct connection *first, uint32_t number)
{
    struct connection *lane = create(first->worker, first->upstream, first->slot), *last = first;
    connection_configure(lane, first->config, first->settings);
    lane->terms = first->terms;
    lane->first_lane = first;
    lane->lane_number = number;
    while (last->next_lane)
        last = last->next_lane;
    return last->next_lane = lane;
}

void connection_configure(struct connection *connection, struct config *config,
                          const struct pool_config *settings)
{
    if (connection->config != config) {
        if (connection->config)
            config_release(connection->config);
        connection->config = config_retain(config);
    }
    connection->settings = settings;
}

static void connection_free(struct connection *connection)
{
    INVARIANT(connection_is_idle(connection) && !connection->dirty);
    connection_hang_up(connection);
    if (connection->lane_number == 0) {
        INVARIANT(!connection->next_lane);
        sharing_free(connection);
        lanes_free(connection);
        connection->upstream->per_worker[connection->slot].connection = NULL;
    } else {
        struct connection *before = connection->first_lane;
        while (before->next_lane != connection)
            before = before->next_lane;
        before->next_lane = connection->next_lane;
    }
    LIST_REMOVE(connection, in_worker);
    upstream_release(connection->upstream);
    config_release(connection->config);
    free(connection);
}

static void renew(struct connection *connection)
{
    connection_hang_up(connection);
    if (connection->terms.carries_traffic && connection->settings->preconnect)
        connection_preconnect(connection);
}

static void free_large_buffers(struct connection *connection)
{
    if (connection->output.capacity > IDLE_BUFFER_MAX && buffer_length(&connection->output) == 0)
        buffer_free(&connection->output);
    if (connection->ops.row.capacity > IDLE_BUFFER_MAX && connection_is_idle(connection))
        op_queue_free(&connection->ops);
}

void connections_tidy(struct worker *worker)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, in_worker);
        connection->pace += connection->pace / 8; /* in case the way has become longer */
        free_large_buffers(connection);
        sharing_tidy(connection);
        lanes_tidy(connection);
        if (!connection_is_idle(connection) || connection->dirty)
            continue;
        if ((connection->upstream->retired && !connection->next_lane) || lanes_can_spare(connection))
            connection_free(connection);
        else if (connection->state != CONNECTION_CLOSED &&
                 connection->login_edition != connection->settings->server_login.edition)
            renew(connection);
    }
}

bool connections_fail_all(struct worker *worker)
{
    bool any = false;
    struct connection *connection;
    LIST_FOREACH (connection, &worker->connections, in_worker) {
        any |= !connection_is_idle(connection);
        connection_fail(connection, FAILURE_CLOSED);
    }
    return any;
}

/* Further lanes are newer than their first, and so come before it. */
void connections_free_all(struct worker *worker)
{
    for (struct connection *connection = LIST_FIRST(&worker->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, in_worker);
        connection_free(connection);
    }
}
