/* With a registry, a coordinator makes no views of its own. It reports to the leader (lead.h), which may be
 * this very proxy, and follows the view that comes back through the registry.
 *
 * It serves while it has a lease. The registry gives one to a proxy that is registered and has caught up,
 * since the leader then changes nothing without its acknowledgement. Failing that, the servers do (quorum.h).
 */
#pragma once

#include "jobs/coordinator.h"
#include "jobs/lead.h"
#include "store/session.h"

struct cluster {
    struct coordinator *coordinator;
    char *name;
    uint64_t stamp_name;
    struct session session;
    struct lead lead;

    struct stamp
        stamp; /* what the view that it follows would put on the servers; zeroed until there is one */
    bool is_unregistered; /* it took its ring from the servers, and has followed no view since */
    bool is_paused;
    uint64_t acknowledged; /* the epoch of the last view that all its writes follow */
    uint64_t caught_up;    /* the registration under which it has had the current view, or 0 */
    uint64_t registry_until, quorum_until;

    uint64_t started_at, reading_at, checked_at, change_at, phase_at, roster_until, leave_until;
    uint64_t unreachable_at; /* since when it has been without the registry, or 0 */
    struct opinions noted;   /* of the shared view, as last acted on */
    struct cluster_log {
        bool is_stopped, lacks_registry;
        uint64_t leader;
        const char *view_fault;
    } logged;
};

struct cluster *cluster_create(struct coordinator *coordinator, const char *name);
/* A step calls the first in place of view_next(), and the second once the tables have been published. */
void cluster_follow(struct cluster *cluster);
void cluster_tend(struct cluster *cluster);

void cluster_leave(struct cluster *cluster);
bool cluster_has_left(const struct cluster *cluster);
void cluster_free(struct cluster *cluster);

/* Whether the ring can change now. */
bool cluster_is_in_touch(const struct cluster *cluster);
/* Whether it has been out of touch for so long that a request should not wait for it. */
bool cluster_is_stalled(const struct cluster *cluster);
/* Whether the shared view is one that this proxy can follow, and that its leader stands by. */
bool cluster_has_view(const struct cluster *cluster);

/* For the operator. NULL until it has been read, which this call has done for some seconds to come. */
const struct roster *cluster_roster(struct cluster *cluster);
