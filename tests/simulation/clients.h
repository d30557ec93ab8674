/* Clients send random commands through random proxies and workers, and hold each result against history.h.
 * They stand in for src/frontend, and keep to what routing/route.h asks of a parent. */
#pragma once

#include "simulation/proxy.h"

struct client_tally {
    uint64_t reads, hits, writes, errors;
};

extern struct client_tally client_tally;

/* `gap` is the mean time between commands. Where `nothing_is_lost`, the clients also check locks and
 * counters, and use the last key as a rate limiter does. */
void clients_begin(uint64_t gap, bool proxy_is_lone, bool nothing_is_lost);
/* No command begins from now on, unless it is asked for. */
void clients_pause(void);
void clients_crowd_in(void);
void clients_flush(struct proxy *proxy, int32_t delay);

/* Whether any command sent to the proxy has not ended. */
bool clients_wait_for(const struct proxy *proxy);
/* Stores each key and reads it back. Returns whether all of that worked. */
bool clients_try(struct proxy *proxy);
