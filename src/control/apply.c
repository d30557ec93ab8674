#include "control/apply.h"

#include "base/clock.h"
#include "base/memory.h"
#include "control/discovery.h"
#include "control/port.h"
#include "fleet/handover.h"
#include "fleet/membership.h"
#include "proxy/listener.h"

#include <stdlib.h>
#include <unistd.h>

struct door {
    struct port port;
    struct listener *listener; /* NULL until the config that asks for it is in force */
};

/* What one pool of the new config will be made of. */
struct draft {
    const struct pool_config *settings;
    struct pool *pool; /* NULL if it is new */
    struct layout *layout;
    struct door *door;
};

void apply_want_names(struct daemon *daemon, const struct config *config)
{
    for (uint32_t i = 0; i < config->pool_count; i++) {
        struct roll roll = discovery_roll(daemon->resolver, &config->pools[i], NULL);
        roll_free(&roll);
    }
}

/* The config's own members were checked when it was read, but DNS may have added any others. */
static struct layout *build_layout(const struct pool_config *settings, const struct roll *roll,
                                   struct buffer *messages)
{
    struct placement_verdict verdict = placement_check(&settings->placement, roll->members, roll->count);
    if (verdict.severity != PLACEMENT_ERROR)
        return layout_create(settings, roll);
    buffer_format(messages, POOL_FORMAT "the servers that DNS names cannot be used: %s\n", settings->name,
                  verdict.message);
    return NULL;
}

static const struct layout *latest_layout(const struct pool *pool)
{
    return pool->next_layout ? pool->next_layout : pool->layout;
}

static bool is_drafted(const struct draft *drafts, uint32_t count, const void *pool_or_door)
{
    for (uint32_t i = 0; i < count; i++)
        if (drafts[i].pool == pool_or_door || drafts[i].door == pool_or_door)
            return true;
    return false;
}

/* A pool goes on as the one with its name, or failing that, as the one at its address. */
static void match_running(const struct daemon *daemon, struct draft *drafts, uint32_t count)
{
    const struct fleet *fleet = &daemon->fleet;
    for (struct draft *draft = drafts; draft < drafts + count; draft++)
        for (uint32_t i = 0; i < fleet->count; i++)
            if (strcmp(fleet->pools[i]->settings->name, draft->settings->name) == 0)
                draft->pool = fleet->pools[i];
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        for (uint32_t i = 0; i < fleet->count && !draft->door; i++) {
            if (!address_equals(&daemon->doors[i]->port.address, &draft->settings->listen) ||
                is_drafted(drafts, count, daemon->doors[i]))
                continue;
            draft->door = daemon->doors[i];
            if (!draft->pool && !is_drafted(drafts, count, fleet->pools[i]))
                draft->pool = fleet->pools[i];
        }
    }
}

static bool prepare(struct daemon *daemon, struct draft *draft, struct buffer *messages)
{
    const struct pool_config *settings = draft->settings;
    struct roll roll =
        discovery_roll(daemon->resolver, settings, draft->pool ? latest_layout(draft->pool) : NULL);
    draft->layout = build_layout(settings, &roll, messages);
    roll_free(&roll);
    if (!draft->layout || draft->door)
        return draft->layout != NULL;
    struct door door = {0};
    if (!port_open(&door.port, &settings->listen, settings->listen_mode, settings->reuseport, messages))
        return false;
    draft->door = memcpy(memory_allocate(sizeof door), &door, sizeof door);
    return true;
}

static void close_door(struct door *door)
{
    if (door->listener)
        listener_free(door->listener);
    else
        close(door->port.socket);
    port_remove(&door->port);
    free(door);
}

static void abandon(struct draft *drafts, uint32_t count)
{
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        layout_free(draft->layout);
        if (draft->door && !draft->door->listener)
            close_door(draft->door);
    }
}

static void retire_undrafted(struct daemon *daemon, const struct draft *drafts, uint32_t count)
{
    for (uint32_t i = 0; i < daemon->fleet.count; i++) {
        struct pool *pool = daemon->fleet.pools[i];
        if (!is_drafted(drafts, count, daemon->doors[i]))
            close_door(daemon->doors[i]);
        if (is_drafted(drafts, count, pool))
            continue;
        pool_lock(pool);
        pool->stopped = true;
        pool->save = NULL; /* a later pool may have the same name */
        pool_unlock(pool);
        log_notice(POOL_FORMAT "removed", pool->settings->name);
    }
}

