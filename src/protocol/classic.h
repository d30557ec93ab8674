/* A server that refuses an `ms` as too large, or for lack of memory, removes the old item whatever the mode.
 * `add`, `replace`, `append`, `prepend` and `cas` leave it, so those are sent where they can stand in. */
#pragma once

#include "protocol/request.h"

/* Given to a client that is owed a CAS token, which the classic commands do not tell. No item has it, so
 * a swap with it fails and the client reads again. 0 would make that swap unconditional. */
#define CLASSIC_TOKEN UINT64_MAX

/* Whether the request is a store that is meant to overwrite anything, so that its refusal must remove the
 * old value, which would otherwise be read as the new one. */
bool classic_is_set(const struct request *request);

/* Turns an `ms` into the classic command of its mode, if that is possible and worth it. */
void classic_translate(struct request *request);
