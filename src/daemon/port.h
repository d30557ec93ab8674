/* A port is a listening socket that the daemon has opened, or been handed, for an address. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

struct port {
    struct address address;
    int socket;
    struct held_socket *held; /* NULL unless systemd holds the socket too */
};

/* On failure, appends a line that says why. `mode` is a Unix socket's permissions, or 0. */
MUST_CHECK bool port_open(struct port *port, const struct address *address, uint32_t mode, bool reuseport,
                          struct buffer *messages);
/* For a socket that was set up for an earlier config. One of a socket unit is left as the unit has it. */
void port_adjust(const struct port *port, uint32_t mode, bool reuseport);
/* For when the socket has been closed: removes what is left of it. Call it once. */
void port_remove(const struct port *port);
