/* A relay is a stretch of network in front of a real server, which a test can cut or stall at a moment of
 * its choosing. The server keeps its memory meanwhile, and no timeout has to pass. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { RELAY_CONNECTIONS_MAX = 128 };

struct relay {
    const char *address, *target;
    int listener, orders[2];
    bool cut;
    struct relay_connection {
        int sockets[2]; /* towards the proxy and the server */
        bool ended[2], held;
    } connections[RELAY_CONNECTIONS_MAX];
    unsigned count;
    pthread_t thread;
};

struct relay *relay_start(const char *target);
struct relay *relay_start_at(const char *address, const char *target);

/* Each returns once it has taken effect. */

/* Closes every connection, and each new one at once. */
void relay_cut(struct relay *relay);
/* Stops passing anything on the connections that are open now. New ones work. */
void relay_hold(struct relay *relay);
/* Undoes both. What was held is then delivered. */
void relay_mend(struct relay *relay);
