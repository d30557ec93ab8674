/* The bytes that requests make the proxy hold, in clients and in connections. Backpressure keeps them low: a
 * worker that nears its share of the limit is short of memory, and lets each client have only a few requests
 * in flight. But a reply's size is not known until it comes, and a client that leaves does not take its
 * requests with it. So as a last resort a client that is over max_client_buffer is closed, and when all
 * together are over
 * --max-buffer-memory, the greediest client is closed or the connection that is furthest behind is failed. */
#pragma once

#include "frontend/client.h"

/* Brings the worker's count up to date, and closes a client that is over its own limit. */
void budget_count_client(struct client *client);

/* It may close any of the worker's clients and fail any of its connections, so no connection may be in use.
 */
void budget_enforce(struct frontend *frontend);

/* Whether so much is held for closed clients, where nothing can free it, that no write may be added. */
bool budget_is_exhausted(const struct frontend *frontend);
