#include "daemon/fleets.h"

#include "jobs/cluster.h"

#include <unistd.h>

#define CHECK_INTERVAL (5 * MILLISECOND)

/* A pool that has gone to another fleet may have writes left that began under this one. */
static bool has_requests(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->pool_count; i++) {
        const struct pool *pool = coordinator->pools[i];
        if (pool->fleet == coordinator->fleet ? pool->listeners > 0
                                              : !pool_has_acknowledged(pool, pool->serial))
            return true;
    }
    return false;
}

/* Until it has read the goodbye, it takes the retired one for another proxy, and moves no keys. */
static bool succeeds(const struct coordinator *coordinator, const struct coordinator *retired)
{
    return !retired->cluster && retired->store.layout->fingerprint == coordinator->store.layout->fingerprint;
}

bool fleets_are_settled(const struct daemon *daemon)
{
    bool are_settled = true;
    for (uint32_t i = 0; are_settled && i < daemon->service_count; i++) {
        are_settled = coordinator_is_settled(daemon->services[i].coordinator);
        for (uint32_t r = 0; r < daemon->retired_count; r++)
            are_settled &= !succeeds(daemon->services[i].coordinator, daemon->retired[r]);
    }
    return are_settled;
}

static void dismiss(struct daemon *daemon, struct coordinator *retired)
{
    for (uint32_t i = 0; i < daemon->service_count; i++)
        if (succeeds(daemon->services[i].coordinator, retired))
            records_refresh(daemon->services[i].coordinator);
    coordinator_free(retired);
}

static void on_check(struct timer *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, retired_check);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < daemon->retired_count; i++) {
        struct coordinator *coordinator = daemon->retired[i];
        if (coordinator->stage != COORDINATOR_LEAVING && !has_requests(coordinator))
            coordinator_leave(coordinator);
        if (coordinator->stage == COORDINATOR_LEAVING && coordinator_has_left(coordinator))
            dismiss(daemon, coordinator);
        else
            daemon->retired[kept++] = coordinator;
    }
    daemon->retired_count = kept;
    if (kept > 0)
        timer_set(daemon->control, timer, daemon->control->now + CHECK_INTERVAL);
}

void fleets_retire(struct daemon *daemon, struct coordinator *coordinator)
{
    if (coordinator->stage != COORDINATOR_RUNNING)
        return;
    coordinator_wind_down(coordinator);
    daemon->retired = memory_resize(daemon->retired, daemon->retired_count + 1, sizeof(struct coordinator *));
    daemon->retired[daemon->retired_count++] = coordinator;
    daemon->retired_check.on_time = on_check;
    timer_set_by(daemon->control, &daemon->retired_check, clock_now());
}

static bool are_one_fleet(const struct service *a, const struct service *b)
{
    return a == b || (a->layout->member_count > 0 && a->layout->id == b->layout->id &&
                      a->pool->settings->stale_protection == b->pool->settings->stale_protection);
}

static bool is_among(const struct coordinator *coordinator, struct coordinator *const *list, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (list[i] == coordinator)
            return true;
    return false;
}

/* Pools that come from different fleets have different histories, and one that is added may have a history on
 * the servers. A new coordinator takes in all, as after a restart. So does one for pools that have parted
 * from a fleet which an earlier pool has kept. */
static struct coordinator *choose_coordinator(struct daemon *daemon, uint32_t first, const char *name,
                                              struct coordinator *const *chosen)
{
    const struct service *services = daemon->services;
    struct coordinator *found = NULL;
    bool goes_on = true;
    for (uint32_t i = first; i < daemon->service_count; i++) {
        if (!are_one_fleet(&services[first], &services[i]))
            continue;
        goes_on &= services[i].coordinator && (!found || found == services[i].coordinator);
        found = services[i].coordinator;
    }
    if (found && goes_on && (!found->cluster || strcmp(found->cluster->name, name) == 0) &&
        !is_among(found, chosen, daemon->service_count) &&
        found->settings->stale_protection == services[first].pool->settings->stale_protection)
        return found;
    uint64_t self;
    INVARIANT(getentropy(&self, sizeof self) == 0);
    return coordinator_create(&daemon->host, self | 2); /* 0 and 1 have meanings of their own */
}

static void inherit(struct coordinator *coordinator, const struct coordinator *earlier)
{
    if (!earlier || earlier == coordinator)
        return;
    journal_inherit(&coordinator->journal, &earlier->journal);
    if (earlier->settings->stale_protection) /* the pool's new servers may know nothing of its past */
        store_inherit(&coordinator->store, &earlier->store);
}

void fleets_assign(struct daemon *daemon, const struct service *former, uint32_t former_count)
{
    uint32_t count = daemon->service_count;
    struct coordinator **chosen = memory_zeroed(count, sizeof(struct coordinator *));
    struct pool **pools = memory_zeroed(count, sizeof(struct pool *));
    uint64_t servers = 0;
    for (uint32_t first = 0; first < count; first++) {
        servers += daemon->services[first].layout->server_count;
        if (chosen[first])
            continue;
        uint32_t pool_count = 0;
        for (uint32_t i = first; i < count; i++)
            if (are_one_fleet(&daemon->services[first], &daemon->services[i]))
                pools[pool_count++] = daemon->services[i].pool;
        struct coordinator *coordinator =
            choose_coordinator(daemon, first, coordinator_name_for(pools, pool_count), chosen);
        for (uint32_t i = first; i < count; i++)
            if (are_one_fleet(&daemon->services[first], &daemon->services[i]))
                chosen[i] = coordinator;
        coordinator_configure(coordinator, pools, pool_count, daemon->services[first].layout);
        for (uint32_t i = first; i < count; i++)
            if (chosen[i] == coordinator)
                inherit(coordinator, daemon->services[i].coordinator);
    }
    for (uint32_t i = 0; i < former_count; i++)
        if (!is_among(former[i].coordinator, chosen, count))
            fleets_retire(daemon, former[i].coordinator);
    for (uint32_t i = 0; i < count; i++)
        daemon->services[i].coordinator = chosen[i];
    workers_reserve_descriptors(&daemon->workers, servers);
    free(chosen);
    free(pools);
}
