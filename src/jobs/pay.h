/* Pays debts, at full speed and as soon as their server answers, so that few are left when it is to return.
 * Where nobody reads the key from that server yet, the current value is copied there too. */
#pragma once

#include "jobs/coordinator.h"

void pay_tend(struct coordinator *coordinator);

/* Whether paying all of a server's debts would hold writes up for more than a moment. */
bool pay_is_far_behind(const struct node *node);
