/* A route table is all that a worker needs to route one pool's requests: the view, each server's health and
 * marks, and the pool's settings. It is immutable and reference-counted. The control thread makes a new one
 * whenever any of that changes, and posts it to the workers, so no request takes a lock to read it. */
#pragma once

#include "backend/upstream.h"
#include "ring/marks.h"
#include "ring/view.h"
#include "routing/fleet.h"

/* What it takes to reach the keys whose first home a server is. */
enum reach {
    REACH_PLAIN,  /* nothing: unless it is owed something, they just go there */
    REACH_MARKED, /* the same, but with a mark */
    REACH_ROUTED, /* their targets must be worked out */
};

/* Of a key's replicas, a read prefers one of the lowest rank. */
enum rank { RANK_NEAR, RANK_USUAL, RANK_SLOW };

struct route_server {
    struct server *server;
    struct upstream *upstream;
    enum reach reach;
    enum rank rank;
    bool down;
    bool lacks_tokens; /* so a mark that is pending will stay so */
    /* With REACH_MARKED: the marks for keys that it has always had and for those that it gained last, as they
     * were at this `clean_through`. */
    uint64_t floor_mark, latest_mark, clean_through;
    struct marks marks;
};

struct route_table {
    struct view view;
    struct fleet *fleet;
    const struct pool_config *settings;
    struct config *config;
    uint64_t self;   /* this proxy's id */
    uint64_t serial; /* higher in each later table */
    uint64_t made_at;
    uint32_t oldest_version; /* of the servers, as their probes tell */
    bool ejects;             /* a server that is down is about to be taken out, so it is worth waiting */
    bool is_shared;          /* other proxies may write the same keys */
    bool is_surely_shared;   /* and they are not just what a crash has left of this one */
    bool is_stalled;         /* the view cannot change, nor a lease come, any time soon */

    /* route_table_finish() works these out. */
    bool is_worth_waiting; /* for a switch or the lease */
    bool replicated;       /* a write may go to several servers */
    bool tags_tokens;      /* a key may be on several servers, or move with its value (protocol/cas.h) */
    bool leaves_debts;     /* even a write that all its targets answer */
    uint64_t patience;     /* how long a request may be held */
    const struct layout *former;   /* see struct get_batch */
    struct route_server **of_next; /* by the server's number in the next ring */

    atomic_uint references;
    uint32_t server_count;
    /* By their numbers in the ring in force, and then those that are only in the next, by ascending id. */
    struct route_server servers[];
};

/* The caller sets the members above that are still zero, adds the servers in order, and finishes it. */
struct route_table *route_table_create(struct fleet *fleet, const struct view *view, struct config *config,
                                       const struct pool_config *settings);
struct route_server *route_table_add(struct route_table *table, struct upstream *upstream);
void route_table_finish(struct route_table *table);

struct route_table *route_table_retain(struct route_table *table);
void route_table_release(struct route_table *table);

/* How long a request may be held: time enough for a failing server to be ejected, or the records to be read.
 */
uint64_t route_table_patience(const struct pool_config *settings);

static inline uint64_t route_table_mark(const struct route_table *table, const struct route_server *server,
                                        uint64_t since)
{
    if (since == 0 || !table->settings->stale_protection)
        return MARK_NONE;
    return marks_token(&server->marks, since, server->server->clean_through);
}

/* Whether the keys whose first home it is can just go there. */
static inline bool route_server_is_healthy(const struct route_server *server)
{
    return server->reach != REACH_ROUTED && server->server->debts.count == 0;
}

/* The mark for such a key. */
static inline uint64_t route_table_home_mark(const struct route_table *table, const struct route_server *home,
                                             struct slice key)
{
    uint32_t number = (uint32_t)(home - table->servers);
    return route_table_mark(table, home,
                            ring_home_since(table->view.now, number, key, home->server->clean_through));
}

static inline bool route_table_is_leased(const struct route_table *table, uint64_t now)
{
    return now < table->fleet->lease_until;
}

/* Whether a write that has its reply may be acknowledged. A pool that a reload has left with only routes has
 * no lease any more, and its fleet waits for such writes before it gives up its own. */
static inline bool route_table_may_acknowledge(const struct route_table *table, uint64_t now)
{
    return route_table_is_leased(table, now) || table->settings->server_count == 0;
}
