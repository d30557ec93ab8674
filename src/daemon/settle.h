/* A reload or an operator's order takes effect a few round trips later. This is how to wait for that. */
#pragma once

#include "daemon/daemon.h"

/* Calls `done` once every coordinator has settled, or after a few seconds, or when the daemon stops. */
void settle_await(struct daemon *daemon, void (*done)(struct daemon *daemon, void *context), void *context);
/* Calls all that wait, now. */
void settle_give_up(struct daemon *daemon);
