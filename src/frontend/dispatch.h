/* From a client's request to its pool, or to the proxy's own answer. The answer comes back through queue.h.
 */
#pragma once

#include "frontend/client.h"

void dispatch_request(struct client *client, struct request *request);
/* The same for the plain gets at the front of `input`, the commonest requests, with fewer steps.
 * It takes as many as the client has room for, which may be none. */
void dispatch_gets(struct client *client, struct slice *input, struct reader_limits limits);
/* dispatch_request() for a request that was held back, and has been counted. */
void dispatch_now(struct client *client, struct request *request);

/* For routed.h, the steps that come first. This one may turn the request into a refusal. */
void dispatch_admit(struct client *client, const struct route_table *table, struct request *request);
void dispatch_count_gets(struct client *client, const struct gets *gets);
