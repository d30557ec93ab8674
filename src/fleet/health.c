#include "fleet/health.h"

#include "base/clock.h"
#include "base/log.h"

enum { FLAPS_MAX = 30 };

static const char drained[] = "the operator drained it";

void health_take_out(struct pool *pool, struct server *server, const char *reason, uint64_t now)
{
    struct health *health = &server->health;
    health->filling = false;
    health->contents = CONTENTS_UNKNOWN;
    if (health->down)
        return;
    struct timeval wall;
    gettimeofday(&wall, NULL);
    health->down = true;
    health->recovered = false;
    health->reason = reason;
    health->rise = 0;
    health->quiet_since = 0;
    health->changed_at = health->retry_at = now;
    health->ejections++;
    health->ejected_at = (int64_t)wall.tv_sec * (int64_t)SECOND + wall.tv_usec;
    server_publish(server);
    pool_note_event(pool, server, reason);
    log_warning(SERVER_FORMAT "is down: %s", SERVER_ARGUMENTS(pool, server), reason);
}

/* Each ejection doubles the next wait, up to a cap. Each stretch in service as long as the cap halves it. */
static uint64_t next_wait(const struct pool_config *settings, struct health *health, uint64_t now)
{
    uint64_t least = settings->server_retry_timeout * MILLISECOND;
    uint64_t cap = MAX(settings->max_retry_timeout * MILLISECOND, MAX(least, 1));
    uint64_t forgiven = now > health->changed_at ? (now - health->changed_at) / cap : 0;
    health->flaps -= (uint32_t)MIN(forgiven, health->flaps);
    uint64_t wait = least << health->flaps;
    if (wait < cap && health->flaps < FLAPS_MAX)
        health->flaps++;
    return MIN(wait, cap);
}

static void judge(struct pool *pool, struct server *server, enum failure failure, uint64_t now)
{
    struct health *health = &server->health;
    if (health->down || server->departed ||
        server->traffic_failures + health->probe_failures < pool->settings->server_failure_limit)
        return;
    uint64_t wait = next_wait(pool->settings, health, now);
    health_take_out(pool, server, failures[failure].words, now);
    health->retry_at = now + wait;
}

void health_traffic_failed(struct pool *pool, struct server *server, enum failure failure, uint64_t now)
{
    pool_lock(pool);
    server->traffic_failures++;
    judge(pool, server, failure, now);
    pool_unlock(pool);
}

void health_probe_failed(struct pool *pool, struct server *server, enum failure failure, uint64_t now)
{
    pool_lock(pool);
    server->health.probe_failures++;
    server->health.rise = 0;
    server->health.quiet_since = 0;
    server->health.recovered = server->health.filling = false;
    server->health.contents = CONTENTS_UNKNOWN;
    judge(pool, server, failure, now);
    pool_unlock(pool);
}

static bool has_other_up(const struct pool *pool)
{
    const struct server *other;
    for (uint32_t id = 0; (other = pool_next_server(pool, &id));)
        if (!other->health.down)
            return true;
    return false;
}

/* With one replica, only the keys that were written in its absence are anywhere else. */
bool health_may_need_filling(const struct pool *pool, const struct server *server)
{
    return pool->settings->warm_up && server->health.contents != CONTENTS_USED && server->label_hash != 0 &&
           !server->absent && (pool->layout->replicas > 1 || server->standing.marks > 0) &&
           has_other_up(pool);
}

void health_bring_back(struct pool *pool, struct server *server, uint64_t now)
{
    struct health *health = &server->health;
    log_notice(SERVER_FORMAT "is up again after %.1f s", SERVER_ARGUMENTS(pool, server),
               (double)(int64_t)(now - health->changed_at) / SECOND);
    health->down = health->recovered = health->filling = false;
    health->changed_at = now;
    server->traffic_failures = 0;
    server_publish(server);
    pool->needs_cleaning = true;
    pool_note_event(pool, server, NULL);
}

bool health_is_ready(const struct server *server)
{
    return server->health.recovered && !server->health.filling && server->standing.flush == FLUSH_NONE &&
           server_is_quiet(server);
}

void health_try_return(struct pool *pool, struct server *server, uint64_t now)
{
    if (health_is_ready(server) && !health_may_need_filling(pool, server))
        health_bring_back(pool, server, now);
}

void health_probe_succeeded(struct pool *pool, struct server *server, uint64_t now)
{
    struct health *health = &server->health;
    counter_add(&server->good_probes, 1);
    pool_lock(pool);
    health->probe_failures = 0;
    if (health->down && !health->drained) {
        health->rise++;
        if (health->quiet_since == 0 && server_is_quiet(server))
            health->quiet_since = now;
        /* Waiting spares the keys another move. That is worth nothing if they have nowhere else to be. */
        bool waits = now < health->retry_at && pool->settings->auto_eject_hosts && has_other_up(pool);
        health->recovered = health->filling || (health->rise >= pool->settings->probe_rise && !waits);
        health_try_return(pool, server, now);
    }
    pool_unlock(pool);
}

void health_hold_drained(struct pool *pool, struct server *server, uint64_t now)
{
    health_take_out(pool, server, drained, now);
    server->health.drained = true;
    server->health.recovered = false;
    server->health.reason = drained;
    pool->needs_saving = true;
}

void health_drain(struct pool *pool, struct server *server, uint64_t now)
{
    pool_lock(pool);
    health_hold_drained(pool, server, now);
    pool_unlock(pool);
}

void health_restore(struct pool *pool, struct server *server)
{
    pool_lock(pool);
    if (server->health.drained) {
        server->health.drained = false;
        server->health.rise = 0;
        server->health.retry_at = 0;
        pool->needs_saving = true;
        server->health.reason = "it was restored, and awaits good probes";
        log_notice(SERVER_FORMAT "is restored, and will return after good probes",
                   SERVER_ARGUMENTS(pool, server));
    }
    pool_unlock(pool);
}
