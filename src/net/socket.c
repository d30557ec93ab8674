#include "net/socket.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_socket(const struct endpoint *endpoint)
{
    return socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int give_up(int descriptor)
{
    int error = errno;
    close(descriptor);
    errno = error;
    return -1;
}

void socket_set(int descriptor, int level, int option, int value)
{
    setsockopt(descriptor, level, option, &value, sizeof value);
}

int socket_connect(const struct endpoint *endpoint)
{
    int descriptor = open_socket(endpoint);
    if (descriptor < 0)
        return -1;
    if (endpoint->any.sa_family != AF_UNIX) {
        socket_set(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
        socket_set(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
    }
    bool started = connect(descriptor, &endpoint->any, endpoint->length) == 0 || errno == EINPROGRESS;
    return started ? descriptor : give_up(descriptor);
}

int socket_error(int descriptor)
{
    int error = 0;
    return getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) ? errno : error;
}

bool socket_is_sending(int descriptor, struct socket_sending *sending)
{
    struct tcp_info info;
    int queued;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        ioctl(descriptor, SIOCOUTQ, &queued) != 0)
        return false;
    *sending = (struct socket_sending){(uint64_t)queued, info.tcpi_last_data_sent * MILLISECOND};
    return info.tcpi_state == TCP_ESTABLISHED && info.tcpi_retransmits == 0;
}

ssize_t socket_send(int descriptor, struct slice bytes)
{
    return syscall(SYS_sendto, descriptor, bytes.data, bytes.length, MSG_NOSIGNAL, NULL, 0);
}

ssize_t socket_receive(int descriptor, struct buffer *into, size_t room)
{
    char *place = buffer_reserve(into, room);
    ssize_t count = syscall(SYS_recvfrom, descriptor, place, room, 0, NULL, NULL);
    buffer_commit(into, place + MAX(count, 0));
    return count;
}

static void remove_if_abandoned(const struct endpoint *endpoint)
{
    struct stat file;
    if (lstat(endpoint->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int descriptor = socket_connect(endpoint);
    if (descriptor >= 0)
        close(descriptor);
    else if (errno == ECONNREFUSED)
        unlink(endpoint->local.sun_path);
}

int socket_listen(const struct endpoint *endpoint, uint32_t mode, bool reuseport)
{
    bool local = endpoint->any.sa_family == AF_UNIX;
    if (local)
        remove_if_abandoned(endpoint);
    int descriptor = open_socket(endpoint);
    if (descriptor < 0)
        return -1;
    if (!local) {
        socket_set(descriptor, SOL_SOCKET, SO_REUSEADDR, 1);
        socket_set(descriptor, SOL_SOCKET, SO_REUSEPORT, reuseport);
    }
    /* Nobody can connect before listen(), and so not before the mode is set. */
    if (bind(descriptor, &endpoint->any, endpoint->length) != 0 ||
        (local && mode != 0 && chmod(endpoint->local.sun_path, mode) != 0) ||
        listen(descriptor, SOMAXCONN) != 0)
        return give_up(descriptor);
    return descriptor;
}
