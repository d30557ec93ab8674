#include "base/log_output.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static const char *const level_names[] = {
    [LOG_LEVEL_ERROR] = "error",
    [LOG_LEVEL_WARNING] = "warning",
    [LOG_LEVEL_NOTICE] = "notice",
    [LOG_LEVEL_INFO] = "info",
};

/* A full disk cut the last line short, and the next must not be joined to it. */
static atomic_bool mid_line;

/* Not through stdio, whose lock a stalled write would hold against exit(). */
static bool write_all(struct slice bytes)
{
    while (bytes.length > 0) {
        ssize_t written = write(STDERR_FILENO, bytes.data, bytes.length);
        if (written > 0) {
            bytes = slice_skip(bytes, (size_t)written);
            mid_line = bytes.length > 0;
        } else if (written < 0 && errno == EAGAIN) { /* whoever shares the pipe made it non-blocking */
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        } else if (written == 0 || errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool log_output_write(enum log_format format, struct timespec time, enum log_level level, const char *message)
{
    char when[64], escaped[TEXT_ESCAPED_SIZE(LOG_MESSAGE_MAX)], line[2 * sizeof escaped];
    struct tm utc;
    size_t length = strftime(when, sizeof when, "%FT%T", gmtime_r(&time.tv_sec, &utc));
    snprintf(when + length, sizeof when - length, ".%03dZ", (int)(time.tv_nsec / 1000000));
    text_escape(escaped, slice_of(message));
    if (format == LOG_FORMAT_TEXT) {
        length = (size_t)snprintf(line, sizeof line, "%s %s: %s", when, level_names[level], escaped);
    } else {
        json_t *json = json_pack("{ss ss ss}", "time", when, "level", level_names[level], "message", escaped);
        length = json_dumpb(json, line, sizeof line, JSON_COMPACT);
        json_decref(json);
    }
    if (length == 0 || length >= sizeof line)
        return false;
    line[length++] = '\n';
    return (!mid_line || write_all(SLICE("\n"))) && write_all((struct slice){line, length});
}

bool log_output_open(const char *path)
{
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (file < 0)
        return false;
    bool redirected = dup2(file, STDERR_FILENO) >= 0;
    if (file != STDERR_FILENO)
        close(file);
    return redirected;
}
