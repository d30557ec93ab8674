#include "ctl/console.h"

#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

char *console_escape(struct slice bytes)
{
    return text_escape(memory_allocate(TEXT_ESCAPED_SIZE(bytes.length)), bytes);
}

PRINTF_LIKE(3, 0) static void write_line(FILE *file, const char *prefix, const char *format, va_list values)
{
    char *line;
    INVARIANT(vasprintf(&line, format, values) >= 0);
    char *safe = console_escape(slice_of(line));
    fprintf(file, "%s%s\n", prefix, safe);
    free(safe);
    free(line);
}

void console_line(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    write_line(stdout, "", format, values);
    va_end(values);
}

json_t *console_string(struct slice bytes)
{
    char *safe = console_escape(bytes);
    json_t *string = json_string(safe);
    free(safe);
    return string;
}

json_t *console_real(double number)
{
    return isnan(number) ? json_null() : json_real(number);
}

void console_json(json_t *document)
{
    INVARIANT(document);
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(document);
}

void console_complain(const char *format, va_list values)
{
    fflush(stdout);
    write_line(stderr, "mcringctl: ", format, values);
}

void console_warn(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    console_complain(format, values);
    va_end(values);
}

void console_fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    console_complain(format, values);
    va_end(values);
    console_exit(EXIT_FAILURE);
}

void console_exit(int status)
{
    fflush(NULL);
    _exit(status);
}
