/* A table for a terminal, filled a cell at a time, row by row. Cells may hold users' text. */
#pragma once

#include "base/macros.h"

struct table {
    const char *const *headings;
    size_t columns, count;
    char **cells;
};

/* The headings end with NULL. One that starts with '>' heads a column aligned to the right. */
struct table table_start(const char *const *headings);
#define TABLE(...) table_start((const char *const[]){__VA_ARGS__, NULL})

void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* A fraction as a percentage, or "-" for NaN. */
void table_add_percent(struct table *table, double fraction);
/* Prints the table, and frees its cells. */
void table_print(struct table *table);
