#include "simulation/world.h"

#include "base/clock.h"
#include "base/log.h"
#include "fleet/handover.h"
#include "fleet/health.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_PORT = 1000 };

unsigned world_pick(struct world *world, unsigned choices)
{
    world->random = world->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((world->random >> 32) * choices >> 32);
}

struct slice world_key(unsigned key)
{
    static const char *const keys[KEYS] = {"apple", "birch", "cedar"};
    return slice_of(keys[key]);
}

unsigned world_box(const struct server *server)
{
    return server->address.port - FIRST_PORT;
}

void world_execute(struct world *world, unsigned box, struct order *order)
{
    struct value *held = &world->boxes[box][order->key], found = *held;
    if (order->verb == FLUSH)
        memset(world->boxes[box], 0, sizeof world->boxes[box]);
    else if (order->verb == DELETE)
        *held = (struct value){0};
    else if (order->verb == SET || order->verb == STORE_COPY || (order->verb == ADD_COPY && found.write == 0))
        *held = order->value;
    else if (order->verb == APPEND && found.write != 0)
        held->write = order->value.write;
    order->value = found;
}

bool world_abandon(struct world *world, const struct connection *connection)
{
    for (struct connection *free = world->abandoned; free < world->abandoned + ABANDONED_MAX; free++) {
        if (free->server)
            continue;
        memcpy(free->orders, connection->orders, connection->count * sizeof free->orders[0]);
        free->count = connection->count;
        free->run = connection->run;
        free->server = server_retain(connection->server);
        free->server->fences += world->flaw != FLAW_NO_FENCE;
        return true;
    }
    return false;
}

static void lower_fence(struct world *world, struct connection *abandoned)
{
    abandoned->server->fences -= world->flaw != FLAW_NO_FENCE;
    server_release(abandoned->server);
    abandoned->server = NULL;
}

static void run_next(struct world *world, struct connection *connection)
{
    world_execute(world, world_box(connection->server), &connection->orders[connection->run++]);
}

static bool save(struct pool *pool, void *context)
{
    struct world *world = context;
    world->saved_count = 0;
    world->saved_fingerprint = pool->fingerprint;
    for (uint32_t id = 0; id < pool->roster_size; id++)
        if (pool->roster[id])
            world->saved[world->saved_count++] = membership_recollection(pool->roster[id]);
    return true;
}

static void lay_out(struct world *world)
{
    static struct placement_member all[BOXES];
    static struct endpoint all_endpoints[BOXES];
    struct placement_member members[BOXES];
    struct endpoint endpoints[BOXES];
    struct roll roll = {members, endpoints, (const char *[BOXES]){"x", "x", "y", "y"}, 0};
    for (unsigned box = 0; box < BOXES; box++) {
        if (all[box].weight == 0) {
            all[box] = (struct placement_member){{"127.0.0.1", (uint16_t)(FIRST_PORT + box)}, 1, NULL};
            INVARIANT(address_literal(&all[box].address, &all_endpoints[box]));
        }
        members[roll.count] = all[box];
        endpoints[roll.count] = all_endpoints[box];
        roll.count += world->members >> box & 1;
    }
    membership_change(world->pool, &world->config, &world->settings, layout_create(&world->settings, &roll),
                      world->now);
}

static void start_process(struct world *world)
{
    world->pool = pool_create(&world->config, &world->settings, WORKERS);
    for (unsigned i = 0; i < world->saved_count; i++)
        membership_recall(world->pool, &world->saved[i], world->now);
    world->pool->fingerprint = world->saved_fingerprint;
    world->pool->save = save;
    world->pool->save_context = world;
    lay_out(world);
}

/* What was sent runs or is lost before the next process starts. The docs name that assumption. */
static void end_connection(struct world *world, struct connection *connection)
{
    while (connection->server && connection->run < connection->count && world_pick(world, 4) > 0)
        run_next(world, connection);
    server_release(connection->server);
    connection->server = NULL;
    connection->count = connection->run = 0;
}

