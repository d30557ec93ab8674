/* mcringctl trace: the route that a lookup would take from server to server. */
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/keys.h"
#include "ctl/overlay.h"

#include <math.h>
#include <stdlib.h>

static const char *const via_names[] = {[HOP_START] = "start",
                                        [HOP_FINGER] = "finger",
                                        [HOP_SUCCESSOR] = "successor",
                                        [HOP_BUCKET] = "bucket",
                                        [HOP_SAME_IDENTIFIER] = "same identifier"};

static bool has_entry(const struct hop *hop)
{
    return hop->via == HOP_FINGER || hop->via == HOP_BUCKET;
}

static void print_route(const struct blueprint *blueprint, struct slice key, const struct hop *route,
                        size_t length)
{
    console_line("%.*s has the identifier %08x.", (int)key.length, key.data,
                 placement_position(blueprint->placement, key));
    putchar('\n');
    struct grid grid = GRID(">HOP", "SERVER", "IDENTIFIER", "DISTANCE", "VIA", ">SKIPPED");
    for (size_t i = 0; i < length; i++) {
        grid_add(&grid, "%zu", i);
        grid_add(&grid, "%s", blueprint_caption(&blueprint->members[route[i].server]).text);
        grid_add(&grid, "%08x", route[i].identifier);
        grid_add(&grid, "%08x", route[i].distance);
        if (has_entry(&route[i]))
            grid_add(&grid, "%s %u", via_names[route[i].via], route[i].entry);
        else
            grid_add(&grid, "%s", via_names[route[i].via]);
        grid_add(&grid, "%u", route[i].skipped);
    }
    grid_print(&grid);
    putchar('\n');
    console_line("The owner is %s.", blueprint_caption(&blueprint->members[route[length - 1].server]).text);
}

static void print_route_json(const struct blueprint *blueprint, struct slice key, const struct hop *route,
                             size_t length)
{
    json_t *hops = json_array();
    for (const struct hop *hop = route; hop < route + length; hop++)
        json_array_append_new(hops, json_pack("{so sI sI ss so sI}", "server",
                                              blueprint_address_json(&blueprint->members[hop->server]),
                                              "identifier", (json_int_t)hop->identifier, "distance",
                                              (json_int_t)hop->distance, "via", via_names[hop->via], "entry",
                                              has_entry(hop) ? json_integer(hop->entry) : json_null(),
                                              "skipped", (json_int_t)hop->skipped));
    console_json(json_pack("{so sI so sI so}", "key", console_string(key), "identifier",
                           (json_int_t)placement_position(blueprint->placement, key), "server",
                           blueprint_address_json(&blueprint->members[route[length - 1].server]), "hops",
                           (json_int_t)length - 1, "route", hops));
}

/* The first live server from this one on, going round. */
static uint32_t next_live(const struct blueprint *blueprint, uint32_t server)
{
    for (uint32_t i = 0; i < blueprint->count; i++)
        if (!blueprint->down[(server + i) % blueprint->count])
            return (server + i) % blueprint->count;
    console_fail("every server is down");
}

static void trace_key(const struct overlay *overlay, uint32_t start, struct slice key, bool as_json)
{
    size_t length;
    struct hop *route = overlay_route(overlay, start, key, &length);
    (as_json ? print_route_json : print_route)(overlay->blueprint, key, route, length);
    free(route);
}

/* With no `start`, the servers take turns. */
static void trace_sample(const struct overlay *overlay, uint32_t start, uint32_t sample, bool as_json)
{
    const struct blueprint *blueprint = overlay->blueprint;
    size_t total = 0, most = 0, at_owner = 0, length;
    uint32_t from = blueprint->count - 1, owner = PLACEMENT_NONE;
    struct keys keys = keys_generated(sample);
    for (struct slice key; keys_next(&keys, &key);) {
        from = start != PLACEMENT_NONE ? start : next_live(blueprint, from + 1);
        struct hop *route = overlay_route(overlay, from, key, &length);
        total += length - 1;
        most = MAX(most, length - 1);
        at_owner += blueprint_route(blueprint, key, &owner, 1) && owner == route[length - 1].server;
        free(route);
    }
    keys_close(&keys);
    double mean = (double)total / sample;
    if (as_json)
        console_json(json_pack("{si si sI sf sI}", "servers", (int)blueprint->count, "keys", (int)sample,
                               "at_owner", (json_int_t)at_owner, "mean_hops", mean, "most_hops",
                               (json_int_t)most));
    else
        printf(
            "%zu of %u routes end where locate does. Hops: %.2f on average, %zu at most; log2(%u) is %.2f.\n",
            at_owner, sample, mean, most, blueprint->count, log2(blueprint->count));
}

static int run(const struct arguments *arguments)
{
    uint32_t sample = arguments_number(arguments, "sample", 1, KEYS_SAMPLE_MAX, 0);
    if ((sample > 0) == (arguments->operand_count > 0))
        arguments_refuse(arguments, "give either a key or --sample");
    struct blueprint blueprint = blueprint_from_arguments(arguments);
    if (blueprint.options.distribution != DISTRIBUTION_CHORD &&
        blueprint.options.distribution != DISTRIBUTION_KADEMLIA)
        console_fail("only chord and kademlia have routes, and this pool uses %s: try --distribution chord",
                     blueprint_describe(&blueprint.options).text);
    if (!blueprint.ejects && arguments_nth(arguments, "down", 0))
        console_fail("the pool has `auto_eject_hosts: false`, so no route goes round a server that is down");
    const char *from = arguments_text(arguments, "from");
    uint32_t start = from ? blueprint_find(&blueprint, from) : next_live(&blueprint, 0);
    if (blueprint.down[start])
        console_fail("a route cannot start from %s, which is down", from);

    struct overlay overlay = overlay_create(&blueprint);
    bool as_json = arguments_text(arguments, "json");
    if (sample > 0)
        trace_sample(&overlay, from ? start : PLACEMENT_NONE, sample, as_json);
    else
        trace_key(&overlay, start, slice_of(arguments->operands[0]), as_json);
    overlay_free(&overlay);
    blueprint_free(&blueprint);
    return EXIT_SUCCESS;
}

const struct subcommand trace_command = {
    .name = "trace",
    .summary = "Follow a key through chord's finger tables or kademlia's k-buckets.",
    .usage = "[-c FILE] [FLAG...] KEY",
    .flags =
        (const struct subcommand_flag[]){
            BLUEPRINT_FLAGS,
            DOWN_FLAG,
            {"from", "SERVER", "Start at this server. [the first live one]", 0},
            {"sample", "N", "Instead of one key, count the hops of this many generated ones.", 0},
            {0},
        },
    .most_operands = 1,
    .run = run,
};
