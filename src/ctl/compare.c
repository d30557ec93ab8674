/* mcringctl compare: every distribution on the same servers, measured on the same generated keys. */
#include "base/clock.h"
#include "base/memory.h"
#include "ctl/blueprint.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/keys.h"
#include "placement/hash.h"
#include "placement/recipe.h"

#include <math.h>
#include <stdlib.h>

enum {
    VIEWS = 8,        /* proxies that disagree; each is one bit of a byte */
    DOWN_ONE_IN = 10, /* how many of the servers each takes to be down */
    KEYS_PER_SERVER = 10000,
    DEFAULT_SAMPLE_MAX = 1000000,
    TIMED_KEYS = 16384,
    TIMED_ROUNDS = 5,
    KEY_SIZE = 32,
};

struct trial {
    const struct blueprint *blueprint;
    struct placement_member *members; /* the blueprint's, and then one that joins */
    double *dues;
    uint8_t *down_in; /* by member: the views in which it is down */
    uint32_t sample;
};

/* NaN stands for what cannot be measured, such as the last server leaving. */
struct result {
    const char *name;
    struct placement_options options;
    double balance, join, leave, spread, load, nanoseconds;
    uint32_t widest_spread;
};

/* One key's pass through all the views at once. */
struct reach {
    const uint8_t *down_in;
    uint32_t *keys_reaching; /* by member */
    uint8_t unserved;        /* the views that have not yet met a live server */
    uint32_t home, servers;
};

static bool serve_views(void *context, uint32_t member)
{
    struct reach *reach = context;
    if (reach->home == PLACEMENT_NONE)
        reach->home = member;
    if (reach->unserved & ~reach->down_in[member]) {
        reach->keys_reaching[member]++;
        reach->servers++;
    }
    reach->unserved &= reach->down_in[member];
    return reach->unserved == 0;
}

static uint8_t *draw_views(uint32_t count)
{
    uint8_t *down_in = memory_zeroed(count, 1);
    for (uint32_t view = 0; view < VIEWS && count > 1; view++) {
        for (uint32_t draw = 0, down = 0; down < MAX(count / DOWN_ONE_IN, 1); draw++) {
            uint8_t *views = &down_in[hash_number(draw, view) % count];
            down += !(*views >> view & 1);
            *views |= 1U << view;
        }
    }
    return down_in;
}

static struct placement_member *add_newcomer(const struct blueprint *blueprint)
{
    struct placement_member *members = memory_zeroed(blueprint->count + 1, sizeof *members);
    memcpy(members, blueprint->members, blueprint->count * sizeof *members);
    double total = 0;
    for (uint32_t i = 0; i < blueprint->count; i++)
        total += members[i].weight;
    members[blueprint->count] = (struct placement_member){
        .address = {"newcomer.invalid", 11211}, .weight = (uint32_t)lround(total / blueprint->count)};
    return members;
}

static struct placement *try_create(const struct trial *trial, const struct result *result, uint32_t count)
{
    if (count == 0 || placement_check(&result->options, trial->members, count).severity == PLACEMENT_ERROR)
        return NULL;
    return placement_create(&result->options, trial->members, count);
}

static double busiest(const struct trial *trial, const uint32_t *keys)
{
    double most = 0;
    for (uint32_t i = 0; i < trial->blueprint->count; i++)
        most = fmax(most, keys[i] / (trial->dues[i] * trial->sample));
    return most;
}

static void measure_keys(const struct trial *trial, const struct placement *placement, struct result *result)
{
    uint32_t count = trial->blueprint->count;
    struct placement *joined = try_create(trial, result, count + 1),
                     *left = try_create(trial, result, count - 1);
    uint32_t *homes = memory_zeroed(count, sizeof *homes), *reaching = memory_zeroed(count, sizeof *reaching);
    double moved_by_join = 0, moved_by_leave = 0, reached = 0;
    struct keys keys = keys_generated(trial->sample);
    for (struct slice key; keys_next(&keys, &key);) {
        struct reach reach = {trial->down_in, reaching, UINT8_MAX, PLACEMENT_NONE, 0};
        placement_first(placement, key, serve_views, &reach);
        homes[reach.home]++;
        reached += reach.servers;
        result->widest_spread = MAX(result->widest_spread, reach.servers);
        moved_by_join += joined && placement_home(joined, key) != reach.home;
        moved_by_leave += left && placement_home(left, key) != reach.home;
    }
    result->balance = busiest(trial, homes);
    result->load = busiest(trial, reaching);
    result->spread = reached / trial->sample;
    result->join = joined ? moved_by_join / trial->sample : NAN;
    result->leave = left ? moved_by_leave / trial->sample : NAN;
    keys_close(&keys);
    free(homes);
    free(reaching);
    placement_free(joined);
    placement_free(left);
}

static double time_lookups(const struct placement *placement)
{
    struct timed_key {
        char text[KEY_SIZE];
        size_t length;
    } *timed = memory_zeroed(TIMED_KEYS, sizeof *timed);
    struct keys keys = keys_generated(TIMED_KEYS);
    struct slice key;
    for (size_t i = 0; keys_next(&keys, &key); timed[i++].length = key.length)
        slice_write(timed[i].text, key);
    keys_close(&keys);

    uint64_t best = UINT64_MAX;
    for (int round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t start = clock_now();
        for (size_t i = 0; i < TIMED_KEYS; i++)
            placement_home(placement, (struct slice){timed[i].text, timed[i].length});
        uint64_t elapsed = clock_now() - start;
        best = MIN(best, elapsed);
    }
    free(timed);
    return 1000.0 * (double)best / TIMED_KEYS;
}

