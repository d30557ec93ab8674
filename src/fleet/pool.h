/* A pool is one listening address's servers, with all that is known about them. It is shared by every
 * thread, outlives reloads, and is reference-counted.
 *
 * `lock` guards the servers' health and standing, and all below it here. What is above it changes only
 * on the control thread, under the lock and while the workers are paused: so those threads read it
 * freely, and any other takes the lock. A healthy pool's requests never take the lock. */
#pragma once

#include "config/config.h"
#include "fleet/claim.h"
#include "fleet/hot_keys.h"
#include "fleet/layout.h"
#include "fleet/stats_sum.h"
#include "fleet/table.h"

#include <pthread.h>

enum { PAST_LAYOUTS_MAX = 32, POOL_EVENTS_MAX = 32 };

struct pool_lane {
    alignas(CACHE_LINE) struct pool_counters counters;
};

/* A server going down or coming up. */
struct pool_event {
    time_t time;
    char server[SERVER_NAME_SIZE];
    const char *reason; /* NULL if it came up */
};

struct pool_totals {
    uint64_t cleaned_keys, swept_keys, dropped_entries;
    uint64_t flushes[FLUSH_COUNT], sweeps[SWEEP_COUNT], sweep_failures, lapses[LAPSE_COUNT];
    uint64_t warm_ups, cold_joins, copied_keys;
};

/* A warm-up: keys are copied to where they are about to live, while they are still served from where they
 * were. handover.h has the rest. */
struct handover {
    bool active;
    uint64_t run; /* goes up when the copying must start again */
    uint64_t started_at;
    uint64_t keys_total, keys_done;       /* of the sources, whether they move or not */
    bool copied, spoiled;                 /* it is over; and the copies cannot be believed */
    char trouble[SERVER_NAME_SIZE + 256]; /* why not everything was copied, or empty */
};

struct pool {
    struct layout *layout;
    struct layout *next_layout; /* which a hand-over is preparing, or NULL */
    const struct pool_config *settings;
    struct config *config;  /* which owns the settings */
    struct server **roster; /* every server that it has or remembers, by id; there may be gaps */
    uint32_t roster_size;
    bool fans_out;             /* writes go to several servers: there are replicas, or a hand-over */
    uint64_t fanned_out_until; /* when they last did */
    bool stopped;              /* it has left the config, or the process is ending */
    uint32_t lane_count;
    _Atomic uint32_t oldest_version; /* of its servers, as their probes tell */
    /* Called under the lock to put the servers' standing on disk. It may be NULL. */
    bool (*save)(struct pool *pool, void *context);
    void *save_context;

    alignas(CACHE_LINE) pthread_mutex_t lock;
    struct table table;
    struct claims claims;
    uint32_t flushes_running;
    struct handover handover;
    uint64_t announced_at, others_seen_at; /* for warm-ups, which only a proxy that is alone may do */
    size_t entries_to_visit;               /* in the present pass of cleaning */
    bool needs_cleaning;                   /* something has happened that calls for another pass */
    bool needs_saving;
    bool state_lost;      /* the state file was damaged, so the first layout's servers may hold anything */
    bool overflowing;     /* entries were dropped since the table was last empty */
    uint64_t fingerprint; /* of the last placement, or 0 */
    struct layout *past[PAST_LAYOUTS_MAX]; /* by serial, kept while some server is doubted */
    struct pool_event events[POOL_EVENTS_MAX];
    uint64_t event_count;
    struct pool_totals totals;

    uint64_t clean_at; /* the cleaner's own: when it may go on */
    struct hot_keys hot_keys;
    struct stats_history *stats_history;
    atomic_uint references;
    atomic_uint clients;
    _Atomic uint64_t flush_due; /* when a delayed flush_all is to be sent, or 0 */
    struct pool_lane lanes[];
};

/* The pools of the running config. Only the control thread changes it, as it does a pool's layout. */
struct fleet {
    struct pool **pools;
    uint32_t count;
};

/* It has no layout until membership_change() gives it one. */
struct pool *pool_create(struct config *config, const struct pool_config *settings, uint32_t workers);
struct pool *pool_retain(struct pool *pool);
void pool_release(struct pool *pool);
/* Releases the pools. */
void fleet_free(struct fleet *fleet);

void pool_lock(struct pool *pool);
/* First saves the servers' standing if that has changed, so it is on disk before anyone acts on it. */
void pool_unlock(struct pool *pool);

/* Walks the servers that are in the pool now: start `*id` at 0, and call until it returns NULL. */
struct server *pool_next_server(const struct pool *pool, uint32_t *id);

void pool_add_counters(const struct pool *pool, struct pool_counters *total);

/* For the control thread, once a server's version or the membership has changed. */
void pool_review_versions(struct pool *pool);

/* Whether the servers may be flushed and swept to keep the promise. */
static inline bool pool_is_strict(const struct pool *pool)
{
    return pool->settings->stale_protection && pool->settings->exclusive_servers;
}

/* Whether a key may be on several servers, or move with its value. CAS tokens are then tagged. */
static inline bool pool_copies(const struct pool *pool)
{
    return pool->fans_out || pool->settings->warm_up;
}

/* These need the lock. */
void pool_note_lapse(struct pool *pool, enum lapse lapse);
void pool_note_event(struct pool *pool, const struct server *server, const char *reason);

/* What log lines start with. */
#define POOL_FORMAT "pool \"%s\": "
#define SERVER_FORMAT POOL_FORMAT "server %s "
#define SERVER_ARGUMENTS(pool, server) (pool)->settings->name, (server)->name
