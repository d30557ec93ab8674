#include "proxy/stats.h"

#include "base/memory.h"
#include "base/number.h"
#include "protocol/reply.h"
#include "proxy/crew.h"
#include "proxy/local.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STAT_NAME_MAX = 63, STATS_MAX = 512 };

struct stat_total {
    uint64_t value;
    uint8_t length;
    char name[STAT_NAME_MAX];
};

/* The proxy reports these for itself, or their sum would mean nothing. */
static const char *const not_summed[] = {
    "pid",
    "uptime",
    "time",
    "pointer_size",
    "max_connections",
    "curr_connections",
    "total_connections",
    "rejected_connections",
    "accepting_conns",
    "threads",
    "hash_power_level",
};

static bool is_one_of(struct slice word, const char *const *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equals(word, slice_of(list[i])))
            return true;
    return false;
}

/* Servers list their stats in the same order, so the search starts after the last one found. */
static struct stat_total *find(struct stats_totals *totals, struct slice name, size_t *next)
{
    for (size_t i = 0; i < totals->count; i++) {
        struct stat_total *stat = &totals->stats[(*next + i) % totals->count];
        if (slice_equals((struct slice){stat->name, stat->length}, name)) {
            *next = (size_t)(stat - totals->stats) + 1;
            return stat;
        }
    }
    if (totals->count == STATS_MAX || name.length > STAT_NAME_MAX)
        return NULL;
    totals->stats = memory_resize(totals->stats, totals->count + 1, sizeof *totals->stats);
    struct stat_total *stat = &totals->stats[totals->count++];
    *stat = (struct stat_total){.length = (uint8_t)name.length};
    slice_write(stat->name, name);
    return stat;
}

void stats_add(struct stats_totals *totals, struct slice reply)
{
    struct slice name, text;
    struct stat_total *stat;
    uint64_t value;
    for (size_t next = 0; reply_take_stat(&reply, &name, &text);)
        if (number_parse(text, UINT64_MAX, &value) && !is_one_of(name, not_summed, COUNT_OF(not_summed)) &&
            (stat = find(totals, name, &next)))
            stat->value += value;
    totals->servers++;
}

void stats_free(struct stats_totals *totals)
{
    free(totals->stats);
}

static void write_number(struct buffer *out, const char *name, uint64_t value)
{
    buffer_format(out, "STAT %s %" PRIu64 "\r\n", name, value);
}

static uint64_t connection_limit(const struct client *client)
{
    uint32_t limit = client->pool->settings->client_connections;
    return limit > 0 ? limit : (uint64_t)client->worker->crew->descriptor_limit;
}

void stats_write(struct buffer *out, const struct client *client, const struct stats_totals *totals)
{
    const struct crew *crew = client->worker->crew;
    struct pool_counters counters = {0};
    struct rusage usage;
    time_t now = time(NULL);
    pool_add_counters(client->pool, &counters);
    getrusage(RUSAGE_SELF, &usage);

    write_number(out, "pid", (uint64_t)getpid());
    write_number(out, "uptime", (uint64_t)MAX(now - crew->started_at, 0));
    write_number(out, "time", (uint64_t)now);
    buffer_format(out, "STAT version %s\r\nSTAT libevent %s\r\n", PROXY_VERSION, event_get_version());
    write_number(out, "pointer_size", CHAR_BIT * sizeof(void *));
    buffer_format(out, "STAT rusage_user %ld.%06ld\r\nSTAT rusage_system %ld.%06ld\r\n",
                  (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec, (long)usage.ru_stime.tv_sec,
                  (long)usage.ru_stime.tv_usec);
    write_number(out, "max_connections", connection_limit(client));
    write_number(out, "curr_connections", client->pool->clients);
    write_number(out, "total_connections", counters.connections);
    write_number(out, "rejected_connections", counters.closes[CLOSE_TOO_MANY]);
    write_number(out, "accepting_conns", 1);
    write_number(out, "threads", crew->count);
    for (const struct stat_total *stat = totals->stats; stat && stat < totals->stats + totals->count; stat++)
        buffer_format(out, "STAT %.*s %" PRIu64 "\r\n", stat->length, stat->name, stat->value);
    buffer_append(out, SLICE("STAT mcring_version " MCRING_VERSION "\r\n"));
    write_number(out, "mcring_servers", client->pool->layout->count);
    write_number(out, "mcring_servers_counted", totals->servers);
    buffer_append(out, SLICE("END\r\n"));
}

static void write_settings(struct buffer *out, const struct client *client)
{
    const struct pool_config *settings = client->pool->settings;
    write_number(out, "maxconns", connection_limit(client));
    write_number(out, "tcpport", settings->listen.port);
    write_number(out, "udpport", 0);
    write_number(out, "num_threads", client->worker->crew->count);
    write_number(out, "tcp_backlog", settings->backlog);
    write_number(out, "item_size_max", settings->max_value_size);
    buffer_format(out, "STAT cas_enabled yes\r\nSTAT flush_enabled %s\r\nEND\r\n",
                  settings->allow_flush_all ? "yes" : "no");
}

void stats_write_section(struct buffer *out, const struct client *client, struct slice arguments)
{
    static const char *const empty[] = {"items",    "slabs",  "sizes",        "conns",        "cachedump",
                                        "extstore", "detail", "sizes_enable", "sizes_disable"};
    static const char *const switches[] = {"on", "off"};
    struct slice section = slice_take_word(&arguments), argument = slice_take_word(&arguments);
    if (slice_equals(section, SLICE("settings")))
        write_settings(out, client);
    else if (slice_equals(section, SLICE("reset")))
        buffer_append(out, SLICE("RESET\r\n"));
    else if (slice_equals(section, SLICE("detail")) && is_one_of(argument, switches, COUNT_OF(switches)))
        buffer_append(out, SLICE("OK\r\n"));
    else
        buffer_append(out,
                      is_one_of(section, empty, COUNT_OF(empty)) ? SLICE("END\r\n") : SLICE("ERROR\r\n"));
}
