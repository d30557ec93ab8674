#include "control/daemon.h"

#include "base/clock.h"
#include "control/apply.h"
#include "control/pid_file.h"
#include "control/reload.h"
#include "control/supervisor.h"
#include "fleet/upkeep.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define WARM_UP_CHECK (50 * MILLISECOND)
#define STOP_CHECK (5 * MILLISECOND)

static void on_stop_check(int unused, short events, void *context)
{
    struct daemon *daemon = context;
    (void)unused, (void)events;
    unsigned clients = daemon->crew.clients;
    if (clients > 0 && clock_now() < daemon->stop_by)
        return;
    if (clients > 0)
        log_warning("out of time to stop: closing %u clients that are not finished", clients);
    event_base_loopbreak(daemon->base);
}

/* A second signal ends the wait. */
static void stop(struct daemon *daemon)
{
    if (daemon->phase == DAEMON_STOPPING) {
        daemon->stop_by = 0;
        return;
    }
    log_notice("stopping");
    supervisor_stopping();
    daemon->phase = DAEMON_STOPPING;
    daemon->stop_by = clock_now() + daemon->options->shutdown_timeout * MILLISECOND;
    reload_cancel(daemon);
    apply_stop(daemon);
    struct timeval interval = clock_timeval(STOP_CHECK);
    event_add(daemon->stop_check, &interval);
}

/* As in twemproxy, SIGHUP reopens the log, SIGTTIN and SIGTTOU change its level, and the two user
 * signals do nothing. */
static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2};

static void on_signal(int signal, short events, void *context)
{
    struct daemon *daemon = context;
    (void)events;
    if (signal == SIGTERM || signal == SIGINT) {
        stop(daemon);
    } else if (signal == SIGHUP) {
        log_reopen();
        daemon_reload(daemon, NULL, NULL);
    } else if (signal == SIGTTIN || signal == SIGTTOU) {
        log_set_verbosity(log_verbosity() + (signal == SIGTTIN ? 1 : -1));
        log_write(MIN(MAX(log_verbosity(), LOG_LEVEL_ERROR), LOG_LEVEL_NOTICE), "the log level is now %d",
                  log_verbosity());
    }
}

static void on_heartbeat(int unused, short events, void *context)
{
    struct daemon *daemon = context;
    (void)unused, (void)events;
    uint64_t pulse = crew_pulse(&daemon->crew);
    if (pulse == daemon->pulse)
        return;
    daemon->pulse = pulse;
    unsigned servers = 0, up = 0;
    for (uint32_t i = 0; i < daemon->fleet.count; i++) {
        const struct server *server;
        for (uint32_t id = 0; (server = pool_next_server(daemon->fleet.pools[i], &id)); servers++)
            up += !server_is_down(server);
    }
    char status[128];
    snprintf(status, sizeof status, "%u of %u servers up, %u clients%s", up, servers, daemon->crew.clients,
             daemon->reloads.last_error ? "; the last reload failed" : "");
    supervisor_alive(status);
}

static void on_warm_up_check(int unused, short events, void *context)
{
    struct daemon *daemon = context;
    (void)unused, (void)events;
    if (daemon->phase == DAEMON_RUNNING)
        apply_warm_ups(daemon);
}

static const char *spool_directory(const struct options *options)
{
    const char *temporary = getenv("TMPDIR");
    return options->state_dir ? options->state_dir : temporary && *temporary ? temporary : P_tmpdir;
}

bool daemon_init(struct daemon *daemon, const struct options *options, struct config *config)
{
    _Static_assert(COUNT_OF(handled_signals) == COUNT_OF(daemon->signals), "an event for each signal");
    *daemon = (struct daemon){.options = options, .base = event_base_new(), .pending = config};
    INVARIANT(daemon->base);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        daemon->signals[i] = evsignal_new(daemon->base, handled_signals[i], on_signal, daemon);
        event_add(daemon->signals[i], NULL);
    }
    supervisor_start(daemon->base);
    struct timeval heartbeat = clock_timeval(supervisor_heartbeat());
    daemon->heartbeat = event_new(daemon->base, -1, EV_PERSIST, on_heartbeat, daemon);
    daemon->stop_check = event_new(daemon->base, -1, EV_PERSIST, on_stop_check, daemon);
    event_add(daemon->heartbeat, &heartbeat);
    struct timeval warm_up_check = clock_timeval(WARM_UP_CHECK);
    daemon->warm_up_check = event_new(daemon->base, -1, EV_PERSIST, on_warm_up_check, daemon);
    event_add(daemon->warm_up_check, &warm_up_check);
    reload_init(daemon);

    /* The other threads start with signals blocked, so that none interrupts them. */
    sigset_t blocked, former;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaddset(&blocked, handled_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &former);
    crew_start(&daemon->crew, &daemon->fleet, options);
    janitor_start(&daemon->janitor, daemon->crew.workers[0], spool_directory(options));
    pthread_sigmask(SIG_SETMASK, &former, NULL);

    daemon->resolver =
        resolver_create(daemon->base, RESOLV_CONF_PATH, &options->nameserver, reload_on_dns_news, daemon);
    return daemon->resolver && (!options->state_dir || (daemon->state = state_open(options->state_dir)));
}

bool daemon_run(struct daemon *daemon)
{
    struct config *config = daemon->pending;
    daemon->pending = NULL;
    reload_begin(daemon, config);
    if (!daemon->failed)
        event_base_dispatch(daemon->base);
    reload_cancel(daemon);
    return !daemon->failed;
}

void daemon_free(struct daemon *daemon)
{
    reload_cancel(daemon);
    if (daemon->doors) /* it failed to start after it had opened them */
        apply_stop(daemon);
    janitor_stop(&daemon->janitor);
    crew_stop(&daemon->crew);
    probes_free(&daemon->probes);
    for (uint32_t i = 0; i < daemon->fleet.count; i++)
        upkeep_tidy(daemon->fleet.pools[i]);
    fleet_free(&daemon->fleet);
    if (daemon->state)
        state_close(daemon->state);
    if (daemon->resolver)
        resolver_free(daemon->resolver);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        event_free(daemon->signals[i]);
    event_free(daemon->heartbeat);
    event_free(daemon->warm_up_check);
    event_free(daemon->stop_check);
    event_free(daemon->patience);
    supervisor_free();
    event_base_free(daemon->base);
    free(daemon->reloads.last_error);
    pid_file_remove(daemon->options->pid_file);
}
