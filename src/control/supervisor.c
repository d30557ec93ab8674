#include "control/supervisor.h"

#include <fcntl.h>
#include <systemd/sd-daemon.h>

int supervisor_take_socket(const struct endpoint *endpoint)
{
    int count = sd_listen_fds(0);
    for (int socket = SD_LISTEN_FDS_START; socket < SD_LISTEN_FDS_START + count; socket++) {
        bool matches =
            endpoint->any.sa_family == AF_UNIX
                ? sd_is_socket_unix(socket, SOCK_STREAM, 1, endpoint->local.sun_path, 0) > 0
                : sd_is_socket_sockaddr(socket, SOCK_STREAM, &endpoint->any, endpoint->length, 1) > 0;
        if (matches && fcntl(socket, F_SETFL, O_NONBLOCK) == 0)
            return fcntl(socket, F_DUPFD_CLOEXEC, 0);
    }
    return -1;
}

void supervisor_ready(void)
{
    sd_notify(0, "READY=1");
}

void supervisor_stopping(void)
{
    sd_notify(0, "STOPPING=1");
}

void supervisor_alive(const char *status)
{
    sd_notifyf(0, "WATCHDOG=1\nSTATUS=%s", status);
}
