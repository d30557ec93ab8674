/* A ring says which servers a key is on now: it is a layout, the servers that are out, and their history.
 * It is built by the functions in ring_edit.h, and from then on is immutable and reference-counted.
 *
 * Every change has an epoch, a number that only rises. A key's *targets* are the servers that take its reads
 * and writes, and a target that is not one of its homes is a *stand-in*. Each target comes with `since`: the
 * epoch from which it has had every write of that key. What it holds from before then is hidden (marks.h). */
#pragma once

#include "ring/layout.h"

enum { RING_PAST_MAX = 32 };

enum server_state {
    STATE_SERVING,
    STATE_OUT,     /* its keys go to stand-ins */
    STATE_SKIPPED, /* its keys make do with their other replicas, as under auto_eject_hosts: false */
    STATE_COUNT,
};

/* A server's part in a ring. A zeroed one has always served. */
struct standing {
    uint64_t server_id;
    enum server_state state;
    bool drained;     /* it is out by the operator's wish */
    uint64_t since;   /* when it came to be in this state */
    uint64_t changed; /* when anything above, or the owner, last changed */
    uint64_t floor;   /* nothing that it holds from before this counts */
    /* The proxy that took it out, which alone knows what it has missed. No other uses its stand-ins.
     * It is 0 for a server that serves, and for a drained one that all proxies know to be out. */
    uint64_t owner;
};

struct past_layout {
    uint64_t id;
    struct layout *layout; /* NULL if it could not be read back, and so any key may have moved */
    uint64_t ended;
};

struct ring {
    struct layout *layout; /* NULL only in a ring that was read from a record */
    uint64_t layout_id;
    uint64_t epoch;
    uint64_t floor;   /* that of every server, as after flush_all */
    uint64_t trusted; /* the changes up to this epoch hide nothing */
    struct delayed_flush {
        uint64_t ordered; /* the epoch of the last flush_all, which replaces any that is still to come */
        uint64_t due;     /* Unix time in milliseconds, or 0 */
    } flush;

    struct past_layout past[RING_PAST_MAX]; /* the latest first, and each only once */
    uint32_t past_count;
    struct standing *standings; /* by ascending id, and only those that are not zeroed */
    uint32_t standing_count;

    /* ring_finish() works these out. */
    const struct standing **standing_of; /* by the server's number */
    uint64_t last_out;                   /* the latest `since` of any server that has stand-ins, or 0 */
    uint32_t serving_count;
    atomic_uint references;
};

struct target {
    uint32_t server; /* its number in the ring's layout */
    bool stands_in;
    uint64_t since; /* 0 if all that it holds counts */
};

struct targets {
    uint32_t count;
    struct target list[REPLICAS_MAX];
    struct server_list homes;
    bool barred; /* another proxy owns a server that was passed over, so this one may only read the homes */
};

struct ring *ring_retain(struct ring *ring);
void ring_release(struct ring *ring);

const struct standing *ring_standing(const struct ring *ring, uint64_t server_id);
bool ring_serves(const struct ring *ring, uint64_t server_id);
const struct past_layout *ring_past(const struct ring *ring, uint64_t layout_id);

/* `self` is the id of the proxy that asks. */
struct targets ring_targets(const struct ring *ring, struct slice key, uint64_t self);
/* The target that is this server, or NULL. */
const struct target *ring_find_target(const struct ring *ring, const struct targets *targets,
                                      uint64_t server_id);

/* Whether the target stands in for a home that has failed, and not just for one that is drained. */
bool ring_covers_failure(const struct ring *ring, const struct targets *targets, const struct target *target);

/* The `since` of a server that is one of the key's homes. Epochs up to `ignored` may come back as 0. */
uint64_t ring_home_since(const struct ring *ring, uint32_t server, struct slice key, uint64_t ignored);
/* The earliest `since` that the server has for any key. */
uint64_t ring_floor(const struct ring *ring, uint32_t server);
/* The latest: as a home, and at all. */
uint64_t ring_latest_as_home(const struct ring *ring, uint32_t server);
uint64_t ring_latest(const struct ring *ring, uint32_t server);
