/* The way out: from a client's request to the link of the right server. outcome.h is the way back. */
#pragma once

#include "proxy/client.h"
#include "proxy/link.h"

void dispatch_request(struct client *client, struct request *request);
/* The same for the plain gets at the front of `input`, the commonest requests, with fewer steps.
 * It takes as many as the client has room for, which may be none. */
void dispatch_gets(struct client *client, struct slice *input, struct reader_limits limits);
/* dispatch_request() for a request that was held back, and has been counted. */
void dispatch_now(struct client *client, struct request *request);
/* The last step, for a request that has its slot and goes to one server. */
void dispatch_forward(struct slot *slot, struct request *request);

void dispatch_scrub(struct link *link, struct slice key, uint64_t generation);
