#include "support/cluster.h"

#include "support/scratch.h"

char *pool_yaml(const char *name, const char *listen, const char *settings, const char *servers)
{
    return text("%s: {listen: \"%s\", servers: [%s], %s}\n", name, listen, servers, settings);
}

struct cluster cluster_start(const char *settings, const char *flags)
{
    return cluster_start_with(settings, flags, "");
}

struct cluster cluster_start_with(const char *settings, const char *flags, const char *cache_flags)
{
    struct cluster cluster = {.address = scratch_address()};
    const char *servers = "";
    for (int i = 0; i < CLUSTER_SIZE; i++) {
        cluster.caches[i] = cache_start(cache_flags);
        servers = text("%s\"%s:1 %c\", ", servers, cluster.caches[i]->address, 'a' + i);
    }
    cluster.mcring = mcring_start(pool_yaml("main", cluster.address, settings, servers), flags);
    cluster.client = wire_open(cluster.address);
    return cluster;
}

const char *cluster_key(const struct cluster *cluster, unsigned server, unsigned index)
{
    return mcring_key_on(cluster->mcring, cluster->caches[server]->address, index);
}
