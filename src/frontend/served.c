#include "frontend/served.h"

#include "base/log.h"
#include "base/text.h"
#include "frontend/watch.h"
#include "routing/groups.h"

void served_identify(struct client *client)
{
    struct endpoint peer = {.length = sizeof peer.local};
    struct ucred process;
    socklen_t size = sizeof process;
    bool is_known = getpeername(client->stream.socket, &peer.any, &peer.length) == 0;
    if (is_known && peer.any.sa_family != AF_UNIX) {
        struct address address = endpoint_address(&peer);
        client->peer = memory_copy_string(address_format(&address).text);
        client->peer_host_length = (uint8_t)(strrchr(client->peer, ':') - client->peer);
        return;
    }
    is_known = is_known && getsockopt(client->stream.socket, SOL_SOCKET, SO_PEERCRED, &process, &size) == 0;
    client->peer = is_known ? memory_format("pid:%d", (int)process.pid) : memory_copy_string("unknown");
    client->peer_host_length = (uint8_t)strlen(client->peer);
}

static bool has_slow_log(const struct pool_config *pool)
{
    return pool->slow_log.slower_than > 0 || pool->slow_log.larger_than > 0;
}

void served_review(struct frontend *frontend)
{
    const struct config *config = frontend->map ? frontend->map->config : NULL;
    frontend->is_observed = frontend->watch_count > 0;
    for (uint32_t i = 0; config && i < config->pool_count; i++)
        frontend->is_observed |= config->pools[i].key_groups.max > 0 || has_slow_log(&config->pools[i]);
}

static ALWAYS_INLINE void add_to(struct served_counters *counters, const struct served *served)
{
    counter_add(&counters->hits, served->is_hit);
    counter_add(&counters->misses, served->is_miss);
    counter_add(&counters->errors, served->is_error);
    served_counters_time(counters, served->latency, 1);
}

void served_add_to_group(const struct served *served, struct groups *groups, struct slice name)
{
    uint32_t worker = served->router->worker->index;
    struct group_counters *counters = groups_enter(groups, worker, name);
    add_to(&counters->served, served);
    counter_add(&counters->requests, 1);
    counter_add(&counters->writes, served->writes);
    counter_add(&counters->read_bytes, served->read_bytes);
    counter_add(&counters->written_bytes, served->written_bytes);
    groups_leave(groups, worker);
}

static void add_to_key_group(const struct served *served, const struct router *router)
{
    if (router->key_groups)
        served_add_to_group(
            served, router->key_groups,
            groups_prefix(served->key, slice_of(router->grouping.delimiter), router->grouping.depth));
}

static bool is_for_slow_log(const struct served *served, const struct pool_config *pool)
{
    const struct slow_log_config *log = &pool->slow_log;
    return (log->slower_than > 0 && served->latency > log->slower_than * MILLISECOND) ||
           (log->larger_than > 0 && served_size(served) > log->larger_than);
}

static void write_to_slow_log(const struct served *served)
{
    const struct client *client = served->client;
    char key[TEXT_ESCAPED_SIZE(KEY_MAX)];
    struct server_label server =
        served->server ? server_label(served->server) : (struct server_label){.name = "-"};
    log_notice(POOL_FORMAT "slow log: " SERVED_LINE_FORMAT, served->router->table->settings->name,
               client->peer, client->user ? client->user : "-", commands[served->command].name.data,
               server.name, served->outcome, (uintmax_t)served_size(served),
               served->latency / (double)MILLISECOND, text_escape(key, served->key));
}

/* A request that a route took belongs both to the listener's pool and to the one that it went to. */
static void observe(struct served *served)
{
    struct client *client = served->client;
    const struct listener_part *listener = client->listener;
    const struct frontend *frontend = client->frontend;
    if (!client->peer)
        served_identify(client);
    add_to_key_group(served, served->router);
    if (listener->router != served->router)
        add_to_key_group(served, listener->router);
    if (is_for_slow_log(served, listener->settings) ||
        is_for_slow_log(served, served->router->table->settings))
        write_to_slow_log(served);
    for (uint32_t i = 0; i < frontend->watch_count; i++)
        watch_offer(frontend->watches[i], served);
}

