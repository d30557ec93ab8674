#include "daemon/reload.h"

#include "base/log.h"
#include "daemon/apply.h"
#include "daemon/pid_file.h"
#include "daemon/settle.h"
#include "daemon/systemd.h"

#include <stdlib.h>

#define DNS_PATIENCE (3 * SECOND)

struct reload_waiter {
    daemon_reloaded *done;
    void *context;
};

/* A reload that has been applied, or has failed, and those who wait to hear of it. */
struct reload_outcome {
    bool succeeded;
    struct buffer messages;
    struct reload_waiter *waiters;
    size_t waiter_count;
};

static struct reload_outcome *take_outcome(struct daemon *daemon, bool succeeded)
{
    struct reload_outcome *outcome = memory_allocate(sizeof *outcome);
    *outcome =
        (struct reload_outcome){succeeded, daemon->pending_messages, daemon->waiters, daemon->waiter_count};
    daemon->pending_messages = (struct buffer){0};
    daemon->waiters = NULL;
    daemon->waiter_count = 0;
    return outcome;
}

static void tell_waiters(struct reload_outcome *outcome)
{
    for (size_t i = 0; i < outcome->waiter_count; i++)
        outcome->waiters[i].done(outcome->waiters[i].context, outcome->succeeded,
                                 buffer_bytes(&outcome->messages));
    buffer_free(&outcome->messages);
    free(outcome->waiters);
    free(outcome);
}

static void record_reload(struct reload_totals *reloads, bool succeeded, struct slice messages)
{
    log_lines(succeeded ? LOG_LEVEL_WARNING : LOG_LEVEL_ERROR, messages);
    free(reloads->last_error);
    reloads->last_error = succeeded ? NULL : memory_format("%.*s", (int)messages.length, messages.data);
    if (succeeded) {
        reloads->succeeded++;
        reloads->last_success = time(NULL);
        log_notice("reloaded the config");
    } else {
        reloads->failed++;
        log_error("the reload failed, and the running config stays");
    }
    systemd_reloaded();
}

static void conclude_start(struct daemon *daemon, void *outcome)
{
    tell_waiters(outcome);
    if (daemon->phase != DAEMON_STARTING)
        return;
    daemon->phase = DAEMON_RUNNING;
    daemon->reloads.last_success = time(NULL);
    log_notice("mcring " MCRING_VERSION " is ready");
    systemd_ready();
}

static void conclude_reload(struct daemon *daemon, void *context)
{
    struct reload_outcome *outcome = context;
    record_reload(&daemon->reloads, outcome->succeeded, buffer_bytes(&outcome->messages));
    tell_waiters(outcome);
}

static void apply_pending(struct daemon *daemon)
{
    struct buffer errors = {0};
    bool is_first = daemon->service_count == 0, succeeded = apply_config(daemon, daemon->pending, &errors);
    config_release(daemon->pending);
    daemon->pending = NULL;
    if (!succeeded) {
        buffer_free(&daemon->pending_messages);
        daemon->pending_messages = errors;
    }
    if (is_first && !succeeded)
        log_lines(LOG_LEVEL_ERROR, buffer_bytes(&errors));
    if (is_first && (!succeeded || !pid_file_write(daemon->options->pid_file))) {
        daemon->failed = true;
        daemon_stop(daemon);
    } else if (succeeded) {
        settle_await(daemon, is_first ? conclude_start : conclude_reload, take_outcome(daemon, true));
    } else {
        conclude_reload(daemon, take_outcome(daemon, false));
    }
}

/* An SRV answer brings further names to ask about, and half an answer would fail requests. */
static void proceed(struct daemon *daemon, bool out_of_patience)
{
    if (daemon->service_count > 0)
        apply_want_names(daemon, daemon->services[0].pool->config);
    if (daemon->pending)
        apply_want_names(daemon, daemon->pending);
    if (!discovery_is_settled(&daemon->discovery) && !out_of_patience) {
        struct timeval patience = clock_timeval(DNS_PATIENCE);
        if (!evtimer_pending(daemon->patience, NULL))
            event_add(daemon->patience, &patience);
        return;
    }
    event_del(daemon->patience);
    discovery_forget_unused(&daemon->discovery);
    if (daemon->pending)
        apply_pending(daemon);
    apply_answers(daemon);
    discovery_forget_unused(&daemon->discovery);
}

static void on_patience_ended(int unused, short events, void *context)
{
    (void)unused, (void)events;
    proceed(context, true);
}

void reload_on_dns_news(void *context)
{
    struct daemon *daemon = context;
    if (daemon->phase != DAEMON_STOPPING && !daemon->failed)
        proceed(daemon, false);
}

void reload_init(struct daemon *daemon)
{
    daemon->patience = evtimer_new(daemon->base, on_patience_ended, daemon);
}

void reload_begin(struct daemon *daemon, struct config *config)
{
    if (daemon->pending)
        config_release(daemon->pending);
    daemon->pending = config;
    resolver_refresh(daemon->discovery.resolver);
    proceed(daemon, false);
}

void reload_cancel(struct daemon *daemon)
{
    event_del(daemon->patience);
    if (daemon->pending)
        config_release(daemon->pending);
    daemon->pending = NULL;
    buffer_free(&daemon->pending_messages);
    buffer_append(&daemon->pending_messages, SLICE("the proxy is stopping\n"));
    tell_waiters(take_outcome(daemon, false));
}

void daemon_reload(struct daemon *daemon, daemon_reloaded *done, void *context)
{
    struct buffer messages = {0};
    struct config *config = NULL;
    systemd_reloading();
    if (daemon->phase == DAEMON_STOPPING)
        buffer_append(&messages, SLICE("the proxy is stopping\n"));
    else
        config = options_load_config(daemon->options, &messages);
    if (!config) {
        record_reload(&daemon->reloads, false, buffer_bytes(&messages));
        if (done)
            done(context, false, buffer_bytes(&messages));
        buffer_free(&messages);
        return;
    }
    if (done) {
        daemon->waiters = memory_resize(daemon->waiters, daemon->waiter_count + 1, sizeof *daemon->waiters);
        daemon->waiters[daemon->waiter_count++] = (struct reload_waiter){done, context};
    }
    buffer_free(&daemon->pending_messages);
    daemon->pending_messages = messages;
    reload_begin(daemon, config);
}