static bool measure(const struct trial *trial, struct result *result)
{
    struct placement_verdict verdict =
        placement_check(&result->options, trial->members, trial->blueprint->count);
    if (verdict.severity == PLACEMENT_ERROR) {
        console_warn("%s is left out: %s", result->name, verdict.message);
        return false;
    }
    struct placement *placement = placement_create(&result->options, trial->members, trial->blueprint->count);
    measure_keys(trial, placement, result);
    result->nanoseconds = time_lookups(placement);
    placement_free(placement);
    return true;
}

static double least_join(const struct trial *trial)
{
    double *dues = blueprint_dues(trial->members, trial->blueprint->count + 1),
           due = dues[trial->blueprint->count];
    free(dues);
    return due;
}

static double least_leave(const struct trial *trial)
{
    return trial->blueprint->count > 1 ? trial->dues[trial->blueprint->count - 1] : NAN;
}

static void print_table(const struct trial *trial, const struct result *results, size_t count)
{
    printf("Servers: %u. Keys: %u.\n\n", trial->blueprint->count, trial->sample);
    struct grid grid = GRID("DISTRIBUTION", ">BALANCE", ">JOIN", ">LEAVE", ">SPREAD", ">LOAD", ">LOOKUP");
    for (const struct result *result = results; result < results + count; result++) {
        grid_add(&grid, "%s", result->name);
        grid_add(&grid, "%.2f", result->balance);
        grid_add_percent(&grid, result->join);
        grid_add_percent(&grid, result->leave);
        grid_add(&grid, "%.2f", result->spread);
        grid_add(&grid, "%.2f", result->load);
        grid_add(&grid, "%.0f ns", result->nanoseconds);
    }
    grid_print(&grid);
    printf("\nBALANCE  the busiest server's keys, over what its weight is due\n"
           "JOIN     keys that move when a server of average weight is added; %.2f%% is ideal\n"
           "LEAVE    keys that move when the last server listed is removed; %.2f%% is ideal\n"
           "SPREAD   servers that a key reaches, on average, through %d proxies that each take\n"
           "         another tenth of the servers to be down\n"
           "LOAD     the most keys that reach one server through those proxies, over its due\n",
           100 * least_join(trial), 100 * trial->dues[trial->blueprint->count - 1], VIEWS);
}

static void print_json(const struct trial *trial, const struct result *results, size_t count)
{
    json_t *rows = json_array();
    for (const struct result *result = results; result < results + count; result++)
        json_array_append_new(rows, json_pack("{ss ss sf so so sf si sf sf}", "distribution", result->name,
                                              "placement", blueprint_describe(&result->options).text,
                                              "balance", result->balance, "join", console_real(result->join),
                                              "leave", console_real(result->leave), "spread", result->spread,
                                              "widest_spread", (int)result->widest_spread, "load",
                                              result->load, "lookup_ns", result->nanoseconds));
    console_json(json_pack("{si si sf so so}", "servers", (int)trial->blueprint->count, "keys",
                           (int)trial->sample, "ideal_join", least_join(trial), "ideal_leave",
                           console_real(least_leave(trial)), "distributions", rows));
}

static int run(const struct arguments *arguments)
{
    struct blueprint blueprint = blueprint_from_arguments(arguments);
    uint32_t sample = MIN(MAX(blueprint.count * KEYS_PER_SERVER, KEYS_DEFAULT_SAMPLE), DEFAULT_SAMPLE_MAX);
    sample = arguments_number(arguments, "sample", 1, KEYS_SAMPLE_MAX, sample);
    struct trial trial = {&blueprint, add_newcomer(&blueprint),
                          blueprint_dues(blueprint.members, blueprint.count), draw_views(blueprint.count),
                          sample};

    struct result *results = memory_zeroed(recipe_count + 1, sizeof *results);
    results[0] = (struct result){.name = "configured", .options = blueprint.options};
    size_t count = !arguments_text(arguments, "servers") && measure(&trial, &results[0]);
    for (const struct recipe *recipe = recipes; recipe < recipes + recipe_count; recipe++) {
        if (recipe->profile != PROFILE_UNSET && recipe->profile != PROFILE_TWEMPROXY)
            continue;
        results[count] = (struct result){.name = distribution_name(recipe->distribution),
                                         .options.distribution = recipe->distribution};
        if (recipe->size == SIZE_POINTS_PER_WEIGHT)
            results[count].options.points = blueprint.options.points;
        count += measure(&trial, &results[count]);
    }
    (arguments_text(arguments, "json") ? print_json : print_table)(&trial, results, count);

    free(results);
    free(trial.members);
    free(trial.dues);
    free(trial.down_in);
    blueprint_free(&blueprint);
    return EXIT_SUCCESS;
}

const struct subcommand compare_command = {
    .name = "compare",
    .summary = "Measure all the distributions side by side, on a config's servers or generated ones.",
    .usage = "[-c FILE | --servers N] [FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            SOURCE_FLAGS,
            {"sample", "N", "Use this many keys. [10000 per server, from 100000 to 1000000]", 0},
            {0},
        },
    .run = run,
};
