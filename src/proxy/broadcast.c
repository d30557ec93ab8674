#include "proxy/broadcast.h"

#include "fleet/route.h"
#include "proxy/link.h"
#include "proxy/local.h"
#include "proxy/order.h"
#include "proxy/queue.h"
#include "proxy/stats.h"

#include <xxhash.h>

struct broadcast {
    struct worker *worker;
    struct pool *pool;
    enum command command;
    struct slot *asker;
    uint32_t pending;
    uint64_t started_at;
    struct buffer answer; /* for flush_all, the first refusal */
    struct stats_request stats;
};

static void finish(struct broadcast *broadcast)
{
    if (broadcast->command == COMMAND_FLUSH_ALL)
        route_end_flush(broadcast->pool, broadcast->worker->now);
    if (broadcast->command == COMMAND_STATS)
        stats_finish(&broadcast->stats, broadcast->asker->client, &broadcast->answer);
    else if (buffer_length(&broadcast->answer) == 0)
        buffer_append(&broadcast->answer, SLICE("OK\r\n"));
    struct slice answer = buffer_bytes(&broadcast->answer);
    if (broadcast->command == COMMAND_STATS && slice_starts_with(answer, SLICE("ERROR")))
        local_refuse_listing(broadcast->asker, answer);
    else if (broadcast->asker)
        local_answer(broadcast->asker, answer);
    buffer_free(&broadcast->answer);
    free(broadcast);
}

static void start(struct broadcast plan, struct slice argument)
{
    struct broadcast *broadcast = memory_allocate(sizeof *broadcast);
    struct request_form form = {.command = plan.command};
    *broadcast = plan;
    broadcast->started_at = clock_now();
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(plan.pool, &id));) {
        if (plan.command == COMMAND_FLUSH_ALL ? !route_flush(plan.pool, server, plan.worker->now)
                                              : server_is_down(server))
            continue;
        struct slot *slot = spares_take_slot(plan.worker, PURPOSE_BROADCAST, &form, argument);
        slot->broadcast = broadcast;
        broadcast->pending++;
        link_send_keyless(link_to(plan.worker, plan.pool, server), slot);
    }
    broadcast->stats.asked = broadcast->pending;
    if (plan.asker) { /* so that a pipeline of these is held back like any other load */
        plan.asker->length = (uint32_t)(broadcast->pending * sizeof *plan.asker);
        plan.asker->client->queue.bytes += plan.asker->length;
        plan.asker->client->queue.values += plan.asker->length;
    }
    if (broadcast->pending == 0)
        finish(broadcast);
}

void broadcast_flush(struct worker *worker, struct pool *pool, struct slot *asker)
{
    route_begin_flush(pool);
    start((struct broadcast){.worker = worker, .pool = pool, .command = COMMAND_FLUSH_ALL, .asker = asker},
          SLICE(""));
}

void broadcast_stats(struct slot *asker, enum stats_section section)
{
    struct client *client = asker->client;
    order_pause_after(asker); /* or a later `stats` could be summed sooner, and show lower counters */
    start((struct broadcast){.worker = client->worker,
                             .pool = client->pool,
                             .command = COMMAND_STATS,
                             .asker = asker,
                             .stats = stats_begin(client->pool->stats_history, section)},
          slice_of(stats_sections[section].name));
}

void broadcast_replied(struct broadcast *broadcast, struct server *server, const struct reply *reply)
{
    if (broadcast->command == COMMAND_STATS) {
        if (reply && !reply_is_error(reply))
            stats_add(&broadcast->stats,
                      &(struct stats_reading){XXH3_64bits(&server->endpoint.local, server->endpoint.length),
                                              broadcast->started_at, clock_now(), reply->bytes});
    } else if (!reply) {
        route_flush_failed(broadcast->pool, server, broadcast->worker->now);
    } else if (reply->code != REPLY_OK && buffer_length(&broadcast->answer) == 0) {
        buffer_append(&broadcast->answer, reply->bytes);
    }
    if (--broadcast->pending == 0)
        finish(broadcast);
}

void broadcast_flush_if_due(struct worker *worker, struct pool *pool)
{
    uint64_t due = pool->flush_due;
    if (due != 0 && due <= worker->now && atomic_compare_exchange_strong(&pool->flush_due, &due, 0))
        broadcast_flush(worker, pool, NULL);
}
