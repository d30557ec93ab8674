/* A send batch goes to many streams in one system call, with io_uring. Each send can wake a process that
 * takes the core when the call returns, so on a busy machine this saves far more than the calls themselves.
 * The sends do not wait, and all have ended when it returns, so it acts just as a loop of them would.
 * Where the kernel refuses io_uring, as under Docker, it is that loop. A ring belongs to one thread. */
#pragma once

#include "net/stream.h"

enum { SEND_BATCH_MAX = 256 };

struct send {
    struct stream *stream;
    struct buffer *output;
    struct buffer *prepared; /* the output, or its TLS record */
    ssize_t result;          /* as of stream_flush() */
};

struct io_uring;

/* Returns NULL, which will do as a ring, if io_uring is refused. */
struct io_uring *send_batch_open_ring(void);
void send_batch_close_ring(struct io_uring *ring);

/* Does stream_flush() for each of at most SEND_BATCH_MAX sends. */
void send_batch(struct io_uring *ring, struct send *sends, size_t count);
