#include "simulation/history.h"

#include "simulation/events.h"

#define NOT_YET UINT64_MAX

enum { ENTRIES_MAX = 1 << 14 };

struct write_entry {
    uint32_t key;
    uint64_t value;
    uint64_t began, ended;
    enum { WRITE_PENDING, WRITE_ACKNOWLEDGED, WRITE_CANCELLED, WRITE_FAILED } state;
    bool is_add, is_set;
    uint64_t acknowledged_at;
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
        *delayed_flush = (struct write_entry){
            ALL_KEYS, NO_VALUE, delayed_flush->began, ++moment, WRITE_ACKNOWLEDGED, false, false, now};
        delayed_flush = NULL;
    }
    return ++moment;
}

struct write_entry *history_start_write(uint32_t key, uint64_t value)
{
    INVARIANT(entry_count < ENTRIES_MAX);
    entries[entry_count] =
        (struct write_entry){key, value, history_moment(), NOT_YET, WRITE_PENDING, false, false, 0};
    return &entries[entry_count++];
}

void history_acknowledge(struct write_entry *entry, uint64_t value)
{
    entry->value = value;
    entry->ended = history_moment();
    entry->state = WRITE_ACKNOWLEDGED;
    entry->acknowledged_at = now;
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

/* The last moment at which a delete of the key may have taken effect. */
static uint64_t last_removal(uint32_t key)
{
    uint64_t last = 0;
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->key == key && entry->value == NO_VALUE && entry->state != WRITE_CANCELLED)
            last = MAX(last, entry->ended);
    return last;
}

static bool is_stored(const struct write_entry *entry, uint32_t key)
{
    return entry->key == key && entry->state == WRITE_ACKNOWLEDGED && entry->value != NO_VALUE;
}

void history_note_set(struct write_entry *entry)
{
    entry->is_set = true;
}

/* By a stated limit, such a write may leave the item on only some replicas. */
static bool has_raced(const struct write_entry *write, uint64_t removal)
{
    for (const struct write_entry *other = entries; other < entries + entry_count; other++)
        if (other->key == write->key && other->value == NO_VALUE && other->ended == removal &&
            write->began < other->ended && other->began < write->ended)
            return true;
    return false;
}

/* The same as last_removal(), but after a race, or a `set` that failed beside other proxies, the doubt lasts
 * until the next `set`. */
static uint64_t last_doubt(uint32_t key)
{
    uint64_t removal = last_removal(key), race_end = 0, mended = UINT64_MAX;
    for (const struct write_entry *set = entries; set < entries + entry_count; set++) {
        if (is_stored(set, key) && has_raced(set, removal))
            race_end = MAX(race_end, set->ended);
        else if (set->is_set && set->key == key && set->state == WRITE_FAILED && set->ended == NOT_YET)
            race_end = MAX(race_end, set->began);
    }
    for (const struct write_entry *set = entries; set < entries + entry_count; set++)
        if (set->is_set && is_stored(set, key) && set->began > MAX(removal, race_end))
            mended = MIN(mended, set->began - 1);
    return race_end > 0 ? mended : removal;
}

void history_check_absence(uint32_t key, uint64_t began)
{
    uint64_t doubt = last_doubt(key);
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (is_stored(entry, key) && entry->began > doubt && entry->ended < began)
            events_fail("key k%u has lost the value %ju", key, (uintmax_t)entry->value);
}

void history_check_lock(struct write_entry *own)
{
    uint64_t removal = last_removal(own->key);
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (is_stored(entry, own->key) && entry->is_add && MIN(entry->began, own->began) > removal)
            events_fail("the lock k%u has two holders", own->key);
    own->is_add = true;
}

void history_check_count(uint32_t key, uint64_t result)
{
    uint64_t overlapped = 0; /* by the store that the counter starts from, which may have been sent twice */
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (entry->key == key && entry->value == result - result % VALUE_STEP)
            overlapped = entry->ended;
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->key == key && entry->value != NO_VALUE && entry->value % VALUE_STEP > 0 &&
            entry->began < overlapped)
            return;
        if (is_stored(entry, key) && entry->value == result)
            events_fail("the counter k%u has reached %ju twice", key, (uintmax_t)result);
    }
}

void history_check_age(uint32_t key, uint64_t value, uint64_t age)
{
    for (const struct write_entry *entry = entries; entry < entries + entry_count; entry++)
        if (is_stored(entry, key) && entry->value == value - value % VALUE_STEP &&
            now > entry->acknowledged_at + age)
            events_fail("the counter k%u has outlived its expiry", key);
}
