/* Logging in, as to a memcached started with -Y: a `set` of any key whose value is "USER PASSWORD".
 * Binary clients use SASL's PLAIN mechanism instead. Either becomes a COMMAND_LOGIN, whose key is the
 * user and whose value is the password; both are empty if the attempt is malformed. */
#pragma once

#include "base/buffer.h"
#include "protocol/request.h"

#define LOGIN_MECHANISM SLICE("PLAIN")

#define LOGIN_ACCEPTED SLICE("STORED\r\n")
#define LOGIN_REJECTED SLICE("CLIENT_ERROR authentication failure\r\n")
#define LOGIN_MISSING SLICE("CLIENT_ERROR unauthenticated\r\n")
#define LOGIN_UNWANTED SLICE("ERROR\r\n")

/* The longest line, and the longest value, that a client may send before it has logged in. */
enum { LOGIN_MAX = 1024 };

/* As line_parse(), for a client that has yet to log in. */
int64_t login_parse_line(struct request *request, struct slice line);
/* Finishes such a request once it has its value. */
void login_parse_value(struct request *request);

void login_parse_sasl(struct request *request, struct slice mechanism, struct slice message);

/* Writes the command that logs in to a server, which answers LOGIN_ACCEPTED or something else. */
void login_write(struct buffer *out, struct slice user, struct slice password);
