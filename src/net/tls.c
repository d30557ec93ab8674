#include "net/tls.h"

#include "base/memory.h"
#include "net/socket.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { RECORD_MAX = SSL3_RT_MAX_PLAIN_LENGTH };

struct tls {
    SSL *ssl;
    int socket;
    size_t allowance; /* how much more OpenSSL may take from the socket in the present call */
    bool ended;       /* the peer will send no more */
    size_t half_sent; /* the length of a record that the socket has not taken all of, or 0 */
    bool mid_piece;   /* the last record ended short of what was offered */
    bool is_sealing;
    struct buffer sealed; /* a record that has yet to be sent, and whatever OpenSSL has written since */
    size_t sealed_length; /* of what is in that record */
    int error;
    const char *problem;
};

void tls_fail(struct tls *tls, int error, const char *problem)
{
    if (tls->error == 0) {
        tls->error = error;
        tls->problem = problem;
    }
}

/* OpenSSL's own socket BIO would raise SIGPIPE, and read until it is refused: one more call each time. */
static BIO_METHOD *socket_method;

static int bio_outcome(BIO *bio, ssize_t count, int direction)
{
    BIO_clear_retry_flags(bio);
    if (count > 0)
        return (int)count;
    if (count == 0 || errno == EAGAIN || errno == EINTR)
        BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
    else
        tls_fail(BIO_get_data(bio), errno, NULL);
    return -1;
}

/* OpenSSL is not told of a bare end of the stream, after which it would refuse to send the last answers.
 * Cutting a stream short forges nothing here, since every message says how long it is. */
static int bio_read(BIO *bio, char *place, int room)
{
    struct tls *tls = BIO_get_data(bio);
    if (tls->allowance == 0)
        return bio_outcome(bio, 0, BIO_FLAGS_READ);
    ssize_t count = recv(tls->socket, place, (size_t)room, 0);
    tls->ended |= count == 0;
    tls->allowance = count == room ? tls->allowance - MIN(tls->allowance, (size_t)room) : 0;
    return bio_outcome(bio, count, BIO_FLAGS_READ);
}

static int bio_write(BIO *bio, const char *bytes, int length)
{
    struct tls *tls = BIO_get_data(bio);
    if (tls->is_sealing || tls->sealed_length > 0) {
        buffer_append(&tls->sealed, (struct slice){bytes, (size_t)length});
        return length;
    }
    return bio_outcome(bio, send(tls->socket, bytes, (size_t)length, MSG_NOSIGNAL), BIO_FLAGS_WRITE);
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void make_socket_method(void)
{
    socket_method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "mcring socket");
    INVARIANT(socket_method && BIO_meth_set_read(socket_method, bio_read) &&
              BIO_meth_set_write(socket_method, bio_write) && BIO_meth_set_ctrl(socket_method, bio_control));
}

static struct tls *create(SSL_CTX *context, int socket)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_socket_method);
    struct tls *tls = memory_allocate(sizeof *tls);
    *tls = (struct tls){.ssl = SSL_new(context), .socket = socket};
    BIO *bio = BIO_new(socket_method);
    INVARIANT(tls->ssl && bio);
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    SSL_set_read_ahead(tls->ssl, 1);
    SSL_set_mode(tls->ssl, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_set_options(tls->ssl, SSL_OP_NO_RENEGOTIATION); /* so reading never has to write, nor writing read */
    return tls;
}

struct tls *tls_accept(SSL_CTX *context, int socket)
{
    struct tls *tls = create(context, socket);
    SSL_set_accept_state(tls->ssl);
    return tls;
}

struct tls *tls_connect(SSL_CTX *context, int socket, const char *name)
{
    struct tls *tls = create(context, socket);
    SSL_set_connect_state(tls->ssl);
    SSL_set_hostflags(tls->ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls->ssl), name))
        return tls;
    /* Certificates and SNI leave out the dot that marks a name as absolute. */
    size_t length = strlen(name);
    char *host = memory_format("%.*s", (int)(length - (length > 0 && name[length - 1] == '.')), name);
    if (!host[0] || !SSL_set1_host(tls->ssl, host) || !SSL_set_tlsext_host_name(tls->ssl, host))
        tls_fail(tls, EPROTO, "its name cannot be that of a certificate");
    free(host);
    return tls;
}

/* The alert would first complete a record that is half sent, and that its owner counts as unsent. */
void tls_say_goodbye(struct tls *tls)
{
    if (tls->error == 0 && tls->half_sent == 0 && tls->sealed_length == 0 && SSL_is_init_finished(tls->ssl))
        SSL_shutdown(tls->ssl);
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    buffer_free(&tls->sealed);
    free(tls);
}

static const char *describe_failure(const struct tls *tls)
{
    unsigned long error = ERR_peek_error();
    const char *reason = ERR_GET_REASON(error) == SSL_R_CERTIFICATE_VERIFY_FAILED
                             ? X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl))
                             : ERR_reason_error_string(error);
    return reason ? reason : "unknown error";
}

/* Looking is far cheaper than clearing. */
static void clear_errors(void)
{
    if (ERR_peek_error() != 0)
        ERR_clear_error();
}

