/* Which coordinator each service has. Pools with the same layout are one fleet, and share one, so that a
 * write through either is seen through both. */
#pragma once

#include "daemon/daemon.h"

/* The services have their pools and layouts, and the coordinators that they had, or NULL. `former` are the
 * services that ran until now. A coordinator that none keeps is retired. */
void fleets_assign(struct daemon *daemon, const struct service *former, uint32_t former_count);

/* It serves the last requests of its pools, says goodbye to the other proxies, and is freed. */
void fleets_retire(struct daemon *daemon, struct coordinator *coordinator);
/* Whether all that can take effect at once has, in every fleet. */
bool fleets_are_settled(const struct daemon *daemon);
