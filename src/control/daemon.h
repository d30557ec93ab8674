/* The daemon is the running proxy as a whole. It belongs to the control thread, whose loop has the probes,
 * DNS, signals and the admin ports, and on which nothing waits for a server. */
#pragma once

#include "config/options.h"
#include "control/janitor.h"
#include "control/probe.h"
#include "control/resolver.h"
#include "control/state.h"
#include "proxy/crew.h"

enum daemon_phase { DAEMON_STARTING, DAEMON_RUNNING, DAEMON_STOPPING };

/* `messages` are lines for the operator: why it failed, or else any warnings. */
typedef void daemon_reloaded(void *context, bool succeeded, struct slice messages);

struct reload_totals {
    uint64_t succeeded, failed;
    time_t last_success; /* or the start */
    char *last_error;    /* NULL if the last one succeeded */
};

struct daemon {
    const struct options *options;
    enum daemon_phase phase;
    struct event_base *base;
    struct fleet fleet;
    struct door **doors; /* one for each pool */
    struct crew crew;
    struct janitor janitor;
    struct probes probes;
    struct resolver *resolver;
    struct state *state; /* NULL without --state-dir */
    struct reload_totals reloads;

    /* A config that is put in force once its names have resolved, and those who wait for that. */
    struct config *pending;
    struct buffer pending_messages;
    struct reload_waiter *waiters;
    size_t waiter_count;
    struct event *patience;

    struct event *heartbeat, *warm_up_check, *stop_check, *signals[7];
    uint64_t pulse, stop_by;
    bool failed;
};

/* Takes over the config, and starts the threads. Returns false, having logged why, if it cannot;
 * daemon_free() must follow either way. */
MUST_CHECK bool daemon_init(struct daemon *daemon, const struct options *options, struct config *config);
/* Serves until it is told to stop. Returns false if it could not start. */
MUST_CHECK bool daemon_run(struct daemon *daemon);
void daemon_free(struct daemon *daemon);

/* Reads the config again. `done` may be NULL; otherwise it is called once, possibly before this returns,
 * and always before daemon_run() does. */
void daemon_reload(struct daemon *daemon, daemon_reloaded *done, void *context);