/* Judges a call that did not succeed. The thread's error queue must have been empty before that call. */
static enum tls_progress judge(struct tls *tls, int result)
{
    switch (SSL_get_error(tls->ssl, result)) {
    case SSL_ERROR_WANT_WRITE:
        return TLS_WANTS_WRITE;
    case SSL_ERROR_WANT_READ:
        return TLS_WANTS_READ;
    case SSL_ERROR_ZERO_RETURN:
        tls->ended = true;
        return TLS_WANTS_READ;
    default:
        tls_fail(tls, EPROTO, describe_failure(tls));
        return TLS_FAILED;
    }
}

enum tls_progress tls_shake_hands(struct tls *tls)
{
    if (tls->error != 0)
        return TLS_FAILED;
    clear_errors();
    tls->allowance = RECORD_MAX;
    int result = SSL_do_handshake(tls->ssl);
    enum tls_progress progress = result == 1 ? TLS_DONE : judge(tls, result);
    if (progress == TLS_WANTS_READ && tls->ended)
        tls_fail(tls, EPROTO, "it closed the connection during the handshake");
    return tls->error != 0 ? TLS_FAILED : progress;
}

static ssize_t nothing_moved(const struct tls *tls)
{
    errno = tls->error != 0 ? tls->error : EAGAIN;
    return -1;
}

ssize_t tls_receive(struct tls *tls, struct buffer *into, size_t room)
{
    size_t total = 0;
    clear_errors();
    tls->allowance = room;
    while (tls->error == 0 && (tls->allowance > 0 || SSL_has_pending(tls->ssl))) {
        char *place = buffer_reserve(into, RECORD_MAX);
        int count = SSL_read(tls->ssl, place, RECORD_MAX);
        if (count <= 0) {
            judge(tls, count);
            break;
        }
        buffer_commit(into, place + count);
        total += (size_t)count;
    }
    if (total == 0)
        return tls->ended && tls->error == 0 ? 0 : nothing_moved(tls);
    if (tls->ended || tls->error != 0) /* this leaves the socket readable, so the next call will report it */
        shutdown(tls->socket, SHUT_RD);
    return (ssize_t)total;
}

/* memcached 1.6.18 may take only part of a record that starts within a command, and then waits on its
 * socket while the rest lies in its OpenSSL. Ending with a record of one byte keeps that socket readable
 * until all before it has been taken. */
static size_t next_record_length(const struct tls *tls, size_t left)
{
    if (tls->half_sent > 0) /* a longer retry would run on into another record */
        return tls->half_sent;
    bool saves_a_byte = tls->mid_piece && left > 1 && !SSL_is_server(tls->ssl);
    return MIN(left - saves_a_byte, RECORD_MAX);
}

struct buffer *tls_seal(struct tls *tls, struct slice bytes)
{
    if (bytes.length > RECORD_MAX || tls->half_sent > 0 || tls->sealed_length > 0 || tls->mid_piece ||
        tls->error != 0)
        return NULL;
    clear_errors();
    tls->is_sealing = true;
    int result = SSL_write(tls->ssl, bytes.data, (int)bytes.length);
    tls->is_sealing = false;
    if (result <= 0) {
        tls_fail(tls, EPROTO, describe_failure(tls));
        return NULL;
    }
    tls->sealed_length = bytes.length;
    return &tls->sealed;
}

size_t tls_take_sent(struct tls *tls)
{
    if (buffer_length(&tls->sealed) > 0)
        return 0;
    size_t length = tls->sealed_length;
    buffer_free(&tls->sealed);
    tls->sealed_length = 0;
    return length;
}

static size_t send_sealed(struct tls *tls)
{
    ssize_t count = socket_send(tls->socket, buffer_bytes(&tls->sealed));
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        tls_fail(tls, errno, NULL);
    buffer_consume(&tls->sealed, (size_t)MAX(count, 0));
    return tls_take_sent(tls);
}

/* Each write is of one record, so that it succeeds or fails as a whole. Returns how much went. */
static size_t send_piece(struct tls *tls, struct slice piece)
{
    INVARIANT(tls->sealed_length <= piece.length);
    size_t sent = tls->sealed_length > 0 ? send_sealed(tls) : 0;
    while (sent < piece.length && tls->error == 0 && tls->sealed_length == 0) {
        size_t length = next_record_length(tls, piece.length - sent);
        INVARIANT(length <= piece.length - sent);
        int result = SSL_write(tls->ssl, piece.data + sent, (int)length);
        tls->half_sent = result > 0 ? 0 : length;
        if (result <= 0) {
            if (judge(tls, result) != TLS_WANTS_WRITE)
                tls_fail(tls, EPIPE, NULL);
            break;
        }
        sent += length;
        tls->mid_piece = sent < piece.length;
    }
    return sent;
}

ssize_t tls_send(struct tls *tls, const struct slice *pieces, size_t count)
{
    size_t total = 0;
    clear_errors();
    for (size_t i = 0; i < count; i++) {
        size_t sent = send_piece(tls, pieces[i]);
        total += sent;
        if (sent < pieces[i].length)
            break;
    }
    return total > 0 ? (ssize_t)total : nothing_moved(tls);
}

int tls_error(const struct tls *tls)
{
    return tls->error;
}

const char *tls_problem(const struct tls *tls)
{
    return tls->problem;
}
