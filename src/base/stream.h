/* A stream is a non-blocking socket in an event loop. It has one persistent event, which changes only
 * when what it waits for does: so a connection in steady use costs no epoll_ctl. */
#pragma once

#include "base/buffer.h"

#include <event2/event.h>
#include <event2/event_struct.h>

/* Results other than a count of bytes. */
enum { STREAM_ENDED = -1, STREAM_FAILED = -2 };

struct stream {
    struct event event;
    int socket; /* -1 once closed */
    short watching;
};

void stream_open(struct stream *stream, struct event_base *base, int socket, event_callback_fn callback,
                 void *context);
/* Stops watching the socket, and hands it over still open. */
int stream_detach(struct stream *stream);
void stream_close(struct stream *stream);

void stream_change_watch(struct stream *stream, short events);

/* `events` is any of EV_READ and EV_WRITE. */
static inline void stream_watch(struct stream *stream, short events)
{
    if (stream->watching != events)
        stream_change_watch(stream, events);
}

/* Appends what one read of up to `room` bytes gives, and returns the count, which may be 0. */
ssize_t stream_receive(struct stream *stream, struct buffer *into, size_t room);
/* Returns how much of the pieces the socket took, which may be 0. */
ssize_t stream_send(struct stream *stream, const struct slice *pieces, size_t count);
/* Sends from the front of the buffer, and consumes what was sent. */
ssize_t stream_flush(struct stream *stream, struct buffer *output);
