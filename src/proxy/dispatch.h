/* The middle of a request's way: from a client to the right link, and from that link back. */
#pragma once

#include "protocol/reply.h"
#include "proxy/client.h"
#include "proxy/link.h"

void dispatch_request(struct client *client, struct request *request);

/* A link hands each of its slots back through one of these. */
void dispatch_replied(struct link *link, struct slot *slot, const struct reply *reply);
/* If none of the slot's command was sent, `unsent` starts with it. Otherwise it is empty. */
void dispatch_failed(struct link *link, struct slot *slot, enum failure failure, struct slice unsent);
