#include "jobs/probe.h"

#include "base/log.h"
#include "jobs/coordinator.h"
#include "protocol/login.h"

#define HURRIED_INTERVAL (2 * MILLISECOND)

/* A server with a high server_failure_limit is not hurried through all of it. */
enum { HURRIED_FAILURES_MAX = 16 };

#define SLOW_MARGIN (5 * MILLISECOND)
enum { SLOW_FACTOR = 3 };

static void wait_for(struct node *node, uint64_t duration)
{
    struct worker *worker = node->coordinator->worker;
    if (node->left_at == 0)
        timer_set(worker, &node->probe.timer, worker->now + duration);
}

static void judge(struct node *node, enum failure failure)
{
    struct coordinator *coordinator = node->coordinator;
    if (health_judge(&node->health, coordinator->settings, node->server->failures, failures[failure].words,
                     coordinator->worker->now))
        coordinator_note_change(coordinator);
}

static void fail(struct node *node, enum failure failure)
{
    struct coordinator *coordinator = node->coordinator;
    const char *problem = node->probe.connection->tls_problem;
    if (problem && problem != node->probe.tls_problem)
        log_warning(SERVER_FORMAT "cannot be reached over TLS: %s", coordinator->settings->name,
                    node->server->label.name, problem);
    node->probe.tls_problem = problem;
    node->empty |= failure == FAILURE_REFUSED && !coordinator->settings->stale_protection;
    node->sync.tokens = TOKENS_UNKNOWN;
    if (failure != FAILURE_NO_SOCKET) {
        health_probe_failed(&node->health);
        judge(node, problem ? FAILURE_TLS : failure);
    }
    node->probe.hurried &= !node->health.down && node->health.probe_failures < HURRIED_FAILURES_MAX &&
                           failure != FAILURE_NO_SOCKET;
    wait_for(node,
             node->probe.hurried ? HURRIED_INTERVAL : coordinator->settings->probe_interval * MILLISECOND);
}

static void succeed(struct node *node, const struct reply *reply)
{
    struct coordinator *coordinator = node->coordinator;
    uint64_t now = coordinator->worker->now;
    uint32_t version = reply_version(reply);
    if (version == 0) /* some stand-ins for memcached give a name instead */
        version = UINT32_MAX;
    bool is_news = version != node->server->version || node->health.down;
    node->server->version = version;
    node->probe.tls_problem = NULL;
    node->probe.hurried = false;
    counter_add(&node->server->good_probes, 1);
    bool waits = node->health.down && coordinator_has_moved_keys(coordinator, node);
    if (health_probe_succeeded(&node->health, coordinator->settings, waits, now))
        node->server->failures = node->probe.failures_seen = 0;
    if (is_news)
        coordinator_note_change(coordinator);
    wait_for(node, clock_in_step(now, coordinator->settings->probe_interval * MILLISECOND));
}

/* A restart breaks the connection, but it need not be a probe that opens the next. */
static void look_for_restart(struct node *node)
{
    uint64_t opened = counter_read(&node->probe.connection->counters->connections_opened);
    if (opened == node->probe.connections_seen)
        return;
    node->probe.connections_seen = opened;
    node->sync_is_due = true;
    coordinator_wake(node->coordinator);
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct node *node = CONTAINER_OF(op->parent, struct node, probe.parent);
    enum failure failure = op->failure;
    if (reply) {
        node->probe.latencies[1] = node->probe.latencies[0];
        node->probe.latencies[0] = node->coordinator->worker->now - op->queued_at;
        look_for_restart(node);
    }
    op_free(node->coordinator->worker, op);
    node->probe.asking = false;
    if (reply && reply->code == REPLY_VERSION)
        succeed(node, reply);
    else if (reply)
        fail(node, slice_equals(reply->bytes, LOGIN_MISSING) ? FAILURE_LOGIN : FAILURE_BAD_REPLY);
    else if (failure == FAILURE_CLOSED && node->probe.reused &&
             node->probe.connection == node_control_connection(node))
        wait_for(node, 0); /* the server may have closed it as idle */
    else
        fail(node, failure);
}

