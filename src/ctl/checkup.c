#include "ctl/checkup.h"

#include "base/number.h"
#include "ctl/access.h"

#include <libmemcached/memcached.h>
#include <stdio.h>

#define NO_VERSION "its stats have no version"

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
static void note_stat(struct checkup *checkup, struct slice name, struct slice value)
{
    uint64_t number;
    if (slice_equals(name, SLICE("version")))
        snprintf(checkup->version, sizeof checkup->version, "%.*s", (int)value.length, value.data);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (slice_equals(name, slice_of(figures[i].stat)) && number_parse(value, INT64_MAX, &number))
            memcpy((char *)checkup + figures[i].offset, &number, sizeof number);
}

static memcached_return_t on_stat(const memcached_instance_st *server, const char *name, size_t name_length,
                                  const char *value, size_t value_length, void *context)
{
    (void)server;
    note_stat(context, (struct slice){name, name_length}, (struct slice){value, value_length});
    return MEMCACHED_SUCCESS;
}

static struct checkup take_with_login(const struct address *address, const struct server_login *login,
                                      uint32_t timeout)
{
    struct checkup checkup = {0};
    struct blocking connection;
    struct reply reply;
    if (access_open(&connection, address, login, (int)timeout))
        buffer_append(&connection.output, SLICE("stats\r\nstats settings\r\n"));
    for (int i = 0; i < 2 && blocking_reply(&connection, &reply); i++)
        for (struct slice name, value; reply_take_stat(&reply.bytes, &name, &value);)
            note_stat(&checkup, name, value);
    if (connection.error[0] || !checkup.version[0])
        snprintf(checkup.error, sizeof checkup.error, "%s",
                 connection.error[0] ? connection.error : NO_VERSION);
    blocking_close(&connection);
    return checkup;
}

struct checkup checkup_take(const struct address *address, const struct server_login *login, uint32_t timeout)
{
    if (login && login->edition != 0)
        return take_with_login(address, login, timeout);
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
                 result == MEMCACHED_SUCCESS ? NO_VERSION : memcached_strerror(client, result));
    memcached_free(client);
    return checkup;
}
