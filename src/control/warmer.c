#include "control/warmer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "control/spool.h"
#include "control/visit.h"
#include "fleet/transfer.h"
#include "protocol/item.h"
#include "proxy/fence.h"

#include <stdlib.h>

#define REST_BETWEEN_ROUNDS (5 * MILLISECOND)

enum {
    /* Clients' writes to a batch's keys wait for it, so it is small in keys and in bytes. */
    BATCH_MAX = 512,
    BATCH_BYTES = 1 << 20,
    BATCHES_PER_SECOND = 50,
    /* A key that is being written in every round is copied by those writes. */
    ROUNDS_MAX = 20,
};

struct job {
    struct transfer transfer;
    struct visit visit;
    struct server *source;
    struct spool spool, busy; /* the keys to copy, and those to try again */
    struct parcel *parcels;
    size_t batch_size;
    uint64_t due; /* when the keys so far may have been copied, at the rate */
};

static bool spool_if_wanted(void *context, struct slice key, uint64_t cas)
{
    (void)cas;
    struct job *job = context;
    return !transfer_wants(&job->transfer, job->source, key) || spool_add(&job->spool, key);
}

/* Returns the size of the value. */
static size_t queue_copies(struct job *job, struct parcel *parcel, const struct reply *fetched, time_t now)
{
    for (struct parcel_heir *heir = parcel->heirs; heir < parcel->heirs + parcel->heir_count; heir++) {
        struct direct *direct = visit_connection(&job->visit, heir->server);
        struct request store;
        if (direct->error[0]) {
            transfer_trouble(&job->transfer, heir->server, "could not be filled", direct->error);
        } else if (item_begin_store(&store, parcel->claim.key, fetched, heir->suspect, now)) {
            direct_queue(direct, &store);
            heir->outcome = COPY_UNANSWERED;
        }
    }
    return fetched->bytes.length;
}

static void await_copies(struct job *job, struct parcel *parcels, const struct parcel *end)
{
    for (struct parcel *parcel = parcels; parcel < end; parcel++) {
        for (struct parcel_heir *heir = parcel->heirs; heir < parcel->heirs + parcel->heir_count; heir++) {
            if (heir->outcome != COPY_UNANSWERED)
                continue;
            struct direct *direct = visit_connection(&job->visit, heir->server);
            struct reply reply;
            if (direct_reply(direct, &reply)) {
                heir->outcome = reply.code == REPLY_HD ? COPY_STORED : COPY_REFUSED;
            } else if (direct->socket >= 0) {
                transfer_trouble(&job->transfer, heir->server, "could not be filled", direct->error);
                fence_post(job->visit.janitor->fencer, heir->server, direct_detach(direct));
            }
        }
    }
}

/* Returns how many bytes were read. */
static size_t copy_parcels(struct job *job, struct direct *source, size_t count)
{
    struct parcel *unsettled = job->parcels, *end = job->parcels + count;
    for (struct parcel *parcel = job->parcels; parcel < end; parcel++) {
        struct request fetch;
        item_begin_fetch(&fetch, parcel->claim.key);
        if (parcel->state == PARCEL_CLAIMED)
            direct_queue(source, &fetch);
    }
    size_t bytes = 0, settled_bytes = 0;
    time_t now = time(NULL);
    for (struct parcel *parcel = job->parcels; parcel < end; parcel++) {
        struct reply fetched;
        if (parcel->state == PARCEL_CLAIMED && direct_reply(source, &fetched))
            bytes += queue_copies(job, parcel, &fetched, now);
        if (bytes - settled_bytes >= BATCH_BYTES) { /* the values are larger than the last batch's */
            await_copies(job, unsettled, parcel + 1);
            unsettled = parcel + 1;
            settled_bytes = bytes;
        }
    }
    await_copies(job, unsettled, end);
    return bytes;
}

