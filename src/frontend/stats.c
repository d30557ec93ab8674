#include "frontend/stats.h"

#include "frontend/local.h"
#include "frontend/workers.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

static void write_number(struct buffer *out, const char *name, uint64_t value)
{
    buffer_format(out, "STAT %s %" PRIu64 "\r\n", name, value);
}

static uint64_t connection_limit(const struct client *client)
{
    uint32_t limit = client->listener->settings->client_connections;
    return limit > 0 ? limit : (uint64_t)client->frontend->workers->descriptor_limit;
}

static void write_general(struct buffer *out, const struct client *client, const struct gathered_stats *stats)
{
    const struct workers *workers = client->frontend->workers;
    struct listener_counters counters = {0};
    struct rusage usage;
    time_t now = time(NULL);
    listener_add_counters(client->listener->listener, &counters);
    getrusage(RUSAGE_SELF, &usage);

    write_number(out, "pid", (uint64_t)getpid());
    write_number(out, "uptime", (uint64_t)MAX(now - workers->started_at, 0));
    write_number(out, "time", (uint64_t)now);
    buffer_format(out, "STAT version %s\r\nSTAT libevent %s\r\n", PROXY_VERSION, event_get_version());
    write_number(out, "pointer_size", CHAR_BIT * sizeof(void *));
    buffer_format(out, "STAT rusage_user %ld.%06ld\r\nSTAT rusage_system %ld.%06ld\r\n",
                  (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec, (long)usage.ru_stime.tv_sec,
                  (long)usage.ru_stime.tv_usec);
    write_number(out, "max_connections", connection_limit(client));
    write_number(out, "curr_connections", client->listener->listener->clients);
    write_number(out, "total_connections", counters.connections);
    write_number(out, "rejected_connections", counters.closes[CLOSE_TOO_MANY]);
    write_number(out, "accepting_conns", 1);
    write_number(out, "threads", workers->count);
    stats_sum_write(stats->sum, out);
    buffer_append(out, SLICE("STAT mcring_version " MCRING_VERSION "\r\n"));
    write_number(out, "mcring_servers", stats->members);
    write_number(out, "mcring_servers_counted", stats->answered);
}

static void write_switch(struct buffer *out, const char *name, bool on)
{
    buffer_format(out, "STAT %s %s\r\n", name, on ? "yes" : "no");
}

static void write_settings(struct buffer *out, const struct client *client,
                           const struct gathered_stats *stats)
{
    const struct pool_config *settings = client->listener->settings;
    const struct stats_settings *servers = &stats->settings;
    write_number(out, "maxconns", connection_limit(client));
    write_number(out, "tcpport", settings->listen.port);
    write_number(out, "udpport", 0);
    write_number(out, "num_threads", client->frontend->workers->count);
    write_number(out, "tcp_backlog", settings->backlog);
    write_number(out, "idle_timeout", 0);
    write_switch(out, "auth_enabled_ascii", settings->client_login.accounts.count > 0);
    write_switch(out, "auth_enabled_sasl", settings->client_login.accounts.count > 0);
    write_switch(out, "ssl_enabled", settings->client_login.tls != NULL);
    write_switch(out, "dump_enabled", false);
    write_switch(out, "detail_enabled", false);
    if (stats->answered == 0 || stats->answered < stats->asked)
        return; /* the rest depends on every server that takes requests */
    if (servers->maxbytes > 0)
        write_number(out, "maxbytes", servers->maxbytes);
    if (servers->item_size_max > 0)
        write_number(out, "item_size_max",
                     stats->splits ? settings->max_value_size
                                   : MIN(settings->max_value_size, servers->item_size_max));
    write_switch(out, "cas_enabled", !servers->lacks_cas);
    write_switch(out, "flush_enabled",
                 settings->allow_flush_all && !client->rights->read_only && !servers->lacks_flush);
    buffer_append(out, buffer_bytes(&servers->agreed));
}

bool stats_write(struct buffer *out, const struct client *client, const struct gathered_stats *stats)
{
    if (stats->section == STATS_GENERAL)
        write_general(out, client, stats);
    else if (stats->section == STATS_SETTINGS)
        write_settings(out, client, stats);
    else if (stats->answered > 0)
        stats_sum_write(stats->sum, out);
    else
        return false;
    buffer_append(out, SLICE("END\r\n"));
    return true;
}

struct slice stats_answer_locally(struct slice arguments)
{
    static const char *const unsupported[] = {"cachedump", "conns",        "detail",       "extstore",
                                              "reset",     "sizes_enable", "sizes_disable"};
    struct slice section = slice_take_word(&arguments);
    if (slice_equals(section, SLICE("sizes"))) /* memcached's own answer while it does not track them */
        return SLICE("STAT sizes_status disabled\r\nEND\r\n");
    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (slice_equals(section, slice_of(unsupported[i])))
            return LOCAL_UNSUPPORTED;
    return SLICE("ERROR\r\n");
}
