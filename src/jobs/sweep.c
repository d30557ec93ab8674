#include "jobs/sweep.h"

#include "base/log.h"
#include "jobs/coordinator.h"
#include "protocol/item.h"

#define POLL_INTERVAL (10 * MILLISECOND)
#define FIRST_WAIT SECOND
/* A listing is costly for the server, so each one that comes to nothing doubles the wait for the next. */
#define WAIT_MOST (3600 * SECOND)

enum { UNDER_WAY_MAX = 512 };

static bool is_hidden(const struct scan_filter *filter, struct slice key, uint64_t token)
{
    struct targets targets = ring_targets(filter->view.now, key, filter->self);
    const struct target *target = ring_find_target(filter->view.now, &targets, filter->server_id);
    uint64_t mark = target ? marks_token(&filter->marks, target->since, filter->clean_through) : MARK_NONE;
    return mark != MARK_NONE && token <= mark;
}

static bool is_leftover(const struct scan_filter *filter, struct slice key, uint64_t token)
{
    struct targets targets = ring_targets(filter->view.now, key, filter->self);
    return !ring_find_target(filter->view.now, &targets, filter->server_id) || is_hidden(filter, key, token);
}

/* The changes that this server's marks are for. Those of stand-ins end with the outage, and are worth a
 * listing only where nothing else can end them. */
static uint64_t epoch_to_clear(const struct coordinator *coordinator, const struct node *node)
{
    const struct ring *ring = coordinator->view.now;
    uint32_t number = layout_find(ring->layout, node->server->id);
    uint64_t epoch = node->lacks_marks ? ring_latest(ring, number) : ring_latest_as_home(ring, number);
    uint64_t mark = coordinator_mark(coordinator, node, epoch);
    return mark == MARK_NONE || (mark == MARK_PENDING && !node->lacks_marks) ? 0 : epoch;
}

enum sweep_reason sweep_reason(const struct node *node)
{
    const struct ring *ring = node->coordinator->view.now;
    if (node->sweep_epoch == ring_standing(ring, node->server->id)->floor)
        return node->cold_reason;
    return node->sweep_epoch == ring->floor ? SWEEP_FLUSH : SWEEP_MEMBERSHIP;
}

void sweep_stop(struct coordinator *coordinator)
{
    struct sweep *sweep = &coordinator->sweep;
    if (sweep->scan)
        scan_free(sweep->scan);
    sweep->scan = NULL;
    if (sweep->node && sweep->under_way == 0) {
        sweep->node->users--;
        *sweep = (struct sweep){0};
    }
}

static void on_deleted(struct op *op, const struct reply *reply)
{
    struct sweep *sweep = CONTAINER_OF(op->parent, struct sweep, parent);
    struct coordinator *coordinator = sweep->node->coordinator;
    bool is_gone =
        reply && (reply->code == REPLY_HD || reply->code == REPLY_DELETED || reply->code == REPLY_STORED);
    sweep->deleted += is_gone;
    coordinator->journal.totals.swept_keys += is_gone;
    sweep->left_some |= !reply || reply_is_error(reply);
    op_free(coordinator->worker, op);
    if (--sweep->under_way == 0 && !sweep->scan)
        sweep_stop(coordinator);
    else if (sweep->under_way == 0)
        coordinator_wake(coordinator);
}

static void delete_more(struct coordinator *coordinator)
{
    struct sweep *sweep = &coordinator->sweep;
    uint64_t now = coordinator->worker->now;
    struct listed_item item;
    struct request request;
    while (sweep->under_way < UNDER_WAY_MAX && pace_allows(&sweep->pace, now) &&
           scan_take(sweep->scan, &item)) {
        sweep->left_some |= !sweep->deletes;
        if (!sweep->deletes)
            continue;
        if (item.metadata.token != 0)
            item_begin_clear(&request, listed_key(&item), item.metadata.token, sweep->node->server->version);
        else
            request_begin_delete(&request, listed_key(&item));
        pace_count(&sweep->pace, coordinator->settings->clean_rate, now);
        sweep->under_way++;
        connection_ask(node_job_connection(sweep->node), &sweep->parent, &request, 0);
    }
}