/* Returns false if it is time to stop. */
static bool pace(struct job *job, size_t keys, size_t bytes)
{
    struct pool *pool = job->transfer.pool;
    pool_lock(pool);
    uint32_t rate = pool->settings->warm_up_rate;
    pool_unlock(pool);
    size_t size = MIN(MIN(2 * job->batch_size, BATCH_MAX), keys * BATCH_BYTES / MAX(bytes, 1));
    job->batch_size = MAX(rate > 0 ? MIN(size, rate / BATCHES_PER_SECOND) : size, 1);
    uint64_t now = clock_now();
    job->due = MAX(job->due + (rate > 0 ? keys * SECOND / rate : 0), now);
    return janitor_sleep(job->visit.janitor, job->due - now);
}

static bool copy_batch(struct job *job, struct direct *source)
{
    size_t count = 0;
    for (struct parcel *parcel = job->parcels; count < job->batch_size; parcel++, count++)
        if ((parcel->claim.key = spool_take(&job->spool, parcel->bytes)).length == 0)
            break;
    transfer_claim(&job->transfer, job->source, job->parcels, count);
    size_t bytes = copy_parcels(job, source, count);
    transfer_release(&job->transfer, job->parcels, count, clock_now());
    for (const struct parcel *parcel = job->parcels; parcel < job->parcels + count; parcel++)
        if (parcel->state == PARCEL_BUSY)
            spool_add(&job->busy, parcel->claim.key);
    return pace(job, count, bytes) && !source->error[0] && transfer_holds(&job->transfer);
}

static void copy_spooled(struct job *job, struct direct *source)
{
    for (int round = 0; round < ROUNDS_MAX && job->spool.count > 0 && spool_rewind(&job->spool); round++) {
        while (job->spool.count > 0 && job->spool.error == 0)
            if (!copy_batch(job, source))
                return;
        if (job->spool.error != 0)
            return;
        spool_close(&job->spool);
        job->spool = job->busy;
        job->busy = (struct spool){.directory = job->spool.directory};
        janitor_sleep(job->visit.janitor, REST_BETWEEN_ROUNDS);
    }
}

static void copy_from(struct job *job)
{
    struct janitor *janitor = job->visit.janitor;
    struct direct source;
    job->spool = job->busy = (struct spool){.directory = janitor->spool_directory};
    if (!janitor_connect(janitor, job->transfer.pool, job->source, &source) ||
        !janitor_list_keys(&source, spool_if_wanted, job))
        transfer_trouble(&job->transfer, job->source, "could not list its keys", source.error);
    job->batch_size = 1;
    job->due = clock_now();
    if (!source.error[0])
        copy_spooled(job, &source);
    if (source.error[0])
        transfer_trouble(&job->transfer, job->source, "could not be read", source.error);
    if (job->spool.error != 0)
        transfer_trouble(&job->transfer, job->source, "has more keys than could be spooled",
                         strerror(job->spool.error));
    direct_close(&source);
    spool_close(&job->spool);
    spool_close(&job->busy);
    visit_end(&job->visit);
}

static void count_keys(struct job *job)
{
    struct direct source;
    uint64_t items;
    if (janitor_connect(job->visit.janitor, job->transfer.pool, job->source, &source) &&
        direct_stat(&source, "curr_items", &items))
        transfer_add_keys(&job->transfer, items);
    direct_close(&source);
}

static void for_each_source(struct job *job, void (*work)(struct job *job))
{
    for (uint32_t id = 0; (job->source = transfer_next_source(&job->transfer, &id));
         server_release(job->source))
        work(job);
}

void warmer_tend(struct janitor *janitor, struct pool *pool)
{
    struct job job = {.visit = {.janitor = janitor, .pool = pool}};
    if (!transfer_begin(&job.transfer, pool, clock_now()))
        return;
    job.parcels = memory_zeroed(BATCH_MAX, sizeof *job.parcels);
    for_each_source(&job, count_keys);
    for_each_source(&job, copy_from);
    transfer_end(&job.transfer);
    free(job.parcels);
}
