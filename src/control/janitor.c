#include "control/janitor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "control/cleaner.h"
#include "control/presence.h"
#include "control/sweeper.h"
#include "control/warmer.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define QUICK_WORK_REST (50 * MILLISECOND)
#define SLOW_WORK_REST (250 * MILLISECOND)
#define SHORTEST_WAIT (MILLISECOND / 10)
#define PATIENCE (250 * MILLISECOND)

/* A listing may have to wait for the server to finish growing its hash table. */
enum { LISTING_TIMEOUT_MS = 10000 };

bool janitor_sleep(const struct janitor *janitor, uint64_t duration)
{
    struct timespec timeout = clock_timespec(duration);
    return ppoll(&(struct pollfd){janitor->cancel, POLLIN, 0}, 1, &timeout, NULL) <= 0;
}

uint64_t janitor_time_for(struct pool *pool, size_t deletes)
{
    pool_lock(pool);
    uint32_t rate = pool->settings->clean_rate;
    pool_unlock(pool);
    return deletes * SECOND / rate;
}

bool janitor_wait_longer(const struct janitor *janitor, uint64_t *waited)
{
    uint64_t wait = MAX(*waited, SHORTEST_WAIT);
    *waited += wait;
    return *waited <= PATIENCE && janitor_sleep(janitor, wait);
}

bool janitor_connect(const struct janitor *janitor, struct pool *pool, const struct server *server,
                     struct direct *direct)
{
    pool_lock(pool);
    struct config *config = config_retain(pool->config);
    const struct pool_config *settings = pool->settings;
    pool_unlock(pool);
    bool connected = direct_open(direct, &server->endpoint, (int)settings->probe_timeout, janitor->cancel) &&
                     direct_greet(direct, &settings->pass, server->address.host);
    config_release(config);
    return connected;
}

struct listing {
    listing_visitor *visit;
    void *context;
};

static bool visit_if_nameable(void *context, struct slice key, uint64_t cas)
{
    const struct listing *listing = context;
    return (key.length > KEY_BASE64_MAX && !key_is_text(key)) || listing->visit(listing->context, key, cas);
}

bool janitor_list_keys(struct direct *direct, listing_visitor *visit, void *context)
{
    int timeout = direct->timeout;
    direct->timeout = MAX(timeout, LISTING_TIMEOUT_MS);
    bool listed =
        listing_read(direct, LISTING_PATIENCE, visit_if_nameable, &(struct listing){visit, context});
    direct->timeout = timeout;
    return listed;
}

static struct pool *take_pool(struct janitor *janitor, uint32_t index)
{
    pthread_mutex_lock(&janitor->lock);
    struct pool *pool = index < janitor->fleet.count ? pool_retain(janitor->fleet.pools[index]) : NULL;
    pthread_mutex_unlock(&janitor->lock);
    return pool;
}

static void *run(void *context)
{
    const struct janitor_thread *self = context;
    bool busy;
    do {
        struct pool *pool;
        busy = false;
        for (uint32_t i = 0; (pool = take_pool(self->janitor, i)); i++) {
            busy |= self->tend(self->janitor, pool);
            pool_release(pool);
        }
    } while (janitor_sleep(self->janitor, busy ? 0 : self->rest));
    return NULL;
}

static bool do_quick_work(struct janitor *janitor, struct pool *pool)
{
    presence_announce(janitor, pool);
    return cleaner_tend(janitor, pool);
}

/* Sweeps come first, as a server with leftovers cannot be given keys. */
static bool do_slow_work(struct janitor *janitor, struct pool *pool)
{
    sweeper_tend(janitor, pool);
    warmer_tend(janitor, pool);
    return false;
}

void janitor_start(struct janitor *janitor, struct worker *fencer, const char *spool_directory)
{
    *janitor = (struct janitor){
        .fencer = fencer,
        .spool_directory = spool_directory,
        .cancel = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .threads = {{.janitor = janitor, .tend = do_quick_work, .rest = QUICK_WORK_REST},
                    {.janitor = janitor, .tend = do_slow_work, .rest = SLOW_WORK_REST}},
    };
    uint64_t identity[2];
    INVARIANT(getentropy(identity, sizeof identity) == 0);
    snprintf(janitor->identity, sizeof janitor->identity, "%016" PRIx64 "%016" PRIx64, identity[0],
             identity[1]);
    for (size_t i = 0; i < COUNT_OF(janitor->threads); i++) {
        INVARIANT(pthread_create(&janitor->threads[i].thread, NULL, run, &janitor->threads[i]) == 0);
        pthread_setname_np(janitor->threads[i].thread, "janitor");
    }
}

void janitor_set_fleet(struct janitor *janitor, const struct fleet *fleet)
{
    struct fleet copy = {memory_zeroed(fleet->count, sizeof(struct pool *)), fleet->count};
    for (uint32_t i = 0; i < fleet->count; i++)
        copy.pools[i] = pool_retain(fleet->pools[i]);
    pthread_mutex_lock(&janitor->lock);
    struct fleet former = janitor->fleet;
    janitor->fleet = copy;
    pthread_mutex_unlock(&janitor->lock);
    fleet_free(&former);
}

void janitor_stop(struct janitor *janitor)
{
    eventfd_write(janitor->cancel, 1);
    for (size_t i = 0; i < COUNT_OF(janitor->threads); i++)
        pthread_join(janitor->threads[i].thread, NULL);
    fleet_free(&janitor->fleet);
    close(janitor->cancel);
}
