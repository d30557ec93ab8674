#include "base/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIECES_MAX = 4 };

void stream_open(struct stream *stream, struct event_base *base, int socket, event_callback_fn callback,
                 void *context)
{
    stream->socket = socket;
    stream->watching = 0;
    event_assign(&stream->event, base, socket, EV_PERSIST, callback, context);
}

void stream_change_watch(struct stream *stream, short events)
{
    struct event *event = &stream->event;
    event_del(event);
    event_assign(event, event_get_base(event), stream->socket, (short)(events | EV_PERSIST),
                 event_get_callback(event), event_get_callback_arg(event));
    if (events != 0)
        event_add(event, NULL);
    stream->watching = events;
}

int stream_detach(struct stream *stream)
{
    int socket = stream->socket;
    stream_watch(stream, 0);
    stream->socket = -1;
    return socket;
}

void stream_close(struct stream *stream)
{
    if (stream->socket >= 0)
        close(stream_detach(stream));
}

static ssize_t outcome_of_error(void)
{
    return errno == EAGAIN || errno == EINTR ? 0 : STREAM_FAILED;
}

ssize_t stream_receive(struct stream *stream, struct buffer *into, size_t room)
{
    char *place = buffer_reserve(into, room);
    ssize_t count = recv(stream->socket, place, room, 0);
    if (count <= 0)
        return count == 0 ? STREAM_ENDED : outcome_of_error();
    buffer_commit(into, place + count);
    return count;
}

ssize_t stream_send(struct stream *stream, const struct slice *pieces, size_t count)
{
    ssize_t sent;
    if (count == 1) {
        sent = send(stream->socket, pieces->data, pieces->length, MSG_NOSIGNAL);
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
