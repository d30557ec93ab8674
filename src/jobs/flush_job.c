#include "jobs/flush_job.h"

#include "base/log.h"
#include "jobs/cluster.h"

#define POLL_INTERVAL (10 * MILLISECOND)
/* A delayed flush begins this early, so as to be in force when it is due. */
#define HEAD_START_MS 250
/* Other proxies read the record twice a second. */
#define OTHERS_HEAR_WITHIN SECOND

/* A proxy that has just been lost holds up a cluster until its lease has ended and it has been excluded. */
#define CLUSTER_MAY_TAKE (3 * LEASE)

#define DONE SLICE("OK\r\n")
#define UNRECORDED SLICE("SERVER_ERROR the flush could not be recorded on any server\r\n")
#define PENDING SLICE("SERVER_ERROR the flush is not in force yet, and may still take effect\r\n")
#define INCOMPLETE \
    SLICE("SERVER_ERROR a server could not be flushed, and other proxies may still read it\r\n")

enum { FOR_THE_JOB, FOR_A_RETURN };

static void answer_all(struct flush_orders *orders, struct slice answer)
{
    for (struct flush_order *order; (order = STAILQ_FIRST(orders));) {
        STAILQ_REMOVE_HEAD(orders, in_queue);
        flush_order_end(order, answer);
    }
}

static void end(struct flush_job *job, struct slice answer)
{
    answer_all(&job->running, answer);
    buffer_free(&job->refusal);
    job->step = FLUSH_IDLE;
    coordinator_wake(job->coordinator);
}

static void note_missed(struct flush_job *job, struct node *node)
{
    bool serves = coordinator_serves(job->coordinator, node);
    job->missed_some |= serves;
    job->may_spare_some |= !serves; /* another proxy may have just put it back into service */
    node->owes_flush |= !job->coordinator->settings->stale_protection;
}

static void on_return(struct op *op, struct connection *connection, const struct reply *reply)
{
    struct flush_job *job = CONTAINER_OF(op->parent, struct flush_job, parent);
    struct coordinator *coordinator = job->coordinator;
    struct node *node = coordinator_node(coordinator, connection->server->id);
    node->users--;
    node->sync_is_due = true;
    if (coordinator->cluster && coordinator->stage != COORDINATOR_LEAVING)
        quorum_check(node);
    if (op->tag == FOR_A_RETURN) {
        node->is_flushing = false;
        node->owes_flush &= !reply;
        coordinator->journal.totals.flushes[FLUSH_ORDERED] += reply && reply->code == REPLY_OK;
    } else if (!reply) {
        note_missed(job, node);
    } else if (reply->code != REPLY_OK && buffer_length(&job->refusal) == 0) {
        buffer_append(&job->refusal, reply->bytes);
    }
    job->pending -= op->tag == FOR_THE_JOB;
    op_free(coordinator->worker, op);
    coordinator_wake(coordinator);
}

static void send_flush(struct flush_job *job, struct node *node, uint16_t purpose)
{
    struct request request;
    request_begin(&request, COMMAND_FLUSH_ALL, SLICE(""));
    node->users++;
    job->pending += purpose == FOR_THE_JOB;
    job->may_spare_some |= node->server->version >= MEMCACHED_VERSION(1, 6, 25);
    connection_ask(node_job_connection(node), &job->parent, &request, purpose)->on_return = on_return;
}

static void flush_others(struct flush_job *job)
{
    struct coordinator *coordinator = job->coordinator;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (node->server->id == job->first_id || node->left_at > 0)
            continue;
        if (!node->health.down && (node->in_service || coordinator_will_serve(coordinator, node)))
            send_flush(job, node, FOR_THE_JOB);
        else
            note_missed(job, node);
    }
}

static void begin_flushing(struct flush_job *job)
{
    struct coordinator *coordinator = job->coordinator;
    for (uint32_t i = 0; job->first_id == 0 && i < coordinator->node_count; i++) {
        if (coordinator->nodes[i]->in_service) {
            job->first_id = coordinator->nodes[i]->server->id;
            send_flush(job, coordinator->nodes[i], FOR_THE_JOB);
        }
    }
    job->step = FLUSH_FIRST;
}

static void begin_recording(struct flush_job *job, uint64_t due)
{
    job->latest = (struct delayed_flush){store_new_epoch(&job->coordinator->store), due};
    job->floor = due == 0 ? job->latest.ordered : job->floor;
    job->step = FLUSH_RECORDING;
}

static bool is_due_within(const struct coordinator *coordinator, uint64_t milliseconds)
{
    const struct delayed_flush *flush = &coordinator->view.now->flush;
    return flush->due > 0 && flush->due <= clock_unix_milliseconds() + milliseconds;
}

uint64_t flush_job_due(struct coordinator *coordinator)
{
    struct flush_job *job = &coordinator->flush;
    const struct view *view = &coordinator->view;
    if (coordinator_is_acknowledged(coordinator))
        job->due = view->now->flush.due;
    uint64_t dues[] = {job->due, view->now->flush.due, view->next ? view->next->flush.due : 0};
    uint64_t first = UINT64_MAX, now = clock_unix_milliseconds();
    for (size_t i = 0; i < COUNT_OF(dues); i++)
        first = dues[i] > 0 ? MIN(first, dues[i]) : first;
    if (first == UINT64_MAX || first <= now)
        return first <= now ? 0 : UINT64_MAX;
    return coordinator->worker->now + MIN(first - now - 1, UINT32_MAX) * MILLISECOND;
}

