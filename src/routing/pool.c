#include "routing/pool.h"

struct pool *pool_create(struct worker *const *workers, uint32_t count)
{
    struct pool *pool = memory_aligned(sizeof *pool + count * sizeof pool->routers[0]);
    pool->references = 1;
    pool->router_count = count;
    for (uint32_t i = 0; i < count; i++) {
        pool->routers[i].worker = workers[i];
        pool->routers[i].pool = pool;
        TAILQ_INIT(&pool->routers[i].held);
    }
    hot_keys_init(&pool->hot_keys);
    pool->stats_history = stats_history_create();
    return pool;
}

struct pool *pool_retain(struct pool *pool)
{
    pool->references++;
    return pool;
}

void pool_release(struct pool *pool)
{
    if (--pool->references > 0)
        return;
    for (uint32_t i = 0; i < pool->router_count; i++)
        route_table_release(pool->routers[i].table);
    hot_keys_free(&pool->hot_keys);
    stats_history_free(pool->stats_history);
    config_release(pool->config);
    free(pool);
}

void pool_configure(struct pool *pool, struct config *config, const struct pool_config *settings)
{
    config_retain(config);
    if (pool->config)
        config_release(pool->config);
    pool->config = config;
    pool->settings = settings;
}

static void adopt(struct worker *worker, const struct task *task)
{
    struct pool *pool = task->subject;
    router_adopt(&pool->routers[worker->index], task->object);
    pool_release(pool);
}

void pool_publish(struct pool *pool, struct route_table *table)
{
    pool->serial = table->serial;
    for (uint32_t i = 0; i < pool->router_count; i++)
        worker_post(
            pool->routers[i].worker,
            (struct task){.run = adopt, .subject = pool_retain(pool), .object = route_table_retain(table)});
    route_table_release(table);
}

bool pool_has_acknowledged(const struct pool *pool, uint64_t serial)
{
    for (uint32_t i = 0; i < pool->router_count; i++)
        if (pool->routers[i].acknowledged < serial)
            return false;
    return true;
}

void pool_add_counters(const struct pool *pool, struct pool_counters *total)
{
    for (uint32_t i = 0; i < pool->router_count; i++)
        counters_accumulate(total, &pool->routers[i].counters, sizeof *total);
}
