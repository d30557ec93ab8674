#include "frontend/flush_all.h"

#include "config/routes.h"
#include "frontend/local.h"
#include "frontend/order.h"
#include "frontend/workers.h"
#include "routing/flush.h"

/* The parent of one op for each pool. An op's tag is the index of the pool, or of the one that it shadows. */
struct flush_all {
    struct parent real, shadows;
    struct op *asker;
    struct worker *worker;
    struct pool_map *map;
    uint32_t awaited, pending; /* of the real pools' ops, and of all */
    struct buffer refusal;     /* the first */
};

static void count_down(struct flush_all *flush, bool is_awaited)
{
    if (is_awaited && --flush->awaited == 0)
        local_answer(flush->asker,
                     buffer_length(&flush->refusal) > 0 ? buffer_bytes(&flush->refusal) : SLICE("OK\r\n"));
    if (--flush->pending > 0)
        return;
    flush->worker->background_ops--;
    frontend_of(flush->worker)->workers->flushes--;
    buffer_free(&flush->refusal);
    pool_map_release(flush->map);
    free(flush);
}

static void on_real_end(struct op *op, const struct reply *reply)
{
    struct flush_all *flush = CONTAINER_OF(op->parent, struct flush_all, real);
    if (!slice_equals(reply->bytes, SLICE("OK\r\n")) && buffer_length(&flush->refusal) == 0)
        buffer_append(&flush->refusal, reply->bytes);
    op_free(flush->worker, op);
    count_down(flush, true);
}

static void on_shadow_end(struct op *op, const struct reply *reply)
{
    struct flush_all *flush = CONTAINER_OF(op->parent, struct flush_all, shadows);
    counter_add(&flush->map->routers[op->tag]->counters.shadow.missed_writes,
                !slice_equals(reply->bytes, SLICE("OK\r\n")));
    op_free(flush->worker, op);
    count_down(flush, false);
}

/* `pool` is the holder, or its shadow. */
static void flush_pool(struct flush_all *flush, const struct pool_config *holder,
                       const struct pool_config *pool, int32_t expiry)
{
    const struct client *client = client_of(flush->asker);
    const struct workers *workers = client->frontend->workers;
    struct router *router = pool_map_router(flush->map, pool);
    if (!client->rights->tree && !pool->allow_flush_all) { /* only a shadow can come this far */
        counter_add(&pool_map_router(flush->map, holder)->counters.shadow.missed_writes, 1);
        return;
    }
    struct op *op = op_create(flush->worker, pool == holder ? &flush->real : &flush->shadows,
                              &flush->asker->form, SLICE(""));
    op->tag = (uint16_t)holder->index;
    router->pool->flushes += pool != holder;
    flush->awaited += pool == holder;
    flush->pending++;
    if (client->rights->tree)
        workers->flush_tenant(&(struct tenant_flush_order){
            op, router, client->listener->settings, client->rights, holder, pool, workers->spool_directory});
    else
        flush_start(router, op, expiry);
}

static void flush_reached(struct op *op, const struct reached *reached, int32_t expiry)
{
    static const struct parent_type real = {.on_end = on_real_end}, shadows = {.on_end = on_shadow_end};
    struct client *client = client_of(op);
    const struct config *config = client->listener->map->config;
    struct flush_all *flush = memory_allocate(sizeof *flush);
    *flush = (struct flush_all){.real = {.type = &real},
                                .shadows = {.type = &shadows},
                                .asker = op,
                                .worker = &client->frontend->worker,
                                .map = pool_map_retain(client->listener->map),
                                .awaited = 1,
                                .pending = 1};
    flush->worker->background_ops++;
    client->frontend->workers->flushes++;
    order_pause_after(op);
    for (const struct pool_config *pool = config->pools; pool < config->pools + config->pool_count; pool++) {
        if (reached[pool->index].stores)
            flush_pool(flush, pool, pool, expiry);
        if (reached[pool->index].stores && pool->shadow.share > 0)
            flush_pool(flush, pool, pool->shadow.pool, expiry);
    }
    count_down(flush, true);
}

/* A tenant's flush does only what its own deletes could, so the pools beyond its listener have no say. */
static bool is_allowed(const struct client *client, const struct reached *reached)
{
    const struct config *config = client->listener->map->config;
    bool allowed = client->listener->settings->allow_flush_all && !client->rights->read_only;
    for (uint32_t i = 0; !client->rights->tree && i < config->pool_count; i++)
        allowed &= !reached[i].stores || config->pools[i].allow_flush_all;
    return allowed;
}

void flush_all_serve(struct op *op, int32_t expiry)
{
    const struct client *client = client_of(op);
    struct reached *reached =
        routes_reach(client->listener->map->config, client->listener->settings, client->rights);
    if (!is_allowed(client, reached))
        local_answer(op, SLICE("CLIENT_ERROR flush_all not allowed\r\n"));
    else if (client->rights->tree && expiry > 0)
        local_answer(op, SLICE("CLIENT_ERROR flush_all with a delay is not allowed for this client\r\n"));
    else
        flush_reached(op, reached, expiry);
    free(reached);
}
