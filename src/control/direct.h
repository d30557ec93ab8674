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
    size_t taken; /* the last reply, which stays in the input until the next call */
    char error[128];
};

/* direct_close() must follow, even if this fails. */
MUST_CHECK bool direct_open(struct direct *direct, const struct endpoint *endpoint, int timeout, int cancel);
/* Straight after that: starts TLS and logs in, if the pass calls for them. `host` is the server's. */
MUST_CHECK bool direct_show_pass(struct direct *direct, const struct pass *pass, const char *host);
void direct_close(struct direct *direct);
/* Closes all but the socket, which it hands over. */
int direct_detach(struct direct *direct);

/* These only queue. What is queued is sent while a reply is awaited, so any amount may be. */
void direct_queue(struct direct *direct, const struct request *request);
void direct_queue_command(struct direct *direct, enum command command);

/* The reply's slices last until the next call. */
MUST_CHECK bool direct_reply(struct direct *direct, struct reply *reply);
/* One number from `stats`. */
MUST_CHECK bool direct_stat(struct direct *direct, const char *name, uint64_t *value);

/* Calls `visit` with each key that the server holds, until it returns false. The server stalls while the
 * listing waits to be read, so `visit` must be quick. A listing that is cut short ends the connection's
 * use, but is no failure. */
typedef bool direct_visitor(void *context, struct slice key);
MUST_CHECK bool direct_list_keys(struct direct *direct, direct_visitor *visit, void *context);
