/* The bytes that requests make the proxy hold, in clients and in links. Backpressure keeps them low, but a
 * reply's size is not known until it comes, and a client that leaves does not take its requests with it. So
 * as a last resort a client that is over max_client_buffer is closed, and when all together are over
 * --max-buffer-memory, the greediest client is closed or the link that is furthest behind is failed. */
#pragma once

#include "proxy/client.h"
#include "proxy/link.h"

/* These two bring the worker's count up to date. The first closes a client that is over its own limit. */
void budget_count_client(struct client *client);

static inline void budget_count_link(struct link *link)
{
    uint64_t held = link->output.end + link->input.end + convoy_length(&link->slots) * sizeof(struct slot);
    counter_add(&link->worker->held, held - link->held);
    link->held = held;
}

/* It may close any of the worker's clients and fail any of its links, so no link may be in use. */
void budget_enforce(struct worker *worker);

/* Whether so much is held for closed clients, where nothing can free it, that no write may be added. */
bool budget_is_exhausted(const struct worker *worker);
