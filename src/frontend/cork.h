/* On a busy worker, the first answers of a long pipeline are corked: they wait until the rest are in.
 * Otherwise each server's reply could cost a packet, and wake the client, for the sake of an answer or two.
 * None waits for a request that came later, or beyond --batch-wait. */
#pragma once

#include "frontend/client.h"

/* Below either, the client gains more from an early start than the worker does from sending less often. */
enum { CORK_LEAST_LEFT = 8, CORK_LEAST_CLIENTS = 8 };

static inline bool cork_is_worthwhile(const struct client *client)
{
    const struct frontend *frontend = client->frontend;
    return client->queue.length >= CORK_LEAST_LEFT && !client->output_is_due &&
           frontend->asking_clients >= CORK_LEAST_CLIENTS && frontend->workers->batch_wait > 0;
}

/* Sets the deadline at which its output is due, unless one is set. */
void cork_begin(struct client *client);

static inline void cork_end(struct client *client)
{
    if (client->corked_until > 0)
        TAILQ_REMOVE(&client->frontend->corked, client, in_corked);
    client->corked_until = 0;
}

/* Has the clients whose deadlines have passed flushed. */
void cork_time_out(struct frontend *frontend);
