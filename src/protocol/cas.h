/* Each server numbers its CAS tokens from 1, so one server's token could succeed by accident on another.
 * Where a key is on several, clients see tokens with their server's tag in the low bits. */
#pragma once

#include "base/buffer.h"
#include "protocol/reply.h"
#include "protocol/request.h"

MUST_CHECK bool cas_token(const struct reply *reply, uint64_t *token);

/* If the reply has a token, makes it a tagged copy that lives in `room`. */
void cas_tag_reply(struct reply *reply, uint16_t tag, struct buffer *room);
/* A token with another tag becomes one that matches nothing. */
void cas_untag_request(struct request *request, uint16_t tag);
/* Whether the request has this server's token, as a client was given it. */
bool cas_request_has(const struct request *request, uint16_t tag, uint64_t token);
void cas_set_token(struct request *request, uint64_t token);
/* Makes it a copy without its token, for a client that did not ask for one. */
void cas_strip_reply(struct reply *reply, struct buffer *room);
