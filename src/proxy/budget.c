#include "proxy/budget.h"

#include "proxy/crew.h"

/* The client that holds the most on this one's worker. */
static struct client *greediest(struct client *most)
{
    struct client *client;
    LIST_FOREACH (client, &most->worker->clients, in_worker)
        if (!client_is_closed(client) && client->held > most->held)
            most = client;
    return most;
}

void budget_enforce(struct client *client)
{
    struct worker *worker = client->worker;
    const struct crew *crew = worker->crew;
    uint64_t held = client_is_closed(client) ? 0
                                             : client->queue.bytes + buffer_length(&client->input) +
                                                   buffer_length(&client->output);
    bool grew = held > client->held;
    counter_add(&worker->held, held - client->held);
    client->held = held;
    if (!grew)
        return;
    uint64_t workers_held = counter_read(&worker->held);
    worker->most_held = MAX(worker->most_held, workers_held);
    if (held > client->pool->settings->max_client_buffer)
        client_close(client, CLOSE_BUFFER);
    else if (workers_held > crew->max_buffer_memory / crew->count &&
             crew_held(crew) > crew->max_buffer_memory)
        client_close(client = greediest(client), CLOSE_MEMORY);
    if (client_is_closed(client)) { /* at once, so that no other client is closed for the same bytes */
        counter_add(&worker->held, -client->held);
        client->held = 0;
    }
}
