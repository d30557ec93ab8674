#include "ctl/checkup.h"

#include "base/number.h"

#include <libmemcached/memcached.h>
#include <stdio.h>

static const struct {
    const char *stat;
    size_t offset;
} figures[] = {
    {"limit_maxbytes", offsetof(struct checkup, memory_limit)},
    {"bytes", offsetof(struct checkup, memory_used)},
    {"curr_items", offsetof(struct checkup, items)},
    {"evictions", offsetof(struct checkup, evictions)},
    {"item_size_max", offsetof(struct checkup, item_size_limit)},
};

/* `stats settings` has an "evictions" too, which is a word. */
static memcached_return_t on_stat(const memcached_instance_st *server, const char *name, size_t name_length,
                                  const char *value, size_t value_length, void *context)
{
    struct checkup *checkup = context;
    struct slice stat = {name, name_length};
    uint64_t number;
    (void)server;
    if (slice_equals(stat, SLICE("version")))
        snprintf(checkup->version, sizeof checkup->version, "%.*s", (int)value_length, value);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (slice_equals(stat, slice_of(figures[i].stat)) &&
            number_parse((struct slice){value, value_length}, INT64_MAX, &number))
            memcpy((char *)checkup + figures[i].offset, &number, sizeof number);
    return MEMCACHED_SUCCESS;
}

struct checkup checkup_take(const struct address *address, uint32_t timeout)
{
    struct checkup checkup = {0};
    memcached_st *client = memcached_create(NULL);
    INVARIANT(client);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_CONNECT_TIMEOUT, timeout);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, timeout);
    memcached_return_t result = address->port == 0
                                    ? memcached_server_add_unix_socket(client, address->host)
                                    : memcached_server_add(client, address->host, address->port);
    if (result == MEMCACHED_SUCCESS)
        result = memcached_stat_execute(client, NULL, on_stat, &checkup);
    if (result == MEMCACHED_SUCCESS)
        result = memcached_stat_execute(client, "settings", on_stat, &checkup);
    if (result != MEMCACHED_SUCCESS && memcached_last_error(client) != MEMCACHED_SUCCESS)
        result = memcached_last_error(client);
    if (result != MEMCACHED_SUCCESS || !checkup.version[0])
        snprintf(checkup.error, sizeof checkup.error, "%s",
                 result == MEMCACHED_SUCCESS ? "its stats have no version"
                                             : memcached_strerror(client, result));
    memcached_free(client);
    return checkup;
}
