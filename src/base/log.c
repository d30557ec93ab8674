#include "base/log.h"

#include "base/clock.h"
#include "base/log_output.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define FLUSH_PATIENCE SECOND

enum { KINDS_MAX = 256 };

/* A kind of message is a format string. */
struct kind {
    const char *format;
    time_t second;
    unsigned lines, suppressed;
};

struct entry {
    struct timespec time;
    enum log_level level;
    uint64_t gap; /* if not 0, the entry has no message, and stands for this many dropped lines */
    char message[LOG_MESSAGE_MAX];
};

static atomic_int current_verbosity = LOG_LEVEL_NOTICE;
static enum log_format current_format;
static pthread_mutex_t kinds_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kind kinds[KINDS_MAX];
static const char *file_path;
static atomic_bool started;
static _Atomic uint64_t dropped_lines;

/* Nobody holds this lock across I/O. An entry stays in the queue until it has been written. */
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, is_empty = PTHREAD_COND_INITIALIZER;
static struct {
    struct entry entries[LOG_QUEUE_LINES];
    size_t first, count;
    uint64_t gap;        /* the lines dropped since the last entry */
    uint64_t busy_since; /* 0 unless the writer is in the middle of I/O */
    bool reopen;
} queue;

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

static void push(const struct entry *entry)
{
    queue.entries[(queue.first + queue.count++) % LOG_QUEUE_LINES] = *entry;
}

static void enqueue(const struct entry *entry)
{
    pthread_mutex_lock(&queue_lock);
    if (queue.count < LOG_QUEUE_LINES) {
        push(entry);
    } else {
        queue.gap++;
        dropped_lines++;
    }
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(&has_work);
}

static void remove_first(void)
{
    /* Starting over keeps a log that is read in time on the same few pages of memory. */
    queue.first = --queue.count == 0 ? 0 : (queue.first + 1) % LOG_QUEUE_LINES;
    if (queue.gap > 0) {
        struct entry marker = {.gap = queue.gap};
        clock_gettime(CLOCK_REALTIME, &marker.time);
        push(&marker);
        queue.gap = 0;
    }
    if (queue.count == 0)
        pthread_cond_broadcast(&is_empty);
}

/* `untold` counts the lost lines that the log has yet to mention. */
static void write_entry(const struct entry *entry, uint64_t *untold)
{
    *untold += entry->gap;
    if (*untold > 0) {
        char message[LOG_MESSAGE_MAX];
        snprintf(message, sizeof message, "dropped %" PRIu64 " line%s that the log could not take", *untold,
                 *untold == 1 ? "" : "s");
        if (log_output_write(current_format, entry->time, LOG_LEVEL_ERROR, message))
            *untold = 0;
    }
    if (entry->gap == 0 && !log_output_write(current_format, entry->time, entry->level, entry->message)) {
        ++*untold;
        dropped_lines++;
    }
}

static void *run_writer(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "log");
    uint64_t untold = 0;
    pthread_mutex_lock(&queue_lock);
    for (;;) {
        while (queue.count == 0 && !queue.reopen)
            pthread_cond_wait(&has_work, &queue_lock);
        const struct entry *entry = queue.reopen ? NULL : &queue.entries[queue.first];
        queue.reopen = false;
        queue.busy_since = clock_now();
        pthread_mutex_unlock(&queue_lock);

        if (entry)
            write_entry(entry, &untold);
        else if (!log_output_open(file_path))
            log_error("cannot reopen the log file %s: %s", file_path, strerror(errno));

        pthread_mutex_lock(&queue_lock);
        queue.busy_since = 0;
        if (entry)
            remove_first();
    }
    return NULL;
}

void log_write(enum log_level level, const char *format, ...)
{
    if ((int)level > current_verbosity)
        return;
    struct entry entry = {.level = level};
    unsigned suppressed;
    clock_gettime(CLOCK_REALTIME, &entry.time);
    if (!admit(format, entry.time.tv_sec, &suppressed))
        return;

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(entry.message, sizeof entry.message, format, arguments);
    va_end(arguments);
    size_t length = strlen(entry.message);
    if (suppressed > 0)
        snprintf(entry.message + length, sizeof entry.message - length, " (%u similar lines suppressed)",
                 suppressed);
    if (started)
        enqueue(&entry);
    else if (!log_output_write(current_format, entry.time, level, entry.message))
        dropped_lines++;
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
    file_path = path;
    return log_output_open(path);
}

void log_start(void)
{
    /* The writer takes no signal, so a closed pipe or a limit on file size only fails its write. */
    sigset_t all, former;
    pthread_t writer;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    INVARIANT(pthread_create(&writer, NULL, run_writer, NULL) == 0);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    pthread_detach(writer);
    atexit(log_flush);
    started = true;
}

void log_reopen(void)
{
    pthread_mutex_lock(&queue_lock);
    queue.reopen = file_path != NULL;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(&has_work);
}

void log_flush(void)
{
    pthread_mutex_lock(&queue_lock);
    struct timespec limit =
        clock_timespec((queue.busy_since ? queue.busy_since : clock_now()) + FLUSH_PATIENCE);
    for (int error = 0; queue.count > 0 && error == 0;)
        error = pthread_cond_clockwait(&is_empty, &queue_lock, CLOCK_MONOTONIC, &limit);
    pthread_mutex_unlock(&queue_lock);
}

uint64_t log_dropped_lines(void)
{
    return dropped_lines;
}
