/* A report collects what the user should read about a config, one escaped line per finding:
 *
 *     mcring.yml:7: pool "sessions": unknown setting "timout" (did you mean "timeout"?)
 */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Formats users' text, cut short enough that the cause after it still fits the line. */
#define QUOTED "\"%.120s\""

enum { REPORT_LINES_MAX = 20 };

struct findings {
    struct buffer lines;
    uint32_t count;
};

struct report {
    const char *path; /* NULL for a config made from flags */
    const char *pool; /* the pool being read, or NULL */
    struct findings errors, warnings;
};

/* Lines count from 1, and 0 stands for the whole file. */
void report_error(struct report *report, uint32_t line, const char *format, ...) PRINTF_LIKE(3, 4);
void report_warning(struct report *report, uint32_t line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Appends the errors, or the warnings if there are none, and frees both. */
void report_finish(struct report *report, struct buffer *messages);
