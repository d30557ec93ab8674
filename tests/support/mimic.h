/* A scripted server that plays any release of memcached, as far as listings and unknown commands go. It
 * holds the keys it is given, and stores only the proxy's own items. A thread serves its connections. */
#pragma once

#include "support/own_items.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct mimic {
    const char *release;      /* such as "1.4.39" */
    const char *const *keys;  /* which need no escaping, ending with NULL; the nth has the CAS token n + 1 */
    atomic_uint busy, locked; /* how many listings are yet to be refused in each way */
    bool hangs_up;            /* in place of a listing's end */

    const char *address;
    atomic_uint deletes;
    atomic_uint unknown; /* lines that are no command of this release */
    struct own_items own_items;
    int listener, stop;
    pthread_t thread;
};

/* The script needs only the first group of fields. */
struct mimic *mimic_start(const struct mimic *script);