/* The probe gets a whole `timeout` from now. What has waited longer saw the fault that has been counted. */
static void shorten_timeout(struct node *node)
{
    struct connection *connection = node_control_connection(node);
    const struct pool_config *settings = node->coordinator->settings;
    const struct op *oldest = op_queue_first(&connection->ops);
    uint64_t waited = oldest ? connection->worker->now - oldest->queued_at : 0;
    if (settings->timeout > 0)
        connection->terms.timeout =
            MIN(waited + settings->timeout * MILLISECOND, settings->probe_timeout * MILLISECOND);
    connection_mark_dirty(connection); /* which has its deadline looked at again */
}

static void on_time(struct timer *timer)
{
    struct node *node = CONTAINER_OF(timer, struct node, probe.timer);
    struct connection *connection = node_control_connection(node);
    struct request request;
    request_begin(&request, COMMAND_VERSION, SLICE(""));
    node->probe.asking = true;
    node->probe.reused = connection->state == CONNECTION_OPEN;
    /* A server at its limit of connections still answers on the old ones, and the workers will need new ones.
     * The old one stays open, or else the probe would just take its place. */
    if (node->health.down && node->probe.reused)
        connection = node_fresh_connection(node);
    node->probe.connection = connection;
    connection_ask(connection, &node->probe.parent, &request, 0);
    if (node->probe.hurried)
        shorten_timeout(node);
}

void probe_start(struct node *node)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct worker *worker = node->coordinator->worker;
    node->probe.parent.type = &type;
    node->probe.timer.on_time = on_time;
    if (node->server->endpoint.length == 0) {
        bool is_named = layout_find(node->coordinator->layout, node->server->id) != PLACEMENT_NONE;
        health_presume_down(&node->health,
                            is_named ? failures[FAILURE_UNRESOLVED].words
                                     : "this proxy's config does not name it",
                            worker->now);
    } else if (!node->probe.asking) {
        probe_stop(node);
        on_time(&node->probe.timer);
    }
}

void probe_stop(struct node *node)
{
    timer_cancel(node->coordinator->worker, &node->probe.timer);
}

void probe_review(struct node *node)
{
    uint32_t count = node->server->failures;
    bool has_failed = count > 0 && count != node->probe.failures_seen;
    node->probe.failures_seen = count;
    if (!has_failed || node->health.down || node->left_at > 0)
        return;
    judge(node, node->server->last_failure);
    probe_hurry(node);
}

void probe_hurry(struct node *node)
{
    if (node->health.down || node->left_at > 0)
        return;
    node->probe.hurried = true;
    if (node->probe.asking)
        shorten_timeout(node);
    else
        probe_start(node);
}

static uint64_t latency_of(const struct node *node)
{
    return MIN(node->probe.latencies[0], node->probe.latencies[1]);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

void probes_compare(struct coordinator *coordinator)
{
    uint64_t *latencies = memory_zeroed(coordinator->node_count + 1, sizeof *latencies);
    uint32_t count = 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->in_service)
            latencies[count++] = latency_of(coordinator->nodes[i]);
    qsort(latencies, count, sizeof *latencies, compare_numbers);
    uint64_t limit = SLOW_FACTOR * latencies[(MAX(count, 1) - 1) / 2] + SLOW_MARGIN;
    free(latencies);
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        bool is_slow =
            coordinator->view.now->layout->replicas > 1 && node->in_service && latency_of(node) > limit;
        if (is_slow != node->is_slow)
            log_notice(SERVER_FORMAT "%s", coordinator->settings->name, node->server->label.name,
                       is_slow ? "answers slowly, so reads prefer the other replicas"
                               : "is no longer passed over as slow");
        coordinator->is_outdated |= is_slow != node->is_slow;
        node->is_slow = is_slow;
    }
}
