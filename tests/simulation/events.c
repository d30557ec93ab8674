#include "simulation/events.h"

#include "base/log.h"
#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>

#define START (1000 * SECOND)
#define UNIX_START (UINT64_C(1700000000) * SECOND)

enum { EVENTS_MAX = 400000 };

uint64_t now;
int64_t clock_skew;
bool is_traced;

static struct event {
    uint64_t time, serial;
    void (*happen)(void *subject);
    void *subject;
} * heap;
static size_t event_count, capacity;
static uint64_t serial, generator;
static char failure[256];

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);     // NOLINT: the linker names these
time_t __wrap_time(time_t *unused);                                   // NOLINT
void __wrap_log_write(enum log_level level, const char *format, ...); // NOLINT

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) // NOLINT
{
    *time = clock_timespec(clock == CLOCK_REALTIME ? UNIX_START + now + (uint64_t)clock_skew : now);
    return 0;
}

time_t __wrap_time(time_t *unused) // NOLINT
{
    (void)unused;
    return (time_t)(clock_unix_milliseconds() / 1000);
}

void events_begin(uint64_t seed)
{
    generator = seed * UINT64_C(0xd1342543de82ef95);
    event_count = serial = 0;
    failure[0] = '\0';
    now = START + draw(SECOND);
}

uint64_t draw(uint64_t bound)
{
    uint64_t mixed = generator += UINT64_C(0x9e3779b97f4a7c15); /* SplitMix64 */
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (mixed ^ mixed >> 31) % bound;
}

bool one_in(uint64_t count)
{
    return draw(count) == 0;
}

uint64_t draw_delay(void)
{
    uint64_t luck = draw(32);
    return 1 + draw(luck == 0 ? 20 * MILLISECOND : luck < 6 ? 2 * MILLISECOND : MILLISECOND / 5);
}

static bool is_before(const struct event *a, const struct event *b)
{
    return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

void event_at(uint64_t time, void (*happen)(void *subject), void *subject)
{
    struct event event = {MAX(time, now), serial++, happen, subject};
    if (event_count == capacity)
        heap = memory_resize(heap, capacity = 2 * capacity + 64, sizeof *heap);
    size_t place = event_count++;
    for (; place > 0 && is_before(&event, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = event;
}

static struct event take_first(void)
{
    struct event first = heap[0], last = heap[--event_count];
    size_t place = 0;
    for (size_t child = 1; child < event_count; place = child, child = 2 * child + 1) {
        child += child + 1 < event_count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return first;
}

void events_run_until(uint64_t time)
{
    while (event_count > 0 && heap[0].time <= time && !failure[0]) {
        struct event event = take_first();
        now = event.time;
        if (serial > EVENTS_MAX)
            events_fail("something spins");
        event.happen(event.subject);
    }
    now = MAX(now, time);
}

void events_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!failure[0]) {
        vsnprintf(failure, sizeof failure, format, arguments);
        TRACE("FAILED: %s", failure);
    }
    va_end(arguments);
}

const char *events_failure(void)
{
    return failure[0] ? failure : NULL;
}

uint64_t events_digest(void)
{
    return generator ^ serial;
}

static void trace_list(const char *format, va_list arguments)
{
    printf("%10.3f ", (double)(now - START) / MILLISECOND);
    vprintf(format, arguments);
    putchar('\n');
}

void trace_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    trace_list(format, arguments);
    va_end(arguments);
}

void __wrap_log_write(enum log_level level, const char *format, ...) // NOLINT
{
    va_list arguments;
    (void)level;
    va_start(arguments, format);
    if (is_traced)
        trace_list(format, arguments);
    va_end(arguments);
}
