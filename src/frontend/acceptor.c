#include "frontend/acceptor.h"

#include "base/log.h"
#include "frontend/client.h"
#include "net/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define PAUSE_AFTER_ERROR (100 * MILLISECOND)

/* So that a flood of connections cannot hold up the first worker's clients. */
enum { ACCEPTS_PER_TURN = 64 };

struct acceptor {
    struct workers *workers;
    struct listener *listener;
    int socket;
    struct stream stream;
    struct timer pause;
    uint32_t next_worker;
};

/* In memcached's words, which client libraries know. */
static void refuse(struct acceptor *acceptor, int socket)
{
    struct slice line = SLICE("ERROR Too many open connections\r\n");
    struct listener_part *part = &acceptor->listener->per_worker[0];
    send(socket, line.data, line.length, MSG_NOSIGNAL);
    close(socket);
    counter_add(&part->counters.connections, 1);
    counter_add(&part->counters.closes[CLOSE_TOO_MANY], 1);
    log_warning(POOL_FORMAT "refused a client: %s", part->settings->name,
                socket >= acceptor->workers->descriptor_limit ? "too many open files (see ulimit -n)"
                                                              : "client_connections is reached");
}

static void welcome(struct worker *worker, const struct task *arrival)
{
    client_open(frontend_of(worker), arrival->subject, arrival->socket);
}

static void admit(struct acceptor *acceptor, int socket)
{
    struct workers *workers = acceptor->workers;
    struct listener *listener = acceptor->listener;
    uint32_t limit = listener->per_worker[0].settings->client_connections;
    if ((limit > 0 && listener->clients >= limit) || socket >= workers->descriptor_limit) {
        refuse(acceptor, socket);
        return;
    }
    listener->clients++;
    workers->clients++;
    struct task arrival = {.run = welcome, .subject = listener_retain(listener), .socket = socket};
    struct worker *worker = workers->list[acceptor->next_worker++ % workers->count];
    if (worker->index == 0)
        welcome(worker, &arrival);
    else
        worker_post(worker, arrival);
}

static void on_connection(int listening, short events, void *context)
{
    struct acceptor *acceptor = context;
    struct worker *worker = acceptor->workers->list[0];
    (void)events;
    worker->now = clock_now();
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int socket = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
            /* The connection stays queued, so watching on would be a busy loop. */
            log_warning(POOL_FORMAT "cannot accept connections: %m",
                        acceptor->listener->per_worker[0].settings->name);
            stream_watch(&acceptor->stream, 0);
            timer_set(worker, &acceptor->pause, worker->now + PAUSE_AFTER_ERROR);
        }
        if (socket < 0)
            return;
        admit(acceptor, socket);
    }
}

static void on_pause_ended(struct timer *pause)
{
    stream_watch(&CONTAINER_OF(pause, struct acceptor, pause)->stream, EV_READ);
}

struct acceptor *acceptor_create(struct workers *workers, int socket)
{
    struct acceptor *acceptor = memory_allocate(sizeof *acceptor);
    *acceptor = (struct acceptor){.workers = workers, .socket = socket, .pause = {.on_time = on_pause_ended}};
    return acceptor;
}

/* Accepted sockets inherit the options, which saves setting them on each. */
static void serve(struct worker *worker, const struct task *task)
{
    struct acceptor *acceptor = task->subject;
    if (acceptor->listener)
        listener_release(acceptor->listener);
    else
        stream_open(&acceptor->stream, worker->base, acceptor->socket, on_connection, acceptor);
    acceptor->listener = task->object;
    const struct pool_config *settings = acceptor->listener->per_worker[0].settings;
    if (settings->listen.port != 0) {
        socket_set(acceptor->socket, IPPROTO_TCP, TCP_NODELAY, 1);
        socket_set(acceptor->socket, SOL_SOCKET, SO_KEEPALIVE, settings->tcpkeepalive);
    }
    listen(acceptor->socket, (int)MIN(settings->backlog, INT_MAX));
    stream_watch(&acceptor->stream, EV_READ);
}

void acceptor_serve(struct acceptor *acceptor, struct listener *listener)
{
    worker_post(acceptor->workers->list[0],
                (struct task){.run = serve, .subject = acceptor, .object = listener_retain(listener)});
}

static void close_and_free(struct worker *worker, const struct task *task)
{
    struct acceptor *acceptor = task->subject;
    stream_close(&acceptor->stream);
    timer_cancel(worker, &acceptor->pause);
    listener_release(acceptor->listener);
    free(acceptor);
}

void acceptor_close(struct acceptor *acceptor)
{
    worker_post(acceptor->workers->list[0], (struct task){.run = close_and_free, .subject = acceptor});
}
