#include "proxy/listener.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/socket.h"
#include "proxy/client.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#define REST_AFTER_ERROR (100 * MILLISECOND)

/* So that a flood of connections cannot hold up the first worker's clients. */
enum { ACCEPTS_PER_TURN = 64 };

struct listener {
    struct crew *crew;
    struct pool *pool;
    struct stream stream;
    struct event *rest_timer;
    uint32_t next_worker;
};

/* In memcached's words, which client libraries know. */
static void refuse(struct listener *listener, int socket)
{
    struct slice line = SLICE("ERROR Too many open connections\r\n");
    struct pool_counters *counters = worker_counters(listener->crew->workers[0], listener->pool);
    send(socket, line.data, line.length, MSG_NOSIGNAL);
    close(socket);
    counter_add(&counters->connections, 1);
    counter_add(&counters->closes[CLOSE_TOO_MANY], 1);
    log_warning(POOL_FORMAT "refused a client: %s", listener->pool->settings->name,
                socket >= listener->crew->descriptor_limit ? "too many open files (see ulimit -n)"
                                                           : "client_connections is reached");
}

static void welcome(struct worker *worker, const struct errand *arrival)
{
    client_open(worker, (struct arrival){arrival->socket, arrival->subject});
}

static void admit(struct listener *listener, int socket)
{
    struct crew *crew = listener->crew;
    struct pool *pool = listener->pool;
    uint32_t limit = pool->settings->client_connections;
    if ((limit > 0 && pool->clients >= limit) || socket >= crew->descriptor_limit) {
        refuse(listener, socket);
        return;
    }
    pool->clients++;
    crew->clients++;
    struct errand arrival = {welcome, pool_retain(pool), socket};
    struct worker *worker = crew->workers[listener->next_worker++ % crew->count];
    if (worker->index == 0)
        welcome(worker, &arrival);
    else
        worker_post(worker, arrival);
}

static void on_connection(int listening, short events, void *context)
{
    struct listener *listener = context;
    (void)events;
    listener->crew->workers[0]->now = clock_now();
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            /* The connection stays queued, so watching on would be a busy loop. */
            struct timeval rest = clock_timeval(REST_AFTER_ERROR);
            log_warning(POOL_FORMAT "cannot accept connections: %m", listener->pool->settings->name);
            stream_watch(&listener->stream, 0);
            event_add(listener->rest_timer, &rest);
        }
        if (socket < 0)
            return;
        admit(listener, socket);
    }
}

static void on_rested(int unused, short events, void *context)
{
    (void)unused, (void)events;
    stream_watch(&((struct listener *)context)->stream, EV_READ);
}

struct listener *listener_create(struct crew *crew, int socket)
{
    struct listener *listener = memory_zeroed(1, sizeof *listener);
    listener->crew = crew;
    listener->rest_timer = evtimer_new(crew->workers[0]->base, on_rested, listener);
    stream_open(&listener->stream, crew->workers[0]->base, socket, on_connection, listener);
    return listener;
}

/* Accepted sockets inherit the options, which saves setting them on each. */
void listener_serve(struct listener *listener, struct pool *pool)
{
    int socket = listener->stream.socket;
    listener->pool = pool;
    if (pool->settings->listen.port != 0) {
        socket_set(socket, IPPROTO_TCP, TCP_NODELAY, 1);
        socket_set(socket, SOL_SOCKET, SO_KEEPALIVE, pool->settings->tcpkeepalive);
    }
    listen(socket, (int)MIN(pool->settings->backlog, INT_MAX));
    stream_watch(&listener->stream, EV_READ);
}

void listener_free(struct listener *listener)
{
    stream_close(&listener->stream);
    event_free(listener->rest_timer);
    free(listener);
}
