/* A spool holds a list of keys of any length in an unnamed file. A server stalls while its listing
 * waits to be read, so a listing is spooled at full speed, and only then worked through. */
#pragma once

#include "protocol/key.h"

#include <stdint.h>
#include <stdio.h>

/* It needs only `directory` to start with, and makes its file when the first key is added. */
struct spool {
    const char *directory;
    FILE *file;
    uint64_t count;
    int error; /* the errno of the first failure */
};

bool spool_add(struct spool *spool, struct slice key);
/* Turns from adding to taking. */
MUST_CHECK bool spool_rewind(struct spool *spool);
/* Puts the next key into KEY_MAX bytes of `room`. It is empty at the end, or on failure. */
struct slice spool_take(struct spool *spool, char *room);
void spool_close(struct spool *spool);
