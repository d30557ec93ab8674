#include "base/log.h"

#include "base/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { MESSAGE_MAX = 1024, KINDS_MAX = 256 };

/* A kind of message is a format string. */
struct kind {
    const char *format;
    time_t second;
    unsigned lines, suppressed;
};

static const char *const level_names[] = {
    [LOG_LEVEL_ERROR] = "error",
    [LOG_LEVEL_WARNING] = "warning",
    [LOG_LEVEL_NOTICE] = "notice",
    [LOG_LEVEL_INFO] = "info",
};

static atomic_int current_verbosity = LOG_LEVEL_NOTICE;
static enum log_format current_format;
static pthread_mutex_t kinds_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kind kinds[KINDS_MAX];

/* Says whether a line of this kind may be written now, and how many were held back before it. */
static bool admit(const char *format, time_t second, unsigned *suppressed)
{
    pthread_mutex_lock(&kinds_lock);
    struct kind *kind = kinds;
    while (kind->format && kind->format != format && kind < &kinds[KINDS_MAX - 1])
        kind++;
    if (kind->second != second)
        *kind = (struct kind){format, second, 0, kind->suppressed};
    bool admitted = ++kind->lines <= LOG_LINES_PER_SECOND;
    *suppressed = kind->suppressed;
    kind->suppressed = admitted ? 0 : kind->suppressed + 1;
    pthread_mutex_unlock(&kinds_lock);
    return admitted;
}

static void write_line(struct timespec now, enum log_level level, const char *message)
{
    char when[64], json[2 * TEXT_ESCAPED_SIZE(MESSAGE_MAX)];
    struct tm utc;
    size_t length = strftime(when, sizeof when, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(when + length, sizeof when - length, ".%03dZ", (int)(now.tv_nsec / 1000000));
    if (current_format == LOG_FORMAT_TEXT) {
        fprintf(stderr, "%s %s: %s\n", when, level_names[level], message);
        return;
    }
    json_t *line = json_pack("{ss ss ss}", "time", when, "level", level_names[level], "message", message);
    length = json_dumpb(line, json, sizeof json, JSON_COMPACT);
    fprintf(stderr, "%.*s\n", (int)MIN(length, sizeof json), json);
    json_decref(line);
}

void log_write(enum log_level level, const char *format, ...)
{
    struct timespec now;
    unsigned suppressed;
    if ((int)level > current_verbosity)
        return;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!admit(format, now.tv_sec, &suppressed))
        return;

    char message[MESSAGE_MAX], escaped[TEXT_ESCAPED_SIZE(MESSAGE_MAX)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    size_t length = strlen(message);
    if (suppressed > 0)
        snprintf(message + length, sizeof message - length, " (%u similar lines suppressed)", suppressed);
    write_line(now, level, text_escape(escaped, slice_of(message)));
}

void log_lines(enum log_level level, struct slice text)
{
    for (const char *end; (end = memchr(text.data, '\n', text.length));
         text = slice_between(end + 1, slice_end(text)))
        log_write(level, "%.*s", (int)(end - text.data), text.data);
}

void log_set_format(enum log_format format)
{
    current_format = format;
}

void log_set_verbosity(int verbosity)
{
    current_verbosity = MAX(LOG_LEVEL_MIN, MIN(verbosity, LOG_LEVEL_MAX));
}

int log_verbosity(void)
{
    return current_verbosity;
}

bool log_open(const char *path)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return false;
    bool redirected = dup2(file, STDERR_FILENO) >= 0;
    close(file);
    return redirected;
}
