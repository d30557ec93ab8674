/* TLS on a non-blocking socket, which stays its owner's to close.
 *
 * Two things hold that let it stand in for a plain socket. No whole record is ever left unread inside, so
 * the socket's own readiness tells when to read. And a byte counts as sent when the last of its record
 * has gone, which is the first moment at which the peer can act on it. */
#pragma once

#include "base/buffer.h"

#include <openssl/types.h>

struct tls;

struct tls *tls_accept(SSL_CTX *context, int socket);
/* `name` is the host name or IP address that the certificate must be for. */
struct tls *tls_connect(SSL_CTX *context, int socket, const char *name);
/* Tells the peer that nothing more will come, if that can be done at once. */
void tls_say_goodbye(struct tls *tls);
void tls_free(struct tls *tls);

enum tls_progress { TLS_DONE, TLS_WANTS_READ, TLS_WANTS_WRITE, TLS_FAILED };

enum tls_progress tls_shake_hands(struct tls *tls);
/* Makes it fail, unless it has already. `problem` must last. */
void tls_fail(struct tls *tls, int error, const char *problem);

/* These are as recv() and send(), errno included, and are for after the handshake.
 * The first may append up to two records more than `room`. What the second did not take must be at the
 * front of what it is offered next. */
ssize_t tls_receive(struct tls *tls, struct buffer *into, size_t room);
ssize_t tls_send(struct tls *tls, const struct slice *pieces, size_t count);

/* For a caller that sends by itself. Makes a record of the bytes and returns it, or NULL if they need
 * tls_send(). The caller consumes what the socket takes, and then calls tls_take_sent(). That returns the
 * length of the bytes once the whole record has gone. Until then, they must be offered to tls_send(). */
struct buffer *tls_seal(struct tls *tls, struct slice bytes);
size_t tls_take_sent(struct tls *tls);

/* The errno that it failed with, which is EPROTO for a failure of TLS itself, or else 0. */
int tls_error(const struct tls *tls);
/* That failure in words, which last, or NULL if it was the socket's. */
const char *tls_problem(const struct tls *tls);
