/* What the clients have been told, and whether a result is one that the promise allows.
 *
 * A value is stale for a command if a write, delete or flush began after that value had been acknowledged,
 * and was itself acknowledged before the command began. A write that got an error may land at any time,
 * except that a lone proxy never lets it land on top of a later one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KEY_COUNT = 6, ALL_KEYS = KEY_COUNT };

/* A stored value is a multiple of this, so that what `incr` makes of it still tells where it came from. */
enum { VALUE_STEP = 1000 };

#define NO_VALUE UINT64_C(0) /* what a delete leaves */
#define ANY_VALUE UINT64_MAX /* what a failed `add` has seen, or an `incr` in flight may leave */

struct write_entry;

void history_begin(void);
/* A point in the order of events, after all that have been so far. */
uint64_t history_moment(void);

struct write_entry *history_start_write(uint32_t key, uint64_t value);
/* It is a plain `set`, which reaches every replica. */
void history_note_set(struct write_entry *entry);
void history_acknowledge(struct write_entry *entry, uint64_t value);
/* The client was told that nothing has changed. */
void history_cancel(struct write_entry *entry);
/* With `is_final`, it will not land after any later write. */
void history_give_up(struct write_entry *entry, bool is_final);
/* Writes that got an error may land at any time after all, since the proxy that knew of them has gone. */
void history_forget_errors(void);
/* A flush takes effect some time from now, for what has been acknowledged by `earliest`, and by `latest`. */
void history_delay_flush(uint64_t earliest, uint64_t latest);
void history_call_off_flush(void);

/* Fails the schedule if the value is stale for a command that began at this moment. */
void history_check(uint32_t key, uint64_t value, uint64_t began);

/* These hold only where no item may be lost. The first is for a command that found nothing. */
void history_check_absence(uint32_t key, uint64_t began);
/* For an `add` that succeeded, before it is acknowledged. */
void history_check_lock(struct write_entry *own);
/* No two increments give one result. */
void history_check_count(uint32_t key, uint64_t result);
/* The value must not come from a store that was acknowledged longer ago than this. */
void history_check_age(uint32_t key, uint64_t value, uint64_t age);