static void conclude(struct coordinator *coordinator, struct scan_progress progress)
{
    struct sweep *sweep = &coordinator->sweep;
    struct node *node = sweep->node;
    const char *pool = coordinator->settings->name, *name = node->server->label.name;
    bool has_failed = progress.state == SCAN_FAILED || (sweep->deletes && sweep->left_some);
    node->sweep_wait = MIN(2 * node->sweep_wait, WAIT_MOST);
    node->sweep_at = coordinator->worker->now + node->sweep_wait;
    coordinator->journal.totals.sweep_failures += has_failed;
    if (has_failed && !node->sweep_refused)
        log_write(sweep->deletes ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTICE,
                  SERVER_FORMAT "could not be swept, so its marks stay in force: %s", pool, name,
                  progress.state == SCAN_FAILED ? progress.error : "a hidden item was not deleted");
    node->sweep_refused = has_failed;
    if (has_failed || sweep->left_some)
        return;
    enum sweep_reason reason = sweep_reason(node);
    coordinator->journal.totals.sweeps[reason]++;
    if (sweep->deletes)
        log_notice(SERVER_FORMAT "was swept of %ju keys: %s", pool, name, (uintmax_t)sweep->deleted,
                   sweep_reasons[reason].words);
    server_note_clean(node->server, sweep->epoch);
    node->sync_is_due = true;
    coordinator_note_change(coordinator);
}

/* Before 1.6.9 a listing walks the LRUs, and can miss items that move meanwhile. */
static bool is_due(struct coordinator *coordinator, struct node *node)
{
    uint64_t now = coordinator->worker->now, epoch = node->in_service ? epoch_to_clear(coordinator, node) : 0;
    if (epoch > node->sweep_epoch) {
        node->sweep_epoch = epoch;
        node->sweep_wait = FIRST_WAIT;
        node->sweep_at = now + FIRST_WAIT;
    }
    return epoch > 0 && now >= node->sweep_at && node->server->fences == 0 &&
           node->server->version >= MEMCACHED_VERSION(1, 6, 9);
}

static void begin(struct coordinator *coordinator, struct node *node)
{
    static const struct parent_type type = {.on_end = on_deleted};
    bool deletes = coordinator->settings->exclusive_servers;
    struct scan_filter filter = {.wants = deletes ? is_leftover : is_hidden,
                                 .wants_only_one = !deletes,
                                 .view = coordinator->view,
                                 .self = coordinator->store.peers.self,
                                 .server_id = node->server->id,
                                 .marks = node->sync.marks,
                                 .clean_through = node->server->clean_through};
    node->users++;
    coordinator->sweep = (struct sweep){
        .node = node,
        .scan = scan_start(node->server, coordinator->config, coordinator->settings,
                           coordinator->host->spool_directory, &filter),
        .parent = {.type = &type},
        .epoch = coordinator->view.now->epoch,
        .deletes = deletes,
    };
}

void sweep_tend(struct coordinator *coordinator)
{
    struct sweep *sweep = &coordinator->sweep;
    bool may_run = coordinator->stage == COORDINATOR_RUNNING && coordinator->view.phase == PHASE_STEADY &&
                   coordinator->records.lease == LEASE_HELD && coordinator_leads(coordinator) &&
                   coordinator->settings->stale_protection;
    if (sweep->node &&
        (!may_run || sweep->epoch != coordinator->view.now->epoch || !sweep->node->in_service ||
         sweep->deletes != coordinator->settings->exclusive_servers))
        sweep_stop(coordinator);
    for (uint32_t i = 0; may_run && i < coordinator->node_count; i++)
        if (is_due(coordinator, coordinator->nodes[i]) && !sweep->node)
            begin(coordinator, coordinator->nodes[i]);
    if (!sweep->node || !sweep->scan)
        return;
    delete_more(coordinator);
    struct scan_progress progress = scan_progress(sweep->scan);
    if (progress.state != SCAN_RUNNING && sweep->under_way == 0) {
        conclude(coordinator, progress);
        sweep_stop(coordinator);
    }
    coordinator_wake_by(coordinator, coordinator->worker->now + POLL_INTERVAL);
}
