/* The commands that name no key. The proxy answers them itself, in their turn, after asking all the
 * servers where it has to. None is ever forwarded as the client wrote it. */
#pragma once

#include "frontend/client.h"

/* Clients judge what a server can do by these numbers, so they are those of the memcached whose behaviour
 * the proxy follows. Some clients refuse anything after them. */
#define PROXY_VERSION "1.6.18"
/* When they list keys, libmemcached aborts on a SERVER_ERROR, and PHP takes a CLIENT_ERROR for success. */
#define LOCAL_UNSUPPORTED SLICE("ERROR not supported by a proxy; ask each server\r\n")

/* Answers with the text of a reply, whichever protocol the client speaks. */
void local_answer(struct op *op, struct slice text);

void local_serve(struct client *client, const struct request *request);
