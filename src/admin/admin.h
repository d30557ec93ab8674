/* What the daemon shows to operators: --admin, --control-socket and twemproxy's stats port. All three are
 * served from the control thread's loop. Open them after daemon_init(), and close them before
 * daemon_free(). */
#pragma once

#include "admin/listener.h"

/* A zeroed one is closed. */
struct admin {
    struct admin_listener web, control, stats;
    struct daemon *daemon;
    struct timer survey; /* set while anyone could read the servers' usage */
};

/* Opens those that the options ask for. Logs why, if it fails; admin_close() must follow either way. */
MUST_CHECK bool admin_open(struct admin *admin, struct daemon *daemon);
void admin_close(struct admin *admin);
