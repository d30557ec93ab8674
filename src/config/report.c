#include "config/report.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { CAUSE_SIZE = 1024 };

PRINTF_LIKE(4, 0)
static void add(const struct report *report, struct findings *findings, uint32_t line, const char *format,
                va_list arguments)
{
    if (++findings->count > REPORT_LINES_MAX)
        return;
    struct buffer raw = {0};
    if (report->path && line > 0)
        buffer_format(&raw, "%s:%u: ", report->path, line);
    else if (report->path)
        buffer_format(&raw, "%s: ", report->path);
    if (report->path && report->pool)
        buffer_format(&raw, "pool " QUOTED ": ", report->pool);
    char cause[CAUSE_SIZE];
    vsnprintf(cause, sizeof cause, format, arguments);
    buffer_append(&raw, slice_of(cause));

    char *out = buffer_reserve(&findings->lines, TEXT_ESCAPED_SIZE(buffer_length(&raw)));
    buffer_commit(&findings->lines, slice_end(slice_of(text_escape(out, buffer_bytes(&raw)))));
    buffer_append(&findings->lines, SLICE("\n"));
    buffer_free(&raw);
}

void report_error(struct report *report, uint32_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(report, &report->errors, line, format, arguments);
    va_end(arguments);
}

void report_warning(struct report *report, uint32_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(report, &report->warnings, line, format, arguments);
    va_end(arguments);
}

void report_finish(struct report *report, struct buffer *messages)
{
    const struct findings *shown = report->errors.count > 0 ? &report->errors : &report->warnings;
    buffer_append(messages, buffer_bytes(&shown->lines));
    if (shown->count > REPORT_LINES_MAX)
        buffer_format(messages, "and %u more\n", shown->count - REPORT_LINES_MAX);
    buffer_free(&report->errors.lines);
    buffer_free(&report->warnings.lines);
}
