#include "ctl/table.h"

#include "base/memory.h"
#include "ctl/output.h"

#include <math.h>
#include <stdlib.h>

struct table table_start(const char *const *headings)
{
    struct table table = {.headings = headings};
    for (; headings[table.columns]; table.columns++)
        table_add(&table, "%s", headings[table.columns] + (headings[table.columns][0] == '>'));
    return table;
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    INVARIANT(vasprintf(&text, format, values) >= 0);
    va_end(values);
    if (powerof2(table->count))
        table->cells = memory_resize(table->cells, 2 * table->count, sizeof *table->cells);
    table->cells[table->count++] = output_escape(slice_of(text));
    free(text);
}

void table_add_percent(struct table *table, double fraction)
{
    if (isnan(fraction))
        table_add(table, "-");
    else
        table_add(table, "%.2f%%", 100 * fraction);
}

static int characters_in(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0) != 0x80;
    return count;
}

static void print_row(const struct table *table, char **cells, const int *widths)
{
    int owed = 0; /* spaces are written only before text, so that no line ends in them */
    for (size_t column = 0; column < table->columns; column++) {
        int slack = widths[column] - characters_in(cells[column]);
        int before = table->headings[column][0] == '>' ? slack : 0;
        owed += before;
        if (cells[column][0]) {
            printf("%*s%s", owed, "", cells[column]);
            owed = 0;
        }
        owed += slack - before + 2;
    }
    putchar('\n');
}

void table_print(struct table *table)
{
    INVARIANT(table->columns > 0 && table->count % table->columns == 0);
    int *widths = memory_zeroed(table->columns, sizeof *widths);
    for (size_t i = 0; i < table->count; i++)
        widths[i % table->columns] = MAX(widths[i % table->columns], characters_in(table->cells[i]));
    for (size_t i = 0; i < table->count; i += table->columns)
        print_row(table, &table->cells[i], widths);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
    free(widths);
}
