/* mcringctl ring: each server's share of the keys, beside what its weight is due. */
#include "base/memory.h"
#include "ctl/layout.h"
#include "ctl/output.h"
#include "ctl/picture.h"
#include "ctl/table.h"
#include "placement/circle.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define LONGEST_BAR "########################################"

static void print_bars(const struct layout *layout, const double *shares, const double *dues)
{
    double largest = 0;
    for (uint32_t i = 0; i < layout->count; i++)
        largest = fmax(largest, shares[i]);
    printf("%s\n\n", layout_describe(&layout->options).text);
    struct table table = TABLE("SERVER", ">WEIGHT", ">DUE", ">SHARE", ">RATIO", "");
    for (uint32_t i = 0; i < layout->count; i++) {
        table_add(&table, "%s", layout_caption(&layout->members[i]).text);
        table_add(&table, "%u", layout->members[i].weight);
        table_add_percent(&table, dues[i]);
        table_add_percent(&table, shares[i]);
        table_add(&table, "%.2f", shares[i] / dues[i]);
        table_add(&table, "%.*s", (int)lround(shares[i] / largest * (sizeof LONGEST_BAR - 1)), LONGEST_BAR);
    }
    table_print(&table);
}

static void print_json(const struct layout *layout, const double *shares, const double *dues)
{
    const struct circle *circle = placement_circle(layout->placement);
    json_t *servers = json_array();
    for (uint32_t i = 0; i < layout->count; i++) {
        json_t *server = layout_member_json(&layout->members[i]);
        json_object_update_new(server, json_pack("{sf sf}", "due", dues[i], "share", shares[i]));
        json_array_append_new(servers, server);
    }
    output_json(json_pack("{ss so so}", "placement", layout_describe(&layout->options).text, "points",
                          circle ? json_integer(circle->count) : json_null(), "servers", servers));
}

static void save_picture(const char *path, const struct layout *layout, const double *shares,
                         const double *dues)
{
    FILE *file = fopen(path, "we");
    if (file)
        picture_write(file, layout, shares, dues);
    if (!file || ferror(file) || fclose(file) != 0)
        output_fail("cannot write %s: %s", path, strerror(errno));
}

static int run(const struct arguments *arguments)
{
    const char *svg = arguments_text(arguments, "svg");
    bool as_json = arguments_text(arguments, "json"), only_picture = svg && strcmp(svg, "-") == 0;
    if (as_json && only_picture)
        arguments_refuse(arguments, "--json and --svg - both want standard output");
    struct layout layout = layout_from_arguments(arguments);
    double *shares = memory_zeroed(layout.count, sizeof *shares),
           *dues = layout_dues(layout.members, layout.count);
    placement_shares(layout.placement, shares);

    if (only_picture) {
        picture_write(stdout, &layout, shares, dues);
    } else {
        if (svg)
            save_picture(svg, &layout, shares, dues);
        (as_json ? print_json : print_bars)(&layout, shares, dues);
    }
    free(shares);
    free(dues);
    layout_free(&layout);
    return EXIT_SUCCESS;
}

const struct command ring_command = {
    .name = "ring",
    .summary = "Show each server's share of the keys, as bars or as a picture.",
    .usage = "[-c FILE] [FLAG...]",
    .flags =
        (const struct command_flag[]){
            LAYOUT_FLAGS,
            {"svg", "FILE", "Also draw the ring in this file. - is standard output.", 0},
            {0},
        },
    .run = run,
};