static void end_process(struct world *world, struct tally *tally)
{
    for (unsigned i = 0; i < WORKERS * BOXES; i++)
        end_connection(world, &world->links[i / BOXES][i % BOXES]);
    for (unsigned i = 0; i < ABANDONED_MAX; i++)
        end_connection(world, &world->abandoned[i]);
    for (struct task *task = world->tasks + 1; task <= world->tasks + world->task_count; task++) {
        claim_set_legs(&task->claim, &(struct lineup){0});
        task->ended = task->ended ? task->ended : ++world->clock;
    }
    chores_drop(world);
    for (size_t i = 0; i < sizeof tally->totals / sizeof(uint64_t); i++)
        ((uint64_t *)&tally->totals)[i] += ((const uint64_t *)&world->pool->totals)[i];
    pool_release(world->pool);
}

static void restart_box(struct world *world, unsigned box)
{
    world_execute(world, box, &(struct order){.verb = FLUSH});
    for (unsigned worker = 0; worker < WORKERS; worker++)
        traffic_fail(world, &world->links[worker][box], true);
    for (struct connection *each = world->abandoned; each < world->abandoned + ABANDONED_MAX; each++)
        if (each->server && world_box(each->server) == box)
            lower_fence(world, each);
}

/* Busy links are preferred, but one link in each schedule is slow, so that its orders run late. */
static void step_network(struct world *world, unsigned slow_link)
{
    for (unsigned start = world_pick(world, WORKERS * BOXES), i = 0; i < WORKERS * BOXES; i++) {
        unsigned index = (start + i) % (WORKERS * BOXES);
        struct connection *link = &world->links[index / BOXES][index % BOXES];
        if (link->count == 0 || (index == slow_link && world_pick(world, 12) > 0))
            continue;
        if (link->run < link->count && (link->run == 0 || world_pick(world, 2)))
            run_next(world, link);
        if (world_pick(world, 4) > 0)
            traffic_reply(world, link);
        return;
    }
}

static void step_abandoned(struct world *world)
{
    struct connection *abandoned = &world->abandoned[world_pick(world, ABANDONED_MAX)];
    if (abandoned->server && abandoned->run < abandoned->count)
        run_next(world, abandoned);
    if (abandoned->server && abandoned->run == abandoned->count)
        lower_fence(world, abandoned);
}

static void step_fault(struct world *world, struct server *server, struct tally *tally)
{
    unsigned kind = world_pick(world, 20);
    bool strict = world->settings.exclusive_servers;
    if (kind < 7) {
        traffic_fail(world, &world->links[world_pick(world, WORKERS)][world_box(server)], false);
    } else if (kind < 14) {
        health_probe_failed(world->pool, server, FAILURE_TIMEOUT, world->now);
    } else if (kind == 14) {
        restart_box(world, world_box(server));
        if (world_pick(world, 4) > 0)
            health_probe_failed(world->pool, server, FAILURE_REFUSED, world->now);
    } else if (kind == 15) {
        if (membership_drain(world->pool, server, world->now))
            lay_out(world);
    } else if (strict && kind < 19) {
        world->members ^= 1U << world_pick(world, BOXES);
        world->members |= world->members == 0;
        if (world_pick(world, 8) == 0)
            world->settings.replicas = 1 + world_pick(world, 3);
        lay_out(world);
    } else if (strict) {
        end_process(world, tally);
        world->members |= world_pick(world, 4) ? 0 : 1U << world_pick(world, BOXES);
        start_process(world);
    }
}

static struct server *any_server(struct world *world)
{
    struct server *server = NULL;
    while (!server)
        server = pool_next_server(world->pool, &(uint32_t){world_pick(world, world->pool->roster_size)});
    return server;
}

static void step_recovery(struct world *world, struct server *server)
{
    if (world_pick(world, 4) == 0 && membership_restore(world->pool, server))
        lay_out(world);
    health_probe_succeeded(world->pool, server, world->now);
    if (handover_is_due(world->pool, world->now))
        handover_advance(world->pool, world->now);
}

enum step { REQUEST, NETWORK, RESUME, ABANDONED, FAULT, RECOVERY, CLEAN, ADMIT, SWEEP, WARM, STEP_KINDS };

