/* The middle of a request's way: from a client to the right link, and from that link back. */
#pragma once

#include "protocol/reply.h"
#include "proxy/client.h"
#include "proxy/link.h"

void dispatch_request(struct client *client, struct request *request);

/* The same for a request that was held back, and has been counted. */
void dispatch_now(struct client *client, struct request *request);

void dispatch_scrub(struct link *link, struct slice key, uint64_t generation);
/* Each of these two answers a client's slot. */
void dispatch_answer(struct slot *slot, const struct server *server, const struct reply *reply);
void dispatch_give_up(struct slot *slot, enum failure failure);

/* A link hands each of its slots back through one of these. */
void dispatch_replied(struct link *link, struct slot *slot, const struct reply *reply);
/* If none of the slot's command was sent, `unsent` starts with it. Otherwise it is empty. */
void dispatch_failed(struct link *link, struct slot *slot, enum failure failure, struct slice unsent);
