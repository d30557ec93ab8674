/* An item as a whole: how to read it from one server, and store it unchanged on another. */
#pragma once

#include "protocol/reply.h"
#include "protocol/request.h"

/* Whether what the write does depends on what the server holds. Such a write cannot just be sent to several.
 */
bool item_decides(const struct request *request);
/* Whether a write that item_decides() may have changed the item, going by its reply. */
bool item_changed(const struct request *request, const struct reply *reply);
/* Whether reading the item back would disturb what the write has left: a stale item's right to recache. */
bool item_is_delicate(const struct request *request);

/* Asks whether the item is there, and for its CAS token. It leaves no trace, unless the key is not text. */
void item_begin_check(struct request *request, struct slice key);
bool item_is_there(const struct reply *reply);
void item_begin_fetch(struct request *request, struct slice key);

/* Makes a request that stores what the reply to a fetch holds, with its flags and the time it has left.
 * Returns false if that is nothing worth storing. Without `overwrite`, it only adds. */
MUST_CHECK bool item_begin_store(struct request *request, struct slice key, const struct reply *fetched,
                                 bool overwrite, time_t now);
