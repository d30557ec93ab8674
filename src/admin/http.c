#include "admin/http.h"

#include "admin/writer.h"
#include "base/memory.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { HEADERS_MAX = 16 << 10, BODY_MAX = 1 << 10 };

static const char *const fixed_headers[][2] = {
    {"Connection", "close"},
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    {"Content-Security-Policy", "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                                "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
                                "frame-ancestors 'none'"},
};

void http_reply(struct evhttp_request *request, int status, const char *content_type, struct buffer *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", content_type);
    for (size_t i = 0; i < COUNT_OF(fixed_headers); i++)
        evhttp_add_header(headers, fixed_headers[i][0], fixed_headers[i][1]);
    if (strcmp(content_type, HTTP_JSON) == 0)
        buffer_append(body, SLICE("\n"));
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        buffer_free(body);
    else
        admin_send(evhttp_request_get_output_buffer(request), body);
    evhttp_send_reply(request, status, NULL, NULL);
}

void http_refuse(struct evhttp_request *request, int status, const char *format, ...)
{
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_text(&body, "error", message);
    write_close(&body, '}');
    http_reply(request, status, HTTP_JSON, &body);
}

/* evhttp_parse_query() would cut a key short at a NUL. */
struct parameter http_parameter(struct evhttp_request *request, const char *name)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    char *copy = memory_copy_string(query ? query : ""), *rest = copy;
    struct parameter parameter = {0};
    for (char *value; !parameter.data && (value = strsep(&rest, "&"));)
        if (strcmp(strsep(&value, "="), name) == 0)
            parameter.data = evhttp_uridecode(value ? value : "", true, &parameter.length);
    free(copy);
    return parameter;
}

bool http_names(struct parameter parameter, const char *name)
{
    struct slice given = {parameter.data, parameter.length}, raw = slice_of(name);
    char *shown = text_escape(memory_allocate(TEXT_ESCAPED_SIZE(raw.length)), raw);
    bool same = slice_equals(given, raw) || slice_equals(given, slice_of(shown));
    free(shown);
    return same;
}

static bool is_loopback(const char *host)
{
    struct in_addr ipv4;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &ipv4) == 1 && ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* A web site can point a name of its own at 127.0.0.1, and so have a visitor's browser read this port. */
static bool may_be_rebound(const struct admin_listener *listener, const char *host)
{
    struct in_addr ipv4;
    return is_loopback(listener->port.address.host) && host && host[0] != '[' &&
           inet_pton(AF_INET, host, &ipv4) != 1 && !is_loopback(host);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct admin_listener *listener = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const struct http_route *route = http_routes;
    while (route->path && (!path || strcmp(route->path, path) != 0))
        route++;
    bool orders = route->access == ACCESS_OPERATORS;
    int methods = orders ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD;
    if (!route->path) {
        http_refuse(request, HTTP_NOTFOUND, "there is no such route");
    } else if (orders && !listener->takes_orders) {
        http_refuse(request, HTTP_REFUSED, "this port is read-only: use mcringctl and --control-socket");
    } else if (!(evhttp_request_get_command(request) & methods)) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", orders ? "POST" : "GET, HEAD");
        http_refuse(request, HTTP_BADMETHOD, "this route takes %s", orders ? "POST" : "GET");
    } else if (route->access == ACCESS_READERS &&
               may_be_rebound(listener, evhttp_request_get_host(request))) {
        http_refuse(request, HTTP_REFUSED, "on loopback, the Host header must be localhost or an IP address");
    } else {
        route->answer(request, listener->daemon);
    }
}

static void on_closed(struct evhttp_connection *connection, void *client)
{
    (void)connection;
    admin_client_remove(client);
}

struct arrival {
    struct admin_listener *listener;
    struct bufferevent *stream;
};

/* libevent 2.1 shows a connection only with a whole request, or as its stream's callback argument. */
static void on_arrived(int unused, short events, void *context)
{
    struct arrival *arrival = context;
    void *connection;
    (void)unused, (void)events;
    bufferevent_getcb(arrival->stream, NULL, NULL, NULL, &connection);
    if (connection)
        evhttp_connection_set_closecb(connection, on_closed,
                                      admin_client_add(arrival->listener, arrival->stream));
    bufferevent_decref(arrival->stream);
    free(arrival);
}

/* The stream closes its own socket: libevent's HTTP would do so while the loop still watches it. */
static struct bufferevent *on_connection(struct event_base *base, void *listener)
{
    struct arrival *arrival = memory_allocate(sizeof *arrival);
    struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    INVARIANT(stream);
    bufferevent_incref(stream);
    *arrival = (struct arrival){listener, stream};
    event_base_once(base, -1, EV_TIMEOUT, on_arrived, arrival, NULL);
    return stream;
}

void http_serve(struct admin_listener *listener)
{
    listener->http = evhttp_new(listener->daemon->base);
    INVARIANT(listener->http && evhttp_bind_listener(listener->http, listener->acceptor));
    evhttp_set_max_headers_size(listener->http, HEADERS_MAX);
    evhttp_set_max_body_size(listener->http, BODY_MAX);
    evhttp_set_bevcb(listener->http, on_connection, listener);
    evhttp_set_gencb(listener->http, on_request, listener);
}

const struct service *http_service(struct evhttp_request *request, const struct daemon *daemon)
{
    struct parameter name = http_parameter(request, "pool");
    const struct service *service = !name.data && daemon->service_count == 1 ? daemon->services : NULL;
    for (uint32_t i = 0; name.data && !service && i < daemon->service_count; i++)
        if (http_names(name, daemon->services[i].pool->settings->name))
            service = &daemon->services[i];
    if (!service && name.data)
        http_refuse(request, HTTP_NOTFOUND, "there is no pool \"%s\"", name.data);
    else if (!service)
        http_refuse(request, HTTP_BADREQUEST, "say which pool, with pool=NAME");
    free(name.data);
    return service;
}
