#include "control/probe.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/stream.h"
#include "fleet/health.h"
#include "protocol/login.h"
#include "protocol/reply.h"
#include "proxy/link.h"

#include <errno.h>
#include <stdlib.h>

#define QUESTION SLICE("version\r\n")

enum { READ_SIZE = 256 };

struct probe {
    struct pool *pool;
    struct server *server;
    struct stream stream;
    struct buffer input, output;
    struct event *timer;
    uint32_t pass_edition;   /* that it connected with */
    const char *tls_problem; /* the last that was logged */
    bool asking, logging_in;
    bool reused; /* the connection has served before, so the server may have closed it as idle */
    LIST_ENTRY(probe) in_list;
};

static void wait_for(struct probe *probe, uint64_t duration)
{
    struct timeval wait = clock_timeval(duration);
    event_add(probe->timer, &wait);
}

static void hang_up(struct probe *probe)
{
    stream_close(&probe->stream);
    buffer_free(&probe->input);
    buffer_free(&probe->output);
    probe->asking = probe->reused = false;
}

static void fail(struct probe *probe, enum failure failure)
{
    bool asking = probe->asking, excused = probe->reused && failure == FAILURE_CLOSED;
    const char *problem = stream_tls_problem(&probe->stream);
    if (problem && !excused) {
        failure = FAILURE_TLS;
        if (problem != probe->tls_problem)
            log_warning(SERVER_FORMAT "cannot be reached over TLS: %s",
                        SERVER_ARGUMENTS(probe->pool, probe->server), problem);
        probe->tls_problem = problem;
    }
    hang_up(probe);
    if (!asking)
        return;
    if (!excused && failure != FAILURE_NO_SOCKET)
        health_probe_failed(probe->pool, probe->server, failure, clock_now());
    wait_for(probe, excused ? 0 : probe->pool->settings->probe_interval * MILLISECOND);
}

static void succeed(struct probe *probe, const struct reply *reply)
{
    uint32_t version = reply_version(reply);
    if (version == 0) /* some stand-ins for memcached give a name instead */
        version = UINT32_MAX;
    if (version != probe->server->version) {
        probe->server->version = version;
        pool_review_versions(probe->pool);
    }
    buffer_consume(&probe->input, reply->bytes.length);
    probe->asking = false;
    probe->reused = true;
    probe->tls_problem = NULL;
    uint64_t now = clock_now();
    health_probe_succeeded(probe->pool, probe->server, now);
    wait_for(probe, clock_in_step(now, probe->pool->settings->probe_interval * MILLISECOND));
}

static void send_question(struct probe *probe)
{
    if (stream_flush(&probe->stream, &probe->output) < 0)
        fail(probe, probe->reused ? FAILURE_CLOSED : link_failure_of_errno(errno));
    else
        stream_watch(&probe->stream, buffer_length(&probe->output) > 0 ? EV_WRITE : EV_READ);
}

static void receive_answer(struct probe *probe)
{
    if (stream_receive(&probe->stream, &probe->input, READ_SIZE) < 0) {
        fail(probe, FAILURE_CLOSED);
        return;
    }
    if (probe->logging_in && slice_starts_with(buffer_bytes(&probe->input), LOGIN_ACCEPTED)) {
        buffer_consume(&probe->input, LOGIN_ACCEPTED.length);
        probe->logging_in = false;
        buffer_append(&probe->output, QUESTION);
        send_question(probe);
        return;
    }
    struct reply reply;
    enum reply_status status = reply_read(buffer_bytes(&probe->input), &reply);
    if (status == REPLY_WHOLE && reply.code == REPLY_VERSION && probe->asking)
        succeed(probe, &reply);
    else if (status == REPLY_WHOLE && (probe->logging_in || slice_equals(reply.bytes, LOGIN_MISSING)))
        fail(probe, FAILURE_LOGIN);
    else if (status != REPLY_PARTIAL || buffer_length(&probe->input) > REPLY_LINE_MAX)
        fail(probe, FAILURE_BAD_REPLY);
}

static void on_event(int socket, short events, void *context)
{
    (void)socket;
    if (events & EV_WRITE)
        send_question(context);
    else
        receive_answer(context);
}

static void ask(struct probe *probe)
{
    const struct pass *pass = &probe->pool->settings->pass;
    if (probe->pass_edition != pass->edition)
        hang_up(probe);
    probe->pass_edition = pass->edition;
    probe->asking = true;
    probe->logging_in = !probe->reused && buffer_length(&pass->login) > 0;
    buffer_append(&probe->output, probe->logging_in ? buffer_bytes(&pass->login) : QUESTION);
    wait_for(probe, probe->pool->settings->probe_timeout * MILLISECOND);
    if (probe->reused)
        send_question(probe);
    else if (!link_dial(&probe->stream, probe->pool, probe->server, event_get_base(probe->timer), on_event,
                        probe))
        fail(probe, link_failure_of_errno(errno));
}

static void on_timer(int unused, short events, void *context)
{
    struct probe *probe = context;
    (void)unused, (void)events;
    if (probe->asking)
        fail(probe, FAILURE_TIMEOUT);
    else
        ask(probe);
}

static void probe_start(struct probes *probes, struct event_base *base, struct pool *pool,
                        struct server *server)
{
    struct probe *probe = server->probe = memory_zeroed(1, sizeof *probe);
    probe->pool = pool_retain(pool);
    probe->server = server_retain(server);
    probe->stream.socket = -1;
    probe->timer = evtimer_new(base, on_timer, probe);
    LIST_INSERT_HEAD(probes, probe, in_list);
    wait_for(probe, 0);
}

static void probe_free(struct probe *probe)
{
    hang_up(probe);
    event_free(probe->timer);
    LIST_REMOVE(probe, in_list);
    probe->server->probe = NULL;
    server_release(probe->server);
    pool_release(probe->pool);
    free(probe);
}

void probes_update(struct probes *probes, struct event_base *base, const struct fleet *fleet)
{
    for (struct probe *probe = LIST_FIRST(probes), *next; probe; probe = next) {
        next = LIST_NEXT(probe, in_list);
        if (probe->server->departed || probe->pool->stopped)
            probe_free(probe);
        else if (!probe->asking) /* the interval may have been shortened */
            wait_for(probe, 0);
    }
    for (uint32_t i = 0; i < fleet->count; i++) {
        struct server *server;
        for (uint32_t id = 0; (server = pool_next_server(fleet->pools[i], &id));)
            if (!server->probe && server->endpoint.length > 0)
                probe_start(probes, base, fleet->pools[i], server);
    }
}

void probes_free(struct probes *probes)
{
    for (struct probe *probe = LIST_FIRST(probes), *next; probe; probe = next) {
        next = LIST_NEXT(probe, in_list);
        probe_free(probe);
    }
}
