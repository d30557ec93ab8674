#include "ctl/grid.h"

#include "base/memory.h"
#include "ctl/amount.h"
#include "ctl/console.h"

#include <stdlib.h>

struct grid grid_start(const char *const *headings)
{
    struct grid grid = {.headings = headings};
    for (; headings[grid.columns]; grid.columns++)
        grid_add(&grid, "%s", headings[grid.columns] + (headings[grid.columns][0] == '>'));
    return grid;
}

void grid_add(struct grid *grid, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    INVARIANT(vasprintf(&text, format, values) >= 0);
    va_end(values);
    if (powerof2(grid->count))
        grid->cells = memory_resize(grid->cells, 2 * grid->count, sizeof *grid->cells);
    grid->cells[grid->count++] = console_escape(slice_of(text));
    free(text);
}

void grid_add_percent(struct grid *grid, double fraction)
{
    grid_add(grid, "%s", amount_percent(fraction).text);
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0) != 0x80;
    return count;
}

static void print_row(const struct grid *grid, char **cells, const int *widths)
{
    int owed = 0; /* spaces are written only before text, so that no line ends in them */
    for (size_t column = 0; column < grid->columns; column++) {
        int slack = widths[column] - characters_in(cells[column]);
        int before = grid->headings[column][0] == '>' ? slack : 0;
        owed += before;
        if (cells[column][0]) {
            printf("%*s%s", owed, "", cells[column]);
            owed = 0;
        }
        owed += slack - before + 2;
    }
    putchar('\n');
}

void grid_print(struct grid *grid)
{
    INVARIANT(grid->columns > 0 && grid->count % grid->columns == 0);
    int *widths = memory_zeroed(grid->columns, sizeof *widths);
    for (size_t i = 0; i < grid->count; i++)
        widths[i % grid->columns] = MAX(widths[i % grid->columns], characters_in(grid->cells[i]));
    for (size_t i = 0; i < grid->count; i += grid->columns)
        print_row(grid, &grid->cells[i], widths);
    for (size_t i = 0; i < grid->count; i++)
        free(grid->cells[i]);
    free(grid->cells);
    free(widths);
}
