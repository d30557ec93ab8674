/* A blocking connection straight to one server, for threads that may wait: listings, and mcringctl.
 * After any failure `error` says why, and every later call fails too. */
#pragma once

#include "base/address.h"
#include "config/secrets.h"
#include "net/tls.h"
#include "protocol/reply.h"

struct blocking {
    int socket;
    struct tls *tls;
    int timeout; /* in milliseconds, for each wait */
    int cancel;  /* a descriptor that ends any wait by being readable, or -1 */
    struct buffer input, output;
    size_t taken;     /* the last reply, which stays in the input until the next call */
    uint32_t version; /* the server's: 0 until blocking_greet(), UINT32_MAX if it gives a name instead */
    char error[128];
};

/* blocking_close() must follow, even if this fails. */
MUST_CHECK bool blocking_open(struct blocking *connection, const struct endpoint *endpoint, int timeout,
                              int cancel);
/* Straight after that: starts TLS and logs in, if there is a pass that calls for them, and asks the server's
 * version. `host` is the server's. */
MUST_CHECK bool blocking_greet(struct blocking *connection, const struct server_login *login,
                               const char *host);
void blocking_close(struct blocking *connection);

/* It waits to be sent until something is read. */
void blocking_queue_version(struct blocking *connection);

/* The reply's slices last until the next call. */
MUST_CHECK bool blocking_reply(struct blocking *connection, struct reply *reply);

/* For answers that are not replies, such as listings: the next line, without its LF or CR LF. */
MUST_CHECK bool blocking_line(struct blocking *connection, struct slice *line);
/* Sends what is queued, and says whether nothing comes for this long. That is no failure. */
bool blocking_is_silent(struct blocking *connection, int milliseconds);
/* Sleeps, unless `cancel` is readable. */
void blocking_pause(const struct blocking *connection, int milliseconds);
/* Fails the connection, unless it has failed already, and returns false. */
bool blocking_fail(struct blocking *connection, struct slice why);