static const char *const step_names[] = {"request",  "network", "resume", "abandoned", "fault",
                                         "recovery", "clean",   "admit",  "sweep",     "warm"};

static void take_step(struct world *world, enum step step, unsigned slow_link, struct tally *tally)
{
    static void (*const simple[STEP_KINDS])(struct world *) = {
        [REQUEST] = traffic_request, [RESUME] = traffic_resume, [ABANDONED] = step_abandoned,
        [CLEAN] = chores_clean,      [ADMIT] = chores_admit,    [SWEEP] = chores_sweep,
        [WARM] = chores_warm};
    world->now += 100 * MILLISECOND;
    if (step == NETWORK)
        step_network(world, slow_link);
    else if (step == FAULT)
        step_fault(world, any_server(world), tally);
    else if (step == RECOVERY)
        step_recovery(world, any_server(world));
    else
        simple[step](world);
}

/* Without exclusive servers the promise lasts only as long as the table and the membership do. */
static void choose_settings(struct world *world)
{
    static const enum distribution distributions[] = {DISTRIBUTION_MODULA, DISTRIBUTION_RENDEZVOUS};
    struct pool_config *settings = &world->settings;
    *settings = (struct pool_config){.name = "model", .server_failure_limit = 1, .probe_rise = 1};
    settings->placement.distribution = distributions[world_pick(world, COUNT_OF(distributions))];
    settings->stale_protection = world->flaw != FLAW_NO_PROTECTION;
    settings->auto_eject_hosts = world_pick(world, 10) > 0;
    settings->exclusive_servers = world_pick(world, 4) > 0;
    settings->trust_table_size = settings->exclusive_servers ? 1 + world_pick(world, KEYS) : KEYS;
    settings->replicas = world_pick(world, 2) ? 1 : 2 + world_pick(world, 2);
    settings->warm_up = world_pick(world, 2);
    settings->warm_up_timeout = 1000 + world_pick(world, 30000);
    world->members = (1U << BOXES) - 1 - (world_pick(world, 2) << world_pick(world, BOXES));
}

/* Each schedule weighs the kinds of step differently, as rare faults hide behind particular mixes. */
static void run_schedule(struct world *world, uint64_t seed, struct tally *tally)
{
    static const unsigned usual[STEP_KINDS] = {10, 24, 4, 2, 3, 4, 4, 2, 4, 5};
    world->random = seed * UINT64_C(0x9E3779B97F4A7C15);
    world->now = SECOND;
    world->task_count = world->clock = world->hits = world->stale = world->saved_count = 0;
    world->saved_fingerprint = 0;
    memset(world->boxes, 0, sizeof world->boxes);
    memset(world->floors, 0, sizeof world->floors);
    memset(world->root_floors, 0, sizeof world->root_floors);
    choose_settings(world);
    start_process(world);

    unsigned weights[STEP_KINDS], total = 0, slow_link = world_pick(world, WORKERS * BOXES);
    for (int kind = 0; kind < STEP_KINDS; kind++)
        total += weights[kind] = usual[kind] * (1 + world_pick(world, 4));
    for (int i = 0; i < STEPS_MAX && world->stale == 0; i++) {
        enum step step = 0;
        for (unsigned roll = world_pick(world, total); roll >= weights[step]; step++)
            roll -= weights[step];
        take_step(world, step, slow_link, tally);
        if (world->traces)
            trace_world(world, step_names[step]);
    }
    end_process(world, tally);
}

void world_run(uint64_t first_seed, uint64_t count, enum flaw flaw, struct tally *tally)
{
    static struct world world;
    log_set_verbosity(LOG_LEVEL_MIN);
    world.flaw = flaw;
    world.traces = flaw == FLAW_NONE && getenv("SIMULATION_TRACE");
    world.config.references = 1;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        run_schedule(&world, seed, tally);
        if (world.stale > 0 && flaw == FLAW_NONE)
            printf("seed %" PRIu64 " reads a stale value\n", seed);
        if (world.stale > 0 && tally->stale++ == 0)
            tally->first_stale_seed = seed;
        tally->hits += world.hits;
    }
}
