#include "proxy/budget.h"

#include "proxy/crew.h"

#define STALLED_AFTER (100 * MILLISECOND)

/* Values in flight are counted where they lie: in a link's output, or among the copies. */
static uint64_t held_by(const struct client *client)
{
    const struct queue *queue = &client->queue;
    uint64_t answers = queue->bytes - queue->values;
    uint64_t held = answers + queue->copies + buffer_length(&client->input) + buffer_length(&client->output);
    if (answers > 0 || client_is_closed(client)) /* else its slots are all in links */
        held += queue->length * sizeof(struct slot);
    if (queue->blocker && queue->held_back)
        held += sizeof *queue->held_back + queue->held_back->value.length;
    return held;
}

void budget_count_client(struct client *client)
{
    struct worker *worker = client->worker;
    uint64_t buffered = buffer_length(&client->input) + buffer_length(&client->output),
             held = held_by(client);
    if (held > client->held && client->queue.bytes + buffered > client->pool->settings->max_client_buffer)
        client_close(client, CLOSE_BUFFER);
    if (client_is_closed(client)) {
        /* Its buffers and answers go within the turn, and nobody else should be closed for those bytes. */
        held -= buffered + client->queue.bytes - client->queue.values;
        worker->abandoned += held - client->abandoned;
        client->abandoned = held;
    }
    counter_add(&worker->held, held - client->held);
    client->held = held;
}

static bool is_over(const struct worker *worker)
{
    const struct crew *crew = worker->crew;
    return counter_read(&worker->held) * crew->count > crew->max_buffer_memory &&
           crew_held(crew) > crew->max_buffer_memory;
}

bool budget_is_exhausted(const struct worker *worker)
{
    return worker->abandoned > counter_read(&worker->held) / 2 && is_over(worker);
}

static struct client *greediest_client(struct worker *worker, uint64_t *total)
{
    struct client *client, *most = NULL;
    LIST_FOREACH (client, &worker->clients, in_worker) {
        if (client_is_closed(client))
            continue;
        *total += client->held;
        if (!most || client->held > most->held)
            most = client;
    }
    return most;
}

static bool is_stalled(const struct link *link)
{
    return link->worker->now > convoy_at(&link->slots, 0)->queued_at + STALLED_AFTER;
}

/* The one that holds the most, of the stalled ones if there are any. */
static struct link *furthest_behind(struct worker *worker)
{
    struct link *link, *most = NULL;
    LIST_FOREACH (link, &worker->links, in_worker)
        if (convoy_first(&link->slots) &&
            (!most || (is_stalled(link) == is_stalled(most) ? link->held > most->held : is_stalled(link))))
            most = link;
    return most;
}

/* Returns whether there was anything worth giving up. */
static bool shed(struct worker *worker)
{
    uint64_t in_clients = 0, held = counter_read(&worker->held);
    struct client *client = greediest_client(worker, &in_clients);
    if (client && in_clients > held / 2) {
        client_close(client, CLOSE_MEMORY);
        budget_count_client(client);
        return true;
    }
    /* Closed clients wait for a stalled link, or for their turn at a key. A healthy link is not to blame. */
    struct link *link = furthest_behind(worker);
    if (!link || (!is_stalled(link) && worker->abandoned > held / 2))
        return false;
    link_fail(link, FAILURE_MEMORY);
    LIST_FOREACH (client, &worker->clients, in_worker)
        budget_count_client(client);
    return true;
}

void budget_enforce(struct worker *worker)
{
    worker->most_held = MAX(worker->most_held, counter_read(&worker->held));
    while (is_over(worker) && shed(worker))
        continue;
}
