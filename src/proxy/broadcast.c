#include "proxy/broadcast.h"

#include "fleet/route.h"
#include "proxy/link.h"
#include "proxy/local.h"
#include "proxy/queue.h"
#include "proxy/stats.h"

struct broadcast {
    struct worker *worker;
    struct pool *pool;
    enum command command;
    struct slot *asker;
    uint32_t pending;
    struct buffer answer; /* for flush_all, the first refusal */
    struct stats_totals totals;
};

static void finish(struct broadcast *broadcast)
{
    if (broadcast->command == COMMAND_FLUSH_ALL)
        route_end_flush(broadcast->pool, broadcast->worker->now);
    if (broadcast->command == COMMAND_STATS)
        stats_write(&broadcast->answer, broadcast->asker->client, &broadcast->totals);
    else if (buffer_length(&broadcast->answer) == 0)
        buffer_append(&broadcast->answer, SLICE("OK\r\n"));
    if (broadcast->asker)
        local_answer(broadcast->asker, buffer_bytes(&broadcast->answer));
    buffer_free(&broadcast->answer);
    stats_free(&broadcast->totals);
    free(broadcast);
}

void broadcast_start(struct worker *worker, struct pool *pool, enum command command, struct slot *asker)
{
    struct broadcast *broadcast = memory_allocate(sizeof *broadcast);
    *broadcast = (struct broadcast){.worker = worker, .pool = pool, .command = command, .asker = asker};
    struct request request;
    request_begin(&request, command, SLICE(""));
    if (command == COMMAND_FLUSH_ALL)
        route_begin_flush(pool);
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (command == COMMAND_FLUSH_ALL ? !route_flush(pool, server, worker->now) : server_is_down(server))
            continue;
        struct slot *slot = spares_take_slot(worker, PURPOSE_BROADCAST, &request.form, SLICE(""));
        slot->broadcast = broadcast;
        broadcast->pending++;
        link_send(link_to(worker, pool, server), slot, &request);
    }
    if (asker) { /* so that a pipeline of these is held back like any other load */
        asker->length = (uint32_t)(broadcast->pending * sizeof *asker + STATS_USUAL_SIZE);
        asker->client->queue.bytes += asker->length;
    }
    if (broadcast->pending == 0)
        finish(broadcast);
}

void broadcast_replied(struct broadcast *broadcast, struct server *server, const struct reply *reply)
{
    if (broadcast->command == COMMAND_STATS && reply)
        stats_add(&broadcast->totals, reply->bytes);
    else if (broadcast->command == COMMAND_FLUSH_ALL && !reply)
        route_flush_failed(broadcast->pool, server, broadcast->worker->now);
    else if (reply && reply->code != REPLY_OK && buffer_length(&broadcast->answer) == 0)
        buffer_append(&broadcast->answer, reply->bytes);
    if (--broadcast->pending == 0)
        finish(broadcast);
}

void broadcast_flush_if_due(struct worker *worker, struct pool *pool)
{
    uint64_t due = pool->flush_due;
    if (due != 0 && due <= worker->now && atomic_compare_exchange_strong(&pool->flush_due, &due, 0))
        broadcast_start(worker, pool, COMMAND_FLUSH_ALL, NULL);
}
