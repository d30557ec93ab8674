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

/* Whether the write neither depends on the item nor tells of it in its reply. */
bool item_is_ignored(const struct request *request);

/* Asks whether the item is there, and for its CAS token. It leaves no trace, unless the key is not text or
 * the server's `version` is too old for the meta commands. */
void item_begin_check(struct request *request, struct slice key, uint32_t version);
bool item_is_there(const struct reply *reply);
/* Deletes the item only if it still has this token. */
void item_begin_clear(struct request *request, struct slice key, uint64_t token, uint32_t version);
void item_begin_fetch(struct request *request, struct slice key);

/* Makes a request that stores what the reply to a fetch holds, with its flags and the time it has left.
 * Returns false if that is nothing worth storing. Without `overwrite`, it only adds. */
MUST_CHECK bool item_begin_store(struct request *request, struct slice key, const struct reply *fetched,
                                 bool overwrite, time_t now);
