/* A coordinator keeps one fleet's view, on the control thread. Each step gathers the reports, asks
 * view_next() for the next view, lets the jobs do what that view calls for, and publishes route tables to the
 * workers. Nothing in it waits: whatever has news asks for another step. */
#pragma once

#include "jobs/copy.h"
#include "jobs/fill.h"
#include "jobs/flush_job.h"
#include "jobs/journal.h"
#include "jobs/node.h"
#include "jobs/records.h"
#include "jobs/sweep.h"
#include "routing/pool.h"
#include "store/state.h"

/* What all of a process's coordinators have in common. */
struct coordinator_host {
    struct worker *worker;
    struct state *state; /* NULL without --state-dir */
    const char *spool_directory;
    uint64_t zone;             /* see layout_zone(); 0 without --zone */
    struct registry *registry; /* NULL without --etcd */
    const char *prefix, *proxy_name;
    uint64_t serial; /* of the last route table */
    LIST_HEAD(, coordinator) coordinators;
};

struct coordinator {
    struct coordinator_host *host;
    struct worker *worker;
    struct fleet *fleet;
    struct pool **pools;
    uint32_t pool_count;
    struct config *config;
    const struct pool_config *settings; /* the first pool's, which say how servers are watched and filled */
    bool stand_ins, forced;             /* as in struct reports, if every pool says so */

    struct layout *layout; /* that the config and DNS ask for */
    struct node **nodes;   /* by ascending id */
    uint32_t node_count;

    struct view view;
    uint64_t view_serial, serial; /* of the first route table with this view, and of the last */
    bool is_outdated;             /* a new table is due */
    bool ejects, has_company, has_sure_company;
    uint64_t trusted; /* the operator's last order */
    uint64_t born;    /* as an epoch */

    struct cluster *cluster; /* NULL for a proxy that is on its own */
    struct store store;
    struct records records;
    struct flush_job flush;
    struct fill fill;
    struct sweep sweep;
    struct copies copies;
    struct journal journal;

    struct timer step;
    LIST_ENTRY(coordinator) in_host;
    enum { COORDINATOR_RUNNING, COORDINATOR_WINDING_DOWN, COORDINATOR_LEAVING } stage;
};

/* `self` is a random id. coordinator_configure() must follow. */
struct coordinator *coordinator_create(struct coordinator_host *host, uint64_t self);
/* In a cluster, a fleet goes by the first of its pools' names. */
const char *coordinator_name_for(struct pool *const *pools, uint32_t count);
/* The pools have been configured, and agree on stale_protection. An empty layout replaces no other. */
void coordinator_configure(struct coordinator *coordinator, struct pool *const *pools, uint32_t count,
                           struct layout *layout);

/* Its pools have left the config. It deletes and copies nothing more, but serves their last requests. */
void coordinator_wind_down(struct coordinator *coordinator);
/* No request is left. It says goodbye to the other proxies, and may be freed once it has left. */
void coordinator_leave(struct coordinator *coordinator);
bool coordinator_has_left(struct coordinator *coordinator);
void coordinator_free(struct coordinator *coordinator);

/* The operator's orders. */
void coordinator_order_drain(struct coordinator *coordinator, struct node *node, enum drain_order order);
void coordinator_order_trust(struct coordinator *coordinator);
/* Whether all that can take effect at once has, in all workers. A fill may still be under way. */
bool coordinator_is_settled(const struct coordinator *coordinator);

/* NULL if it has no such server. */
struct node *coordinator_node(const struct coordinator *coordinator, uint64_t server_id);

/* ---- For the jobs */

/* Asks for a step: now, or by some time. */
void coordinator_wake(struct coordinator *coordinator);
void coordinator_wake_by(struct coordinator *coordinator, uint64_t time);
/* The same, after a change to something that route tables hold. */
void coordinator_note_change(struct coordinator *coordinator);

/* Whether every write and copy that began under an earlier view has ended. */
bool coordinator_is_acknowledged(const struct coordinator *coordinator);
/* Whether the workers have the latest of all that route tables hold. */
bool coordinator_is_followed(const struct coordinator *coordinator);
/* Whether the server's keys are with others that are up. */
bool coordinator_has_moved_keys(const struct coordinator *coordinator, const struct node *node);
/* Takes over the view, and has the jobs and the workers follow it. */
void coordinator_adopt(struct coordinator *coordinator, struct view view);
/* Whether this proxy makes the views. One that is on its own always does. */
bool coordinator_leads(const struct coordinator *coordinator);
/* Whether it leads, and all writes everywhere leave debts for the fill that the view calls for. */
bool coordinator_may_fill(const struct coordinator *coordinator);

static inline bool coordinator_serves(const struct coordinator *coordinator, const struct node *node)
{
    return ring_serves(coordinator->view.now, node->server->id);
}

static inline bool coordinator_will_serve(const struct coordinator *coordinator, const struct node *node)
{
    return ring_serves(coordinator->view.next ? coordinator->view.next : coordinator->view.now,
                       node->server->id);
}

static inline uint64_t coordinator_mark(const struct coordinator *coordinator, const struct node *node,
                                        uint64_t since)
{
    return coordinator->settings->stale_protection
               ? marks_token(&node->sync.marks, since, node->server->clean_through)
               : MARK_NONE;
}
