/* Time that only moves forward, in microseconds. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000)
#define SECOND UINT64_C(1000000)

static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t clock_unix_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* The wait nearest to `interval` that ends on one of its quarters. Timers that repeat with it fall into
 * step and share their wake-ups, where they would otherwise drift apart. */
static inline uint64_t clock_in_step(uint64_t now, uint64_t interval)
{
    uint64_t quarter = interval / 4;
    return interval + quarter / 2 - (now + quarter / 2) % quarter;
}

static inline struct timeval clock_timeval(uint64_t duration)
{
    return (struct timeval){(time_t)(duration / SECOND), (suseconds_t)(duration % SECOND)};
}

static inline struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND * 1000)};
}
