#include "simulation/history.h"

#include "simulation/events.h"

#define NOT_YET UINT64_MAX

enum { ENTRIES_MAX = 1 << 14 };

struct write_entry {
    uint32_t key;
    uint64_t value;
    uint64_t began, ended;
    enum { WRITE_PENDING, WRITE_ACKNOWLEDGED, WRITE_CANCELLED, WRITE_FAILED } state;
};

static struct write_entry entries[ENTRIES_MAX], *delayed_flush;
static uint32_t entry_count;
static uint64_t moment, flush_earliest, flush_latest;

void history_begin(void)
{
    entry_count = 0;
    moment = 0;
    delayed_flush = NULL;
}

uint64_t history_moment(void)
{
    if (delayed_flush && delayed_flush->began == NOT_YET && now >= flush_earliest)
        delayed_flush->began = ++moment;
    if (delayed_flush && now >= flush_latest) {
        *delayed_flush =
            (struct write_entry){ALL_KEYS, NO_VALUE, delayed_flush->began, ++moment, WRITE_ACKNOWLEDGED};
        delayed_flush = NULL;
    }
    return ++moment;
}

struct write_entry *history_start_write(uint32_t key, uint64_t value)
{
    INVARIANT(entry_count < ENTRIES_MAX);
    entries[entry_count] = (struct write_entry){key, value, history_moment(), NOT_YET, WRITE_PENDING};
    return &entries[entry_count++];
}

void history_acknowledge(struct write_entry *entry, uint64_t value)
{
    entry->value = value;
    entry->ended = history_moment();
    entry->state = WRITE_ACKNOWLEDGED;
}

void history_cancel(struct write_entry *entry)
{
    entry->state = WRITE_CANCELLED;
}

void history_give_up(struct write_entry *entry, bool is_final)
{
    entry->ended = is_final ? history_moment() : NOT_YET;
    entry->state = WRITE_FAILED;
}

void history_forget_errors(void)
{
    for (struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->state == WRITE_FAILED)
            entry->ended = NOT_YET;
}

void history_delay_flush(uint64_t earliest, uint64_t latest)
{
    history_call_off_flush();
    if (earliest <= now)
        return;
    struct write_entry *entry = history_start_write(ALL_KEYS, NO_VALUE);
    entry->began = NOT_YET;
    delayed_flush = entry;
    flush_earliest = earliest;
    flush_latest = latest;
}

void history_call_off_flush(void)
{
    history_moment();
    delayed_flush = NULL;
}

static bool may_have_left(const struct write_entry *entry, uint64_t value)
{
    return entry->state != WRITE_CANCELLED && entry->value != NO_VALUE &&
           (value == ANY_VALUE || entry->value == value ||
            (entry->value == ANY_VALUE && value % VALUE_STEP > 0));
}

void history_check(uint32_t key, uint64_t value, uint64_t began)
{
    uint64_t horizon = 0; /* whatever had ended by then has been overwritten */
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if ((entry->key == key || entry->key == ALL_KEYS) && entry->state == WRITE_ACKNOWLEDGED &&
            entry->ended < began)
            horizon = MAX(horizon, entry->began);
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->key == key && entry->ended > horizon && may_have_left(entry, value))
            return;
    if (value == ANY_VALUE)
        events_fail("key k%u was found, though it had been removed", key);
    else
        events_fail("key k%u was read with the stale value %ju", key, (uintmax_t)value);
}
