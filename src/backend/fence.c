#include "backend/fence.h"

#include "backend/free_list.h"
#include "net/stream.h"

#include <errno.h>
#include <netinet/tcp.h>

struct fence {
    struct worker *worker;
    struct server *server;
    struct stream stream;
    uint64_t good_probes; /* the server's count when the fence was raised */
    LIST_ENTRY(fence) in_worker;
};

static void lower(struct fence *fence)
{
    stream_close(&fence->stream);
    fence->server->fences--;
    server_release(fence->server);
    LIST_REMOVE(fence, in_worker);
    free(fence);
}

static void reset(struct fence *fence)
{
    stream_close(&fence->stream);
    fence->good_probes = counter_read(&fence->server->good_probes);
}

static void on_readable(int socket, short events, void *context)
{
    struct fence *fence = context;
    struct buffer *scratch = &fence->worker->scratch;
    (void)socket, (void)events;
    errno = 0;
    ssize_t count = stream_receive(&fence->stream, scratch, OUTPUT_BUFFER_SIZE);
    bool has_timed_out =
        errno != 0 && errno != ECONNRESET && errno != EPIPE; /* so the server has not closed */
    buffer_consume(scratch, buffer_length(scratch));
    if (count < 0)
        (has_timed_out ? reset : lower)(fence);
}

void fence_raise(struct worker *worker, struct server *server, int socket)
{
    struct fence *fence = memory_allocate(sizeof *fence);
    fence->worker = worker;
    fence->server = server_retain(server);
    fence->good_probes = counter_read(&server->good_probes);
    server->fences++;
    LIST_INSERT_HEAD(&worker->fences, fence, in_worker);
    server->fenced_at = worker->now;
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){FENCE_SENDS_FOR / MILLISECOND},
               sizeof(unsigned));
    shutdown(socket, SHUT_WR);
    stream_open(&fence->stream, worker->base, socket, on_readable, fence);
    stream_watch(&fence->stream, EV_READ);
}

void fences_review(struct worker *worker)
{
    for (struct fence *fence = LIST_FIRST(&worker->fences), *next; fence; fence = next) {
        next = LIST_NEXT(fence, in_worker);
        bool overdue = counter_read(&fence->server->good_probes) >= fence->good_probes + FENCE_PROBES;
        if (fence->server->references == fence->server->fences || (overdue && fence->stream.socket < 0))
            lower(fence); /* in the first case, the pool has forgotten the server */
        else if (overdue)
            reset(fence);
    }
}

void fences_free_all(struct worker *worker)
{
    for (struct fence *fence = LIST_FIRST(&worker->fences), *next; fence; fence = next) {
        next = LIST_NEXT(fence, in_worker);
        lower(fence);
    }
}
