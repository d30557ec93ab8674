/* Stands in for the connections and fences of backend/, and jobs/scan.c. Messages take a random time, and
 * wait while a path is cut or either end is frozen. What a connection had sent when it was given up still
 * arrives later.
 */
#pragma once

#include "simulation/proxy.h"

/* Whether a connection that is given up on lags behind the others to its server. */
extern bool network_stalls;

/* Call after any fault has begun or ended. */
void network_stir(void);
/* The proxy's process has ended, and sends and hears no more. */
void network_forget(struct proxy *proxy);
/* Once all proxies have ended. */
void network_end(void);
