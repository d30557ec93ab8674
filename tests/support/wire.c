#include "support/wire.h"

#include "support/scratch.h"
#include "support/wait.h"

#include <errno.h>
#include <event2/util.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

enum { READ_SIZE = 16384, CONTEXT_BYTES = 40 };

union endpoint {
    struct sockaddr any;
    struct sockaddr_un local;
};

/* Opens a socket that suits the address. */
static int endpoint_open(const char *address, union endpoint *endpoint, int *length)
{
    *endpoint = (union endpoint){.local.sun_family = AF_UNIX};
    *length = sizeof *endpoint;
    if (address[0] == '/')
        snprintf(endpoint->local.sun_path, sizeof endpoint->local.sun_path, "%s", address);
    else
        ck_assert_msg(evutil_parse_sockaddr_port(address, &endpoint->any, length) == 0, "bad %s", address);
    int descriptor = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_msg(descriptor >= 0, "no socket for %s: %s", address, strerror(errno));
    return descriptor;
}

struct wire *wire_try_open(const char *address)
{
    union endpoint endpoint;
    int length, descriptor = endpoint_open(address, &endpoint, &length);
    if (connect(descriptor, &endpoint.any, (socklen_t)length) == 0)
        return wire_adopt(descriptor);
    close(descriptor);
    return NULL;
}

struct wire *wire_open(const char *address)
{
    struct wire *wire = wire_try_open(address);
    ck_assert_msg(wire, "cannot connect to %s: %s", address, strerror(errno));
    return wire;
}

int wire_listen(const char *address)
{
    union endpoint endpoint;
    int length, descriptor = endpoint_open(address, &endpoint, &length);
    evutil_make_listen_socket_reuseable(descriptor);
    ck_assert_msg(bind(descriptor, &endpoint.any, (socklen_t)length) == 0 &&
                      listen(descriptor, SOMAXCONN) == 0,
                  "cannot listen on %s: %s", address, strerror(errno));
    return descriptor;
}

static void close_at_end(void *wire)
{
    wire_close(wire);
}

struct wire *wire_adopt(int socket)
{
    struct wire *wire = scratch_zeroed(sizeof *wire);
    wire->socket = socket;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    scratch_defer(close_at_end, wire);
    return wire;
}

void wire_close(struct wire *wire)
{
    if (wire->socket >= 0)
        close(wire->socket);
    wire->socket = -1;
    buffer_free(&wire->input);
}

