/* Sharing keeps a large hot value from crossing the network once for each reader. Its readers are served in
 * rounds. A round is one request to the server: `gets` to fetch the value, or `me` to learn whether the copy
 * that was kept still has the item's CAS token.
 *
 * It is never less fresh than asking the server. A reader joins only a round that has not been sent, a copy
 * is checked only on the connection that it came on, and any other op on the key goes behind the readers so
 * far. */
#pragma once

#include "backend/connection.h"

/* A smaller value costs the server little more than a check does. */
enum { SHARED_VALUE_MIN = 32 << 10 };

/* For each hit that is at least that large. */
void sharing_note_hit(struct connection *first, const struct op *op, size_t size);
bool sharing_has_hot_keys(const struct connection *first);
/* Every op passes here while there are hot keys. Returns whether a round took it. If not, it must be queued.
 */
MUST_CHECK bool sharing_takes(struct connection *first, struct op *op, const struct request *request);

/* The lane has closed. Tokens start again when a server does, so its copies are void. */
void sharing_note_close(const struct connection *lane);
/* The lane's ops are about to be handed back, so its rounds take no more readers. */
void sharing_note_failure(const struct connection *lane);

/* Forgets the keys that have cooled. */
void sharing_tidy(struct connection *first);
void sharing_free(struct connection *first);
