#include "daemon/daemon.h"

#include "base/log.h"
#include "daemon/apply.h"
#include "daemon/pid_file.h"
#include "daemon/reload.h"
#include "daemon/settle.h"
#include "daemon/systemd.h"
#include "jobs/tenant_flush.h"
#include "store/etcd.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define STOP_CHECK (2 * MILLISECOND)

/* The control thread's loop goes on throughout, since the last requests may need it. */
static void on_stop_check(struct timer *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, stop_check);
    unsigned clients = daemon->workers.clients;
    if (daemon->stop_step == STOP_CLIENTS &&
        (clients + daemon->workers.flushes == 0 || clock_now() >= daemon->stop_by)) {
        if (clients > 0)
            log_warning("out of time to stop: closing %u clients that are not finished", clients);
        workers_stop(&daemon->workers);
        daemon->stop_step = STOP_WORKERS;
    }
    if (daemon->stop_step == STOP_WORKERS && workers_have_ended(&daemon->workers)) {
        apply_nothing(daemon);
        daemon->stop_step = STOP_COORDINATORS;
    }
    if (daemon->stop_step == STOP_COORDINATORS && daemon->retired_count == 0)
        daemon->stop_step = STOP_DONE;
    timer_set(daemon->control, timer, daemon->control->now + STOP_CHECK);
}

void daemon_stop(struct daemon *daemon)
{
    if (daemon->phase == DAEMON_STOPPING) { /* a second signal ends the wait */
        daemon->stop_by = 0;
        return;
    }
    if (!daemon->failed)
        log_notice("stopping");
    systemd_stopping();
    daemon->phase = DAEMON_STOPPING;
    daemon->stop_by = clock_now() + daemon->options->shutdown_timeout * MILLISECOND;
    settle_give_up(daemon);
    reload_cancel(daemon);
    apply_stop(daemon);
    daemon->stop_check.on_time = on_stop_check;
    timer_set(daemon->control, &daemon->stop_check, clock_now());
}

/* As in twemproxy, SIGHUP reopens the log, SIGTTIN and SIGTTOU change its level, and the two user
 * signals do nothing. */
static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2};

static void on_signal(int signal, short events, void *context)
{
    struct daemon *daemon = context;
    (void)events;
    if (signal == SIGTERM || signal == SIGINT) {
        daemon_stop(daemon);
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
    uint64_t pulse = workers_pulse(&daemon->workers);
    if (pulse == daemon->pulse)
        return;
    daemon->pulse = pulse;
    unsigned servers = 0, up = 0;
    for (const struct service *service = daemon->services; service < daemon->services + daemon->service_count;
         service++) {
        servers += service->layout->server_count;
        for (uint32_t i = 0; i < service->coordinator->node_count; i++)
            up += service->coordinator->nodes[i]->in_service;
    }
    char status[128];
    snprintf(status, sizeof status, "%u of %u servers up, %u clients%s", up, servers, daemon->workers.clients,
             daemon->reloads.last_error ? "; the last reload failed" : "");
    systemd_alive(status);
}

static const char *spool_directory(const struct options *options)
{
    const char *temporary = getenv("TMPDIR");
    return options->state_dir ? options->state_dir : temporary && *temporary ? temporary : P_tmpdir;
}

static void on_registry_news(void *context)
{
    struct daemon *daemon = context;
    for (uint32_t i = 0; i < daemon->service_count; i++)
        if (daemon->services[i].coordinator)
            coordinator_wake(daemon->services[i].coordinator);
}

static bool open_registry(struct daemon *daemon)
{
    const struct options *options = daemon->options;
    struct coordinator_host *host = &daemon->host;
    struct buffer why = {0};
    host->prefix = options->etcd_prefix;
    host->proxy_name = options->proxy_name ? options->proxy_name : daemon->host_name;
    gethostname(daemon->host_name, sizeof daemon->host_name - 1);
    host->registry = etcd_open(daemon->base, options, &why);
    if (host->registry) {
        host->registry->on_news = on_registry_news;
        host->registry->context = daemon;
    } else {
        log_error("%.*s", (int)buffer_length(&why), buffer_bytes(&why).data);
    }
    buffer_free(&why);
    return host->registry;
}

bool daemon_init(struct daemon *daemon, const struct options *options, struct config *config)
{
    _Static_assert(COUNT_OF(handled_signals) == COUNT_OF(daemon->signals), "an event for each signal");
    *daemon = (struct daemon){
        .options = options, .control = memory_aligned(sizeof *daemon->control), .pending = config};
    worker_init(daemon->control, 0);
    worker_enter(daemon->control);
    daemon->base = daemon->control->base;
    daemon->host =
        (struct coordinator_host){.worker = daemon->control, .spool_directory = spool_directory(options)};
    daemon->host.zone = options->zone ? layout_zone(options->zone) : 0;
    STAILQ_INIT(&daemon->settle_waiters);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        daemon->signals[i] = evsignal_new(daemon->base, handled_signals[i], on_signal, daemon);
        event_add(daemon->signals[i], NULL);
    }
    systemd_start(daemon->base);
    struct timeval heartbeat = clock_timeval(systemd_heartbeat());
    daemon->heartbeat = event_new(daemon->base, -1, EV_PERSIST, on_heartbeat, daemon);
    event_add(daemon->heartbeat, &heartbeat);
    reload_init(daemon);
    workers_start(&daemon->workers, options);
    daemon->workers.flush_tenant = tenant_flush_start;
    daemon->workers.spool_directory = daemon->host.spool_directory;

    return discovery_init(&daemon->discovery, daemon->base, &options->nameserver, reload_on_dns_news,
                          daemon) &&
           (!options->etcd || open_registry(daemon)) &&
           (!options->state_dir || (daemon->host.state = state_open(options->state_dir)));
}

static void run_until_stopped(struct daemon *daemon)
{
    while (daemon->stop_step != STOP_DONE) {
        worker_flush(daemon->control);
        worker_wait(daemon->control);
    }
}

bool daemon_run(struct daemon *daemon)
{
    struct config *config = daemon->pending;
    daemon->pending = NULL;
    reload_begin(daemon, config);
    run_until_stopped(daemon);
    return !daemon->failed;
}

void daemon_free(struct daemon *daemon)
{
    if (daemon->phase != DAEMON_STOPPING) { /* it never ran */
        daemon->failed = true;
        daemon_stop(daemon);
        run_until_stopped(daemon);
    }
    workers_free(&daemon->workers);
    if (daemon->host.state)
        state_close(daemon->host.state);
    if (daemon->host.registry)
        daemon->host.registry->methods->close(daemon->host.registry);
    discovery_free(&daemon->discovery);
    for (size_t i = 0; i < COUNT_OF(daemon->signals); i++)
        event_free(daemon->signals[i]);
    event_free(daemon->heartbeat);
    event_free(daemon->patience);
    systemd_free();
    worker_free(daemon->control);
    free(daemon->control);
    free(daemon->retired);
    free(daemon->reloads.last_error);
    pid_file_remove(daemon->options->pid_file);
}