void wire_reset(struct wire *wire)
{
    setsockopt(wire->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    wire_close(wire);
}

void wire_half_close(struct wire *wire)
{
    ck_assert_int_eq(shutdown(wire->socket, SHUT_WR), 0);
}

static int await(struct wire *wire, short events, uint64_t patience)
{
    struct pollfd watch = {wire->socket, events, 0};
    poll(&watch, 1, (int)(patience / MILLISECOND));
    return watch.revents;
}

static bool read_some(struct wire *wire)
{
    char *room = buffer_reserve(&wire->input, READ_SIZE);
    ssize_t count = recv(wire->socket, room, wire->input.capacity - wire->input.end, MSG_DONTWAIT);
    if (count > 0)
        buffer_commit(&wire->input, room + count);
    else if (count == 0 || errno != EAGAIN)
        wire->ended = true;
    return count > 0;
}

bool wire_receive(struct wire *wire)
{
    return await(wire, POLLIN, PATIENCE) && read_some(wire);
}

bool wire_has_news(struct wire *wire)
{
    return read_some(wire) || wire->ended || buffer_length(&wire->input) > 0;
}

size_t wire_offer(struct wire *wire, struct slice bytes)
{
    ssize_t count = send(wire->socket, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN)
        wire->ended = true;
    return (size_t)MAX(count, 0);
}

void wire_send_bytes(struct wire *wire, struct slice bytes)
{
    while ((bytes = slice_skip(bytes, wire_offer(wire, bytes))).length > 0) {
        ck_assert_msg(!wire->ended, "the peer closed before it took \"%s\"", text_shown(bytes));
        ck_assert_msg(await(wire, POLLIN | POLLOUT, PATIENCE), "the peer never took \"%s\"",
                      text_shown(bytes));
        read_some(wire);
    }
}

void wire_send(struct wire *wire, const char *format, ...)
{
    FORMATTED(bytes, format);
    wire_send_bytes(wire, slice_of(bytes));
}

static const char *describe_input(struct wire *wire, size_t from)
{
    struct slice rest = slice_skip(buffer_bytes(&wire->input), from);
    return text("got \"%s\"%s", text_shown(rest), wire->ended ? " and the connection closed" : "");
}

static char *take(struct wire *wire, size_t count)
{
    while (buffer_length(&wire->input) < count)
        ck_assert_msg(wire_receive(wire), "expected %zu bytes, %s", count, describe_input(wire, 0));
    char *taken = text_of((struct slice){buffer_bytes(&wire->input).data, count});
    buffer_consume(&wire->input, count);
    return taken;
}

char *wire_until(struct wire *wire, const char *ending)
{
    for (size_t searched = 0, length = strlen(ending);;) {
        struct slice input = buffer_bytes(&wire->input);
        const char *found = memmem(input.data + searched, input.length - searched, ending, length);
        if (found)
            return take(wire, (size_t)(found - input.data) + length);
        searched = input.length - MIN(input.length, length);
        ck_assert_msg(wire_receive(wire), "expected \"%s\" to come, %s", text_shown(slice_of(ending)),
                      describe_input(wire, 0));
    }
}

char *wire_line(struct wire *wire)
{
    char *line = wire_until(wire, "\r\n");
    char *ending = strstr(line, "\r\n");
    ck_assert_msg(ending, "a NUL follows \"%s\"", text_shown(slice_of(line)));
    *ending = '\0';
    return line;
}

const char *wire_mismatch(struct wire *wire, struct slice expected)
{
    size_t same = 0, comparable = 0;
    do {
        struct slice input = buffer_bytes(&wire->input);
        comparable = MIN(input.length, expected.length);
        if (memcmp(input.data + same, expected.data + same, comparable - same) == 0)
            same = comparable;
        while (same < comparable && input.data[same] == expected.data[same])
            same++;
        if (same == expected.length) {
            buffer_consume(&wire->input, same);
            return NULL;
        }
    } while (same == comparable && wire_receive(wire));
    size_t from = same - MIN(same, CONTEXT_BYTES);
    return text("from byte %zu, expected \"%s\", %s", from, text_shown(slice_skip(expected, from)),
                describe_input(wire, from));
}

const char *wire_prefix_mismatch(struct wire *wire, const char *prefix)
{
    struct slice line = slice_of(wire_line(wire));
    if (slice_starts_with(line, slice_of(prefix)))
        return NULL;
    return text("expected \"%s...\", got \"%s\"", prefix, text_shown(line));
}

const char *wire_end_mismatch(struct wire *wire)
{
    if (buffer_length(&wire->input) == 0 && !wire_receive(wire) && wire->ended)
        return NULL;
    return text("expected the connection to close, %s", describe_input(wire, 0));
}

const char *wire_answer_mismatch(struct wire *wire, const char *request, const char *reply)
{
    wire_send_bytes(wire, slice_of(request));
    return wire_mismatch(wire, slice_of(reply));
}

char *set_command(const char *key, const char *value)
{
    return text("set %s 0 0 %zu\r\n%s\r\n", key, strlen(value), value);
}

char *value_reply(const char *key, const char *value)
{
    return text("VALUE %s 0 %zu\r\n%s\r\n", key, strlen(value), value);
}

char *wire_get(struct wire *wire, const char *key)
{
    wire_send(wire, "get %s\r\n", key);
    const char *line = wire_line(wire);
    if (strcmp(line, "END") == 0)
        return NULL;
    ck_assert_msg(slice_starts_with(slice_of(line), slice_of(text("VALUE %s ", key))), "get %s: %s", key,
                  line);
    char *value = take(wire, strtoul(strrchr(line, ' '), NULL, 10));
    wire_expect(wire, "\r\nEND\r\n");
    return value;
}

uint64_t wire_stat(struct wire *wire, const char *name)
{
    wire_send(wire, "stats\r\n");
    const char *label = text("STAT %s ", name), *line = strstr(wire_until(wire, "END\r\n"), label);
    ck_assert_msg(line, "stats has no %s", name);
    return strtoull(line + strlen(label), NULL, 10);
}
