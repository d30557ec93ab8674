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

/* The same for the error of a request for a listing, and then the client is dismissed. Many clients skip an
 * error there, and either wait for the listing's end or take it for an empty one. A binary client gets
 * only the end of the connection, as Dalli does not look at the status. */
void local_refuse_listing(struct op *op, struct slice line);

void local_serve(struct client *client, const struct request *request);