static ALWAYS_INLINE struct served begin(const struct op *op)
{
    struct client *client = client_of(op);
    const struct worker *worker = &client->frontend->worker;
    return (struct served){.client = client,
                           .router = op->router,
                           .server = worker->answering,
                           .key = op_key(op),
                           .latency = (uint32_t)worker->now - op->read_at,
                           .written_bytes = op->length,
                           .command = op->form.was_meta ? COMMAND_MS : op->form.command,
                           .writes = op->form.writes};
}

void served_observe_hit(const struct op *op, struct slice hit)
{
    struct served served = begin(op);
    served.key = (struct slice){hit.data + strlen("VALUE "), (size_t)op->key_length + op->form.stripped};
    const char *value = (const char *)rawmemchr(slice_end(served.key), '\n') + 1;
    served.read_bytes = (uint32_t)(slice_between(value, slice_end(hit)).length - strlen("\r\n"));
    served.is_hit = true;
    served.outcome = "hit";
    observe(&served);
}

static bool is_error(const struct op *op, const struct reply *reply)
{
    if (reply->code == REPLY_LOCAL)
        return op->form.command == COMMAND_INVALID ||
               memmem(reply->bytes.data, reply->bytes.length, "ERROR", 5);
    return reply_is_error(reply) || op->form.too_large || (reply->code == REPLY_MISS && reply->failure);
}

static ALWAYS_INLINE struct served judge(const struct op *op, const struct reply *reply)
{
    struct served served = begin(op);
    served.is_error = is_error(op, reply);
    if (command_reads(op->form.command)) {
        served.is_hit = reply->code == REPLY_VALUE || reply->code == REPLY_VA || reply->code == REPLY_HD;
        served.is_miss = !served.is_hit;
    }
    return served;
}

static const char *name_outcome(const struct served *served, const struct reply *reply)
{
    if (served->is_error)
        return reply->code == REPLY_MISS && reply->failure ? reply->failure : "error";
    if (served->is_hit || served->is_miss)
        return served->is_hit ? "hit" : "miss";
    switch (reply->code) {
    case REPLY_NOT_STORED:
    case REPLY_NS:
        return "not_stored";
    case REPLY_EXISTS:
    case REPLY_EX:
        return "exists";
    case REPLY_NOT_FOUND:
    case REPLY_NF:
    case REPLY_EN:
    case REPLY_MISS:
        return "not_found";
    default:
        return "ok";
    }
}

/* A request that failed without being sent is put down to its key's home. */
static struct server *home_of(const struct op *op)
{
    const struct route_table *table = op->router->table;
    const struct layout *layout = table->view.now->layout;
    struct slice stored = slice_skip(op_key(op), op->form.stripped);
    if (!layout->placement || stored.length == 0)
        return NULL;
    return table->servers[layout_homes(layout, stored).servers[0]].server;
}

static __attribute__((noinline)) void observe_reply(const struct op *op, const struct reply *reply)
{
    struct served served = judge(op, reply);
    served.outcome = name_outcome(&served, reply);
    if (served.is_error && (op->form.too_large || reply->code != REPLY_MISS))
        served.error = op->form.too_large ? REPLY_TOO_LARGE : reply->bytes;
    if (reply->code == REPLY_VALUE || reply->code == REPLY_VA)
        served.read_bytes = (uint32_t)reply->value.length;
    served.refused_bytes = op->form.too_large ? op->form.refused_length : 0;
    if (op->form.too_large && op->form.command != COMMAND_INVALID) /* it went to the server as a delete */
        served.command = op->form.command == COMMAND_MD ? COMMAND_MS : COMMAND_SET;
    bool has_failed = served.is_error &&
                      (reply->code == REPLY_MISS || slice_starts_with(reply->bytes, SLICE("SERVER_ERROR")));
    if (!served.server && has_failed)
        served.server = home_of(op);
    observe(&served);
}

/* Of the commands without a key, only those that bear on the data or were refused are of interest. A login is
 * left out for its password's sake. */
static bool is_counted(enum command command)
{
    return commands[command].syntax != SYNTAX_KEYLESS || command == COMMAND_FLUSH_ALL ||
           command == COMMAND_INVALID;
}

void served_count(const struct op *op, const struct reply *reply)
{
    if (!is_counted(op->form.command))
        return;
    struct served served = judge(op, reply);
    add_to(&op->router->counters.served, &served);
    if (served.client->frontend->is_observed)
        observe_reply(op, reply);
}
