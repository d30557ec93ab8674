/* One of the admin sockets, with the clients that have connected to it. No client stays longer than
 * ADMIN_CLIENT_SECONDS, and one too many closes the oldest, so stuck peers can neither use up the process's
 * descriptors and memory nor keep a health check out. Only the control thread touches it. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/port.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/queue.h>

enum { ADMIN_CLIENTS_MAX = 64, ADMIN_CLIENT_SECONDS = 10, ADMIN_CLIENT_UNREAD_MAX = 32 << 10 };

struct admin_client {
    struct admin_listener *listener;
    struct bufferevent *stream; /* is given a timeout event to disconnect it; its owner then frees it */
    struct event *deadline;
    TAILQ_ENTRY(admin_client) in_listener;
};

/* A zeroed listener is closed. */
struct admin_listener {
    struct daemon *daemon;
    struct port port;
    struct evconnlistener *acceptor;
    struct evhttp *http; /* if set, it owns the acceptor and the clients' streams */
    bool takes_orders;   /* its clients may change state */
    TAILQ_HEAD(, admin_client) clients;
    unsigned client_count;
};

/* Logs why, if it fails. `mode` is a Unix socket's permissions, or 0. */
MUST_CHECK bool admin_listener_open(struct admin_listener *listener, struct daemon *daemon,
                                    const struct address *address, uint32_t mode);
void admin_listener_close(struct admin_listener *listener);

struct admin_client *admin_client_add(struct admin_listener *listener, struct bufferevent *stream);
/* For when the stream is being freed. */
void admin_client_remove(struct admin_client *client);

/* Moves the bytes to the end of `output`, without copying them. */
void admin_send(struct evbuffer *output, struct buffer *bytes);
