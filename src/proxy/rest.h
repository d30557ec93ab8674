/* After a short turn for many clients, a worker rests for as long again, so that the next turn finds more
 * to do. Otherwise it would be woken for every few requests, and would wake the servers as often, which
 * near saturation costs every party more than the requests do. Light traffic seldom makes such a turn. */
#pragma once

#include "proxy/worker.h"

static inline void rest_note_client(struct worker *worker)
{
    if (worker->clients_heard++ == 0)
        worker->first_heard_at = worker->now;
}

/* Ends the turn, and returns the length of the rest that it has earned. */
uint64_t rest_earned(struct worker *worker, uint64_t now);
