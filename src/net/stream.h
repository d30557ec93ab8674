/* A stream is a non-blocking socket in an event loop. It has one persistent event, which changes only
 * when what it waits for does: so a connection in steady use costs no epoll_ctl.
 * With TLS it behaves the same, and its owner is first called when the handshake has ended. */
#pragma once

#include "net/tls.h"

#include <event2/event.h>
#include <event2/event_struct.h>

/* Results other than a count of bytes. */
enum { STREAM_ENDED = -1, STREAM_FAILED = -2 };

struct stream {
    struct event event;
    int socket; /* -1 once closed */
    short watching;
    struct secure_layer *secure; /* NULL without TLS */
};

void stream_open(struct stream *stream, struct event_base *base, int socket, event_callback_fn callback,
                 void *context);
/* Takes over `tls`, straight after stream_open(). `timeout` is for the handshake; 0 waits for ever. */
void stream_secure(struct stream *stream, struct tls *tls, uint64_t timeout);
/* Stops watching the socket, and hands it over still open, but without its TLS. */
int stream_detach(struct stream *stream);
void stream_close(struct stream *stream);

/* Once its owner has first been called: the errno that connecting or the handshake ended in, or 0. */
int stream_error(const struct stream *stream);
/* As tls_problem(). */
const char *stream_tls_problem(const struct stream *stream);

/* Whether the event loop would call back at its next turn. */
bool stream_is_ready(const struct stream *stream);

void stream_change_watch(struct stream *stream, short events);

/* `events` is any of EV_READ and EV_WRITE. */
static inline void stream_watch(struct stream *stream, short events)
{
    if (stream->watching != events)
        stream_change_watch(stream, events);
}

/* Appends what one read of about `room` bytes gives, and returns the count, which may be 0. */
ssize_t stream_receive(struct stream *stream, struct buffer *into, size_t room);
/* Returns how much of the pieces the socket took, which may be 0. The rest must be offered next. */
ssize_t stream_send(struct stream *stream, const struct slice *pieces, size_t count);
/* Sends from the front of the buffer, and consumes what was sent. */
ssize_t stream_flush(struct stream *stream, struct buffer *output);

/* stream_flush() in two halves, for a caller that sends by itself. The first returns what to send, or NULL if
 * it takes stream_flush(). The second is given what the send returned: a count, or a negated errno. */
struct buffer *stream_prepare(struct stream *stream, struct buffer *output);
ssize_t stream_note_sent(struct stream *stream, struct buffer *output, struct buffer *prepared, int result);
