/* dispatch.h for a client whose requests may not all go straight to its listener's pool: there are routes, a
 * shadow or split values, or it is a tenant. Other clients never come here.
 *
 * An op's key is the one that is stored. What was stripped follows it in the op, and is put back in the
 * answer. */
#pragma once

#include "frontend/client.h"

void routed_request(struct client *client, struct request *request);
void routed_gets(struct client *client, struct slice *input, struct reader_limits limits);
/* For a request with a key that has been counted, and need not wait. */
void routed_now(struct client *client, struct request *request);
