#include "daemon/port.h"

#include "daemon/systemd.h"
#include "net/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void port_adjust(const struct port *port, uint32_t mode, bool reuseport)
{
    if (port->held && systemd_is_from_unit(port->held))
        return;
    if (port->address.port != 0)
        socket_set(port->socket, SOL_SOCKET, SO_REUSEPORT, reuseport);
    else if (mode != 0)
        chmod(port->address.host, mode);
}

bool port_open(struct port *port, const struct address *address, uint32_t mode, bool reuseport,
               struct buffer *messages)
{
    struct endpoint endpoint;
    *port = (struct port){.address = *address, .socket = -1};
    const char *error = address_resolve(address, &endpoint);
    if (error) {
        buffer_format(messages, "cannot listen on %s: %s\n", address_format(address).text, error);
        return false;
    }
    port->held = systemd_take(&endpoint);
    port->socket = port->held ? fcntl(systemd_descriptor(port->held), F_DUPFD_CLOEXEC, 0)
                              : socket_listen(&endpoint, mode, reuseport);
    if (port->socket >= 0) {
        if (port->held)
            port_adjust(port, mode, reuseport);
        else
            port->held = systemd_store(port->socket);
        return true;
    }
    int cause = errno;
    const struct address *obstacle = cause == EADDRINUSE ? systemd_obstacle(&endpoint) : NULL;
    buffer_format(messages, "cannot listen on %s: ", address_format(address).text);
    if (obstacle)
        buffer_format(messages, "the socket unit has %s; give ListenStream= and listen the same address\n",
                      address_format(obstacle).text);
    else
        buffer_format(messages, "%s\n", strerror(cause));
    if (port->held)
        systemd_give_back(port->held);
    return false;
}

void port_remove(const struct port *port)
{
    if (port->held)
        systemd_give_back(port->held);
    else if (port->address.port == 0)
        unlink(port->address.host);
}