/* Orders to flush now that wait together are carried out together. */
static void take_next(struct flush_job *job)
{
    struct coordinator *coordinator = job->coordinator;
    struct flush_order *order = STAILQ_FIRST(&job->waiting);
    job->missed_some = job->may_spare_some = false;
    job->first_id = 0;
    if (is_due_within(coordinator, HEAD_START_MS) && coordinator_leads(coordinator) &&
        job->latest.ordered <= coordinator->view.now->flush.ordered) {
        begin_flushing(job);
        return;
    }
    if (!order)
        return;
    uint64_t due = order->due;
    do {
        STAILQ_REMOVE_HEAD(&job->waiting, in_queue);
        STAILQ_INSERT_TAIL(&job->running, order, in_queue);
    } while (due == 0 && (order = STAILQ_FIRST(&job->waiting)) && order->due == 0);
    if (due > 0)
        begin_recording(job, due);
    else
        begin_flushing(job);
}

static bool has_record_again(const struct flush_job *job)
{
    const struct node *first = coordinator_node(job->coordinator, job->first_id);
    return !first || !job->coordinator->settings->stale_protection || !node_is_reachable(first) ||
           (!first->sync_is_due && !first->sync.running);
}

static bool is_in_force(const struct flush_job *job)
{
    const struct coordinator *coordinator = job->coordinator;
    return coordinator->view.now->flush.ordered >= job->latest.ordered &&
           coordinator->view.now->floor >= job->floor && coordinator_is_acknowledged(coordinator);
}

static void advance(struct flush_job *job)
{
    struct coordinator *coordinator = job->coordinator;
    uint64_t now = coordinator->worker->now;
    bool is_refused = buffer_length(&job->refusal) > 0 && !STAILQ_EMPTY(&job->running);
    if (job->step == FLUSH_FIRST && job->pending == 0 && is_refused)
        end(job, buffer_bytes(&job->refusal));
    else if (job->step == FLUSH_FIRST && job->pending == 0)
        begin_recording(job, 0);
    if (job->step == FLUSH_RECORDING && is_in_force(job) && has_record_again(job)) {
        job->step = FLUSH_OTHERS;
        job->answer_at = coordinator->has_company ? now + OTHERS_HEAR_WITHIN : 0;
        if (job->latest.due == 0)
            flush_others(job);
    }
    if (job->step != FLUSH_OTHERS || job->pending > 0)
        return;
    if (is_refused)
        end(job, buffer_bytes(&job->refusal));
    else if (now >= job->answer_at || !(job->may_spare_some || job->latest.due > 0))
        end(job, job->missed_some && job->answer_at > 0 ? INCOMPLETE : DONE);
}

static void time_out(struct flush_orders *orders, uint64_t now, bool is_hopeless, struct slice answer)
{
    for (struct flush_order *order;
         (order = STAILQ_FIRST(orders)) && (is_hopeless || now >= order->deadline);) {
        STAILQ_REMOVE_HEAD(orders, in_queue);
        flush_order_end(order, answer);
    }
}

/* Without stale protection there is no floor, so a server that missed a flush is sent one before it returns.
 */
static bool flush_returning(struct flush_job *job)
{
    bool any_is_reachable = false;
    for (uint32_t i = 0; i < job->coordinator->node_count; i++) {
        struct node *node = job->coordinator->nodes[i];
        any_is_reachable |= node_is_reachable(node);
        if (node->owes_flush && !node->is_flushing && node_is_reachable(node) &&
            node->health.probe_failures == 0) {
            node->is_flushing = true;
            send_flush(job, node, FOR_A_RETURN);
        }
    }
    return any_is_reachable;
}

void flush_job_tend(struct coordinator *coordinator)
{
    struct flush_job *job = &coordinator->flush;
    uint64_t now = coordinator->worker->now, due = coordinator->view.now->flush.due;
    bool any_is_reachable = flush_returning(job);
    /* A flush erases the stamps, which are all that a cluster without its registry has to go by. */
    const struct cluster *cluster = coordinator->cluster;
    for (struct flush_order *order;
         cluster && cluster_is_stalled(cluster) && (order = STAILQ_FIRST(&job->waiting));) {
        STAILQ_REMOVE_HEAD(&job->waiting, in_queue);
        flush_order_end(order, SLICE("SERVER_ERROR flush_all needs etcd, which cannot be reached\r\n"));
    }
    if (job->step == FLUSH_IDLE && (!cluster || cluster_is_in_touch(cluster)) &&
        records_allow_changes(coordinator) && coordinator->view.now->epoch > 0 &&
        (coordinator->stage == COORDINATOR_RUNNING || !STAILQ_EMPTY(&job->waiting)))
        take_next(job);
    advance(job);
    time_out(&job->running, now, !any_is_reachable, any_is_reachable ? PENDING : UNRECORDED);
    time_out(&job->waiting, now, !any_is_reachable, UNRECORDED);
    if (!STAILQ_EMPTY(&job->running) || !STAILQ_EMPTY(&job->waiting) ||
        (due > 0 && is_due_within(coordinator, 1000)))
        coordinator_wake_by(coordinator, now + POLL_INTERVAL);
}

void flush_job_init(struct flush_job *job, struct coordinator *coordinator)
{
    job->coordinator = coordinator;
    STAILQ_INIT(&job->waiting);
    STAILQ_INIT(&job->running);
}

void flush_job_take_order(void *context, struct flush_order *order)
{
    struct coordinator *coordinator = context;
    order->deadline += coordinator->cluster ? CLUSTER_MAY_TAKE : 0;
    STAILQ_INSERT_TAIL(&coordinator->flush.waiting, order, in_queue);
    coordinator_wake(coordinator);
}

void flush_job_stop(struct coordinator *coordinator)
{
    time_out(&coordinator->flush.running, 0, true, PENDING);
    time_out(&coordinator->flush.waiting, 0, true, UNRECORDED);
}
