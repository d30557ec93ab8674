#include "ctl/picture.h"

#include "ctl/console.h"
#include "placement/circle.h"

#include <math.h>
#include <stdlib.h>

enum {
    CENTRE = 210,
    RADIUS = 160,
    THICKNESS = 44,
    SLICES = 1440, /* each under a pixel wide */
    POINTS_MARKED_MAX = 128,
    LEGEND_LEFT = 430,
    LEGEND_TOP = 60,
    LEGEND_ROWS_MAX = 100,
    ROW_HEIGHT = 36,
    BAR_LENGTH = 260,
    WIDTH = 860,
};

struct colour {
    char text[sizeof "#rrggbb"];
};

/* Okabe and Ito's colours, which colour-blind readers can tell apart, and then ever lighter tints. */
static struct colour colour_of(uint32_t member)
{
    static const uint32_t palette[] = {0x0072B2, 0xE69F00, 0x009E73, 0xD55E00, 0x56B4E9, 0xCC79A7, 0xF0E442};
    uint32_t rgb = palette[member % COUNT_OF(palette)];
    for (size_t tint = member / COUNT_OF(palette) % 3; tint > 0; tint--)
        rgb = (rgb >> 1 & 0x7F7F7F) + 0x808080;
    struct colour colour;
    snprintf(colour.text, sizeof colour.text, "#%06x", rgb & 0xFFFFFF);
    return colour;
}

static void write_text(FILE *file, const char *text)
{
    char *safe = console_escape(slice_of(text));
    for (const char *c = safe; *c; c++) {
        if (strncmp(c, "\xEF\xBF\xBE", 3) == 0 || strncmp(c, "\xEF\xBF\xBF", 3) == 0) {
            fputs("&#xFFFD;", file); /* XML forbids U+FFFE and U+FFFF */
            c += 2;
        } else if (strchr("<>&", *c)) {
            fprintf(file, "&#%d;", *c);
        } else {
            putc(*c, file);
        }
    }
    free(safe);
}

/* `turn` runs clockwise from the top, from 0 to 1. */
static double x_at(double turn, double radius)
{
    return CENTRE + radius * sin(2 * M_PI * turn);
}

static double y_at(double turn, double radius)
{
    return CENTRE - radius * cos(2 * M_PI * turn);
}

static void write_arc(FILE *file, double from, double to, uint32_t member)
{
    fprintf(file, "<path stroke=\"%s\" d=\"M%.2f %.2f", colour_of(member).text, x_at(from, RADIUS),
            y_at(from, RADIUS));
    /* SVG cannot draw a whole circle as one arc. */
    for (int pieces = to - from > 0.25 ? 4 : 1, piece = 1; piece <= pieces; piece++) {
        double end = from + (to - from) * piece / pieces;
        fprintf(file, "A%d %d 0 0 1 %.2f %.2f", RADIUS, RADIUS, x_at(end, RADIUS), y_at(end, RADIUS));
    }
    fputs("\"/>\n", file);
}

static uint32_t owner_of_slice(const struct blueprint *blueprint, uint32_t slice)
{
    return placement_owner_at(blueprint->placement, (uint32_t)((slice + 0.5) / SLICES * 0x1p32));
}

static void write_ring(FILE *file, const struct blueprint *blueprint, const struct circle *circle)
{
    for (uint32_t start = 0, end = 1; start < SLICES; end++) {
        if (end < SLICES && owner_of_slice(blueprint, end) == owner_of_slice(blueprint, start))
            continue;
        write_arc(file, (double)start / SLICES, (double)end / SLICES, owner_of_slice(blueprint, start));
        start = end;
    }
    for (uint32_t i = 0; circle->count <= POINTS_MARKED_MAX && i < circle->count; i++) {
        double turn = (circle->positions[i] ^ circle->mirror) / 0x1p32, radius = RADIUS + THICKNESS / 2.0 + 9;
        fprintf(file, "<circle cx=\"%.2f\" cy=\"%.2f\" r=\"4\" fill=\"%s\"/>\n", x_at(turn, radius),
                y_at(turn, radius), colour_of(circle->owners[i]).text);
    }
}

