/* What mcringctl prints. Results go to standard output and everything else to standard error.
 * Users' text is escaped on its way through each of these. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <jansson.h>
#include <stdarg.h>

enum { EXIT_USAGE = 2 };

void console_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* The caller frees the copy. */
char *console_escape(struct slice bytes);

/* A JSON string of any bytes: those that are not printable UTF-8 become \xHH. */
json_t *console_string(struct slice bytes);
/* A JSON number, or null for NaN. */
json_t *console_real(double number);
/* Prints the document, and releases it. */
void console_json(json_t *document);

void console_complain(const char *format, va_list values) PRINTF_LIKE(1, 0);
void console_warn(const char *format, ...) PRINTF_LIKE(1, 2);
/* Says why, and exits with status 1. */
_Noreturn void console_fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* Leaves from the middle of a command, with whatever it holds. */
_Noreturn void console_exit(int status);
