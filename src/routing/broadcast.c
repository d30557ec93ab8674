#include "routing/broadcast.h"

#include "routing/pool.h"

struct broadcast {
    struct parent parent;
    struct op *asker;
    broadcast_done *done;
    uint32_t pending;
    uint64_t started_at;
    struct gathered_stats stats;
};

static void finish(struct broadcast *broadcast)
{
    broadcast->done(broadcast->asker, &broadcast->stats);
    if (broadcast->stats.sum)
        stats_sum_free(broadcast->stats.sum);
    stats_settings_free(&broadcast->stats.settings);
    free(broadcast);
}

static void on_return(struct op *op, struct connection *connection, const struct reply *reply)
{
    struct broadcast *broadcast = CONTAINER_OF(op->parent, struct broadcast, parent);
    struct gathered_stats *stats = &broadcast->stats;
    bool answered = reply && !reply_is_error(reply);
    if (answered && stats->sum)
        stats_sum_add(stats->sum, &(struct stats_reading){connection->server->id, broadcast->started_at,
                                                          clock_now(), reply->bytes});
    else if (answered)
        stats_settings_add(&stats->settings, reply->bytes);
    else if (!reply)
        fleet_report(((struct router *)connection->owner)->table->fleet);
    stats->answered += answered;
    op_free(connection->worker, op);
    if (--broadcast->pending == 0)
        finish(broadcast);
}

void broadcast_stats(struct router *router, enum stats_section section, struct op *asker,
                     broadcast_done *done)
{
    const struct route_table *table = router->table;
    const struct ring *ring = table->view.now;
    struct broadcast *broadcast = memory_allocate(sizeof *broadcast);
    *broadcast = (struct broadcast){.asker = asker, .done = done, .started_at = clock_now()};
    broadcast->stats = (struct gathered_stats){.section = section, .members = ring->layout->member_count};
    if (section != STATS_SETTINGS)
        broadcast->stats.sum = stats_sum_create(router->pool->stats_history, section);

    struct request request;
    request_begin(&request, COMMAND_STATS, slice_of(stats_sections[section].name));
    for (uint32_t number = 0; number < ring->layout->server_count; number++) {
        if (table->servers[number].down || ring->standing_of[number]->state != STATE_SERVING)
            continue;
        struct connection *connection = router_connection(router, &table->servers[number]);
        connection_ask(connection, &broadcast->parent, &request, 0)->on_return = on_return;
        broadcast->pending++;
    }
    broadcast->stats.asked = broadcast->pending;
    if (broadcast->pending == 0)
        finish(broadcast);
}
