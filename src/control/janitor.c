#include "control/janitor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "control/cleaner.h"
#include "control/sweeper.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define REST (50 * MILLISECOND)
#define BARRIER_PATIENCE (200 * MILLISECOND)

bool janitor_sleep(const struct janitor *janitor, uint64_t duration)
{
    struct timespec timeout = {(time_t)(duration / SECOND), (long)(duration % SECOND * 1000)};
    return ppoll(&(struct pollfd){janitor->cancel, POLLIN, 0}, 1, &timeout, NULL) <= 0;
}

bool janitor_pace(const struct janitor *janitor, struct pool *pool, size_t deletes)
{
    pool_lock(pool);
    uint32_t rate = pool->settings->clean_rate;
    pool_unlock(pool);
    return janitor_sleep(janitor, deletes * SECOND / rate);
}

bool janitor_await_barrier(const struct janitor *janitor, const struct server *server,
                           const struct barrier *barrier)
{
    for (uint64_t wait = 100, waited = 0; !server_passed_barrier(server, barrier); waited += wait, wait *= 2)
        if (waited > BARRIER_PATIENCE || !janitor_sleep(janitor, wait))
            return false;
    return true;
}

bool janitor_connect(const struct janitor *janitor, struct pool *pool, const struct server *server,
                     struct direct *direct)
{
    pool_lock(pool);
    struct config *config = config_retain(pool->config);
    const struct pool_config *settings = pool->settings;
    pool_unlock(pool);
    bool connected = direct_open(direct, &server->endpoint, (int)settings->probe_timeout, janitor->cancel) &&
                     direct_show_pass(direct, &settings->pass, server->address.host);
    config_release(config);
    return connected;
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
    } while (janitor_sleep(self->janitor, busy ? 0 : REST));
    return NULL;
}

void janitor_start(struct janitor *janitor, const char *spool_directory)
{
    *janitor = (struct janitor){
        .spool_directory = spool_directory,
        .cancel = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .threads = {{.janitor = janitor, .tend = cleaner_tend}, {.janitor = janitor, .tend = sweeper_tend}},
    };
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
