/* A blocking connection straight to one server, for threads that may wait: upkeep, and mcringctl.
 * After any failure `error` says why, and every later call fails too. */
#pragma once

#include "base/address.h"
#include "base/tls.h"
#include "config/secrets.h"
#include "protocol/reply.h"
#include "protocol/request.h"

struct direct {
    int socket;
    struct tls *tls;
    int timeout; /* in milliseconds, for each wait */
    int cancel;  /* a descriptor that ends any wait by being readable, or -1 */
    struct buffer input, output;
    size_t taken;     /* the last reply, which stays in the input until the next call */
    uint32_t version; /* the server's: 0 until direct_greet(), UINT32_MAX if it gives a name instead */
    char error[128];
};

/* direct_close() must follow, even if this fails. */
MUST_CHECK bool direct_open(struct direct *direct, const struct endpoint *endpoint, int timeout, int cancel);
/* Straight after that: starts TLS and logs in, if there is a pass that calls for them, and asks the server's
 * version. `host` is the server's. */
MUST_CHECK bool direct_greet(struct direct *direct, const struct pass *pass, const char *host);
void direct_close(struct direct *direct);
/* Closes all but the socket, which it hands over. */
int direct_detach(struct direct *direct);

static inline bool direct_knows(const struct direct *direct, enum command command)
{
    return direct->version >= commands[command].since;
}

/* These only queue. What is queued is sent while a reply is awaited, so any amount may be.
 * A server runs the value of a command that it does not know as commands. So such a command is never
 * sent, and fails the connection. */
void direct_queue(struct direct *direct, const struct request *request);
void direct_queue_command(struct direct *direct, enum command command);

/* The reply's slices last until the next call. */
MUST_CHECK bool direct_reply(struct direct *direct, struct reply *reply);
/* One number from `stats`. */
MUST_CHECK bool direct_stat(struct direct *direct, const char *name, uint64_t *value);

/* For answers that are not replies, such as listings: the next line, without its LF or CR LF. */
MUST_CHECK bool direct_line(struct direct *direct, struct slice *line);
/* Sends what is queued, and says whether nothing comes for this long. That is no failure. */
bool direct_is_silent(struct direct *direct, int milliseconds);
/* Sleeps, unless `cancel` is readable. */
void direct_pause(const struct direct *direct, int milliseconds);
/* Fails the connection, unless it has failed already, and returns false. */
bool direct_fail(struct direct *direct, struct slice why);
