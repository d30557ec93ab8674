#include "control/reload.h"

#include "base/clock.h"
#include "base/memory.h"
#include "control/apply.h"
#include "control/pid_file.h"
#include "control/supervisor.h"

#include <stdlib.h>

#define DNS_PATIENCE (3 * SECOND)

struct reload_waiter {
    daemon_reloaded *done;
    void *context;
};

static void tell_waiters(struct daemon *daemon, bool succeeded)
{
    for (size_t i = 0; i < daemon->waiter_count; i++)
        daemon->waiters[i].done(daemon->waiters[i].context, succeeded,
                                buffer_bytes(&daemon->pending_messages));
    free(daemon->waiters);
    daemon->waiters = NULL;
    daemon->waiter_count = 0;
    buffer_free(&daemon->pending_messages);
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
    supervisor_reloaded();
}

static void conclude_start(struct daemon *daemon, bool succeeded, struct slice messages)
{
    if (!succeeded)
        log_lines(LOG_LEVEL_ERROR, messages);
    if (!succeeded || !pid_file_write(daemon->options->pid_file)) {
        daemon->failed = true;
        event_base_loopbreak(daemon->base);
        return;
    }
    daemon->phase = DAEMON_RUNNING;
    daemon->reloads.last_success = time(NULL);
    log_notice("mcring " MCRING_VERSION " is ready");
    supervisor_ready();
}

static void apply_pending(struct daemon *daemon)
{
    struct buffer errors = {0};
    bool succeeded = apply_config(daemon, daemon->pending, &errors);
    config_release(daemon->pending);
    daemon->pending = NULL;
    if (!succeeded) {
        buffer_free(&daemon->pending_messages);
        daemon->pending_messages = errors;
    }
    if (daemon->phase == DAEMON_STARTING)
        conclude_start(daemon, succeeded, buffer_bytes(&daemon->pending_messages));
    else
        record_reload(&daemon->reloads, succeeded, buffer_bytes(&daemon->pending_messages));
    tell_waiters(daemon, succeeded);
}

/* An SRV answer brings further names to ask about, and half an answer would fail requests. */
static void proceed(struct daemon *daemon, bool out_of_patience)
{
    if (daemon->fleet.count > 0)
        apply_want_names(daemon, daemon->fleet.pools[0]->config);
    if (daemon->pending)
        apply_want_names(daemon, daemon->pending);
    if (!resolver_is_settled(daemon->resolver) && !out_of_patience) {
        struct timeval patience = clock_timeval(DNS_PATIENCE);
        if (!evtimer_pending(daemon->patience, NULL))
            event_add(daemon->patience, &patience);
        return;
    }
    event_del(daemon->patience);
    resolver_forget_unused(daemon->resolver);
    if (daemon->pending)
        apply_pending(daemon);
    apply_answers(daemon);
    resolver_forget_unused(daemon->resolver);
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
    resolver_refresh(daemon->resolver);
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
    tell_waiters(daemon, false);
}

void daemon_reload(struct daemon *daemon, daemon_reloaded *done, void *context)
{
    struct buffer messages = {0};
    struct config *config = NULL;
    supervisor_reloading();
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
