#include "net/blocking.h"

#include "base/number.h"
#include "net/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10 };

bool blocking_fail(struct blocking *connection, struct slice why)
{
    if (!connection->error[0])
        snprintf(connection->error, sizeof connection->error, "%.*s",
                 (int)MIN(why.length, sizeof connection->error - 1), why.data);
    return false;
}

static bool fail(struct blocking *connection, const char *why)
{
    return blocking_fail(connection, slice_of(why));
}

/* Returns the events that the socket is ready for, or 0 on failure. */
static int await(struct blocking *connection, short events)
{
    struct pollfd watched[] = {{connection->socket, events, 0}, {connection->cancel, POLLIN, 0}};
    int count;
    while ((count = poll(watched, COUNT_OF(watched), connection->timeout)) < 0 && errno == EINTR)
        continue;
    if (count <= 0 || watched[1].revents)
        return fail(connection, count > 0 ? "the proxy is stopping" : "it did not answer in time");
    return watched[0].revents;
}

bool blocking_open(struct blocking *connection, const struct endpoint *endpoint, int timeout, int cancel)
{
    *connection = (struct blocking){.socket = socket_connect(endpoint), .timeout = timeout, .cancel = cancel};
    if (connection->socket < 0)
        return fail(connection, strerror(errno));
    if (!await(connection, POLLOUT))
        return false;
    int error = socket_error(connection->socket);
    return error == 0 || fail(connection, strerror(error));
}

static bool fail_by_errno(struct blocking *connection, int error)
{
    const char *problem = connection->tls ? tls_problem(connection->tls) : NULL;
    if (problem && !connection->error[0])
        snprintf(connection->error, sizeof connection->error, "TLS failed: %s", problem);
    return fail(connection, strerror(error));
}

static bool shake_hands(struct blocking *connection)
{
    for (enum tls_progress progress; (progress = tls_shake_hands(connection->tls)) != TLS_DONE;) {
        if (progress == TLS_FAILED)
            return fail_by_errno(connection, tls_error(connection->tls));
        if (!await(connection, progress == TLS_WANTS_READ ? POLLIN : POLLOUT))
            return false;
    }
    return true;
}

static bool show_pass(struct blocking *connection, const struct server_login *login, const char *host)
{
    struct reply reply;
    if (login->tls)
        connection->tls = tls_connect(login->tls, connection->socket, server_login_tls_name(login, host));
    if (login->tls && !shake_hands(connection))
        return false;
    if (buffer_length(&login->command) == 0)
        return true;
    buffer_append(&connection->output, buffer_bytes(&login->command));
    return blocking_reply(connection, &reply) &&
           (reply.code == REPLY_STORED || fail(connection, "it refused the login"));
}

/* The server is asked on this very connection, since it may have been replaced since its last probe. */
static bool ask_version(struct blocking *connection)
{
    struct reply reply;
    blocking_queue_version(connection);
    if (!blocking_reply(connection, &reply))
        return false;
    if (reply.code != REPLY_VERSION)
        return reply_is_error(&reply)
                   ? blocking_fail(connection, slice_between(reply.bytes.data, slice_end(reply.arguments)))
                   : fail(connection, "it did not tell its version");
    uint32_t version = reply_version(&reply);
    connection->version = version > 0 ? version : UINT32_MAX;
    return true;
}

bool blocking_greet(struct blocking *connection, const struct server_login *login, const char *host)
{
    return (!login || show_pass(connection, login, host)) && ask_version(connection);
}

void blocking_close(struct blocking *connection)
{
    if (connection->tls)
        tls_say_goodbye(connection->tls);
    tls_free(connection->tls);
    connection->tls = NULL;
    if (connection->socket >= 0)
        close(connection->socket);
    connection->socket = -1;
    buffer_free(&connection->input);
    buffer_free(&connection->output);
}

void blocking_queue_version(struct blocking *connection)
{
    buffer_append(&connection->output, SLICE("version\r\n"));
}

/* Waits until it can send or receive something, and does. */
static bool exchange(struct blocking *connection)
{
    struct slice output = buffer_bytes(&connection->output);
    int ready = await(connection, output.length > 0 ? POLLIN | POLLOUT : POLLIN);
    ssize_t count = 0;
    if (ready & POLLOUT) {
        count =
            connection->tls ? tls_send(connection->tls, &output, 1) : socket_send(connection->socket, output);
        buffer_consume(&connection->output, (size_t)MAX(count, 0));
    }
    if (ready & ~POLLOUT) {
        count = connection->tls ? tls_receive(connection->tls, &connection->input, READ_SIZE)
                                : socket_receive(connection->socket, &connection->input, READ_SIZE);
        if (count == 0)
            return fail(connection, "it closed the connection");
    }
    return ready != 0 && (count >= 0 || errno == EAGAIN || fail_by_errno(connection, errno));
}

static void drop_taken(struct blocking *connection)
{
    buffer_consume(&connection->input, connection->taken);
    connection->taken = 0;
}

bool blocking_reply(struct blocking *connection, struct reply *reply)
{
    drop_taken(connection);
    while (!connection->error[0]) {
        enum reply_status status = reply_read(buffer_bytes(&connection->input), reply);
        if (status == REPLY_MALFORMED)
            return fail(connection, "its reply is malformed");
        if (status == REPLY_WHOLE) {
            connection->taken = reply->bytes.length;
            return true;
        }
        exchange(connection);
    }
    return false;
}

bool blocking_line(struct blocking *connection, struct slice *line)
{
    drop_taken(connection);
    while (!connection->error[0]) {
        struct slice input = buffer_bytes(&connection->input);
        const char *newline = memchr(input.data, '\n', input.length);
        if (newline) {
            connection->taken = (size_t)(newline + 1 - input.data);
            *line = slice_between(input.data, newline - (newline > input.data && newline[-1] == '\r'));
            return true;
        }
        if (input.length > REPLY_LINE_MAX)
            return fail(connection, "its reply is malformed");
        exchange(connection);
    }
    return false;
}

bool blocking_is_silent(struct blocking *connection, int milliseconds)
{
    drop_taken(connection);
    while (!connection->error[0] && buffer_length(&connection->output) > 0)
        exchange(connection);
    struct pollfd watched[] = {{connection->socket, POLLIN, 0}, {connection->cancel, POLLIN, 0}};
    return !connection->error[0] && buffer_length(&connection->input) == 0 &&
           poll(watched, COUNT_OF(watched), milliseconds) <= 0;
}

void blocking_pause(const struct blocking *connection, int milliseconds)
{
    poll(&(struct pollfd){connection->cancel, POLLIN, 0}, 1, milliseconds);
}
