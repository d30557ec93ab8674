/* Pairs a server's replies with the ops that wait on its connection. */
#pragma once

#include "backend/connection.h"

/* Hands each whole reply at the front of `input` to its op. Returns false at one that does not fit
 * its command: nothing of that one has gone anywhere, and the connection can no longer be believed. The input
 * is the caller's own memory, and what has been handed on may be overwritten. */
MUST_CHECK bool match_replies(struct connection *connection, struct slice *input);
