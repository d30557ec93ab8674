#include "proxy/rest.h"

#include "proxy/crew.h"

enum { LEAST_CLIENTS = 8, TURN_AND_REST_MAX = 200 /* microseconds */ };

uint64_t rest_earned(struct worker *worker, uint64_t now)
{
    bool is_busy = worker->clients_heard >= LEAST_CLIENTS;
    uint64_t turn = now - worker->first_heard_at;
    worker->clients_heard = 0;
    if (!is_busy || turn >= TURN_AND_REST_MAX || worker->crew->batch_wait == 0)
        return 0;
    return MIN(turn, TURN_AND_REST_MAX - turn);
}
