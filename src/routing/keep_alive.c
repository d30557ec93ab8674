#include "routing/keep_alive.h"

#include "protocol/item.h"

#define PERIOD (100 * MILLISECOND)

/* memcached keeps an item only once it has been fetched twice. */
enum { LOOK_UPS = 2, STRIDE_LEAST = 8, SAMPLES_PER_PERIOD = KEEP_ALIVE_RATE * PERIOD / SECOND };

static void on_return(struct op *op, struct connection *connection, const struct reply *reply)
{
    (void)reply;
    op_free(connection->worker, op);
}

static void look_up(struct router *router, struct slice key)
{
    const struct route_table *table = router->table;
    struct targets targets = ring_targets(table->view.now, key, table->self);
    struct request request;
    item_begin_bump(&request, key);
    const struct route_server *read = NULL; /* which needs no help */
    for (uint32_t i = 0; i < targets.count; i++)
        if (!read || table->servers[targets.list[i].server].rank < read->rank)
            read = &table->servers[targets.list[i].server];
    for (uint32_t i = 0; i < targets.count; i++) {
        const struct route_server *server = &table->servers[targets.list[i].server];
        for (int n = 0; n < LOOK_UPS && server != read && !server->down; n++)
            connection_ask(router_connection(router, server), &router->keep_alive.parent, &request, 0)
                ->on_return = on_return;
    }
}

/* The stride doubles whenever a period's samples are used up, and halves after a period that used few. */
static size_t next_gap(struct router *router)
{
    struct keep_alive *state = &router->keep_alive;
    uint64_t now = router->worker->now;
    if (now >= state->period_end || ++state->samples > SAMPLES_PER_PERIOD) {
        if (now < state->period_end)
            state->stride *= 2;
        else if (state->samples < SAMPLES_PER_PERIOD / 2)
            state->stride = now > state->period_end + SECOND ? 0 : state->stride / 2;
        state->stride = MAX(state->stride, STRIDE_LEAST);
        state->period_end = now + PERIOD;
        state->samples = 0;
    }
    return state->stride / 2 + worker_random(router->worker) % state->stride;
}

void keep_alive_take_sample(struct router *router, const struct slice *keys, size_t count)
{
    size_t index = router->keep_alive.skips;
    for (; index < count; index += next_gap(router))
        if (router->table->oldest_version >= commands[COMMAND_MG].since)
            look_up(router, keys[index]);
    router->keep_alive.skips = index - count;
}
