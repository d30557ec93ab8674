/* The routes that change state, which only the control socket serves. */
#pragma once

#include "admin/http.h"

/* Whether the request has this parameter, as "true". */
bool order_flag(struct evhttp_request *request, const char *name);

void order_reload(struct evhttp_request *request, struct daemon *daemon);
void order_drain(struct evhttp_request *request, struct daemon *daemon);
void order_restore(struct evhttp_request *request, struct daemon *daemon);
void order_trust(struct evhttp_request *request, struct daemon *daemon);
