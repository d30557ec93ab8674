/* A gate is one of the admin sockets, with the guests that have connected to it. No guest stays longer than
 * GUEST_SECONDS, and one too many sends the oldest away, so stuck peers can neither use up the process's
 * descriptors and memory nor keep a health check out. Only the control thread touches it. */
#pragma once

#include "daemon/daemon.h"
#include "daemon/port.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/queue.h>

enum { GUESTS_MAX = 64, GUEST_SECONDS = 10, GUEST_UNREAD_MAX = 32 << 10 };

struct guest {
    struct gate *gate;
    struct bufferevent *stream; /* is given a timeout event to send it away; its owner then frees it */
    struct event *deadline;
    TAILQ_ENTRY(guest) in_gate;
};

/* A zeroed gate is closed. */
struct gate {
    struct daemon *daemon;
    struct port port;
    struct evconnlistener *listener;
    struct evhttp *http; /* if set, it owns the listener and the guests' streams */
    bool takes_orders;   /* its guests may change state */
    TAILQ_HEAD(, guest) guests;
    unsigned guest_count;
};

/* Logs why, if it fails. `mode` is a Unix socket's permissions, or 0. */
MUST_CHECK bool gate_open(struct gate *gate, struct daemon *daemon, const struct address *address,
                          uint32_t mode);
void gate_close(struct gate *gate);

struct guest *guest_admit(struct gate *gate, struct bufferevent *stream);
/* For when the stream is being freed. */
void guest_forget(struct guest *guest);

/* Moves the bytes to the end of `output`, without copying them. */
void gate_hand_over(struct evbuffer *output, struct buffer *bytes);