static struct pool *put_in_force(struct daemon *daemon, struct config *config, const struct draft *draft)
{
    const struct pool_config *settings = draft->settings;
    struct door *door = draft->door;
    struct pool *pool =
        draft->pool ? pool_retain(draft->pool) : pool_create(config, settings, daemon->crew.count);
    if (!draft->pool && daemon->state)
        state_attach(daemon->state, pool);
    membership_change(pool, config, settings, draft->layout, clock_now());
    if (!door->listener) {
        door->listener = listener_create(&daemon->crew, door->port.socket);
        log_notice(POOL_FORMAT "listening on %s", settings->name, address_format(&settings->listen).text);
    } else {
        port_adjust(&door->port, settings->listen_mode, settings->reuseport);
    }
    listener_serve(door->listener, pool);
    return pool;
}

static void commit(struct daemon *daemon, struct config *config, const struct draft *drafts)
{
    uint32_t count = config->pool_count;
    struct fleet former = daemon->fleet, fleet = {memory_zeroed(count, sizeof(struct pool *)), count};
    crew_pause(&daemon->crew);
    retire_undrafted(daemon, drafts, count);
    daemon->doors = memory_resize(daemon->doors, count, sizeof(struct door *));
    for (uint32_t i = 0; i < count; i++) {
        fleet.pools[i] = put_in_force(daemon, config, &drafts[i]);
        daemon->doors[i] = drafts[i].door;
    }
    daemon->fleet = fleet;
    if (daemon->state)
        state_started(daemon->state);
    crew_resume(&daemon->crew);

    probes_update(&daemon->probes, daemon->base, &fleet);
    janitor_set_fleet(&daemon->janitor, &fleet);
    fleet_free(&former);
}

bool apply_config(struct daemon *daemon, struct config *config, struct buffer *messages)
{
    uint32_t count = config->pool_count;
    struct draft *drafts = memory_zeroed(count, sizeof *drafts);
    for (uint32_t i = 0; i < count; i++)
        drafts[i].settings = &config->pools[i];
    match_running(daemon, drafts, count);
    bool prepared = true;
    for (uint32_t i = 0; prepared && i < count; i++)
        prepared = prepare(daemon, &drafts[i], messages);
    if (prepared)
        commit(daemon, config, drafts);
    else
        abandon(drafts, count);
    free(drafts);
    return prepared;
}

static void lay_out_again(struct daemon *daemon, struct pool *pool, bool even_if_unchanged)
{
    struct buffer messages = {0};
    struct roll roll = discovery_roll(daemon->resolver, pool->settings, latest_layout(pool));
    bool changed = roll.count > 0 && (even_if_unchanged || !roll_matches(&roll, latest_layout(pool)));
    struct layout *layout = changed ? build_layout(pool->settings, &roll, &messages) : NULL;
    roll_free(&roll);
    log_lines(LOG_LEVEL_ERROR, buffer_bytes(&messages));
    buffer_free(&messages);
    if (!layout)
        return;
    crew_pause(&daemon->crew);
    membership_change(pool, pool->config, pool->settings, layout, clock_now());
    crew_resume(&daemon->crew);
    probes_update(&daemon->probes, daemon->base, &daemon->fleet);
}

void apply_answers(struct daemon *daemon)
{
    for (uint32_t i = 0; i < daemon->fleet.count; i++)
        lay_out_again(daemon, daemon->fleet.pools[i], false);
}

void apply_drain(struct daemon *daemon, struct pool *pool, struct server *server, bool drained)
{
    if (drained ? membership_drain(pool, server, clock_now()) : membership_restore(pool, server))
        lay_out_again(daemon, pool, true);
}

void apply_warm_ups(struct daemon *daemon)
{
    for (uint32_t i = 0; i < daemon->fleet.count; i++) {
        if (!handover_is_due(daemon->fleet.pools[i], clock_now()))
            continue;
        crew_pause(&daemon->crew);
        handover_advance(daemon->fleet.pools[i], clock_now());
        crew_resume(&daemon->crew);
        probes_update(&daemon->probes, daemon->base, &daemon->fleet);
    }
}

void apply_stop(struct daemon *daemon)
{
    crew_pause(&daemon->crew);
    for (uint32_t i = 0; i < daemon->fleet.count; i++) {
        close_door(daemon->doors[i]);
        pool_lock(daemon->fleet.pools[i]);
        daemon->fleet.pools[i]->stopped = true;
        pool_unlock(daemon->fleet.pools[i]);
    }
    crew_resume(&daemon->crew);
    free(daemon->doors);
    daemon->doors = NULL;
}
