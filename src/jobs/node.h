/* A node is a server as the control thread keeps it: its health, its connections, and the jobs on it. */
#pragma once

#include "jobs/quorum.h"
#include "jobs/survey.h"
#include "jobs/tally.h"
#include "jobs/usage.h"
#include "ring/health.h"
#include "ring/reports.h"
#include "store/sync.h"

struct pool;

struct node {
    struct coordinator *coordinator;
    struct server *server;
    struct upstream *own; /* the control thread's connections */
    struct pool_upstream {
        const struct pool *pool;
        struct upstream *upstream;
    } * upstreams;
    uint32_t upstream_count;
    uint32_t users; /* jobs under way that point to it */
    bool has_had_jobs;
    uint64_t left_at; /* since when it has been in no layout that matters, or 0 */

    struct health health;
    struct probe {
        struct parent parent;
        struct timer timer;
        struct connection *connection; /* that the last one went on */
        bool asking, hurried, reused;
        uint64_t latencies[2];     /* of the last that were answered */
        uint64_t connections_seen; /* how many had been opened by then */
        uint32_t failures_seen;    /* of the workers' */
        const char *tls_problem;   /* the last that was logged */
    } probe;

    /* What only this proxy knows of a server that is out. */
    enum drain_order order;
    uint64_t order_epoch;
    bool was_restored; /* under that order */
    bool cold, empty, ready;
    bool is_flushing;
    bool owes_flush; /* without stale protection, nothing else keeps a flush_all that it missed */
    enum sweep_reason cold_reason;

    /* For maintenance. */
    bool is_marked;    /* as drained, in the config */
    uint64_t drain_at; /* when that may next be tried */
    struct {
        bool was_filled; /* and every key was copied */
        bool is_counted; /* by this proxy */
        uint64_t keys;
    } move; /* the last change that took it into or out of service */
    struct {
        uint64_t id, at;
    } roll; /* the `mcringctl roll` that has got as far as this server, or zeroed */
    struct survey survey;

    struct sync sync;
    bool sync_is_due, sync_is_thorough;
    uint64_t round_begun, round_ended; /* see records.h */
    struct sync_outcome last_sync;
    uint64_t synced_at, sync_retry_at, mark_retry_at, mark_wait;
    bool lacks_marks; /* and cannot take them, for want of usable tokens */

    uint64_t record_seen_on; /* the number of the last connection on which it had the record, or 0 */
    bool is_new;             /* it had no record when this proxy first asked */

    /* In a cluster. */
    struct stamp_check stamp;
    struct majority readiness;
    bool is_outvoted; /* this proxy leads, and finds it down though most do not */

    struct payer {
        uint32_t under_way;
        uint64_t resume_at;
        size_t fewest; /* debts of late */
        uint64_t progress_at;
        bool stalled; /* they have not been getting fewer */
    } payer;

    uint64_t sweep_at, sweep_wait, sweep_epoch;
    bool sweep_refused;

    bool is_slow; /* so reads prefer the other replicas */

    /* For the log and the metrics. */
    struct usage usage;
    bool in_service;
    uint64_t out_since, ejections; /* the first is 0 unless it is out of service */
    uint64_t restarted_at;         /* when it was last found to have lost its memory */
    uint64_t failed_at; /* when it last went out of service or restarted, without having been drained */
    int64_t ejected_at; /* Unix time in microseconds */
    uint64_t published_clean;
};

struct node *node_create(struct coordinator *coordinator, const struct layout_member *member,
                         uint16_t cas_tag);
/* Fails what is under way on its connections, so that it can soon be freed. */
void node_abandon(struct node *node);
bool node_is_in_use(const struct node *node);
void node_free(struct node *node);

/* Probes and syncs share one connection. Copies and deletes have another, so that they hold neither up. */
struct connection *node_control_connection(struct node *node);
struct connection *node_job_connection(struct node *node);
/* One that has yet to connect, for a single request. */
struct connection *node_fresh_connection(struct node *node);
/* Closes the second if it has been idle since the last call, and the third if it is idle. */
void node_tidy(struct node *node);

/* The pool's, which is made at the first call. */
struct upstream *node_upstream(struct node *node, const struct pool *pool);
void node_forget_pool(struct node *node, const struct pool *pool);

/* Whether it is worth talking to. */
static inline bool node_is_reachable(const struct node *node)
{
    return node->left_at == 0 && (!node->health.down || node->health.answers);
}

bool node_order_was_refused(const struct node *node);

/* It has missed writes that no debt will tell of, and so gets a new floor when it returns. */
void node_make_cold(struct node *node, enum sweep_reason reason);
