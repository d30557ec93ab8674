/* HTTP on an admin socket: one request to a connection, answered by a route. */
#pragma once

#include "admin/listener.h"

#include <event2/http.h>

#define HTTP_JSON "application/json"
#define HTTP_TEXT "text/plain; charset=utf-8"

enum { HTTP_REFUSED = 403, HTTP_CLASH = 409, HTTP_UNUSABLE = 422 };

enum route_access {
    ACCESS_MACHINES, /* for scrapers and probes, which may call the host by any name */
    ACCESS_READERS,
    ACCESS_OPERATORS, /* changes state, so it takes a POST on the control socket */
};

struct http_route {
    const char *path;
    enum route_access access;
    /* Must see to one http_reply() or http_refuse(), now or later. */
    void (*answer)(struct evhttp_request *request, struct daemon *daemon);
};

/* Ends with a row that has no path. */
extern const struct http_route http_routes[];

void http_serve(struct admin_listener *listener);

/* Takes over the body. */
void http_reply(struct evhttp_request *request, int status, const char *content_type, struct buffer *body);
/* Replies with {"error": ...}. */
void http_refuse(struct evhttp_request *request, int status, const char *format, ...) PRINTF_LIKE(3, 4);

/* A query parameter, decoded. Its data is NULL if it is absent, and otherwise ends in a NUL. */
struct parameter {
    char *data; /* the caller frees it */
    size_t length;
};
struct parameter http_parameter(struct evhttp_request *request, const char *name);
/* Whether the parameter is this name, either as it is or as the API shows it. */
bool http_names(struct parameter parameter, const char *name);

/* Refuses the request, and returns NULL, unless it is clear which pool is meant. */
const struct service *http_service(struct evhttp_request *request, const struct daemon *daemon);
