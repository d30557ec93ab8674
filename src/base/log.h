/* The log: one line per event on standard error, from any thread. Bytes that are not printable are
 * escaped, so callers may pass users' text. Each kind of message is rate-limited on its own. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

/* The numbers are those of twemproxy's -v, which runs from 0 to 11. */
enum log_level {
    LOG_LEVEL_MIN = 0,
    LOG_LEVEL_ERROR = 3,
    LOG_LEVEL_WARNING = 4,
    LOG_LEVEL_NOTICE = 5,
    LOG_LEVEL_INFO = 6,
    LOG_LEVEL_MAX = 11,
};

enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

enum { LOG_LINES_PER_SECOND = 100 };

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_notice(...) log_write(LOG_LEVEL_NOTICE, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
/* Writes each line of the text as a message. */
void log_lines(enum log_level level, struct slice text);

/* Call before any other thread starts. */
void log_set_format(enum log_format format);
void log_set_verbosity(int verbosity);
int log_verbosity(void);
/* Points standard error at the file. Calling it again reopens the file after rotation. */
MUST_CHECK bool log_open(const char *path);
