#include "control/direct.h"

#include "base/number.h"
#include "base/socket.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10 };

bool direct_fail(struct direct *direct, struct slice why)
{
    if (!direct->error[0])
        snprintf(direct->error, sizeof direct->error, "%.*s", (int)MIN(why.length, sizeof direct->error - 1),
                 why.data);
    return false;
}

static bool fail(struct direct *direct, const char *why)
{
    return direct_fail(direct, slice_of(why));
}

/* Returns the events that the socket is ready for, or 0 on failure. */
static int await(struct direct *direct, short events)
{
    struct pollfd watched[] = {{direct->socket, events, 0}, {direct->cancel, POLLIN, 0}};
    int count;
    while ((count = poll(watched, COUNT_OF(watched), direct->timeout)) < 0 && errno == EINTR)
        continue;
    if (count <= 0 || watched[1].revents)
        return fail(direct, count > 0 ? "the proxy is stopping" : "it did not answer in time");
    return watched[0].revents;
}

bool direct_open(struct direct *direct, const struct endpoint *endpoint, int timeout, int cancel)
{
    *direct = (struct direct){.socket = socket_connect(endpoint), .timeout = timeout, .cancel = cancel};
    if (direct->socket < 0)
        return fail(direct, strerror(errno));
    if (!await(direct, POLLOUT))
        return false;
    int error = socket_error(direct->socket);
    return error == 0 || fail(direct, strerror(error));
}

static bool fail_by_errno(struct direct *direct, int error)
{
    const char *problem = direct->tls ? tls_problem(direct->tls) : NULL;
    if (problem && !direct->error[0])
        snprintf(direct->error, sizeof direct->error, "TLS failed: %s", problem);
    return fail(direct, strerror(error));
}

static bool shake_hands(struct direct *direct)
{
    for (enum tls_progress progress; (progress = tls_shake_hands(direct->tls)) != TLS_DONE;) {
        if (progress == TLS_FAILED)
            return fail_by_errno(direct, tls_error(direct->tls));
        if (!await(direct, progress == TLS_WANTS_READ ? POLLIN : POLLOUT))
            return false;
    }
    return true;
}

static bool show_pass(struct direct *direct, const struct pass *pass, const char *host)
{
    struct reply reply;
    if (pass->tls)
        direct->tls = tls_connect(pass->tls, direct->socket, pass_tls_name(pass, host));
    if (pass->tls && !shake_hands(direct))
        return false;
    if (buffer_length(&pass->login) == 0)
        return true;
    buffer_append(&direct->output, buffer_bytes(&pass->login));
    return direct_reply(direct, &reply) &&
           (reply.code == REPLY_STORED || fail(direct, "it refused the login"));
}

/* The server is asked on this very connection, since it may have been replaced since its last probe. */
static bool ask_version(struct direct *direct)
{
    struct reply reply;
    direct_queue_command(direct, COMMAND_VERSION);
    if (!direct_reply(direct, &reply))
        return false;
    if (reply.code != REPLY_VERSION)
        return reply_is_error(&reply)
                   ? direct_fail(direct, slice_between(reply.bytes.data, slice_end(reply.arguments)))
                   : fail(direct, "it did not tell its version");
    uint32_t version = reply_version(&reply);
    direct->version = version > 0 ? version : UINT32_MAX;
    return true;
}

bool direct_greet(struct direct *direct, const struct pass *pass, const char *host)
{
    return (!pass || show_pass(direct, pass, host)) && ask_version(direct);
}

void direct_close(struct direct *direct)
{
    if (direct->tls)
        tls_say_goodbye(direct->tls);
    tls_free(direct->tls);
    direct->tls = NULL;
    if (direct->socket >= 0)
        close(direct->socket);
    direct->socket = -1;
    buffer_free(&direct->input);
    buffer_free(&direct->output);
}

int direct_detach(struct direct *direct)
{
    int socket = direct->socket;
    direct->socket = -1;
    direct_close(direct);
    return socket;
}

