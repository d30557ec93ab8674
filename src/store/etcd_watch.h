/* A watch reads its range, and then follows a stream of events from that revision. Whatever ends the stream
 * (a compaction, an old token, a restart), the cure is the same: read again.
 *
 * The gateway offers no way to ping a stream. So when one is silent while etcd's revision moves on, the watch
 * asks whether its range has changed. */
#pragma once

#include "store/etcd_client.h"

struct registry_call *etcd_watch_start(struct etcd_client *client, const char *prefix,
                                       void (*on_change)(void *context, const struct entries *entries),
                                       void *context);
/* Each tells its owner that touch is lost, though not inside this call, and starts again. */
void etcd_watches_lose(struct etcd_client *client);
