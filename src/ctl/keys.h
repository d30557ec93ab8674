/* A stream of keys to place: lines of a file, or generated ones that are the same on every run. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <stdio.h>

enum { KEYS_DEFAULT_SAMPLE = 100000, KEYS_SAMPLE_MAX = 100000000, KEYS_LINE_MAX = 65536 };

struct keys {
    FILE *file; /* NULL for generated keys */
    const char *path;
    uint64_t taken; /* keys, or lines of the file */
    uint64_t count; /* of generated keys */
    struct buffer current;
};

struct keys keys_generated(uint64_t count);
/* "-" is standard input. A line is a key, or a line of `lru_crawler metadump`. */
struct keys keys_from_file(const char *path);
/* The key lasts until the next call. Returns false at the end. */
bool keys_next(struct keys *keys, struct slice *key);
void keys_close(struct keys *keys);
