#include "fleet/pool.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdlib.h>

struct pool *pool_create(struct config *config, const struct pool_config *settings, uint32_t workers)
{
    struct pool *pool = memory_aligned(sizeof *pool + workers * sizeof pool->lanes[0]);
    pool->config = config_retain(config);
    pool->settings = settings;
    pool->lane_count = workers;
    pool->references = 1;
    pool->oldest_version = UINT32_MAX;
    pthread_mutex_init(&pool->lock, NULL);
    table_init(&pool->table);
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
    while (pool->table.count > 0) {
        struct entry *entry = table_rotate(&pool->table);
        entry->mark_count = 0;
        table_remove(&pool->table, entry);
    }
    for (size_t i = 0; i < PAST_LAYOUTS_MAX; i++)
        layout_free(pool->past[i]);
    layout_free(pool->layout);
    layout_free(pool->next_layout);
    claims_free(&pool->claims);
    for (uint32_t id = 0; id < pool->roster_size; id++)
        server_release(pool->roster[id]);
    free(pool->roster);
    hot_keys_free(&pool->hot_keys);
    stats_history_free(pool->stats_history);
    config_release(pool->config);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_lock(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
}

void pool_unlock(struct pool *pool)
{
    if (pool->needs_saving) {
        pool->needs_saving = false;
        if (pool->save && !pool->save(pool, pool->save_context))
            pool_note_lapse(pool, LAPSE_STATE_UNSAVED);
    }
    pthread_mutex_unlock(&pool->lock);
}

struct server *pool_next_server(const struct pool *pool, uint32_t *id)
{
    while (*id < pool->roster_size) {
        struct server *server = pool->roster[(*id)++];
        if (server && !server->departed)
            return server;
    }
    return NULL;
}

void pool_add_counters(const struct pool *pool, struct pool_counters *total)
{
    for (uint32_t i = 0; i < pool->lane_count; i++)
        counters_accumulate(total, &pool->lanes[i].counters, sizeof *total);
}

void pool_review_versions(struct pool *pool)
{
    uint32_t oldest = UINT32_MAX;
    const struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));)
        oldest = MIN(oldest, server->version);
    pool->oldest_version = oldest;
}

void pool_note_lapse(struct pool *pool, enum lapse lapse)
{
    pool->totals.lapses[lapse]++;
    log_warning(POOL_FORMAT "stale protection has lapsed, so old values may be read: %s",
                pool->settings->name, lapses[lapse].words);
}

void pool_note_event(struct pool *pool, const struct server *server, const char *reason)
{
    struct pool_event *event = &pool->events[pool->event_count++ % POOL_EVENTS_MAX];
    event->time = time(NULL);
    event->reason = reason;
    memcpy(event->server, server->name, sizeof event->server);
}

void fleet_free(struct fleet *fleet)
{
    for (uint32_t i = 0; i < fleet->count; i++)
        pool_release(fleet->pools[i]);
    free(fleet->pools);
    *fleet = (struct fleet){0};
}
