/* A model of etcd behind store/registry.h: keys with revisions, leases that run out, watches that lag, and
 * commits that land after their caller has given up. */
#pragma once

#include "simulation/proxy.h"
#include "store/registry.h"

extern bool etcd_is_down;

/* Also for a loss of all its data. */
void etcd_wipe(void);
/* Once all proxies have ended. */
void etcd_end(void);

struct registry *etcd_connect(struct proxy *proxy);
