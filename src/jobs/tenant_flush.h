/* A tenant's flush_all, in one pool. It lists each server's keys, and deletes the tenant's through the pool's
 * ordinary writes, which see to replicas and debts. Unlike the other jobs, it runs on the client's worker.
 *
 * A server that is out keeps its items and returns with them, so it is listed too, and each delete leaves it
 * a debt. Without stale protection no debt or mark hides a copy that the write does not reach, so each is
 * also deleted where it was listed. If any server cannot be listed, the rest are still dealt with, and the
 * answer is an error. */
#pragma once

#include "routing/flush.h"

void tenant_flush_start(const struct tenant_flush_order *order);