void direct_queue(struct direct *direct, const struct request *request)
{
    const struct command_traits *traits = &commands[request->form.command];
    if (!direct->error[0] && !direct_knows(direct, request->form.command))
        snprintf(direct->error, sizeof direct->error,
                 "it is too old for `%.*s`, which takes memcached %u.%u.%u", (int)traits->name.length,
                 traits->name.data, traits->since / 1000000, traits->since / 1000 % 1000,
                 traits->since % 1000);
    if (direct->error[0])
        return;
    char *out = buffer_reserve(&direct->output, REQUEST_LINE_MAX + request->value.length);
    buffer_commit(&direct->output, request_write(out, request));
}

void direct_queue_command(struct direct *direct, enum command command)
{
    struct request request;
    request_begin(&request, command, SLICE(""));
    direct_queue(direct, &request);
}

/* Waits until it can send or receive something, and does. */
static bool exchange(struct direct *direct)
{
    struct slice output = buffer_bytes(&direct->output);
    int ready = await(direct, output.length > 0 ? POLLIN | POLLOUT : POLLIN);
    ssize_t count = 0;
    if (ready & POLLOUT) {
        count = direct->tls ? tls_send(direct->tls, &output, 1) : socket_send(direct->socket, output);
        buffer_consume(&direct->output, (size_t)MAX(count, 0));
    }
    if (ready & ~POLLOUT) {
        count = direct->tls ? tls_receive(direct->tls, &direct->input, READ_SIZE)
                            : socket_receive(direct->socket, &direct->input, READ_SIZE);
        if (count == 0)
            return fail(direct, "it closed the connection");
    }
    return ready != 0 && (count >= 0 || errno == EAGAIN || fail_by_errno(direct, errno));
}

static void drop_taken(struct direct *direct)
{
    buffer_consume(&direct->input, direct->taken);
    direct->taken = 0;
}

bool direct_reply(struct direct *direct, struct reply *reply)
{
    drop_taken(direct);
    while (!direct->error[0]) {
        enum reply_status status = reply_read(buffer_bytes(&direct->input), reply);
        if (status == REPLY_MALFORMED)
            return fail(direct, "its reply is malformed");
        if (status == REPLY_WHOLE) {
            direct->taken = reply->bytes.length;
            return true;
        }
        exchange(direct);
    }
    return false;
}

bool direct_stat(struct direct *direct, const char *name, uint64_t *value)
{
    struct reply reply;
    direct_queue_command(direct, COMMAND_STATS);
    if (!direct_reply(direct, &reply))
        return false;
    for (struct slice found, text; reply_take_stat(&reply.bytes, &found, &text);)
        if (slice_equals(found, slice_of(name)))
            return number_parse(text, UINT64_MAX, value);
    return false;
}

bool direct_line(struct direct *direct, struct slice *line)
{
    drop_taken(direct);
    while (!direct->error[0]) {
        struct slice input = buffer_bytes(&direct->input);
        const char *newline = memchr(input.data, '\n', input.length);
        if (newline) {
            direct->taken = (size_t)(newline + 1 - input.data);
            *line = slice_between(input.data, newline - (newline > input.data && newline[-1] == '\r'));
            return true;
        }
        if (input.length > REPLY_LINE_MAX)
            return fail(direct, "its reply is malformed");
        exchange(direct);
    }
    return false;
}

bool direct_is_silent(struct direct *direct, int milliseconds)
{
    drop_taken(direct);
    while (!direct->error[0] && buffer_length(&direct->output) > 0)
        exchange(direct);
    struct pollfd watched[] = {{direct->socket, POLLIN, 0}, {direct->cancel, POLLIN, 0}};
    return !direct->error[0] && buffer_length(&direct->input) == 0 &&
           poll(watched, COUNT_OF(watched), milliseconds) <= 0;
}

void direct_pause(const struct direct *direct, int milliseconds)
{
    poll(&(struct pollfd){direct->cancel, POLLIN, 0}, 1, milliseconds);
}
