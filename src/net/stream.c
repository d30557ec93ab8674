#include "net/stream.h"

#include "base/clock.h"
#include "base/memory.h"
#include "net/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIECES_MAX = 4 };

struct secure_layer {
    struct tls *tls;
    /* During the handshake the event is the stream's own, and these keep what it was. */
    event_callback_fn callback;
    void *context;
    uint64_t deadline;
};

static bool is_shaking_hands(const struct stream *stream)
{
    return stream->secure && stream->secure->callback;
}

void stream_open(struct stream *stream, struct event_base *base, int socket, event_callback_fn callback,
                 void *context)
{
    stream->socket = socket;
    stream->watching = 0;
    stream->secure = NULL;
    event_assign(&stream->event, base, socket, EV_PERSIST, callback, context);
}

static void on_handshake_event(int socket, short events, void *context);

static void await_handshake(struct stream *stream, short events)
{
    uint64_t deadline = stream->secure->deadline;
    struct timeval left = clock_timeval(deadline - MIN(deadline, clock_now()));
    event_assign(&stream->event, event_get_base(&stream->event), stream->socket, events, on_handshake_event,
                 stream);
    event_add(&stream->event, deadline > 0 ? &left : NULL);
}

static void on_handshake_event(int socket, short events, void *context)
{
    struct stream *stream = context;
    struct secure_layer *secure = stream->secure;
    if (events & EV_TIMEOUT)
        tls_fail(secure->tls, ETIMEDOUT, "the handshake took too long");
    enum tls_progress progress = tls_shake_hands(secure->tls);
    if (progress == TLS_WANTS_READ || progress == TLS_WANTS_WRITE) {
        await_handshake(stream, progress == TLS_WANTS_READ ? EV_READ : EV_WRITE);
        return;
    }
    event_callback_fn callback = secure->callback;
    secure->callback = NULL;
    event_assign(&stream->event, event_get_base(&stream->event), socket, EV_PERSIST, callback,
                 secure->context);
    stream_change_watch(stream, stream->watching);
    callback(socket, stream->watching, secure->context); /* requests may have come with the handshake's end */
}

void stream_secure(struct stream *stream, struct tls *tls, uint64_t timeout)
{
    stream->secure = memory_allocate(sizeof *stream->secure);
    *stream->secure =
        (struct secure_layer){tls, event_get_callback(&stream->event), event_get_callback_arg(&stream->event),
                              timeout > 0 ? clock_now() + timeout : 0};
    await_handshake(stream, EV_WRITE);
}

int stream_error(const struct stream *stream)
{
    return stream->secure ? tls_error(stream->secure->tls) : socket_error(stream->socket);
}

const char *stream_tls_problem(const struct stream *stream)
{
    return stream->secure ? tls_problem(stream->secure->tls) : NULL;
}

bool stream_is_ready(const struct stream *stream)
{
    int events = event_pending(&stream->event, EV_READ | EV_WRITE, NULL);
    struct pollfd watched = {stream->socket,
                             (short)((events & EV_READ ? POLLIN : 0) | (events & EV_WRITE ? POLLOUT : 0)), 0};
    return poll(&watched, 1, 0) > 0;
}

void stream_change_watch(struct stream *stream, short events)
{
    struct event *event = &stream->event;
    stream->watching = events;
    if (is_shaking_hands(stream))
        return;
    event_del(event);
    event_assign(event, event_get_base(event), stream->socket, (short)(events | EV_PERSIST),
                 event_get_callback(event), event_get_callback_arg(event));
    if (events != 0)
        event_add(event, NULL);
}

int stream_detach(struct stream *stream)
{
    int socket = stream->socket;
    event_del(&stream->event);
    if (stream->secure)
        tls_free(stream->secure->tls);
    free(stream->secure);
    stream->secure = NULL;
    stream->socket = -1;
    stream->watching = 0;
    return socket;
}

void stream_close(struct stream *stream)
{
    if (stream->secure)
        tls_say_goodbye(stream->secure->tls);
    if (stream->socket >= 0)
        close(stream_detach(stream));
}

static ssize_t outcome_of_error(void)
{
    return errno == EAGAIN || errno == EINTR ? 0 : STREAM_FAILED;
}

ssize_t stream_receive(struct stream *stream, struct buffer *into, size_t room)
{
    if (is_shaking_hands(stream))
        return 0;
    ssize_t count = stream->secure ? tls_receive(stream->secure->tls, into, room)
                                   : socket_receive(stream->socket, into, room);
    return count > 0 ? count : count == 0 ? STREAM_ENDED : outcome_of_error();
}

ssize_t stream_send(struct stream *stream, const struct slice *pieces, size_t count)
{
    ssize_t sent;
    if (stream->secure) {
        sent = is_shaking_hands(stream) ? 0 : tls_send(stream->secure->tls, pieces, count);
    } else if (count == 1) {
        sent = socket_send(stream->socket, *pieces);
    } else {
        struct iovec vector[PIECES_MAX];
        INVARIANT(count <= PIECES_MAX);
        for (size_t i = 0; i < count; i++)
            vector[i] = (struct iovec){(void *)pieces[i].data, pieces[i].length};
        sent =
            sendmsg(stream->socket, &(struct msghdr){.msg_iov = vector, .msg_iovlen = count}, MSG_NOSIGNAL);
    }
    return sent >= 0 ? sent : outcome_of_error();
}

ssize_t stream_flush(struct stream *stream, struct buffer *output)
{
    struct slice bytes = buffer_bytes(output);
    ssize_t sent = stream_send(stream, &bytes, 1);
    if (sent > 0)
        buffer_consume(output, (size_t)sent);
    return sent;
}

struct buffer *stream_prepare(struct stream *stream, struct buffer *output)
{
    if (!stream->secure)
        return output;
    return is_shaking_hands(stream) ? NULL : tls_seal(stream->secure->tls, buffer_bytes(output));
}

ssize_t stream_note_sent(struct stream *stream, struct buffer *output, struct buffer *prepared, int result)
{
    if (result < 0 && result != -EAGAIN)
        return STREAM_FAILED;
    size_t count = (size_t)MAX(result, 0);
    if (stream->secure) {
        buffer_consume(prepared, count);
        count = tls_take_sent(stream->secure->tls);
    }
    buffer_consume(output, count);
    return (ssize_t)count;
}
