#include "routing/stats_sum.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/number.h"
#include "protocol/reply.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

/* A server that returns within this time is not counted from zero again. */
#define REMEMBERED_FOR (SECOND * 24 * 60 * 60)

enum { NO_CLASS = 0, CLASS_COUNT = 256 };

struct cell {
    uint64_t value;
    bool is_set;
};

/* A row for each slab class that has been seen, with a cell for each of the section's fields. */
struct sheet {
    struct cell *rows[CLASS_COUNT];
};

/* What tells one run of a server from the next. Only plain `stats` has it. */
struct run {
    uint64_t pid, started_at;
};

struct last_reading {
    uint64_t server, answered_at;
    struct run run;
    struct sheet *counters;
};

struct section_history {
    struct sheet totals;
    struct last_reading *readings; /* in the order of their servers' numbers */
    size_t count;
    uint64_t latest;
};

struct stats_history {
    pthread_mutex_t lock;
    struct section_history sections[STATS_SETTINGS];
};

struct stats_sum {
    pthread_mutex_t *lock;
    struct section_history *history;
    enum stats_section section;
    struct sheet gauges;
};

static struct cell *row_of(struct sheet *sheet, enum stats_section section, size_t slab)
{
    if (!sheet->rows[slab])
        sheet->rows[slab] = memory_zeroed(stats_sections[section].field_count, sizeof(struct cell));
    return sheet->rows[slab];
}

static void clear(struct sheet *sheet)
{
    for (size_t slab = 0; slab < CLASS_COUNT; slab++)
        free(sheet->rows[slab]);
    *sheet = (struct sheet){0};
}

static void forget_before(struct section_history *history, uint64_t time)
{
    size_t kept = 0;
    for (size_t i = 0; i < history->count; i++) {
        if (history->readings[i].answered_at >= time) {
            history->readings[kept++] = history->readings[i];
        } else {
            clear(history->readings[i].counters);
            free(history->readings[i].counters);
        }
    }
    history->count = kept;
}

struct stats_history *stats_history_create(void)
{
    struct stats_history *history = memory_zeroed(1, sizeof *history);
    pthread_mutex_init(&history->lock, NULL);
    return history;
}

void stats_history_free(struct stats_history *history)
{
    for (size_t i = 0; i < COUNT_OF(history->sections); i++) {
        forget_before(&history->sections[i], UINT64_MAX);
        free(history->sections[i].readings);
        clear(&history->sections[i].totals);
    }
    pthread_mutex_destroy(&history->lock);
    free(history);
}

struct stats_sum *stats_sum_create(struct stats_history *history, enum stats_section section)
{
    INVARIANT(section < COUNT_OF(history->sections));
    struct stats_sum *sum = memory_allocate(sizeof *sum);
    *sum = (struct stats_sum){
        .lock = &history->lock, .history = &history->sections[section], .section = section};
    return sum;
}

void stats_sum_free(struct stats_sum *sum)
{
    clear(&sum->gauges);
    free(sum);
}

static struct last_reading *last_reading_of(struct section_history *history, uint64_t server)
{
    size_t low = 0;
    for (size_t high = history->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (history->readings[middle].server == server)
            return &history->readings[middle];
        if (history->readings[middle].server < server)
            low = middle + 1;
        else
            high = middle;
    }
    history->readings = memory_resize(history->readings, history->count + 1, sizeof *history->readings);
    struct last_reading *place = &history->readings[low];
    memmove(place + 1, place, (history->count++ - low) * sizeof *place);
    *place = (struct last_reading){.server = server, .counters = memory_zeroed(1, sizeof(struct sheet))};
    return place;
}

static struct run run_of(struct slice reply)
{
    struct run run = {0};
    uint64_t value;
    for (struct slice name, text; reply_take_stat(&reply, &name, &text);) {
        if (!number_parse(text, UINT64_MAX, &value))
            continue;
        if (slice_equals(name, SLICE("pid")))
            run.pid = value;
        else if (slice_equals(name, SLICE("time")))
            run.started_at += value;
        else if (slice_equals(name, SLICE("uptime")))
            run.started_at -= value;
    }
    return run;
}

/* In containers every run has the same pid. Two rounded times may differ by a second within one run. */
static bool is_same_run(struct run a, struct run b)
{
    return a.pid == b.pid && MAX(a.started_at, b.started_at) - MIN(a.started_at, b.started_at) <= 1;
}

struct place {
    size_t slab, field;
};

