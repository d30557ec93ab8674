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
    for (uint32_t i = 0; i < pool->router_count; i++) {
        route_table_release(pool->routers[i].table);
        groups_release(pool->routers[i].key_groups);
    }
    groups_release(pool->key_groups);
    hot_keys_free(&pool->hot_keys);
    stats_history_free(pool->stats_history);
    config_release(pool->config);
    free(pool);
}

struct regrouping {
    struct groups *groups;
    struct grouping grouping;
};

static void adopt_groups(struct worker *worker, const struct task *task)
{
    struct pool *pool = task->subject;
    struct regrouping *change = task->object;
    struct router *router = &pool->routers[worker->index];
    groups_release(router->key_groups);
    router->key_groups = change->groups;
    router->grouping = change->grouping;
    free(change);
    pool_release(pool);
}

/* The groups keep their counts through a reload that leaves `key_groups` as it was. */
static void configure_groups(struct pool *pool, const struct key_groups_config *wanted)
{
    struct grouping *grouping = &pool->grouping;
    const char *delimiter = wanted->max > 0 ? wanted->delimiter : "";
    if (grouping->max == wanted->max && grouping->depth == wanted->depth &&
        strcmp(grouping->delimiter, delimiter) == 0)
        return;
    *grouping = (struct grouping){.depth = wanted->depth, .max = wanted->max};
    slice_write(grouping->delimiter, slice_of(delimiter));
    groups_release(pool->key_groups);
    pool->key_groups = wanted->max > 0 ? groups_create(wanted->max, pool->router_count) : NULL;
    for (uint32_t i = 0; i < pool->router_count; i++) {
        struct regrouping *change = memory_allocate(sizeof *change);
        *change = (struct regrouping){groups_retain(pool->key_groups), *grouping};
        worker_post(pool->routers[i].worker,
                    (struct task){.run = adopt_groups, .subject = pool_retain(pool), .object = change});
    }
}

void pool_configure(struct pool *pool, struct config *config, const struct pool_config *settings)
{
    config_retain(config);
    if (pool->config)
        config_release(pool->config);
    pool->config = config;
    pool->settings = settings;
    configure_groups(pool, &settings->key_groups);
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
