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
        fleet_report(((struct router *)connection->terms.owner)->table->fleet);
    stats->answered += answered;
    op_free(connection->worker, op);
    if (--broadcast->pending == 0)
        finish(broadcast);
}

struct recipient {
    struct router *router;
    const struct route_server *server;
    bool is_up;
};

static int compare_recipients(const void *first, const void *second)
{
    const struct recipient *a = first, *b = second;
    uint64_t a_id = a->server->server->id, b_id = b->server->server->id;
    return a_id != b_id ? (a_id > b_id) - (a_id < b_id) : b->is_up - a->is_up;
}

/* By server, and for each the pools that have it in service come first. */
static struct buffer list_recipients(struct router *const *routers, uint32_t count)
{
    struct buffer list = {0};
    for (uint32_t i = 0; i < count; i++) {
        const struct route_table *table = routers[i]->table;
        const struct ring *ring = table->view.now;
        for (uint32_t number = 0; number < ring->layout->server_count; number++) {
            const struct route_server *server = &table->servers[number];
            struct recipient each = {routers[i], server,
                                     !server->down && ring->standing_of[number]->state == STATE_SERVING};
            buffer_append(&list, (struct slice){(const char *)&each, sizeof each});
        }
    }
    if (list.memory)
        qsort(list.memory, buffer_length(&list) / sizeof(struct recipient), sizeof(struct recipient),
              compare_recipients);
    return list;
}

void broadcast_stats(struct router *const *routers, uint32_t count, struct stats_history *history,
                     enum stats_section section, struct op *asker, broadcast_done *done)
{
    struct broadcast *broadcast = memory_allocate(sizeof *broadcast);
    *broadcast = (struct broadcast){.asker = asker, .done = done, .started_at = clock_now()};
    struct gathered_stats *stats = &broadcast->stats;
    *stats = (struct gathered_stats){.section = section, .splits = true};
    if (section != STATS_SETTINGS)
        stats->sum = stats_sum_create(history, section);
    for (uint32_t i = 0; i < count; i++) {
        stats->members += routers[i]->table->view.now->layout->member_count;
        stats->splits &= routers[i]->table->settings->split_values_over > 0;
    }

    struct request request;
    request_begin(&request, COMMAND_STATS, slice_of(stats_sections[section].name));
    struct buffer list = list_recipients(routers, count);
    const struct recipient *recipients = (const struct recipient *)list.memory;
    for (size_t i = 0; i < buffer_length(&list) / sizeof *recipients; i++) {
        if (i > 0 && recipients[i].server->server->id == recipients[i - 1].server->server->id) {
            stats->members--;
        } else if (recipients[i].is_up) {
            struct connection *connection = router_connection(recipients[i].router, recipients[i].server);
            connection_ask(connection, &broadcast->parent, &request, 0)->on_return = on_return;
            broadcast->pending++;
        }
    }
    buffer_free(&list);
    stats->asked = broadcast->pending;
    if (broadcast->pending == 0)
        finish(broadcast);
}
