/* The janitor does the work that has to wait on servers, on threads of its own, so that it never holds
 * up a request or an ejection. One thread cleans and flushes; the other sweeps and copies,
 * which can take long. */
#pragma once

#include "control/listing.h"
#include "fleet/pool.h"

struct janitor {
    struct worker *fencer; /* keeps the fences of connections that the janitor gives up on */
    const char *spool_directory;
    char identity[33]; /* tells this process from other proxies */
    int cancel;        /* readable once it is to stop */
    pthread_mutex_t lock;
    struct fleet fleet; /* its own copy, under the lock */
    struct janitor_thread {
        struct janitor *janitor;
        pthread_t thread;
        /* Does some of what the pool needs, and says whether to come back without a rest. */
        bool (*tend)(struct janitor *janitor, struct pool *pool);
        uint64_t rest;
    } threads[2];
};

void janitor_start(struct janitor *janitor, struct worker *fencer, const char *spool_directory);
void janitor_set_fleet(struct janitor *janitor, const struct fleet *fleet);
void janitor_stop(struct janitor *janitor);

/* How long this many deletes may take at the pool's clean_rate. */
uint64_t janitor_time_for(struct pool *pool, size_t deletes);

/* For its own threads. Each returns false if it is time to stop. */

bool janitor_sleep(const struct janitor *janitor, uint64_t duration);
/* For polling a condition, with `*waited` at 0 to start with. Also returns false once that has taken too
 * long. */
bool janitor_wait_longer(const struct janitor *janitor, uint64_t *waited);
/* Also returns false if the server cannot be reached. direct_close() must follow either way. */
bool janitor_connect(const struct janitor *janitor, struct pool *pool, const struct server *server,
                     struct direct *direct);
/* listing_read(), patiently, and without the keys that no command can name. */
bool janitor_list_keys(struct direct *direct, listing_visitor *visit, void *context);
