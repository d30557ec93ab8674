#include "frontend/budget.h"

#include "frontend/workers.h"

#define STALLED_AFTER (100 * MILLISECOND)

/* What a write takes besides its request once it has to wait, or goes to replicas: its op, which is then in
 * no connection, its steps and its lock. That can come about at any time, so it is always counted. */
enum { WAITING_WRITE_SIZE = 1 << 10 };

/* An op owns its value. The copy in a connection's output is that connection's to count. */
static uint64_t held_by(const struct client *client)
{
    const struct queue *queue = &client->queue;
    uint64_t answers = queue->bytes - queue->values;
    uint64_t held =
        queue->bytes + client->splits.bytes + buffer_length(&client->input) + buffer_length(&client->output);
    held += (uint64_t)queue->copies * SMALL_REQUEST_SIZE + (uint64_t)queue->changes * WAITING_WRITE_SIZE;
    if (answers > 0 || client->parent.holds > 0 ||
        client_is_closed(client)) /* else its ops are all in connections */
        held += queue->length * sizeof(struct op);
    if (queue->blocker && queue->held_back)
        held += sizeof *queue->held_back + queue->held_back->value.length;
    return held;
}

static void review_shortage(struct frontend *frontend)
{
    const struct workers *workers = frontend->workers;
    frontend->is_short_of_memory =
        counter_read(&frontend->worker.held) * workers->count > workers->max_buffer_memory / 4 * 3;
}

void budget_count_client(struct client *client)
{
    struct frontend *frontend = client->frontend;
    uint64_t buffered = buffer_length(&client->input) + buffer_length(&client->output),
             held = held_by(client);
    if (held > client->held && client->queue.bytes + buffered > client->listener->settings->max_client_buffer)
        client_close(client, CLOSE_BUFFER);
    if (client_is_closed(client)) {
        /* Its buffers and answers go within the turn, and nobody else should be closed for those bytes. */
        held -= buffered + client->queue.bytes - client->queue.values;
        frontend->abandoned += held - client->abandoned;
        client->abandoned = held;
    }
    counter_add(&frontend->worker.held, held - client->held);
    client->held = held;
    review_shortage(frontend);
}

static bool is_over(const struct frontend *frontend)
{
    const struct workers *workers = frontend->workers;
    return counter_read(&frontend->worker.held) * workers->count > workers->max_buffer_memory &&
           workers_held(workers) > workers->max_buffer_memory;
}

bool budget_is_exhausted(const struct frontend *frontend)
{
    return frontend->abandoned > counter_read(&frontend->worker.held) / 2 && is_over(frontend);
}

static struct client *greediest_client(struct frontend *frontend, uint64_t *total)
{
    struct client *client, *most = NULL;
    LIST_FOREACH (client, &frontend->clients, in_worker) {
        if (client_is_closed(client))
            continue;
        *total += client->held;
        if (!most || client->held > most->held)
            most = client;
    }
    return most;
}

static bool is_stalled(const struct connection *connection)
{
    return connection->worker->now > op_queue_at(&connection->ops, 0)->queued_at + STALLED_AFTER;
}

/* The one that holds the most, of the stalled ones if there are any. */
static struct connection *furthest_behind(struct frontend *frontend)
{
    struct connection *connection, *most = NULL;
    LIST_FOREACH (connection, &frontend->worker.connections, in_worker)
        if (op_queue_first(&connection->ops) &&
            (!most || (is_stalled(connection) == is_stalled(most) ? connection->held > most->held
                                                                  : is_stalled(connection))))
            most = connection;
    return most;
}

/* Returns whether there was anything worth giving up. */
static bool shed(struct frontend *frontend)
{
    uint64_t in_clients = 0, held = counter_read(&frontend->worker.held);
    struct client *client = greediest_client(frontend, &in_clients);
    if (client && in_clients > held / 2) {
        client_close(client, CLOSE_MEMORY);
        budget_count_client(client);
        return true;
    }
    /* Closed clients wait for a stalled connection, or for their turn at a key. A healthy connection is not
     * to blame. */
    struct connection *connection = furthest_behind(frontend);
    if (!connection || (!is_stalled(connection) && frontend->abandoned > held / 2))
        return false;
    connection_fail(connection, FAILURE_MEMORY);
    LIST_FOREACH (client, &frontend->clients, in_worker)
        budget_count_client(client);
    return true;
}

void budget_enforce(struct frontend *frontend)
{
    frontend->most_held = MAX(frontend->most_held, counter_read(&frontend->worker.held));
    while (is_over(frontend) && shed(frontend))
        continue;
    review_shortage(frontend);
}
