#include "routing/hot_keys.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>

void hot_keys_init(struct hot_keys *hot)
{
    *hot = (struct hot_keys){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void hot_keys_free(struct hot_keys *hot)
{
    for (int measure = 0; measure < HOT_MEASURES; measure++)
        free(hot->sketches[measure]);
}

static void age(struct hot_keys *hot, uint64_t now)
{
    if (now < hot->halved_at + SECOND)
        return;
    uint64_t seconds = (now - hot->halved_at) / SECOND, halvings = MIN(seconds, 63);
    hot->halved_at += seconds * SECOND;
    hot->span = SECOND - ((SECOND - hot->span) >> halvings);
    for (int measure = 0; measure < HOT_MEASURES && hot->sketches[measure]; measure++) {
        for (size_t i = 0; i < HOT_KEYS_TRACKED; i++) {
            hot->sketches[measure][i].weight >>= halvings;
            hot->sketches[measure][i].error >>= halvings;
        }
    }
}

/* A key that is not tracked takes the place, and the weight, of the lightest that is. */
static void add(struct hot_key **sketch, struct slice key, uint64_t weight, uint64_t now)
{
    if (!*sketch)
        *sketch = memory_zeroed(HOT_KEYS_TRACKED, sizeof **sketch);
    struct hot_key *lightest = *sketch;
    for (struct hot_key *tracked = *sketch; tracked < *sketch + HOT_KEYS_TRACKED; tracked++) {
        if (slice_equals((struct slice){tracked->key, tracked->length}, key)) {
            tracked->weight += weight;
            tracked->seen_at = now;
            return;
        }
        if (tracked->weight < lightest->weight)
            lightest = tracked;
    }
    lightest->error = lightest->weight;
    lightest->weight += weight;
    lightest->seen_at = now;
    lightest->length = (uint8_t)key.length;
    slice_write(lightest->key, key);
}

void hot_keys_sample(struct hot_keys *hot, struct slice key, size_t bytes, uint64_t now)
{
    pthread_mutex_lock(&hot->lock);
    age(hot, now);
    add(&hot->sketches[HOT_BY_REQUESTS], key, HOT_KEYS_SAMPLE_EVERY, now);
    if (bytes > 0)
        add(&hot->sketches[HOT_BY_BYTES], key, HOT_KEYS_SAMPLE_EVERY * (uint64_t)bytes, now);
    pthread_mutex_unlock(&hot->lock);
}

static int heavier_first(const void *a, const void *b)
{
    uint64_t first = ((const struct hot_key *)a)->weight, second = ((const struct hot_key *)b)->weight;
    return (first < second) - (first > second);
}

size_t hot_keys_list(struct hot_keys *hot, enum hot_measure measure, struct hot_key *keys, size_t limit,
                     uint64_t now)
{
    struct hot_key all[HOT_KEYS_TRACKED];
    size_t count = 0;
    pthread_mutex_lock(&hot->lock);
    age(hot, now);
    uint64_t span = MAX(hot->span + now - MIN(hot->halved_at, now), 1);
    for (size_t i = 0; hot->sketches[measure] && i < HOT_KEYS_TRACKED; i++) {
        all[count] = hot->sketches[measure][i];
        all[count].weight -= all[count].error;
        all[count].rate = (uint64_t)((double)all[count].weight * SECOND / (double)span);
        count += all[count].rate > 0 && now < all[count].seen_at + HOT_KEYS_QUIET_SECONDS * SECOND;
    }
    pthread_mutex_unlock(&hot->lock);
    qsort(all, count, sizeof all[0], heavier_first);
    count = MIN(count, limit);
    memcpy(keys, all, count * sizeof all[0]);
    return count;
}
