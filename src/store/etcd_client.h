/* What the parts of the etcd client share. All requests and watches go to one member at a time, and when it
 * fails any of them, all move to the next. */
#pragma once

#include "base/clock.h"
#include "store/etcd_http.h"
#include "store/etcd_message.h"

#include <sys/queue.h>

#define ETCD_CALL_TIMEOUT (2 * SECOND)

enum { ETCD_MEMBERS_MAX = 16 };

struct etcd_client {
    struct registry registry;
    struct event_base *base;
    struct etcd_http *http;
    char *prefix; /* ends with a slash */

    char *members[ETCD_MEMBERS_MAX]; /* http or https URLs, with no path and no secrets */
    uint32_t member_count, member;
    uint64_t moves;    /* rises whenever all must start again */
    uint32_t failures; /* of members, since the lease was last renewed */

    uint64_t cluster, revision; /* its id, and the highest seen; 0 before the first answer */

    LIST_HEAD(, etcd_request) requests;
    LIST_HEAD(, etcd_watch) watches;
    struct etcd_login *login; /* NULL without --etcd-user */
    struct etcd_lease *lease;
};

/* Each kind of call starts with this. */
struct registry_call {
    void (*cancel)(struct registry_call *call);
};
