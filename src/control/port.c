#include "control/port.h"

#include "base/socket.h"
#include "control/supervisor.h"

#include <errno.h>
#include <unistd.h>

bool port_open(struct port *port, const struct address *address, uint32_t mode, bool reuseport,
               struct buffer *messages)
{
    struct endpoint endpoint;
    const char *error = address_resolve(address, &endpoint);
    *port = (struct port){.address = *address, .socket = error ? -1 : supervisor_take_socket(&endpoint)};
    port->inherited = port->socket >= 0;
    if (!error && !port->inherited && (port->socket = socket_listen(&endpoint, mode, reuseport)) < 0)
        error = strerror(errno);
    if (error)
        buffer_format(messages, "cannot listen on %s: %s\n", address_format(address).text, error);
    return !error;
}

void port_remove(const struct port *port)
{
    if (port->address.port == 0 && !port->inherited)
        unlink(port->address.host);
}
