/* The usual scene: a proxy with one pool, "main", in front of three real servers named a, b and c. */
#pragma once

#include "support/cache.h"
#include "support/mcring.h"

/* Settings under which a dead server is noticed, and a live one taken back, within a few probes. No
 * deadline is short, so a slow machine ejects nothing. */
#define QUICK_PROBES "probe_interval: 20, server_retry_timeout: 50, "
#define LONG_TIMEOUTS "timeout: 60000, probe_timeout: 60000, "

enum { CLUSTER_SIZE = 3 };

struct cluster {
    struct cache *caches[CLUSTER_SIZE];
    struct mcring *mcring;
    const char *address; /* the pool's */
    struct wire *client; /* connected to it */
};

/* `settings` are a pool's, in YAML's flow style, and `flags` are the proxy's. */
struct cluster cluster_start(const char *settings, const char *flags);
/* The same, with flags for the servers as well. */
struct cluster cluster_start_with(const char *settings, const char *flags, const char *cache_flags);
/* A key whose home is caches[server]. Each `index` gives another. */
const char *cluster_key(const struct cluster *cluster, unsigned server, unsigned index);

/* One pool's YAML. `servers` is a list with commas, each entry in double quotes. */
char *pool_yaml(const char *name, const char *listen, const char *settings, const char *servers);
