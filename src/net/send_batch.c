#include "net/send_batch.h"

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

struct io_uring *send_batch_open_ring(void)
{
    struct io_uring *ring = memory_allocate(sizeof *ring);
    if (io_uring_queue_init(SEND_BATCH_MAX, ring, 0) != 0)
        free(ring);
    else if (!can_send(ring))
        send_batch_close_ring(ring);
    else
        return ring;
    return NULL;
}

void send_batch_close_ring(struct io_uring *ring)
{
    if (ring)
        io_uring_queue_exit(ring);
    free(ring);
}

static void load(struct io_uring *ring, struct send *each)
{
    struct slice bytes = buffer_bytes(each->prepared);
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_send(entry, each->stream->socket, bytes.data, MIN(bytes.length, INT_MAX),
                       MSG_DONTWAIT | MSG_NOSIGNAL);
    io_uring_sqe_set_data(entry, each);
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
        struct send *each = io_uring_cqe_get_data(outcome);
        each->result = stream_note_sent(each->stream, each->output, each->prepared, outcome->res);
    }
    io_uring_cq_advance(ring, count);
}

void send_batch(struct io_uring *ring, struct send *sends, size_t count)
{
    unsigned loaded = 0;
    for (struct send *each = sends; each < sends + count; each++) {
        each->prepared = ring && count > 1 ? stream_prepare(each->stream, each->output) : NULL;
        if (each->prepared) {
            load(ring, each);
            loaded++;
        } else {
            each->result = stream_flush(each->stream, each->output);
        }
    }
    if (loaded > 0)
        collect(ring, loaded);
}
