#include "routing/router.h"

#include "protocol/cas.h"
#include "routing/hold.h"
#include "routing/pool.h"

static void acknowledge_if_due(struct router *router)
{
    if (router->earlier_writes > 0)
        return;
    router->acknowledged = router->table->serial;
    fleet_report(router->table->fleet);
}

void router_end_write(struct router *router, uint16_t generation)
{
    if (generation == router->generation) {
        router->writes--;
        return;
    }
    router->earlier_writes--;
    acknowledge_if_due(router);
}

static void configure(struct router *router, struct connection *connection, const struct route_server *server)
{
    const struct route_table *table = router->table;
    connection_configure(connection, table->config, table->settings);
    connection->terms = (struct connection_terms){.owner = router,
                                                  .timeout = table->settings->timeout * MILLISECOND,
                                                  .carries_traffic = true,
                                                  .latest_mark = marks_latest(&server->marks),
                                                  .served = &router->counters.served};
}

struct connection *router_connect(struct router *router, const struct route_server *server)
{
    struct connection *connection =
        connection_create(router->worker, server->upstream, router->worker->index);
    configure(router, connection, server);
    return connection;
}

static struct connection *first_lane(const struct router *router, const struct route_server *server)
{
    return server->upstream->per_worker[router->worker->index].connection;
}

/* What waits on a server that is down would hold up its ejection until it timed out. */
static void review_connections(struct router *router)
{
    const struct route_table *table = router->table;
    const struct route_server *end = table->servers + table->server_count;
    for (const struct route_server *server = table->servers; server < end; server++)
        for (struct connection *lane = first_lane(router, server); lane; lane = lane->next_lane)
            configure(router, lane, server);
    for (const struct route_server *server = table->servers; server < end; server++) {
        for (struct connection *lane = first_lane(router, server); lane; lane = lane->next_lane)
            if (server->down && !connection_is_idle(lane))
                connection_fail(lane, FAILURE_TIMEOUT);
        if (!server->down && table->settings->preconnect && !router->worker->exiting)
            connection_preconnect(router_connection(router, server));
    }
}

void router_adopt(struct router *router, struct route_table *table)
{
    route_table_release(router->table);
    router->table = table;
    router->earlier_writes += router->writes;
    router->writes = 0;
    router->generation++;
    review_connections(router);
    acknowledge_if_due(router);
    holds_retry(router);
}

static void sample_key(struct router *router, const struct op *op, const struct reply *reply)
{
    struct worker *worker = router->worker;
    if (worker_random(worker) % HOT_KEYS_SAMPLE_EVERY != 0)
        return;
    size_t fetched = reply->code == REPLY_VALUE || reply->code == REPLY_VA ? reply->value.length : 0;
    hot_keys_sample(&router->pool->hot_keys, op_key(op), op->length + fetched, worker->now);
}

static void end(struct router *router, struct op *op, const struct reply *reply)
{
    if (op->request)
        op_drop_request(router->worker, op);
    op_end(op, reply);
}

void router_answer(struct router *router, struct op *op, uint16_t cas_tag, const struct reply *reply)
{
    struct reply tagged;
    if (router->table->settings->track_hot_keys)
        sample_key(router, op, reply);
    if (router->table->tags_tokens && op->form.command != COMMAND_GET && reply->code != REPLY_MISS) {
        tagged = *reply;
        cas_tag_reply(&tagged, cas_tag, &router->worker->reworded);
        reply = &tagged;
    }
    end(router, op, reply);
}

void router_miss(struct router *router, struct op *op)
{
    struct reply miss = reply_made(REPLY_MISS, SLICE(""));
    end(router, op, &miss);
}

void router_refuse(struct router *router, struct op *op, struct slice error_line)
{
    struct reply error = reply_made(REPLY_SERVER_ERROR, error_line);
    counter_add(&router->counters.failed, 1);
    end(router, op, &error);
}

void router_give_up(struct router *router, struct op *op, enum failure failure)
{
    if (!op->form.writes || command_reads(op->form.command)) {
        struct reply miss = reply_made(REPLY_MISS, SLICE(""));
        miss.failure = failures[op->tried_count > 0 ? op->failure : failure].label;
        counter_add(&router->counters.failed, 1);
        end(router, op, &miss);
    } else if (failure == FAILURE_UNREACHABLE) {
        router_refuse(router, op, SLICE("SERVER_ERROR no server is available for this key\r\n"));
    } else if (failure == FAILURE_TIMEOUT) {
        router_refuse(router, op, SLICE("SERVER_ERROR the server timed out\r\n"));
    } else {
        router_refuse(router, op, SLICE("SERVER_ERROR the server failed\r\n"));
    }
}
