/* After a short turn for many clients, a worker sleeps for as long again, so that the next turn finds more
 * to do. Otherwise it would be woken for every few requests, and would wake the servers as often, which
 * near saturation costs every party more than the requests do. Light traffic seldom makes such a turn. */
#pragma once

#include "frontend/frontend.h"

static inline void batch_delay_note_client(struct frontend *frontend)
{
    if (frontend->clients_heard++ == 0)
        frontend->first_heard_at = frontend->worker.now;
}

/* Ends the turn, and returns the length of the delay that it has earned. */
uint64_t batch_delay_earned(struct frontend *frontend, uint64_t now);
