#include "proxy/linger.h"

/* Every wait is equally long, so the list is in the order of the deadlines. */
void linger_begin(struct client *client)
{
    struct worker *worker = client->worker;
    if (client->lingers_until > 0)
        return;
    client->lingers_until = worker->now + worker->crew->batch_wait;
    TAILQ_INSERT_TAIL(&worker->lingering, client, in_lingering);
    worker_wake_by(worker, client->lingers_until);
}

void linger_time_out(struct worker *worker)
{
    struct client *client;
    while ((client = TAILQ_FIRST(&worker->lingering)) && client->lingers_until <= worker->now) {
        linger_end(client);
        client->output_is_due = true;
        client_mark_dirty(client);
    }
    if (client)
        worker_wake_by(worker, client->lingers_until);
}
