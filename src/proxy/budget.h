/* The bytes that clients make the proxy hold. Backpressure keeps them low, but a reply's size is not known
 * until it comes. So as a last resort a client is closed: one that is over max_client_buffer, or the
 * greediest when all together are over --max-buffer-memory. */
#pragma once

#include "proxy/client.h"

/* Counts what the client holds now. It may close this client, or another of its worker's. */
void budget_enforce(struct client *client);
