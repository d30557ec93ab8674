/* A full server evicts what is not read, and a read goes to one replica only. So a sample of the keys that
 * are read is looked up on all their replicas, without the values. The more often a key is read, the more
 * often it is in the sample. Each worker takes at most about KEEP_ALIVE_RATE keys a second, however busy it
 * is. */
#pragma once

#include "routing/router.h"

enum { KEEP_ALIVE_RATE = 1000 };

void keep_alive_take_sample(struct router *router, const struct slice *keys, size_t count);

static inline void keep_alive_note_reads(struct router *router, const struct slice *keys, size_t count)
{
    if (!router->table->replicated)
        return;
    if (router->keep_alive.skips >= count)
        router->keep_alive.skips -= count;
    else
        keep_alive_take_sample(router, keys, count);
}
