#include "frontend/batch_delay.h"

#include "frontend/workers.h"

enum { LEAST_CLIENTS = 8, TURN_AND_DELAY_MAX = 200 /* microseconds */ };

uint64_t batch_delay_earned(struct frontend *frontend, uint64_t now)
{
    bool is_busy = frontend->clients_heard >= LEAST_CLIENTS;
    uint64_t turn = now - frontend->first_heard_at;
    frontend->clients_heard = 0;
    if (!is_busy || turn >= TURN_AND_DELAY_MAX || frontend->workers->batch_wait == 0)
        return 0;
    return MIN(turn, TURN_AND_DELAY_MAX - turn);
}