/* Servers list their fields in one order, so the search starts at the place last found. */
static bool locate(const struct stats_section_traits *traits, struct slice name, struct place *place)
{
    struct slice prefix = slice_of(traits->class_prefix);
    if (!slice_starts_with(name, prefix))
        return false;
    name = slice_skip(name, prefix.length);
    const char *colon = memchr(name.data, ':', name.length);
    uint64_t slab = NO_CLASS;
    if (colon && !number_parse(slice_between(name.data, colon), CLASS_COUNT - 1, &slab))
        return false;
    if (colon)
        name = slice_between(colon + 1, slice_end(name));
    for (size_t i = 0; i < traits->field_count; i++) {
        size_t field = (place->field + i) % traits->field_count;
        if (slice_equals(name, slice_of(traits->fields[field].name))) {
            *place = (struct place){slab, field};
            return true;
        }
    }
    return false;
}

static uint64_t add_without_wrapping(uint64_t a, uint64_t b)
{
    return a + MIN(b, UINT64_MAX - a);
}

static struct cell merged(struct cell gauge, enum stat_kind kind, uint64_t value)
{
    if (gauge.is_set)
        value = kind == STAT_SUM   ? add_without_wrapping(gauge.value, value)
                : kind == STAT_MAX ? MAX(gauge.value, value)
                                   : MIN(gauge.value, value);
    return (struct cell){value, true};
}

void stats_sum_add(struct stats_sum *sum, const struct stats_reading *reading)
{
    const struct stats_section_traits *traits = &stats_sections[sum->section];
    struct run run = run_of(reading->reply);
    pthread_mutex_lock(sum->lock);
    struct last_reading *last = last_reading_of(sum->history, reading->server);
    /* Workers ask on connections of their own, so a reply may be older than the one taken before it.
     * A lower number means that the server began again only if it was asked after that one had come. */
    bool is_newer = reading->asked_at >= last->answered_at;
    if (!is_same_run(run, last->run))
        clear(last->counters);
    last->run = run;
    last->answered_at = MAX(last->answered_at, reading->answered_at);
    sum->history->latest = MAX(sum->history->latest, reading->answered_at);

    struct place place = {0};
    uint64_t value;
    for (struct slice rest = reading->reply, name, text; reply_take_stat(&rest, &name, &text);) {
        if (!number_parse(text, UINT64_MAX, &value) || !locate(traits, name, &place))
            continue;
        struct cell *gauge = &row_of(&sum->gauges, sum->section, place.slab)[place.field];
        if (traits->fields[place.field].kind != STAT_COUNTER) {
            *gauge = merged(*gauge, traits->fields[place.field].kind, value);
            continue;
        }
        struct cell *before = &row_of(last->counters, sum->section, place.slab)[place.field];
        struct cell *total = &row_of(&sum->history->totals, sum->section, place.slab)[place.field];
        if (value >= before->value || is_newer) {
            *total = merged(*total, STAT_SUM, value >= before->value ? value - before->value : value);
            before->value = value;
        }
    }
    pthread_mutex_unlock(sum->lock);
}

static void write_row(const struct stats_sum *sum, size_t slab, struct buffer *out)
{
    const struct stats_section_traits *traits = &stats_sections[sum->section];
    for (size_t i = 0; i < traits->field_count; i++) {
        const struct stat_field *field = &traits->fields[i];
        const struct cell *row =
            (field->kind == STAT_COUNTER ? &sum->history->totals : &sum->gauges)->rows[slab];
        if (!row || !row[i].is_set)
            continue;
        buffer_format(out, "STAT %s", traits->class_prefix);
        if (slab != NO_CLASS)
            buffer_format(out, "%zu:", slab);
        buffer_format(out, "%s %" PRIu64 "\r\n", field->name, row[i].value);
    }
}

/* As in memcached, a slab class is listed only while it is in use. */
void stats_sum_write(const struct stats_sum *sum, struct buffer *out)
{
    size_t classes = 0;
    pthread_mutex_lock(sum->lock);
    for (size_t slab = NO_CLASS + 1; slab < CLASS_COUNT; slab++) {
        if (sum->gauges.rows[slab]) {
            write_row(sum, slab, out);
            classes++;
        }
    }
    if (sum->section == STATS_SLABS)
        buffer_format(out, "STAT active_slabs %zu\r\n", classes);
    write_row(sum, NO_CLASS, out);
    forget_before(sum->history, sum->history->latest - MIN(sum->history->latest, REMEMBERED_FOR));
    pthread_mutex_unlock(sum->lock);
}
