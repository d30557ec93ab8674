/* Pairs a server's replies with the slots that wait on its link. */
#pragma once

#include "proxy/link.h"

/* Hands each whole reply at the front of `input` to its slot. Returns false at one that does not fit
 * its command: nothing of that one has gone anywhere, and the link can no longer be believed. */
MUST_CHECK bool match_replies(struct link *link, struct slice *input);
