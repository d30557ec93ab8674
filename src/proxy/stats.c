#include "proxy/stats.h"

#include "proxy/crew.h"
#include "proxy/local.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

struct stats_request stats_begin(struct stats_history *history, enum stats_section section)
{
    return (struct stats_request){
        .section = section, .sum = section == STATS_SETTINGS ? NULL : stats_sum_create(history, section)};
}

void stats_add(struct stats_request *request, const struct stats_reading *reading)
{
    if (request->sum)
        stats_sum_add(request->sum, reading);
    else
        stats_settings_add(&request->settings, reading->reply);
    request->answered++;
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

static void write_general(struct buffer *out, const struct client *client,
                          const struct stats_request *request)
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
    stats_sum_write(request->sum, out);
    buffer_append(out, SLICE("STAT mcring_version " MCRING_VERSION "\r\n"));
    write_number(out, "mcring_servers", client->pool->layout->count);
    write_number(out, "mcring_servers_counted", request->answered);
}

static void write_switch(struct buffer *out, const char *name, bool on)
{
    buffer_format(out, "STAT %s %s\r\n", name, on ? "yes" : "no");
}

static void write_settings(struct buffer *out, const struct client *client,
                           const struct stats_request *request)
{
    const struct pool_config *settings = client->pool->settings;
    const struct stats_settings *servers = &request->settings;
    write_number(out, "maxconns", connection_limit(client));
    write_number(out, "tcpport", settings->listen.port);
    write_number(out, "udpport", 0);
    write_number(out, "num_threads", client->worker->crew->count);
    write_number(out, "tcp_backlog", settings->backlog);
    write_number(out, "idle_timeout", 0);
    write_switch(out, "auth_enabled_ascii", settings->guard.accounts.count > 0);
    write_switch(out, "auth_enabled_sasl", settings->guard.accounts.count > 0);
    write_switch(out, "ssl_enabled", settings->guard.tls != NULL);
    write_switch(out, "dump_enabled", false);
    write_switch(out, "detail_enabled", false);
    if (request->answered == 0 || request->answered < request->asked)
        return; /* the rest depends on every server that takes requests */
    if (servers->maxbytes > 0)
        write_number(out, "maxbytes", servers->maxbytes);
    if (servers->item_size_max > 0)
        write_number(out, "item_size_max", MIN(settings->max_value_size, servers->item_size_max));
    write_switch(out, "cas_enabled", !servers->lacks_cas);
    write_switch(out, "flush_enabled", settings->allow_flush_all && !servers->lacks_flush);
    buffer_append(out, buffer_bytes(&servers->agreed));
}

void stats_finish(struct stats_request *request, const struct client *client, struct buffer *out)
{
    struct slice ending = SLICE("END\r\n");
    if (request->section == STATS_GENERAL)
        write_general(out, client, request);
    else if (request->section == STATS_SETTINGS)
        write_settings(out, client, request);
    else if (request->answered > 0)
        stats_sum_write(request->sum, out);
    else
        ending = SLICE("ERROR no server in this pool gave these stats\r\n");
    buffer_append(out, ending);
    if (request->sum)
        stats_sum_free(request->sum);
    stats_settings_free(&request->settings);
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
