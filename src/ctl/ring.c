/* mcringctl ring: each server's share of the keys, beside what its weight is due. */
#include "base/memory.h"
#include "ctl/blueprint.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/picture.h"
#include "placement/circle.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define LONGEST_BAR "########################################"

static void print_bars(const struct blueprint *blueprint, const double *shares, const double *dues)
{
    double largest = 0;
    for (uint32_t i = 0; i < blueprint->count; i++)
        largest = fmax(largest, shares[i]);
    printf("%s\n\n", blueprint_describe(&blueprint->options).text);
    struct grid grid = GRID("SERVER", ">WEIGHT", ">DUE", ">SHARE", ">RATIO", "");
    for (uint32_t i = 0; i < blueprint->count; i++) {
        grid_add(&grid, "%s", blueprint_caption(&blueprint->members[i]).text);
        grid_add(&grid, "%u", blueprint->members[i].weight);
        grid_add_percent(&grid, dues[i]);
        grid_add_percent(&grid, shares[i]);
        grid_add(&grid, "%.2f", shares[i] / dues[i]);
        grid_add(&grid, "%.*s", (int)lround(shares[i] / largest * (sizeof LONGEST_BAR - 1)), LONGEST_BAR);
    }
    grid_print(&grid);
}

static void print_json(const struct blueprint *blueprint, const double *shares, const double *dues)
{
    const struct circle *circle = placement_circle(blueprint->placement);
    json_t *servers = json_array();
    for (uint32_t i = 0; i < blueprint->count; i++) {
        json_t *server = blueprint_member_json(&blueprint->members[i]);
        json_object_update_new(server, json_pack("{sf sf}", "due", dues[i], "share", shares[i]));
        json_array_append_new(servers, server);
    }
    console_json(json_pack("{ss so so}", "placement", blueprint_describe(&blueprint->options).text, "points",
                           circle ? json_integer(circle->count) : json_null(), "servers", servers));
}

static void save_picture(const char *path, const struct blueprint *blueprint, const double *shares,
                         const double *dues)
{
    FILE *file = fopen(path, "we");
    if (file)
        picture_write(file, blueprint, shares, dues);
    if (!file || ferror(file) || fclose(file) != 0)
        console_fail("cannot write %s: %s", path, strerror(errno));
}

static int run(const struct arguments *arguments)
{
    const char *svg = arguments_text(arguments, "svg");
    bool as_json = arguments_text(arguments, "json"), only_picture = svg && strcmp(svg, "-") == 0;
    if (as_json && only_picture)
        arguments_refuse(arguments, "--json and --svg - both want standard output");
    struct blueprint blueprint = blueprint_from_arguments(arguments);
    double *shares = memory_zeroed(blueprint.count, sizeof *shares),
           *dues = blueprint_dues(blueprint.members, blueprint.count);
    placement_shares(blueprint.placement, shares);

    if (only_picture) {
        picture_write(stdout, &blueprint, shares, dues);
    } else {
        if (svg)
            save_picture(svg, &blueprint, shares, dues);
        (as_json ? print_json : print_bars)(&blueprint, shares, dues);
    }
    free(shares);
    free(dues);
    blueprint_free(&blueprint);
    return EXIT_SUCCESS;
}

const struct subcommand ring_command = {
    .name = "ring",
    .summary = "Show each server's share of the keys, as bars or as a picture.",
    .usage = "[-c FILE] [FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            BLUEPRINT_FLAGS,
            {"svg", "FILE", "Also draw the ring in this file. - is standard output.", 0},
            {0},
        },
    .run = run,
};
