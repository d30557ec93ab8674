/* The way back: what becomes of a slot once its server has replied, or has failed. */
#pragma once

#include "protocol/reply.h"
#include "proxy/link.h"

/* A link hands each of its slots back through one of these two. */
void outcome_replied(struct link *link, struct slot *slot, const struct reply *reply);
/* If none of the slot's command was sent, `unsent` starts with it. Otherwise it is empty. */
void outcome_failed(struct link *link, struct slot *slot, enum failure failure, struct slice unsent);

/* Each of these answers a client's slot. */
void outcome_answer(struct slot *slot, const struct server *server, const struct reply *reply);
void outcome_miss(struct slot *slot);
void outcome_error(struct slot *slot, struct slice line);
/* While a server fails, its reads are misses and its writes are errors. */
void outcome_give_up(struct slot *slot, enum failure failure);
