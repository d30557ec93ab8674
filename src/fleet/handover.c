#include "fleet/handover.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet/health.h"
#include "fleet/switchover.h"
#include "fleet/trust.h"

#define ALONE_AFTER (5 * SECOND)
#define NOT_ALONE "another proxy uses these servers"

static bool is_alone(const struct pool *pool, uint64_t now)
{
    return pool->others_seen_at == 0 || now > pool->others_seen_at + ALONE_AFTER;
}

static void note_cold_join(struct pool *pool, const char *why)
{
    pool->totals.cold_joins++;
    log_warning(POOL_FORMAT "the warm-up has ended early, so some keys are cold: %s", pool->settings->name,
                why);
}

static void start_run(struct pool *pool, uint64_t now)
{
    struct handover *handover = &pool->handover;
    if (!handover->active)
        log_notice(POOL_FORMAT "a warm-up has begun", pool->settings->name);
    *handover = (struct handover){.active = true,
                                  .run = handover->run + 1,
                                  .started_at = handover->active ? handover->started_at : now,
                                  .spoiled = handover->spoiled};
    pool->fans_out = true;
}

/* What the heirs were given will no longer be kept current. */
static void disinherit(struct pool *pool)
{
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (server->standing.inherits && pool_is_strict(pool))
            trust_demand_sweep(pool, server, SWEEP_MEMBERSHIP);
        else if (server->standing.inherits && pool->settings->stale_protection)
            pool_note_lapse(pool, LAPSE_MEMBERSHIP);
        server->standing.inherits = false;
    }
    switchover_review_entries(pool, true);
}

static bool places_alike(const struct layout *a, const struct layout *b)
{
    for (uint32_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->servers[i] != b->servers[i] ||
            strcmp(placement_label(a->placement, i), placement_label(b->placement, i)) != 0)
            return false;
    return a->count == b->count && layout_fingerprint(a) == layout_fingerprint(b);
}

static bool has_newcomer(const struct layout *layout)
{
    for (uint32_t i = 0; i < layout->count; i++)
        if (layout->servers[i]->label_hash == 0)
            return true;
    return false;
}

bool handover_offer(struct pool *pool, struct layout *layout, uint64_t now)
{
    struct handover *handover = &pool->handover;
    bool wanted = pool->settings->warm_up && pool->layout && pool->layout->count > 0 &&
                  (has_newcomer(layout) || switchover_moves_keys(pool, layout));
    bool continues = pool->next_layout && places_alike(pool->next_layout, layout);
    if (wanted && !continues && !is_alone(pool, now)) {
        note_cold_join(pool, NOT_ALONE);
        wanted = false;
    }
    if (pool->next_layout && (!continues || handover->spoiled))
        disinherit(pool);
    if (wanted ? !continues : pool->next_layout != NULL)
        start_run(pool, now);
    layout_free(pool->next_layout);
    pool->next_layout = wanted ? layout : NULL;
    if (wanted)
        switchover_tidy(pool, false, now);
    return wanted;
}

static bool awaits_filling(const struct pool *pool, const struct server *server)
{
    return server->health.contents == CONTENTS_EMPTY && health_is_ready(server) &&
           health_may_need_filling(pool, server);
}

static bool is_filling_any(const struct pool *pool)
{
    const struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));)
        if (server->health.filling)
            return true;
    return false;
}

static bool is_out_of_time(const struct pool *pool, uint64_t now)
{
    return now >= pool->handover.started_at + pool->settings->warm_up_timeout * MILLISECOND;
}

static bool is_over(const struct pool *pool, uint64_t now)
{
    const struct handover *handover = &pool->handover;
    return handover->active && (handover->copied || handover->spoiled || is_out_of_time(pool, now) ||
                                !pool->settings->warm_up || (!pool->next_layout && !is_filling_any(pool)));
}

bool handover_is_due(struct pool *pool, uint64_t now)
{
    pool_lock(pool);
    bool due = is_over(pool, now);
    const struct server *server;
    for (uint32_t id = 0; !due && pool->settings->warm_up && (server = pool_next_server(pool, &id));)
        due = awaits_filling(pool, server);
    pool_unlock(pool);
    return due;
}

static void report(struct pool *pool, uint64_t now)
{
    const struct handover *handover = &pool->handover;
    if (handover->spoiled) {
        note_cold_join(pool, NOT_ALONE);
    } else if (handover->copied && !handover->trouble[0]) {
        pool->totals.warm_ups++;
        log_notice(POOL_FORMAT "the warm-up is complete after %.1f s", pool->settings->name,
                   (double)(now - handover->started_at) / SECOND);
    } else {
        note_cold_join(pool, handover->copied            ? handover->trouble
                             : is_out_of_time(pool, now) ? "warm_up_timeout has passed"
                                                         : "it was called off");
    }
}

static void finish(struct pool *pool, uint64_t now)
{
    struct handover *handover = &pool->handover;
    struct layout *next = pool->next_layout;
    report(pool, now);
    if (handover->spoiled)
        disinherit(pool);
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (server->health.filling && handover->spoiled && pool_is_strict(pool))
            trust_demand_flush(pool, server, FLUSH_REJOINED, now);
        else if (server->health.filling)
            health_bring_back(pool, server, now);
    }
    *handover = (struct handover){.run = handover->run + 1};
    pool->next_layout = NULL;
    if (next)
        switchover(pool, next, now);
    else
        switchover_tidy(pool, false, now);
}

void handover_advance(struct pool *pool, uint64_t now)
{
    pool_lock(pool);
    if (is_over(pool, now))
        finish(pool, now);
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (!awaits_filling(pool, server))
            continue;
        if (is_alone(pool, now)) {
            server->health.filling = true;
            server->health.reason = "it came back empty, and is being filled";
            start_run(pool, now);
        } else {
            note_cold_join(pool, NOT_ALONE);
            health_bring_back(pool, server, now);
        }
    }
    pool_unlock(pool);
}

void handover_note_announcement(struct pool *pool, bool found_another, uint64_t now)
{
    pool_lock(pool);
    pool->announced_at = now;
    if (found_another)
        pool->others_seen_at = now;
    pool->handover.spoiled |= found_another && pool->handover.active;
    pool_unlock(pool);
}

void handover_note_heir(struct pool *pool, struct server *server, struct slice key)
{
    if (!pool->next_layout || server->standing.inherits)
        return;
    struct lineup homes = layout_choose(pool->layout, key, NULL, NULL);
    struct lineup heirs = layout_choose(pool->next_layout, key, NULL, NULL);
    server->standing.inherits = lineup_has(&heirs, server) && !lineup_has(&homes, server);
    pool->needs_saving |= server->standing.inherits;
}
