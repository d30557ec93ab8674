/* A scripted server, for faults that a real memcached cannot be made to show. A thread answers the
 * proxy's probes and its commands for its own items. Any connection that sends another command goes to the
 * test, which plays the server's part on it:
 *
 *     wire_send(client, "get k\r\n");
 *     struct wire *server = backend_accept(backend);
 *     wire_expect(server, "get k\r\n");
 *     wire_send(server, "STORED\r\n");
 */
#pragma once

#include "support/own_items.h"
#include "support/wire.h"

#include <pthread.h>
#include <stdatomic.h>

#define HEALTHY_PROBE_REPLY "VERSION 1.6.18\r\n"

struct backend {
    const char *address;
    _Atomic(const char *) probe_reply; /* the test may change it; "" answers nothing */
    atomic_uint probes;                /* how many have come */
    atomic_uint links;                 /* how many connections have gone to the test */

    struct own_items own_items;
    int listener;
    int handover[2]; /* a socket pair that carries descriptors' numbers; the test holds the first end */
    pthread_t thread;
};

struct backend *backend_start(void);
/* The next connection that carries requests, with none of them taken. */
struct wire *backend_accept(struct backend *backend);
/* Waits until this many more probes have come. */
void backend_await_probes(struct backend *backend, unsigned count);
