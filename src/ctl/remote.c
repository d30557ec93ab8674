#include "ctl/remote.h"

#include "base/buffer.h"
#include "ctl/console.h"

#include <errno.h>
#include <event2/http.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 15, READ_SIZE = 64 << 10 };

static const char *socket_path(const struct arguments *arguments)
{
    const char *flag = arguments_text(arguments, "control-socket"),
               *variable = getenv("MCRING_CONTROL_SOCKET");
    return flag ? flag : variable && variable[0] ? variable : REMOTE_DEFAULT_SOCKET;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        console_fail("cannot reach mcring at %s: the path is too long for a socket", path);
    slice_write(address.sun_path, slice_of(path));
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    int stream = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream >= 0 && setsockopt(stream, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 &&
        setsockopt(stream, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(stream, (struct sockaddr *)&address, sizeof address) == 0)
        return stream;
    console_fail("cannot reach mcring at %s: %s (%s)", path, strerror(errno),
                 errno == EACCES ? "the socket is for the daemon's user and group"
                                 : "is it running, with this --control-socket?");
}

static void write_request(struct buffer *request, const char *method, const char *route,
                          const char *const *parameters)
{
    buffer_format(request, "%s /api/v1/%s?", method, route);
    for (; parameters && parameters[0]; parameters += 2) {
        char *value = parameters[1] ? evhttp_encode_uri(parameters[1]) : NULL;
        if (value)
            buffer_format(request, "%s=%s&", parameters[0], value);
        free(value);
    }
    buffer_append(request, SLICE(" HTTP/1.0\r\nContent-Length: 0\r\n\r\n"));
}

static struct buffer exchange(const char *path, struct slice request)
{
    int stream = connect_to(path);
    struct buffer reply = {0};
    ssize_t count = send(stream, request.data, request.length, MSG_NOSIGNAL);
    while (count > 0) {
        char *room = buffer_reserve(&reply, READ_SIZE);
        count = read(stream, room, READ_SIZE);
        buffer_commit(&reply, room + MAX(count, 0));
    }
    if (count < 0)
        console_fail("no answer from mcring at %s: %s", path, strerror(errno == EAGAIN ? ETIMEDOUT : errno));
    close(stream);
    return reply;
}

json_t *remote_ask(const struct arguments *arguments, const char *method, const char *route,
                   const char *const *parameters)
{
    const char *path = socket_path(arguments);
    struct buffer request = {0};
    write_request(&request, method, route, parameters);
    struct buffer reply = exchange(path, buffer_bytes(&request));
    struct slice bytes = buffer_bytes(&reply);
    const char *body = memmem(bytes.data, bytes.length, "\r\n\r\n", 4);
    json_t *document = body ? json_loadb(body, (size_t)(slice_end(bytes) - body), 0, NULL) : NULL;
    buffer_free(&request);
    buffer_free(&reply);
    if (!document)
        console_fail("no usable answer from %s: is it mcring's control socket?", path);
    if (json_object_get(document, "error"))
        console_fail("%s", remote_text(document, "error"));
    return document;
}

json_t *remote_status(const struct arguments *arguments)
{
    json_t *status = remote_ask(arguments, "GET", "status", NULL);
    remote_keep_pool(status, arguments_text(arguments, "pool"));
    return status;
}

void remote_keep_pool(json_t *document, const char *name)
{
    if (!name)
        return;
    char *shown = console_escape(slice_of(name));
    json_t *pool = remote_find(json_object_get(document, "pools"), shown, 0);
    free(shown);
    if (!pool)
        console_fail("there is no pool \"%s\"", name);
    json_object_set_new(document, "pools", json_pack("[O]", pool));
}

const char *remote_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double remote_metric(const json_t *subject, const char *key)
{
    json_t *metric = json_object_get(json_object_get(subject, "metrics"), key), *part;
    double total = json_number_value(metric);
    const char *label;
    json_object_foreach (metric, label, part)
        total += json_number_value(part);
    return total;
}

json_t *remote_find(const json_t *array, const char *name, size_t hint)
{
    for (size_t i = 0, count = json_array_size(array); i < count; i++) {
        json_t *element = json_array_get(array, (hint + i) % count);
        if (strcmp(remote_text(element, "name"), name) == 0)
            return element;
    }
    return NULL;
}
