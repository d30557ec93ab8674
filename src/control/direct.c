#include "control/direct.h"

#include "base/number.h"
#include "base/socket.h"

#include <errno.h>
#include <event2/http.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10, BUSY_WAIT_MS = 100, BUSY_TRIES = 50 };

static bool fail_with(struct direct *direct, struct slice why)
{
    if (!direct->error[0])
        snprintf(direct->error, sizeof direct->error, "%.*s", (int)MIN(why.length, sizeof direct->error - 1),
                 why.data);
    return false;
}

static bool fail(struct direct *direct, const char *why)
{
    return fail_with(direct, slice_of(why));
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

bool direct_show_pass(struct direct *direct, const struct pass *pass, const char *host)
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

/* The lines of a listing end in a bare LF, and the others in CR LF. */
static bool next_line(struct direct *direct, struct slice *line)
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

/* A server has one crawler, which its own housekeeping also uses. */
static bool start_listing(struct direct *direct, struct slice *first_line)
{
    for (int tries = 1;; tries++) {
        buffer_append(&direct->output, SLICE("lru_crawler metadump hash\r\n"));
        if (!next_line(direct, first_line))
            return false;
        if (!slice_starts_with(*first_line, SLICE("BUSY")) || tries == BUSY_TRIES)
            return true;
        poll(&(struct pollfd){direct->cancel, POLLIN, 0}, 1, BUSY_WAIT_MS);
    }
}

static bool visit_line(struct slice line, direct_visitor *visit, void *context)
{
    char encoded[REPLY_LINE_MAX];
    struct slice word = slice_skip(slice_take_word(&line), strlen("key="));
    word.length = MIN(word.length, sizeof encoded - 1);
    *slice_write(encoded, word) = '\0';
    size_t length = 0;
    char *key = evhttp_uridecode(encoded, 0, &length);
    bool wants_more = length == 0 || length > KEY_MAX || visit(context, (struct slice){key, length});
    free(key);
    return wants_more;
}

bool direct_list_keys(struct direct *direct, direct_visitor *visit, void *context)
{
    struct slice line;
    for (bool more = start_listing(direct, &line); more; more = next_line(direct, &line)) {
        if (!slice_starts_with(line, SLICE("key=")))
            return slice_equals(line, SLICE("END")) ||
                   fail_with(direct, line.length ? line : SLICE("no listing"));
        if (!visit_line(line, visit, context))
            return true;
    }
    return false;
}
