/* The keys that weigh most, by requests and by bytes, estimated in fixed space from a sample of the
 * traffic (the Space-Saving sketch). Weights halve every second, so they describe the last few.
 * Any thread may call. */
#pragma once

#include "protocol/key.h"

#include <pthread.h>
#include <stdint.h>

enum { HOT_KEYS_TRACKED = 128, HOT_KEYS_SAMPLE_EVERY = 32, HOT_KEYS_QUIET_SECONDS = 5 };

enum hot_measure { HOT_BY_REQUESTS, HOT_BY_BYTES, HOT_MEASURES };

struct hot_key {
    uint64_t weight; /* at least the true weight, and at most `error` more */
    uint64_t error;
    uint64_t rate; /* of the weight, per second; only hot_keys_list() sets it */
    uint64_t seen_at;
    uint8_t length;
    char key[KEY_MAX];
};

struct hot_keys {
    pthread_mutex_t lock;
    struct hot_key *sketches[HOT_MEASURES]; /* NULL until the first sample */
    uint64_t halved_at;
    uint64_t span; /* the time before that, halved as the weights were */
};

void hot_keys_init(struct hot_keys *hot);
void hot_keys_free(struct hot_keys *hot);

/* Takes one request in HOT_KEYS_SAMPLE_EVERY, and counts it for that many. */
void hot_keys_sample(struct hot_keys *hot, struct slice key, size_t bytes, uint64_t now);

/* Copies out up to `limit` keys, heaviest first, each with the weight that it is sure to have. A key that has
 * not been sampled for HOT_KEYS_QUIET_SECONDS is left out. */
size_t hot_keys_list(struct hot_keys *hot, enum hot_measure measure, struct hot_key *keys, size_t limit,
                     uint64_t now);
