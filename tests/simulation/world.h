/* A model of everything around the fleet layer: memcached servers, the workers' links, and the janitor. The
 * layer itself is the real one. A schedule is a random sequence of the model's smallest steps, so it finds
 * orderings that real servers would show once in years. */
#pragma once

#include "fleet/fan.h"
#include "fleet/membership.h"
#include "fleet/route.h"
#include "fleet/transfer.h"
#include "fleet/upkeep.h"

enum { BOXES = 4, WORKERS = 2, KEYS = 3, STEPS_MAX = 400, QUEUE_MAX = 8, ABANDONED_MAX = 6 };

/* What the model itself can leave out, to show that the check notices. */
enum flaw { FLAW_NONE, FLAW_NO_PROTECTION, FLAW_NO_FENCE, FLAW_NO_BARRIER, FLAW_NO_DISTRUST, FLAW_COUNT };

/* A value is the write that made it, and the last write that it does not merely add to. 0 is nothing. */
struct value {
    uint16_t write, root;
};

enum verb { GET, SET, DELETE, APPEND, FLUSH, STORE_COPY, ADD_COPY, CHECK };

/* One client's request, from its start until the client hears. */
struct task {
    enum verb verb;
    unsigned key, worker, started, ended;
    unsigned floor, root_floor; /* as they were at its start */
    uint64_t sent_at;
    struct tried tried;
    unsigned pending;
    /* For a write that fans out. */
    bool fans_out, has_turn, begun, answered, changed;
    struct claim claim;
    struct fan fan;
    enum { SURVEY, DECIDE, FETCH, SPREAD } step;
    uint32_t lost, holders, written, decider;
    struct value fetched;
};

struct order {
    enum verb verb;
    unsigned key;
    struct value value; /* to store; once run, what was found */
    struct task *task;  /* NULL for a scrub */
    uint64_t generation;
};

struct connection {
    struct server *server;
    struct order orders[QUEUE_MAX + 3 * REPLICAS_MAX * KEYS + STEPS_MAX / 4];
    unsigned count, run; /* the first `run` have been carried out */
};

struct world {
    uint64_t random, now;
    enum flaw flaw;
    bool traces;
    struct config config;
    struct pool_config settings;
    struct pool *pool;
    unsigned members; /* a bit for each box */
    struct value boxes[BOXES][KEYS];
    struct connection links[WORKERS][BOXES], abandoned[ABANDONED_MAX];

    struct task tasks[STEPS_MAX + 1];
    unsigned task_count, clock;
    unsigned floors[KEYS], root_floors[KEYS]; /* when the latest acknowledged write, or overwrite, began */
    unsigned hits, stale;

    struct recollection saved[2 * BOXES];
    unsigned saved_count;
    uint64_t saved_fingerprint;

    struct janitor_model {
        unsigned cleaning, sweeping, warming; /* how far each job has got */
        struct chore chores[ENTRY_MARKS_MAX];
        struct barrier barriers[ENTRY_MARKS_MAX];
        size_t chore_count;
        struct server *arriving;
        struct arrival_check check;
        enum arrival_outcome outcome;
        struct sweep sweep;
        unsigned listed;
        struct transfer transfer;
        uint32_t source_id;
        struct server *source;
        unsigned wanted;
        struct parcel parcel;
        struct value fetched;
    } janitor;
};

struct tally {
    uint64_t hits, stale, first_stale_seed;
    struct pool_totals totals;
};

/* Runs the schedules with these seeds, and adds what happened to the tally. */
void world_run(uint64_t first_seed, uint64_t count, enum flaw flaw, struct tally *tally);

unsigned world_pick(struct world *world, unsigned choices);
struct slice world_key(unsigned key);
unsigned world_box(const struct server *server);
/* Carries the order out, and leaves what it found in it. */
void world_execute(struct world *world, unsigned box, struct order *order);
/* The orders that have not yet run may run at any later time, behind a fence. Returns false if there is no
 * room. */
bool world_abandon(struct world *world, const struct connection *connection);

/* traffic.c: the workers. */
void traffic_request(struct world *world);
void traffic_reply(struct world *world, struct connection *link);
void traffic_fail(struct world *world, struct connection *link, bool server_closed);
void traffic_resume(struct world *world);

/* chores.c: the janitor. Each call is one step of a job. */
void chores_clean(struct world *world);
void chores_admit(struct world *world);
void chores_sweep(struct world *world);
void chores_warm(struct world *world);
void chores_drop(struct world *world);

/* trace.c. For each server and key: * if it is a home, the write that it holds, and its mark. */
void trace_world(const struct world *world, const char *step);
