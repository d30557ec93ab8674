#include "frontend/cork.h"

/* Every wait is equally long, so the list is in the order of the deadlines. */
void cork_begin(struct client *client)
{
    struct frontend *frontend = client->frontend;
    if (client->corked_until > 0)
        return;
    client->corked_until = frontend->worker.now + frontend->workers->batch_wait;
    TAILQ_INSERT_TAIL(&frontend->corked, client, in_corked);
    timer_set_by(&frontend->worker, &frontend->uncork, client->corked_until);
}

void cork_time_out(struct frontend *frontend)
{
    struct client *client;
    while ((client = TAILQ_FIRST(&frontend->corked)) && client->corked_until <= frontend->worker.now) {
        cork_end(client);
        client->output_is_due = true;
        client_mark_dirty(client);
    }
    if (client)
        timer_set_by(&frontend->worker, &frontend->uncork, client->corked_until);
}
