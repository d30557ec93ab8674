/* On one connection, a client's commands keep their order by themselves. With replicas they take several
 * connections, and several steps. So a command that meets an earlier one on the same key, where either
 * writes, waits for that one's answer, and the client's further commands wait with it. flush_all meets every
 * command. */
#pragma once

#include "frontend/queue.h"

/* Returns false if the request need not wait. Otherwise it is dispatched when its time comes. */
MUST_CHECK bool order_holds_back(struct client *client, const struct request *request);
/* The op that it was waiting for has been answered. */
void order_resume(struct client *client);
/* The client's further requests wait for this one's answer. */
void order_pause_after(const struct op *op);

/* False only if no change of this key is in flight. */
static inline bool order_may_be_changing(const struct queue *queue, const struct request_form *form,
                                         struct slice key)
{
    return queue->changes > 0 && queue->changing & queue_key_bit(form, key);
}
