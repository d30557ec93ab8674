/* The lease is also the client's heartbeat: it alone writes the registry's `lease`, `lease_until` and
 * `failure`.
 *
 * A leader of etcd that has been deposed, and does not know it yet, still renews leases. So each renewal is
 * followed by a read that a quorum must answer, and counts only if both were in the same Raft term. Any later
 * leader starts each lease afresh. */
#pragma once

#include "store/etcd_client.h"

struct etcd_lease *etcd_lease_open(struct etcd_client *client);
void etcd_lease_close(struct etcd_lease *lease);
/* Gives the lease up for ended, and takes another. */
void etcd_lease_drop(struct etcd_lease *lease);