static void write_wedges(FILE *file, const struct blueprint *blueprint, const double *shares)
{
    double turn = 0;
    for (uint32_t i = 0; i < blueprint->count; turn += shares[i++])
        write_arc(file, turn, turn + shares[i], i);
}

static void write_legend(FILE *file, const struct blueprint *blueprint, const double *shares,
                         const double *dues)
{
    double longest = 0;
    for (uint32_t i = 0; i < blueprint->count; i++)
        longest = fmax(longest, fmax(shares[i], dues[i]));
    fprintf(
        file,
        "<text x=\"%d\" y=\"%d\" fill=\"#555\">Share of keys. The mark is what the weight is due.</text>\n",
        LEGEND_LEFT, LEGEND_TOP - 26);
    for (uint32_t i = 0; i < MIN(blueprint->count, LEGEND_ROWS_MAX); i++) {
        uint32_t y = LEGEND_TOP + i * ROW_HEIGHT;
        fprintf(file, "<text x=\"%d\" y=\"%u\">", LEGEND_LEFT, y);
        write_text(file, blueprint_caption(&blueprint->members[i]).text);
        fprintf(file, "</text>\n<rect x=\"%d\" y=\"%u\" width=\"%.1f\" height=\"10\" fill=\"%s\"/>\n",
                LEGEND_LEFT, y + 5, BAR_LENGTH * shares[i] / longest, colour_of(i).text);
        fprintf(file, "<rect x=\"%.1f\" y=\"%u\" width=\"2\" height=\"14\"/>\n",
                LEGEND_LEFT + BAR_LENGTH * dues[i] / longest - 1, y + 3);
        fprintf(file, "<text x=\"%d\" y=\"%u\">%.2f%%, weight %u</text>\n", LEGEND_LEFT + BAR_LENGTH + 12,
                y + 15, 100 * shares[i], blueprint->members[i].weight);
    }
    if (blueprint->count > LEGEND_ROWS_MAX)
        fprintf(file, "<text x=\"%d\" y=\"%d\">and %u more</text>\n", LEGEND_LEFT,
                LEGEND_TOP + LEGEND_ROWS_MAX * ROW_HEIGHT, blueprint->count - LEGEND_ROWS_MAX);
}

void picture_write(FILE *file, const struct blueprint *blueprint, const double *shares, const double *dues)
{
    const struct circle *circle = placement_circle(blueprint->placement);
    struct caption title = blueprint_describe(&blueprint->options);
    uint32_t height = MAX(2 * CENTRE, LEGEND_TOP + MIN(blueprint->count, LEGEND_ROWS_MAX + 1) * ROW_HEIGHT);
    fprintf(file,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
            "font-family=\"sans-serif\" font-size=\"13\">\n<title>Key placement: %s</title>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<g fill=\"none\" stroke-width=\"%d\">\n",
            WIDTH, height, WIDTH, height, title.text, THICKNESS);
    if (circle)
        write_ring(file, blueprint, circle);
    else
        write_wedges(file, blueprint, shares);
    fprintf(file, "</g>\n<g text-anchor=\"middle\">\n<text x=\"%d\" y=\"%d\">%s</text>\n", CENTRE, CENTRE - 4,
            title.text);
    fprintf(file, "<text x=\"%d\" y=\"%d\" fill=\"#555\">", CENTRE, CENTRE + 16);
    if (circle)
        fprintf(file, "points: %u", circle->count);
    else
        fputs("no ring: one wedge per server", file);
    fputs("</text>\n</g>\n", file);
    write_legend(file, blueprint, shares, dues);
    fputs("</svg>\n", file);
}
