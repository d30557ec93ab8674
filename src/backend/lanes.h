/* Lanes let small requests pass a long transfer. A worker's connection to a server is the first lane, and
 * while that server carries long transfers there may be two more. Each is a connection in its own right.
 *
 * All the ops in flight on one key are on one lane, so they take effect in the order in which they were sent.
 * Failing that, an op follows its parent's writes. Any other goes where its parent's recent values suggest.
 */
#pragma once

#include "backend/connection.h"

/* A transfer is long if one value, or the replies to one batch of requests, have this many bytes. */
enum { LANES_MAX = 3, LONG_TRANSFER = 256 << 10 };

/* Notes that the op is part of a long transfer, before it is placed. */
void lanes_expect_transfer(struct connection *first, const struct op *op);
/* The lane for an op on this key. It is `wanted` if that is not NULL and order allows it. The op must then be
 * queued there. */
struct connection *lanes_place(struct connection *first, struct op *op, struct slice key,
                               struct connection *wanted);

/* The replies to the lane's oldest ops have turned out long. Other parents' gets that wait behind them are
 * sent again on another lane. */
void lanes_note_transfer(struct connection *lane);
/* A further lane could not be had, and so none is used for a while. */
void lanes_note_refusal(struct connection *first);

/* Whether a further lane has had no use of late. */
bool lanes_can_spare(const struct connection *lane);
/* Goes back to the one connection if the transfers have ended, and the further lanes have been freed. */
void lanes_tidy(struct connection *first);
void lanes_free(struct connection *first);
