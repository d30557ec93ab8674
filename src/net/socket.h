/* Non-blocking stream sockets. Each function returns the descriptor, or -1 with errno set. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

/* The connection may still be under way: the socket turns writable when it is made or has failed. */
int socket_connect(const struct endpoint *endpoint);
/* The errno that a connection under way ended in, or 0. */
int socket_error(int descriptor);

/* `mode` is a Unix socket's permissions, or 0. A socket file that nobody listens on is replaced. */
int socket_listen(const struct endpoint *endpoint, uint32_t mode, bool reuseport);

void socket_set(int descriptor, int level, int option, int value);

/* These two are send(), and recv() onto the end of a buffer, less the C library's check for thread
 * cancellation, which costs two locked instructions each time. */
ssize_t socket_send(int descriptor, struct slice bytes);
ssize_t socket_receive(int descriptor, struct buffer *into, size_t room);

/* What the kernel has done with the bytes that a TCP socket took. */
struct socket_sending {
    uint64_t unacknowledged; /* bytes */
    uint64_t quiet_for;      /* since it last sent any */
};

/* False if it is no TCP socket, or if the peer has stopped acknowledging. */
bool socket_is_sending(int descriptor, struct socket_sending *sending);
