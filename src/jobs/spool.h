/* A spool holds a list of keys of any length in an unnamed file. A server stalls while its listing
 * waits to be read, so a listing is spooled at full speed, and only then worked through. */
#pragma once

#include "net/listing.h"
#include "protocol/key.h"

#include <stdint.h>
#include <stdio.h>

struct listed_item {
    struct item_metadata metadata;
    uint8_t key_length;
    char key[KEY_MAX];
};

static inline struct slice listed_key(const struct listed_item *item)
{
    return (struct slice){item->key, item->key_length};
}

/* It needs only `directory` to start with, and makes its file when the first key is added. */
struct spool {
    const char *directory;
    FILE *file;
    uint64_t count;
    int error; /* the errno of the first failure */
};

bool spool_add(struct spool *spool, struct slice key, struct item_metadata metadata);
/* Turns from adding to taking. */
MUST_CHECK bool spool_rewind(struct spool *spool);
/* Returns false at the end, or on failure. */
MUST_CHECK bool spool_take(struct spool *spool, struct listed_item *item);
void spool_close(struct spool *spool);
