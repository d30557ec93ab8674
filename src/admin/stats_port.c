#include "admin/stats_port.h"

#include "admin/snapshot.h"
#include "admin/writer.h"

#include <event2/buffer.h>
#include <unistd.h>

/* Columns: the name, its value in terms of `view`, and what -D says of it. */
/* clang-format off */
#define POOL_FIELDS(X)                                                                                     \
    X(client_eof, view->listener.closes[CLOSE_EOF] + view->listener.closes[CLOSE_QUIT],                    \
      "connections that clients ended")                                                                    \
    X(client_err, client_errors(view), "client connections that failed or passed a limit")                 \
    X(client_connections, view->clients, "open client connections")                                        \
    X(server_ejects, ejections(view), "times that the pool's present servers were taken out of service")   \
    X(forward_error, view->counters.failed, "requests that no server answered")                            \
    X(fragments, view->listener.further_keys, "keys of multigets, beyond the first of each")

#define SERVER_FIELDS(X)                                                                                   \
    X(server_eof, view->counters.connection_failures[FAILURE_CLOSED], "busy connections that the server closed") \
    X(server_err, other_failures(view), "connections that failed in another way")                          \
    X(server_timedout, view->counters.connection_failures[FAILURE_TIMEOUT], "connections that timed out")        \
    X(server_connections, view->connections, "open connections")                                                 \
    X(server_ejected_at, (uint64_t)view->node->ejected_at, "the latest ejection, in Unix microseconds")   \
    X(requests, view->counters.requests, "requests, where a multiget counts once for each key")            \
    X(request_bytes, view->counters.bytes_sent, "bytes sent")                                              \
    X(responses, view->replies, "replies, counted as requests are")                                        \
    X(response_bytes, view->counters.bytes_received, "bytes received")                                     \
    X(in_queue, 0, "always 0: out_queue counts unsent requests too")                                       \
    X(in_queue_bytes, 0, "always 0")                                                                       \
    X(out_queue, view->queued, "requests that await a reply")                                              \
    X(out_queue_bytes, 0, "always 0: a request's bytes are let go once sent")
/* clang-format on */

static uint64_t client_errors(const struct pool_figures *view)
{
    const counter *closes = view->listener.closes;
    uint64_t all = 0;
    for (size_t i = 0; i < CLOSE_COUNT; i++)
        all += closes[i];
    return all - closes[CLOSE_EOF] - closes[CLOSE_QUIT] - closes[CLOSE_STOPPED];
}

static uint64_t ejections(const struct pool_figures *view)
{
    uint64_t all = 0;
    for (size_t i = 0; i < view->server_count; i++)
        all += view->servers[i].ejections;
    return all;
}

static uint64_t other_failures(const struct server_figures *view)
{
    uint64_t others = 0;
    for (size_t i = 0; i < FAILURE_COUNT; i++)
        others += i == FAILURE_CLOSED || i == FAILURE_TIMEOUT ? 0 : view->counters.connection_failures[i];
    return others;
}

static void open_named(struct buffer *out, const char *name)
{
    write_text(out, NULL, name);
    buffer_append(out, SLICE(":{"));
}

#define X(name, value, words) write_count(out, #name, value);
static void write_server(struct buffer *out, const struct server_figures *view)
{
    open_named(out, view->name);
    SERVER_FIELDS(X)
    write_close(out, '}');
}

static void write_pool(struct buffer *out, const struct pool_figures *view)
{
    open_named(out, view->settings->name);
    POOL_FIELDS(X)
    for (size_t i = 0; i < view->server_count; i++)
        write_server(out, &view->servers[i]);
    write_close(out, '}');
}
#undef X

/* twemproxy's two counts of connections take in those to servers. */
static void write_connections(struct buffer *out, const struct snapshot *snapshot)
{
    const struct workers *workers = &snapshot->daemon->workers;
    uint64_t total = 0, open = snapshot->clients;
    for (uint32_t i = 0; i < workers->count; i++)
        total += counter_read(&workers->list[i]->connections_made);
    for (uint32_t i = 0; i < snapshot->pool_count; i++)
        for (size_t j = 0; j < snapshot->pools[i].server_count; j++)
            open += snapshot->pools[i].servers[j].connections;
    write_count(out, "total_connections", total);
    write_count(out, "curr_connections", open);
}

static void write_stats(struct buffer *out, const struct snapshot *snapshot)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    uint64_t now = (uint64_t)time(NULL);
    write_open(out, NULL, '{');
    write_text(out, "service", "nutcracker");
    write_text(out, "source", host);
    write_text(out, "version", MCRING_VERSION);
    write_count(out, "uptime", now - MIN(snapshot->started_at, now));
    write_count(out, "timestamp", now);
    write_connections(out, snapshot);
    for (uint32_t i = 0; i < snapshot->pool_count; i++)
        write_pool(out, &snapshot->pools[i]);
    buffer_append(out, SLICE("}\n"));
}

static void on_ended(struct bufferevent *stream, short events, void *client)
{
    (void)events;
    admin_client_remove(client);
    bufferevent_free(stream);
}

/* Closing with input unread would reset the connection, and could cut the document short. */
static void on_input(struct bufferevent *stream, void *unused)
{
    (void)unused;
    evbuffer_drain(bufferevent_get_input(stream), SIZE_MAX);
}

static void on_sent(struct bufferevent *stream, void *unused)
{
    (void)unused;
    shutdown(bufferevent_getfd(stream), SHUT_WR);
    bufferevent_enable(stream, EV_READ);
}

static void on_connection(struct evconnlistener *acceptor, int socket, struct sockaddr *peer, int length,
                          void *context)
{
    struct admin_listener *listener = context;
    (void)acceptor, (void)peer, (void)length;
    struct bufferevent *stream =
        bufferevent_socket_new(listener->daemon->base, socket, BEV_OPT_CLOSE_ON_FREE);
    INVARIANT(stream);
    bufferevent_setcb(stream, on_input, on_sent, on_ended, admin_client_add(listener, stream));
    struct buffer document = {0};
    struct snapshot snapshot = snapshot_take(listener->daemon);
    write_stats(&document, &snapshot);
    snapshot_free(&snapshot);
    admin_send(bufferevent_get_output(stream), &document);
}

void stats_port_serve(struct admin_listener *listener)
{
    evconnlistener_set_cb(listener->acceptor, on_connection, listener);
}

void stats_port_describe(FILE *file)
{
#define X(name, value, words) fprintf(file, "  %-20s\"%s\"\n", #name, words);
    fputs("pool stats:\n", file);
    POOL_FIELDS(X)
    fputs("\nserver stats:\n", file);
    SERVER_FIELDS(X)
#undef X
}
