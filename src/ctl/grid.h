/* A grid is a table for a terminal, filled a cell at a time, row by row. Cells may hold users' text. */
#pragma once

#include "base/macros.h"

struct grid {
    const char *const *headings;
    size_t columns, count;
    char **cells;
};

/* The headings end with NULL. One that starts with '>' heads a column aligned to the right. */
struct grid grid_start(const char *const *headings);
#define GRID(...) grid_start((const char *const[]){__VA_ARGS__, NULL})

void grid_add(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);
/* A fraction as a percentage, or "-" for NaN. */
void grid_add_percent(struct grid *grid, double fraction);
/* Prints the grid, and frees its cells. */
void grid_print(struct grid *grid);
