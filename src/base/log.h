/* The log: one line per event on standard error, from any thread. Bytes that are not printable are
 * escaped, so callers may pass users' text. Each kind of message is rate-limited on its own.
 * After log_start(), a caller only copies its line into a queue, so it may hold any lock: a thread of the
 * log's own does the writing, and lines that find the queue full are dropped and counted. Until then, as
 * in a command-line tool, the caller writes its line itself. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdint.h>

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

enum { LOG_LINES_PER_SECOND = 100, LOG_QUEUE_LINES = 1024, LOG_MESSAGE_MAX = 1024 };

/* What lines about a pool start with. */
#define POOL_FORMAT "pool \"%s\": "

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
/* Points standard error at the file. Call before log_start(). The path must outlast the log. */
MUST_CHECK bool log_open(const char *path);

/* Call once, after any fork(). From then on exit() calls log_flush(). */
void log_start(void);
/* Has the log's thread open the file again, if there is one, before it writes another line. */
void log_reopen(void);
/* Waits for the queued lines to be written, but for a second at most, counted from the start of a write that
 * is under way. For a process that is about to end. */
void log_flush(void);
/* The lines lost to a full queue or a failed write. */
uint64_t log_dropped_lines(void);
