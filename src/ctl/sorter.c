#include "ctl/sorter.h"

#include "base/memory.h"
#include "ctl/console.h"

#include <stdlib.h>

enum { BATCH_MAX = 8192 };

static struct spool new_run(void)
{
    const char *directory = getenv("TMPDIR");
    return (struct spool){.directory = directory && directory[0] ? directory : P_tmpdir};
}

static bool check(const struct spool *run, bool outcome)
{
    if (run->error != 0)
        console_fail("cannot spool keys in %s: %s", run->directory, strerror(run->error));
    return outcome;
}

static void put(struct spool *run, const struct listed_item *item)
{
    check(run, spool_add(run, listed_key(item), item->metadata));
}

static int compare(const void *first, const void *second)
{
    const struct listed_item *a = first, *b = second;
    int order = memcmp(a->key, b->key, (size_t)MIN(a->key_length, b->key_length));
    if (order != 0 || a->key_length != b->key_length)
        return order != 0 ? order : a->key_length - b->key_length;
    return (a->metadata.token > b->metadata.token) - (a->metadata.token < b->metadata.token);
}

/* Leaves the level empty. */
static struct spool merge(struct sorter_level *level)
{
    struct listed_item heads[SORTER_FAN_IN];
    bool has_head[SORTER_FAN_IN];
    struct spool *runs = level->runs;
    size_t count = level->count;
    level->count = 0;
    if (count == 1)
        return runs[0];
    struct spool merged = new_run();
    for (size_t i = 0; i < count; i++)
        has_head[i] = check(&runs[i], spool_rewind(&runs[i]) && spool_take(&runs[i], &heads[i]));
    for (;;) {
        size_t least = count;
        for (size_t i = 0; i < count; i++)
            if (has_head[i] && (least == count || compare(&heads[i], &heads[least]) < 0))
                least = i;
        if (least == count)
            break;
        put(&merged, &heads[least]);
        has_head[least] = check(&runs[least], spool_take(&runs[least], &heads[least]));
    }
    for (size_t i = 0; i < count; i++)
        spool_close(&runs[i]);
    return merged;
}

static struct spool spill(struct sorter *sorter)
{
    struct spool run = new_run();
    qsort(sorter->batch, sorter->count, sizeof *sorter->batch, compare);
    for (size_t i = 0; i < sorter->count; i++)
        put(&run, &sorter->batch[i]);
    sorter->count = 0;
    return run;
}

void sorter_add(struct sorter *sorter, const struct listed_item *item)
{
    if (!sorter->batch)
        sorter->batch = memory_resize(NULL, BATCH_MAX, sizeof *sorter->batch);
    sorter->batch[sorter->count++] = *item;
    sorter->total++;
    if (sorter->count < BATCH_MAX)
        return;
    struct spool run = spill(sorter);
    for (struct sorter_level *level = sorter->levels;; run = merge(level++)) {
        level->runs[level->count++] = run;
        if (level->count < SORTER_FAN_IN)
            return;
    }
}

void sorter_rewind(struct sorter *sorter)
{
    if (sorter->batch) {
        sorter->sorted = spill(sorter);
        for (struct sorter_level *level = sorter->levels; level < sorter->levels + SORTER_LEVELS; level++) {
            level->runs[level->count++] = sorter->sorted;
            sorter->sorted = merge(level);
        }
        free(sorter->batch);
        sorter->batch = NULL;
    }
    sorter->sorted.count = sorter->total;
    check(&sorter->sorted, spool_rewind(&sorter->sorted));
}

bool sorter_take(struct sorter *sorter, struct listed_item *item)
{
    return check(&sorter->sorted, spool_take(&sorter->sorted, item));
}

void sorter_free(struct sorter *sorter)
{
    spool_close(&sorter->sorted);
}
