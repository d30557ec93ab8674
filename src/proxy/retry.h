/* Second chances for a client's request. A read may go to another replica, and a request that was never sent
 * may go to a stand-in. A write that may have been sent is never repeated. */
#pragma once

#include "proxy/link.h"

/* Each returns whether the slot is on its way again. `link` is the one that it comes from. */
MUST_CHECK bool retry_at_next_replica(struct link *link, struct slot *slot);
/* `unsent` starts with the slot's command. */
MUST_CHECK bool retry_unsent(struct link *link, struct slot *slot, enum failure failure, struct slice unsent);

/* The slot is going to a stand-in, which no earlier request for its key may now follow it to. */
void retry_note_detour(struct slot *slot);
