/* The daemon is the running proxy as a whole. It belongs to the control thread, whose loop has the
 * coordinators, DNS, signals and the admin ports, and on which nothing waits for a server. */
#pragma once

#include "daemon/port.h"
#include "frontend/acceptor.h"
#include "jobs/coordinator.h"
#include "jobs/discovery.h"

#include <limits.h>

enum daemon_phase { DAEMON_STARTING, DAEMON_RUNNING, DAEMON_STOPPING };

/* `messages` are lines for the operator: why it failed, or else any warnings. */
typedef void daemon_reloaded(void *context, bool succeeded, struct slice messages);

struct reload_totals {
    uint64_t succeeded, failed;
    time_t last_success; /* or the start */
    char *last_error;    /* NULL if the last one succeeded */
};

/* A socket that clients connect to. */
struct binding {
    struct port port;
    struct acceptor *acceptor; /* NULL until the config that asks for it is in force */
};

/* One entry of the config, as it runs. */
struct service {
    struct binding *binding; /* NULL if it does not listen */
    struct listener *listener;
    struct pool *pool;
    struct layout *layout;           /* that its settings and DNS ask for; empty if it only has routes */
    struct coordinator *coordinator; /* which pools with the same layout share */
};

struct daemon {
    const struct options *options;
    enum daemon_phase phase;
    struct worker *control;
    struct event_base *base; /* the control thread's */
    struct workers workers;
    struct coordinator_host host;
    char host_name[HOST_NAME_MAX + 1];
    struct service *services;
    uint32_t service_count;
    struct discovery discovery;
    struct reload_totals reloads;

    /* Coordinators that no service has any more. */
    struct coordinator **retired;
    uint32_t retired_count;

    /* A config that is put in force once its names have resolved, and those who wait for that. */
    struct config *pending;
    struct buffer pending_messages;
    struct reload_waiter *waiters;
    size_t waiter_count;
    struct event *patience;

    /* Those who wait for changes to reach the workers. */
    STAILQ_HEAD(settle_waiters, settle_waiter) settle_waiters;
    struct timer settle_check, retired_check, stop_check;

    struct event *heartbeat, *signals[7];
    uint64_t pulse, stop_by;
    enum { STOP_CLIENTS, STOP_WORKERS, STOP_COORDINATORS, STOP_DONE } stop_step;
    bool failed;
};

/* Takes over the config, and starts the threads. Returns false, having logged why, if it cannot;
 * daemon_free() must follow either way. */
MUST_CHECK bool daemon_init(struct daemon *daemon, const struct options *options, struct config *config);
/* Serves until it is told to stop. Returns false if it could not start. */
MUST_CHECK bool daemon_run(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);
void daemon_free(struct daemon *daemon);

/* Reads the config again. `done` may be NULL; otherwise it is called once, possibly before this returns,
 * and always before daemon_run() does. */
void daemon_reload(struct daemon *daemon, daemon_reloaded *done, void *context);
