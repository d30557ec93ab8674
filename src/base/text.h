/* Makes users' bytes (keys, server names, paths) safe to show on a terminal, in a log or in JSON. */
#pragma once

#include "base/slice.h"

/* The room that text_escape() needs for `length` bytes. */
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/* Copies printable UTF-8, writes every other byte as \xHH, and ends with a NUL. Returns `out`. */
char *text_escape(char *out, struct slice bytes);
