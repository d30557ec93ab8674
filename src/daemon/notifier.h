/* Sends systemd the notices of sd_notify(3), in order, from the control thread. libsystemd's own call waits
 * while the manager's queue is full. Here a notice that finds no room is kept, and sent when there is. */
#pragma once

#include "base/macros.h"

#include <event2/event.h>
#include <stdbool.h>

void notifier_start(struct event_base *base);
void notifier_free(void);

/* Passes the descriptor along, unless it is -1. Returns false if the notice was neither sent nor kept, as
 * when there is no manager. */
bool notifier_send(int descriptor, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whether any notice waits for room. */
bool notifier_is_behind(void);
