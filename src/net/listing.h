/* A listing is the keys that a server holds, apart from the proxy's own. This module knows how each release
 * of memcached is asked for one, and how it frames the answer. */
#pragma once

#include "base/clock.h"
#include "net/blocking.h"

/* A server has one crawler, which its own housekeeping and other proxies also use. */
#define LISTING_PATIENCE (60 * SECOND)

/* What a server says of an item when it lists it. Each is 0 if it says nothing. */
struct item_metadata {
    uint64_t token;
    uint32_t expiry; /* Unix time by the server's clock, or 0 for never */
    uint32_t size;   /* with its key and memcached's header */
};

/* Returns whether it wants more. The server stalls while the listing waits to be read, so this must be quick.
 */
typedef bool listing_visitor(void *context, struct slice key, struct item_metadata metadata);

/* Visits each key, perhaps more than once. `patience` is how long a busy crawler is waited for. A listing
 * that the visitor cuts short ends the connection's use, but is no failure. */
MUST_CHECK bool listing_read(struct blocking *connection, uint64_t patience, listing_visitor *visit,
                             void *context);
/* The same for a caller that can do without some of the keys. This also works on servers with no crawler. */
MUST_CHECK bool listing_sample(struct blocking *connection, uint64_t patience, listing_visitor *visit,
                               void *context);
