/* Gives the orders that `drained: true` in the config calls for, and chooses how a server is drained. */
#pragma once

#include "jobs/coordinator.h"

/* ORDER_DRAIN, or ORDER_DRAIN_COLD if the server has nothing that could be handed over. */
enum drain_order drains_order_for(const struct node *node);

/* The coordinator has new settings. A server that they no longer mark is restored. */
void drains_note_config(struct coordinator *coordinator);
/* A marked server is drained whenever it is not, so a hand-over that has failed is tried again. */
void drains_review(struct coordinator *coordinator);
