#include "ctl/remote.h"

#include "base/buffer.h"
#include "ctl/console.h"

#include <curl/curl.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/un.h>

enum { PATIENCE_SECONDS = 15 };

static const char *socket_path(const struct arguments *arguments)
{
    const char *flag = arguments_text(arguments, "control-socket"),
               *variable = getenv("MCRING_CONTROL_SOCKET");
    return flag ? flag : variable && variable[0] ? variable : REMOTE_DEFAULT_SOCKET;
}

static struct buffer make_url(CURL *curl, const char *route, const char *const *parameters)
{
    struct buffer url = {0};
    buffer_format(&url, "http://localhost/api/v1/%s?", route);
    for (; parameters && parameters[0]; parameters += 2) {
        if (!parameters[1])
            continue;
        char *value = curl_easy_escape(curl, parameters[1], 0);
        INVARIANT(value);
        buffer_format(&url, "%s=%s&", parameters[0], value);
        curl_free(value);
    }
    buffer_append(&url, (struct slice){"", 1});
    return url;
}

static size_t on_body(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, (struct slice){data, size * count});
    return size * count;
}

static _Noreturn void fail(CURL *curl, CURLcode code, const char *path)
{
    long error = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error);
    if (code == CURLE_COULDNT_CONNECT)
        console_fail("cannot reach mcring at %s: %s (%s)", path,
                     error ? strerror((int)error) : curl_easy_strerror(code),
                     error == EACCES ? "the socket is for the daemon's user and group"
                                     : "is it running, with this --control-socket?");
    console_fail("no usable answer from %s: %s (is it mcring's control socket?)", path,
                 curl_easy_strerror(code));
}

/* A request goes to this socket or nowhere: no proxy from the environment is used, and no redirect followed.
 */
static struct buffer exchange(const char *path, const char *method, const char *route,
                              const char *const *parameters)
{
    if (!path[0] || strlen(path) >= sizeof((struct sockaddr_un){0}).sun_path)
        console_fail("cannot reach mcring at \"%s\": the path is %s", path,
                     path[0] ? "too long for a socket" : "empty");
    CURL *curl = curl_easy_init();
    INVARIANT(curl);
    struct buffer url = make_url(curl, route, parameters), body = {0};
    if (curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, path) != CURLE_OK ||
        curl_easy_setopt(curl, CURLOPT_PROXY, "") != CURLE_OK)
        console_fail("cannot reach mcring at %s: libcurl cannot use a Unix socket", path);
    curl_easy_setopt(curl, CURLOPT_URL, buffer_bytes(&url).data);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)PATIENCE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    if (strcmp(method, "POST") == 0)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, "");
    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK)
        fail(curl, code, path);
    curl_easy_cleanup(curl);
    buffer_free(&url);
    return body;
}

json_t *remote_ask(const struct arguments *arguments, const char *method, const char *route,
                   const char *const *parameters)
{
    const char *path = socket_path(arguments);
    struct buffer body = exchange(path, method, route, parameters);
    json_t *document = json_loadb(buffer_bytes(&body).data, buffer_length(&body), 0, NULL);
    buffer_free(&body);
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

double remote_figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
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
