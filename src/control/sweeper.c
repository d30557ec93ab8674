#include "control/sweeper.h"

#include "base/clock.h"
#include "control/spool.h"
#include "fleet/upkeep.h"

/* A listing may have to wait for the server to finish growing its hash table. */
enum { LISTING_TIMEOUT_MS = 30000, BATCH = 128 };

struct job {
    struct janitor *janitor;
    struct pool *pool;
    const struct sweep *sweep;
    struct spool spool;
    uint64_t deleted;
};

static bool spool_if_leftover(void *context, struct slice key)
{
    struct job *job = context;
    bool reachable = key_is_text(key) || key.length <= KEY_BASE64_MAX; /* no client of ours can read others */
    return !reachable || !upkeep_is_leftover(job->pool, job->sweep, key) || spool_add(&job->spool, key);
}

/* Each key is judged again, as it may have been written since it was listed. */
static bool delete_batch(struct job *job, struct direct *direct)
{
    char room[KEY_MAX];
    size_t sent = 0;
    struct slice key;
    for (size_t i = 0; i < BATCH && (key = spool_take(&job->spool, room)).length > 0; i++) {
        if (!upkeep_is_leftover(job->pool, job->sweep, key))
            continue;
        struct request request;
        request_begin_delete(&request, key);
        direct_queue(direct, &request);
        sent++;
    }
    for (size_t i = 0; i < sent; i++) {
        struct reply reply;
        if (!direct_reply(direct, &reply) || reply_is_error(&reply))
            return false;
        job->deleted += reply.code == REPLY_DELETED || reply.code == REPLY_HD;
    }
    return janitor_pace(job->janitor, job->pool, sent);
}

static bool run(struct job *job, struct direct *direct)
{
    if (!janitor_connect(job->janitor, job->pool, job->sweep->server, direct))
        return false;
    direct->timeout = MAX(direct->timeout, LISTING_TIMEOUT_MS);
    if (!direct_list_keys(direct, spool_if_leftover, job) || !spool_rewind(&job->spool))
        return false;
    while (job->spool.count > 0 && job->spool.error == 0 && upkeep_sweep_holds(job->pool, job->sweep))
        if (!delete_batch(job, direct))
            return false;
    return job->spool.error == 0;
}

static void sweep_server(struct janitor *janitor, struct pool *pool, const struct sweep *sweep)
{
    if (!janitor_await_barrier(janitor, sweep->server, &sweep->barrier))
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
            snprintf(why, sizeof why, "%s", direct.error[0] ? direct.error : "it refused a delete");
        upkeep_sweep_failed(pool, sweep, why, clock_now());
    }
    direct_close(&direct);
    spool_close(&job.spool);
}

bool sweeper_tend(struct janitor *janitor, struct pool *pool)
{
    struct sweep sweep;
    for (uint32_t id = 0; upkeep_next_sweep(pool, &id, &sweep, clock_now()); server_release(sweep.server))
        sweep_server(janitor, pool, &sweep);
    return false;
}
