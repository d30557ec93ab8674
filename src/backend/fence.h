/* Closing a connection does not cancel its writes: a frozen server carries them out when it wakes, even
 * after later ones from other connections. So a connection that gives up on writes leaves a fence behind. It
 * shuts down its sending side and discards replies until the server closes, which shows that all it sent
 * has run. While a server has a fence, no debt is paid and no mark is taken there. */
#pragma once

#include "backend/worker.h"
#include "ring/server.h"

/* A server that answers this many probes but never closes has lost the connection, which is then reset.
 * After as many again, its writes are taken to be gone. */
enum { FENCE_PROBES = 5 };

/* Other proxies know nothing of a fence. So the kernel stops sending what has not arrived after this long,
 * even if the process is frozen or has ended by then. */
#define FENCE_SENDS_FOR SECOND

/* Takes over the socket. */
void fence_raise(struct worker *worker, struct server *server, int socket);
void fences_review(struct worker *worker);
void fences_free_all(struct worker *worker);
