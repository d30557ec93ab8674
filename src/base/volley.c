#include "base/volley.h"

#include "base/memory.h"

#include <errno.h>
#include <liburing.h>
#include <stdlib.h>

/* A kernel that can send through the ring finds fault with the socket, and with nothing else. */
static bool can_send(struct io_uring *ring)
{
    struct io_uring_cqe *outcome;
    io_uring_prep_send(io_uring_get_sqe(ring), -1, NULL, 0, MSG_DONTWAIT);
    if (io_uring_submit(ring) != 1 || io_uring_wait_cqe(ring, &outcome) != 0 || outcome->res != -EBADF)
        return false;
    io_uring_cqe_seen(ring, outcome);
    return true;
}

struct io_uring *volley_open_ring(void)
{
    struct io_uring *ring = memory_allocate(sizeof *ring);
    if (io_uring_queue_init(VOLLEY_MAX, ring, 0) != 0)
        free(ring);
    else if (!can_send(ring))
        volley_close_ring(ring);
    else
        return ring;
    return NULL;
}

void volley_close_ring(struct io_uring *ring)
{
    if (ring)
        io_uring_queue_exit(ring);
    free(ring);
}

static void load(struct io_uring *ring, struct shot *shot)
{
    struct slice bytes = buffer_bytes(shot->output);
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_send(entry, shot->stream->socket, bytes.data, MIN(bytes.length, INT_MAX),
                       MSG_DONTWAIT | MSG_NOSIGNAL);
    io_uring_sqe_set_data(entry, shot);
}

static void collect(struct io_uring *ring, unsigned count)
{
    while (io_uring_cq_ready(ring) < count) {
        int result = io_uring_submit_and_wait(ring, count);
        INVARIANT(result >= 0 || result == -EINTR || result == -EAGAIN);
    }
    struct io_uring_cqe *outcome;
    unsigned head;
    io_uring_for_each_cqe(ring, head, outcome)
    {
        struct shot *shot = io_uring_cqe_get_data(outcome);
        shot->result = outcome->res >= 0 ? outcome->res : outcome->res == -EAGAIN ? 0 : STREAM_FAILED;
        buffer_consume(shot->output, (size_t)MAX(shot->result, 0));
    }
    io_uring_cq_advance(ring, count);
}

void volley_fire(struct io_uring *ring, struct shot *shots, size_t count)
{
    unsigned loaded = 0;
    for (struct shot *shot = shots; shot < shots + count; shot++) {
        if (ring && count > 1 && !shot->stream->secure) {
            load(ring, shot);
            loaded++;
        } else {
            shot->result = stream_flush(shot->stream, shot->output);
        }
    }
    if (loaded > 0)
        collect(ring, loaded);
}
