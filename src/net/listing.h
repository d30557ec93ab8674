/* A listing is the keys that a server holds, apart from the proxy's own. This module knows how each release
 * of memcached is asked for one, and how it frames the answer. */
#pragma once

#include "base/clock.h"
#include "net/blocking.h"

/* A server has one crawler, which its own housekeeping and other proxies also use. */
#define LISTING_PATIENCE (60 * SECOND)

/* Returns whether it wants more. `cas` is the item's CAS token when it was listed, or 0 if the server gave
 * none. The server stalls while the listing waits to be read, so this must be quick. */
typedef bool listing_visitor(void *context, struct slice key, uint64_t cas);

/* Visits each key, perhaps more than once. `patience` is how long a busy crawler is waited for. A listing
 * that the visitor cuts short ends the connection's use, but is no failure. */
MUST_CHECK bool listing_read(struct blocking *connection, uint64_t patience, listing_visitor *visit,
                             void *context);
/* The same for a caller that can do without some of the keys. This also works on servers with no crawler. */
MUST_CHECK bool listing_sample(struct blocking *connection, uint64_t patience, listing_visitor *visit,
                               void *context);
