/* An item as a whole: how to read it from one server, and store it unchanged on another. */
#pragma once

#include "base/buffer.h"
#include "protocol/reply.h"
#include "protocol/request.h"

/* Whether what the write does depends on what the server holds. Such a write cannot just be sent to several.
 */
bool item_decides(const struct request *request);
/* Whether a write that item_decides() may have changed the item, going by its reply. */
bool item_changed(const struct request *request, const struct reply *reply);
/* Whether the reply says that there was no item to act on. */
bool item_was_missing(const struct request *request, const struct reply *reply);
/* Whether reading the item back would disturb what the write has left: a stale item's right to recache. */
bool item_is_delicate(const struct request *request);

/* Whether that can be asked for along with the write, before it is known to have succeeded. */
bool item_is_safe_to_fetch_after(const struct request *request);

bool item_is_add(const struct request *request);
/* What a server says to such a request if it has the item. */
void item_write_not_stored(struct buffer *out, const struct request *request);
/* Whether a write that does not decide replaces or removes the item, as a `touch` does not. */
bool item_is_replaced(const struct request *request);

/* Whether the write neither depends on the item nor tells of it in its reply. */
bool item_is_ignored(const struct request *request);

/* Asks whether the item is there, and for its CAS token. It leaves no trace, unless the key is not text or
 * the server's `version` is too old for the meta commands. */
void item_begin_check(struct request *request, struct slice key, uint32_t version);
bool item_is_there(const struct reply *reply);
/* Deletes the item only if it still has this token. */
void item_begin_clear(struct request *request, struct slice key, uint64_t token, uint32_t version);
void item_begin_fetch(struct request *request, struct slice key);
/* Counts as a read of the item, so that it is not evicted, but does not fetch its value. */
void item_begin_bump(struct request *request, struct slice key);

/* These take replies to a fetch. */
bool item_equals(const struct reply *a, const struct reply *b);
/* Whether it shows what this write left, given the write's answer. */
bool item_is_result(const struct request *request, const struct reply *answer, const struct reply *fetched);
/* Whether it is the empty item that an `N` flag makes, which some client is about to refill. */
bool item_is_placeholder(const struct reply *fetched);
bool item_is_stale(const struct reply *fetched);
/* Whether some client has the right to refill it; and whether the fetch itself has taken it. */
bool item_is_claimed(const struct reply *fetched);
bool item_was_claimed_by_fetch(const struct reply *fetched);
/* Makes the item stale, with the right to refill it open again. `token` may be 0. */
void item_begin_invalidate(struct request *request, struct slice key, uint64_t token);
/* Takes that right, of an item that is stale or has an expiry. */
void item_begin_claim(struct request *request, struct slice key);

/* Makes a request that stores what the reply to a fetch holds, with its flags and the time it has left.
 * Returns false if that is nothing worth storing. Without `overwrite`, it only adds. */
MUST_CHECK bool item_begin_store(struct request *request, struct slice key, const struct reply *fetched,
                                 bool overwrite, time_t now);
