#include "config/overlap.h"

#include "base/memory.h"
#include "config/pool.h"

#include <ctype.h>
#include <stdlib.h>

struct use {
    char *address;
    uint32_t pool, server;
};

/* One spelling for the many that an address has. */
static struct address canonical(struct address address)
{
    struct endpoint endpoint;
    if (address.port == 0)
        return address;
    if (address_literal(&address, &endpoint))
        return endpoint_address(&endpoint);
    for (char *c = address.host; *c; c++)
        *c = (char)(*c == '.' && !c[1] ? '\0' : tolower((unsigned char)*c));
    return strcmp(address.host, "localhost") == 0 ? (struct address){"127.0.0.1", address.port} : address;
}

static bool is_wildcard_for(const struct address *listen, const struct address *other)
{
    return strcmp(listen->host, strchr(other->host, ':') ? "::" : "0.0.0.0") == 0;
}

static bool is_loopback(const struct address *address)
{
    return slice_starts_with(slice_of(address->host), SLICE("127.")) || strcmp(address->host, "::1") == 0;
}

static bool listeners_collide(const struct address *a, const struct address *b, bool both_reuse_port)
{
    bool nested = a->port == b->port && (is_wildcard_for(a, b) || is_wildcard_for(b, a));
    return address_equals(a, b) || (nested && !both_reuse_port);
}

static void check_listeners(const struct config *config, const struct node_entry *sources,
                            struct report *report)
{
    const struct pool_config *pools = config->pools;
    struct address *listens = memory_zeroed(config->pool_count, sizeof *listens);
    for (uint32_t i = 0; i < config->pool_count; i++) {
        if (!pools[i].listens)
            continue;
        listens[i] = canonical(pools[i].listen);
        report->pool = pools[i].name;
        uint32_t other = 0;
        while (!listeners_collide(&listens[i], &listens[other], pools[i].reuseport && pools[other].reuseport))
            other++;
        if (other != i)
            report_error(report, pool_config_line(&sources[i], "listen"),
                         "pool " QUOTED " already listens on %s", pools[other].name,
                         address_format(&pools[other].listen).text);
    }
    free(listens);
}

static void check_loops(const struct pool_config *pool, const struct node_entry *source,
                        struct report *report)
{
    struct address listen = canonical(pool->listen);
    for (uint32_t i = 0; pool->listens && i < pool->server_count + pool->spare_count; i++) {
        const struct address *written = &pool->servers[i].member.address;
        if (written->port != listen.port)
            continue;
        struct address server = canonical(*written);
        if (address_equals(&listen, &server) || (is_wildcard_for(&listen, &server) && is_loopback(&server)))
            report_warning(report, pool_config_server_line(source, i),
                           "server %s is this pool's own listen address, so its requests would loop",
                           address_format(written).text);
    }
}

static int compare_uses(const void *first, const void *second)
{
    const struct use *a = first, *b = second;
    int order = strcmp(a->address, b->address);
    return order != 0 ? order : (int)a->pool - (int)b->pool;
}

/* Judges the uses of one address, which are in the order of their pools. */
static void check_sharers(const struct config *config, const struct node_entry *sources,
                          const struct use *first, const struct use *last, struct report *report)
{
    for (const struct use *use = first; first->pool != last->pool && use <= last; use++) {
        const struct pool_config *pool = &config->pools[use->pool];
        if (!pool->exclusive_servers)
            continue;
        report->pool = pool->name;
        report_error(report, pool_config_server_line(&sources[use->pool], use->server),
                     "exclusive_servers is true, but pool " QUOTED " also lists server %s",
                     config->pools[use->pool == first->pool ? last->pool : first->pool].name,
                     address_format(&pool->servers[use->server].member.address).text);
    }
}

static void check_exclusive(const struct config *config, const struct node_entry *sources,
                            struct report *report)
{
    size_t count = 0;
    for (uint32_t pool = 0; pool < config->pool_count; pool++)
        count += config->pools[pool].server_count + config->pools[pool].spare_count;
    struct use *uses = memory_zeroed(count, sizeof *uses), *next = uses;
    for (uint32_t pool = 0; pool < config->pool_count; pool++) {
        for (uint32_t server = 0; server < config->pools[pool].server_count + config->pools[pool].spare_count;
             server++) {
            struct address address = canonical(config->pools[pool].servers[server].member.address);
            *next++ = (struct use){memory_copy_string(address_format(&address).text), pool, server};
        }
    }
    qsort(uses, count, sizeof *uses, compare_uses);
    for (size_t first = 0, last = 0; last < count; last++) {
        if (last + 1 < count && strcmp(uses[last].address, uses[last + 1].address) == 0)
            continue;
        check_sharers(config, sources, &uses[first], &uses[last], report);
        first = last + 1;
    }
    for (size_t i = 0; i < count; i++)
        free(uses[i].address);
    free(uses);
}

void overlap_check(const struct config *config, const struct node_entry *sources, struct report *report)
{
    for (uint32_t i = 0; i < config->pool_count; i++) {
        report->pool = config->pools[i].name;
        check_loops(&config->pools[i], &sources[i], report);
    }
    check_listeners(config, sources, report);
    check_exclusive(config, sources, report);
    report->pool = NULL;
}
