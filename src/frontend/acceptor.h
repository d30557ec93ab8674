/* An acceptor takes the connections to one address, on the first worker, and deals them out to all the
 * workers in turn. These calls are for the control thread, and take effect when that worker comes to them. */
#pragma once

#include "frontend/listener.h"

struct acceptor;

/* Takes over a listening socket. */
struct acceptor *acceptor_create(struct workers *workers, int socket);
/* From now on it accepts for this listener, which has been configured, and with its settings. */
void acceptor_serve(struct acceptor *acceptor, struct listener *listener);
void acceptor_close(struct acceptor *acceptor);
