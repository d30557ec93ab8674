/* Simulated time and chance. All that happens is an event in one queue, and all choices come from one seeded
 * generator, so a seed replays exactly. The linker sends the product's calls for the time here. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#include <stdbool.h>

extern uint64_t now;
/* How far the wall clock of the proxy that is running is off, in microseconds. */
extern int64_t clock_skew;
extern bool is_traced;

void events_begin(uint64_t seed);
void event_at(uint64_t time, void (*happen)(void *subject), void *subject);
/* Returns early if the schedule has failed. */
void events_run_until(uint64_t time);

/* From 0 to `bound` - 1. */
uint64_t draw(uint64_t bound);
bool one_in(uint64_t count);
/* Mostly a fraction of a millisecond, and now and then a hundred times that. */
uint64_t draw_delay(void);

/* Ends the schedule. The first reason is kept. */
void events_fail(const char *format, ...) PRINTF_LIKE(1, 2);
/* NULL if it has not failed. */
const char *events_failure(void);
/* Differs between two runs that went differently. */
uint64_t events_digest(void);

void trace_line(const char *format, ...) PRINTF_LIKE(1, 2);
#define TRACE(...) (is_traced ? trace_line(__VA_ARGS__) : (void)0)
