/* On a busy worker, the first answers of a long pipeline linger until the rest are in. Otherwise each
 * server's reply could cost a packet, and wake the client, for the sake of an answer or two.
 * None lingers for a request that came later, or beyond --batch-wait. */
#pragma once

#include "proxy/client.h"
#include "proxy/crew.h"

/* Below either, the client gains more from an early start than the worker does from sending less often. */
enum { LINGER_LEAST_LEFT = 8, LINGER_LEAST_CLIENTS = 8 };

static inline bool linger_is_worthwhile(const struct client *client)
{
    const struct worker *worker = client->worker;
    return client->queue.length >= LINGER_LEAST_LEFT && !client->output_is_due &&
           worker->asking_clients >= LINGER_LEAST_CLIENTS && worker->crew->batch_wait > 0;
}

/* Sets the deadline at which its output is due, unless one is set. */
void linger_begin(struct client *client);

static inline void linger_end(struct client *client)
{
    if (client->lingers_until > 0)
        TAILQ_REMOVE(&client->worker->lingering, client, in_lingering);
    client->lingers_until = 0;
}

/* Has the clients whose deadlines have passed flushed. */
void linger_time_out(struct worker *worker);
