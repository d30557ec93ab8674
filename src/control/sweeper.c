#include "control/sweeper.h"

#include "base/clock.h"
#include "control/purge.h"
#include "control/spool.h"
#include "fleet/upkeep.h"

struct job {
    struct janitor *janitor;
    struct pool *pool;
    const struct sweep *sweep;
    struct spool spool;
    uint64_t deleted;
};

static bool spool_if_leftover(void *context, struct slice key, uint64_t cas)
{
    (void)cas;
    struct job *job = context;
    return !upkeep_is_leftover(job->pool, job->sweep, key) || spool_add(&job->spool, key);
}

/* Each key is judged again, as it may have been written since it was listed. */
static void confirm(void *context, struct chore *chores, size_t count)
{
    const struct job *job = context;
    for (struct chore *chore = chores; chore < chores + count; chore++)
        chore->wanted = upkeep_is_leftover(job->pool, job->sweep, chore_key(chore));
}

static bool delete_batch(struct job *job, struct direct *direct)
{
    struct chore chores[PURGE_BATCH];
    size_t count = 0;
    while (count < PURGE_BATCH &&
           (chores[count].key_length = (uint8_t)spool_take(&job->spool, chores[count].key).length) > 0)
        chores[count++].server = job->sweep->server;
    job->deleted += purge(direct, chores, count, confirm, job);
    for (struct chore *chore = chores; chore < chores + count; chore++) /* what is left may still be old */
        if (chore->wanted && !chore->done && upkeep_is_leftover(job->pool, job->sweep, chore_key(chore)))
            return false;
    return janitor_sleep(job->janitor, janitor_time_for(job->pool, count));
}

static bool run(struct job *job, struct direct *direct)
{
    if (!janitor_connect(job->janitor, job->pool, job->sweep->server, direct))
        return false;
    if (!janitor_list_keys(direct, spool_if_leftover, job) || !spool_rewind(&job->spool))
        return false;
    while (job->spool.count > 0 && job->spool.error == 0 && upkeep_sweep_holds(job->pool, job->sweep))
        if (!delete_batch(job, direct))
            return false;
    return job->spool.error == 0;
}

static void sweep_server(struct janitor *janitor, struct pool *pool, const struct sweep *sweep)
{
    for (uint64_t waited = 0; !upkeep_sweep_may_list(pool, sweep);)
        if (!janitor_wait_longer(janitor, &waited))
            return;
    struct job job = {janitor, pool, sweep, {.directory = janitor->spool_directory}, 0};
    struct direct direct;
    char why[256];
    if (run(&job, &direct)) {
        upkeep_swept(pool, sweep, job.deleted, clock_now());
    } else if (janitor_sleep(janitor, 0)) {
        if (job.spool.error != 0)
            snprintf(why, sizeof why, "cannot spool keys in %s: %s", job.spool.directory,
                     strerror(job.spool.error));
        else
            snprintf(why, sizeof why, "%s", direct.error[0] ? direct.error : "a leftover was not deleted");
        upkeep_sweep_failed(pool, sweep, why, clock_now());
    }
    direct_close(&direct);
    spool_close(&job.spool);
}

void sweeper_tend(struct janitor *janitor, struct pool *pool)
{
    struct sweep sweep;
    for (uint32_t id = 0; upkeep_next_sweep(pool, &id, &sweep, clock_now()); server_release(sweep.server))
        sweep_server(janitor, pool, &sweep);
}
