/* /api/v1/proxies: each cluster's proxies, and what its next change waits for.
 * A proxy that does not lead watches the roster only while this route is in use. If scrapes used it, all
 * proxies would watch each other, and etcd's traffic would grow with the square of their number. */
#pragma once

#include "admin/http.h"

void proxies_answer(struct evhttp_request *request, struct daemon *daemon);
/* Answers the requests that still wait for a roster. */
void proxies_close(void);
