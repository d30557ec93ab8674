/* A server is one memcached as one pool sees it. It outlives reloads, with its health, its counters
 * and its links, for as long as its address resolves to the same endpoint. It is reference-counted. */
#pragma once

#include "base/address.h"
#include "fleet/counters.h"

#include <stdalign.h>

enum { WORKERS_MAX = 64, SERVER_NAME_SIZE = ADDRESS_TEXT_SIZE };

/* Reasons for a request to leave the fast path, and ask the trust table under the pool's lock. */
enum attention {
    ATTENTION_DOWN = 1,
    ATTENTION_MARKED = 2,  /* the table has more to say about some of its keys */
    ATTENTION_DOUBTED = 4, /* it may hold old values of keys that it lost and has regained */
    ATTENTION_ABSENT = 8,
};

/* One worker's part of a server. Only that worker writes to it. */
struct server_lane {
    alignas(CACHE_LINE) struct link *link;
    /* A link keeps order, so once `writes_ended` reaches a past `writes_begun`, those have all ended. */
    counter writes_begun, writes_ended;
    struct server_counters counters;
};

struct health {
    bool down;
    bool drained;   /* down by the operator's wish */
    bool recovered; /* down, but the probes and the wait no longer hold it back */
    bool filling;   /* down for reads, but taking writes and copies, so as to return warm */
    enum { CONTENTS_UNKNOWN, CONTENTS_EMPTY, CONTENTS_USED } contents; /* as it is about to return */
    const char *reason;                                                /* why it is down */
    uint32_t probe_failures, rise;
    uint32_t flaps; /* each doubles the next wait */
    uint64_t changed_at, retry_at;
    uint64_t quiet_since; /* while down: since when it has answered with no write in flight, or 0 */
    uint64_t ejections;
    int64_t ejected_at; /* Unix time in microseconds */
};

struct standing {
    uint32_t marks, copy_marks, suspect_marks; /* in the trust table: all, and of two kinds */
    enum flush_reason flush;                   /* it stays out until it is flushed */
    enum sweep_reason sweep;                   /* it has leftovers: copies that the table does not know of */
    uint64_t leftovers_added;                  /* a sweep counts only if this did not change meanwhile */
    uint64_t doubted_since; /* the serial of the oldest layout that bears on its keys, or 0 */
    bool sweep_refused;     /* the last sweep failed */
    uint64_t sweep_wait, sweep_retry_at;
    uint64_t empty_as_of; /* the table's generation when it was last found empty */
    bool inherits;        /* it has been given keys in a hand-over that has not ended */
    /* What losing the table would call for. These are set at once, and cleared at leisure. */
    bool flush_if_lost, sweep_if_lost;
};

struct server {
    _Atomic uint32_t attention;
    _Atomic uint32_t version;          /* a MEMCACHED_VERSION, presumed new until a probe says */
    _Atomic uint32_t traffic_failures; /* in a row */

    alignas(CACHE_LINE) atomic_uint references;
    atomic_uint fences; /* abandoned connections whose writes it may still carry out */
    counter good_probes;
    struct address address;
    struct endpoint endpoint;
    uint32_t lane_count;
    uint16_t cas_tag;    /* no other server of the pool has the same */
    struct probe *probe; /* the control thread's */

    /* The pool's lock guards these. They change only while the workers are paused, or under that lock. */
    char name[SERVER_NAME_SIZE];
    uint16_t id;         /* its place in the pool's roster */
    bool departed;       /* no longer in the pool, but remembered in case it comes back */
    uint64_t label_hash; /* of what the pool's layout calls it, or 0 if it is only in the next */
    bool withdrawn;      /* the operator wants it to hand its keys over */
    bool absent;         /* and it has */
    uint32_t claims;     /* that have it as a leg, and so may have writes yet to send */
    struct health health;
    struct standing standing;

    struct server_lane lanes[];
};

/* A barrier is passed once every write that had begun on a server when it was raised has ended. */
struct barrier {
    uint64_t writes[WORKERS_MAX];
};

struct server *server_create(const struct address *address, const struct endpoint *endpoint,
                             uint32_t workers);
struct server *server_retain(struct server *server);
void server_release(struct server *server);

/* Brings `attention` into line with the health and the standing. Needs the pool's lock. */
void server_publish(struct server *server);

void server_raise_barrier(const struct server *server, struct barrier *barrier);
bool server_passed_barrier(const struct server *server, const struct barrier *barrier);
/* Whether no write is in flight or yet to be sent, abandoned ones included. Needs the pool's lock. */
bool server_is_quiet(const struct server *server);

void server_add_counters(const struct server *server, struct server_counters *total);

static inline bool server_is_down(const struct server *server)
{
    return server->attention & ATTENTION_DOWN;
}
