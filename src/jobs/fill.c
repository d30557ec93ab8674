#include "jobs/fill.h"

#include "base/log.h"
#include "base/number.h"
#include "jobs/coordinator.h"
#include "jobs/neighbours.h"

#include <xxhash.h>

/* Keys that need no copy take no room in the window, and must not keep the control thread from its probes. */
enum { KEYS_PER_TURN = 16384 };

/* A copy can fail in a short stall, so its source is listed again, this many times in all. */
enum { PASSES_MAX = 3 };

bool fill_is_wanted(const struct coordinator *coordinator)
{
    const struct layout *layout = coordinator->view.now->layout;
    /* The keys of a server that joins drained stay where they are, but count only if they are stored again.
     */
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->is_marked &&
            layout_find(layout, coordinator->nodes[i]->server->id) == PLACEMENT_NONE)
            return true;
    return coordinator->settings->warm_up || layout->replicas > 1;
}

const char *fill_obstacle(const struct coordinator *coordinator)
{
    if (coordinator->stage != COORDINATOR_RUNNING)
        return "the proxy is stopping";
    if (coordinator->has_company)
        return "another proxy uses these servers";
    return coordinator->view.now->serving_count == 0 ? "no server is in service" : coordinator->fill.given_up;
}

void fill_give_up(struct coordinator *coordinator, const char *why)
{
    coordinator->fill.given_up = why;
}

void fill_tell_outcome(const struct coordinator *coordinator, char *outcome, uint64_t *refused)
{
    const struct fill *fill = &coordinator->fill;
    if (fill->is_done || fill->refused > *refused)
        memcpy(outcome, fill->outcome, TROUBLE_SIZE);
    *refused = MAX(*refused, fill->refused);
}

void fill_note_outcome(struct coordinator *coordinator, const char *outcome, uint64_t refused)
{
    struct fill *fill = &coordinator->fill;
    if (outcome)
        memcpy(fill->outcome, outcome, TROUBLE_SIZE);
    fill->refused = MAX(fill->refused, refused);
}

double fill_progress(const struct fill *fill)
{
    return MIN((double)(fill->keys_done + fill->passed_over) / (double)MAX(fill->keys_total, 1), 1.0);
}

static void note_trouble(struct fill *fill, const struct node *node, const char *what, const char *why)
{
    if (!fill->trouble[0])
        snprintf(fill->trouble, sizeof fill->trouble, "server %s %s: %s", node->server->label.name, what,
                 why);
}

void fill_note_refusal(struct coordinator *coordinator, const struct node *node)
{
    struct fill *fill = &coordinator->fill;
    note_trouble(fill, node, "could not be filled", "it refused a copy");
    if (fill->is_done)
        memcpy(fill->outcome, fill->trouble, sizeof fill->outcome);
}

static void end_scan(struct fill *fill)
{
    if (fill->scan)
        scan_free(fill->scan);
    fill->scan = NULL;
    fill->keys_done += fill->passed_over;
    fill->passed_over = 0;
}

void fill_stop(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    end_scan(fill);
    if (fill->source)
        fill->source->users--;
    fill->source = NULL;
    fill->run++;
    fill->has_begun = fill->is_copying = fill->is_done = false;
    fill->under_way = 0;
    fill->pass = (struct fill_pass){0};
    fill->keys_total = fill->keys_done = fill->keys_copied = 0;
    fingerprints_free(&fill->copied);
    fill->trouble[0] = '\0';
}

void fill_note_view(struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    struct fill *fill = &coordinator->fill;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        coordinator->nodes[i]->mark_retry_at = coordinator->nodes[i]->mark_wait = 0;
    if (view->phase == PHASE_SWITCHING && view_is_filled(view))
        return;
    fill_stop(coordinator);
    if (view->phase != PHASE_FILLING)
        return;
    fill->attempted_at = coordinator->worker->now;
    if (fill->started_at == 0) {
        fill->started_at = coordinator->worker->now;
        log_notice(POOL_FORMAT "a warm-up has begun", coordinator->settings->name);
    }
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator_will_serve(coordinator, coordinator->nodes[i]))
            coordinator->nodes[i]->server->debts.lost = false;
}

/* Whether a change that is not filled leaves cold any keys that a fill would have kept. */
static bool moves_keys(const struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        bool serves = coordinator_serves(coordinator, node),
             will_serve = coordinator_will_serve(coordinator, node);
        if (ring_standing(view->now, node->server->id)->state == STATE_SKIPPED &&
            ring_standing(view->next, node->server->id)->state == STATE_OUT)
            return true;
        if (serves ? !will_serve && !node->health.down : will_serve && (node->cold || node->empty))
            return view->now->epoch > 0;
    }
    return view->next->layout_id != view->now->layout_id;
}

/* Whether the next ring gives the keys of a failed server to stand-ins that have not been filled. */
static bool has_bare_stand_ins(const struct coordinator *coordinator)
{
    const struct ring *now = coordinator->view.now, *next = coordinator->view.next;
    for (uint32_t i = 0; now->epoch > 0 && i < next->standing_count; i++) {
        const struct standing *standing = &next->standings[i];
        if (standing->state == STATE_OUT && !standing->drained &&
            ring_standing(now, standing->server_id)->state != STATE_OUT &&
            layout_find(now->layout, standing->server_id) != PLACEMENT_NONE)
            return next->layout->replicas > 1 && next->layout->server_count > next->layout->replicas;
    }
    return false;
}

static void note_moves(struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (coordinator_serves(coordinator, node) == coordinator_will_serve(coordinator, node))
            continue;
        node->move.was_filled = view_is_filled(&coordinator->view) && !coordinator->fill.outcome[0];
        node->move.is_counted = coordinator->fill.is_done;
        node->move.keys = coordinator->fill.keys_copied;
    }
}

void fill_note_commit(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    const char *name = coordinator->settings->name, *why = fill_obstacle(coordinator);
    note_moves(coordinator);
    why = why ? why : has_bare_stand_ins(coordinator) ? "too many servers were down at once" : NULL;
    if (view_is_filled(&coordinator->view))
        why = fill->outcome[0] ? fill->outcome : NULL;
    else if (!why || !(fill_is_wanted(coordinator) || fill->started_at > 0) ||
             !(moves_keys(coordinator) || has_bare_stand_ins(coordinator)))
        return;
    else
        snprintf(fill->outcome, sizeof fill->outcome, "%s", why);
    if (why) {
        coordinator->journal.totals.cold_joins++;
        log_warning(POOL_FORMAT "the warm-up has ended early, so some keys are cold: %s", name, why);
    } else {
        coordinator->journal.totals.warm_ups++;
        log_notice(POOL_FORMAT "the warm-up is complete after %.1f s", name,
                   (double)(coordinator->worker->now - fill->started_at) / SECOND);
    }
    fill->started_at = 0;
    fill->given_up = NULL;
}

/* A server that has failed since a drain took keys of the drained server with it, unless that one or a
 * replica still has them. Another attempt would not find those, so this is no reason to keep that server
 * drained. */
static const struct node *find_failed_stand_in(const struct coordinator *coordinator)
{
    uint64_t drained_at = UINT64_MAX;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        bool has_lost_its_own = node->cold || node->restarted_at >= node->out_since;
        if (node->out_since > node->failed_at && has_lost_its_own &&
            coordinator_will_serve(coordinator, node))
            drained_at = MIN(drained_at, node->out_since);
    }
    for (uint32_t i = 0; coordinator->view.now->layout->replicas == 1 && i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->failed_at > drained_at)
            return coordinator->nodes[i];
    return NULL;
}

static void end_copying(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    const struct node *stand_in = find_failed_stand_in(coordinator);
    end_scan(fill);
    fingerprints_free(&fill->copied);
    memcpy(fill->outcome, fill->trouble, sizeof fill->outcome);
    if (stand_in && !fill->outcome[0])
        snprintf(fill->outcome, sizeof fill->outcome, "server %s failed while it stood in",
                 stand_in->server->label.name);
    fill->is_done = true;
}

void fill_review(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    const struct view *view = &coordinator->view;
    /* Once the new layout is recorded, the others no longer count as company. */
    if (coordinator->has_company && view->next && view->next->layout_id != view->now->layout_id)
        fill->given_up = "another proxy uses these servers";
    if (!view_is_filled(view) || view->phase == PHASE_RECORDING || !coordinator_leads(coordinator))
        return;
    if (coordinator->has_company)
        fill->given_up = "another proxy uses these servers";
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->server->debts.lost &&
            coordinator_will_serve(coordinator, coordinator->nodes[i]))
            fill->given_up = "more keys were written meanwhile than trust_table_size allows";
    if (view->phase == PHASE_FILLING && !fill->is_done &&
        coordinator->worker->now >= fill->started_at + coordinator->settings->warm_up_timeout * MILLISECOND) {
        snprintf(fill->trouble, sizeof fill->trouble, "warm_up_timeout has passed");
        end_copying(coordinator);
    }
}

static bool is_any_returning(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->ready || order_restores(coordinator->nodes[i]->order))
            return true;
    return false;
}

/* Why the server's keys cannot all be handed over, or NULL. */
static const char *hand_over_obstacle(const struct coordinator *coordinator,
                                      const struct server_report *report)
{
    const struct view *view = &coordinator->view;
    bool is_under_way = view_is_filled(view) && ring_standing(view->next, report->id)->drained;
    if (report->down && (view->now->layout->replicas == 1))
        return "it is down, so its keys cannot be read";
    if (is_under_way && coordinator->fill.trouble[0])
        return coordinator->fill.trouble;
    if (view->phase == PHASE_STEADY && view->now->serving_count == 1 && ring_serves(view->now, report->id) &&
        view->now->layout_id == coordinator->layout->id && !is_any_returning(coordinator))
        return "no other server is in service";
    return fill_obstacle(coordinator);
}

/* Why the server cannot be given all its keys, or NULL. */
static const char *refill_obstacle(const struct coordinator *coordinator, const struct server_report *report)
{
    const struct view *view = &coordinator->view;
    if (view_is_filled(view) && ring_serves(view->next, report->id) && coordinator->fill.trouble[0])
        return coordinator->fill.trouble;
    return fill_obstacle(coordinator);
}

static const char *find_refusal(const struct coordinator *coordinator, const struct reports *reports)
{
    const char *why = NULL;
    for (uint32_t i = 0; !why && i < reports->server_count; i++) {
        const struct server_report *report = &reports->servers[i];
        enum server_state state = ring_standing(coordinator->view.now, report->id)->state;
        if (report->order == ORDER_DRAIN && (state != STATE_OUT || !reports_allow_moves(reports)))
            why = hand_over_obstacle(coordinator, report);
        else if (report->order == ORDER_REFILL && state != STATE_SERVING)
            why = refill_obstacle(coordinator, report);
        if (why)
            log_warning(SERVER_FORMAT "was not %s: %s", coordinator->settings->name,
                        coordinator->nodes[i]->server->label.name,
                        report->order == ORDER_DRAIN ? "drained" : "restored", why);
    }
    return why;
}

void fill_call_off_drains(struct coordinator *coordinator, uint64_t epoch)
{
    struct fill *fill = &coordinator->fill;
    snprintf(fill->outcome, sizeof fill->outcome, "a server was restored meanwhile");
    fill->refused = MAX(fill->refused, epoch);
}

void fill_review_reports(struct coordinator *coordinator, struct reports *reports)
{
    struct fill *fill = &coordinator->fill;
    const char *why = coordinator->view.phase == PHASE_RECORDING ? NULL : find_refusal(coordinator, reports);
    reports->may_fill = !fill_obstacle(coordinator);
    for (struct server_report *each = reports->servers; each < reports->servers + reports->server_count;
         each++) {
        if (each->order == ORDER_REFILL)
            each->order =
                why && !ring_serves(coordinator->view.now, each->id) ? ORDER_DRAIN_COLD : ORDER_RESTORE;
        else if (each->order == ORDER_DRAIN && why)
            each->order = ORDER_NONE;
    }
    if (!why)
        return;
    snprintf(fill->outcome, sizeof fill->outcome, "%s", why);
    fill->refused = store_new_epoch(&coordinator->store);
    reports->epoch = store_new_epoch(&coordinator->store);
    coordinator->journal.totals.failed_drains++;
    coordinator_wake(coordinator);
}

/* The targets to come that lack the key, or have it under a mark that is about to hide it. */
static uint32_t find_homes(const struct view *view, uint64_t self, uint64_t source_id, struct slice key,
                           struct target *source, struct target *homes)
{
    struct targets now = ring_targets(view->now, key, self), next = ring_targets(view->next, key, self);
    const struct target *found = ring_find_target(view->now, &now, source_id);
    uint32_t count = 0;
    for (const struct target *target = next.list; found && target < next.list + next.count; target++) {
        const struct target *stays =
            ring_find_target(view->now, &now, view->next->layout->server_ids[target->server]);
        if (!stays || (stays == found && target->since > stays->since))
            homes[count++] = *target;
    }
    *source = found ? *found : (struct target){0};
    return count;
}

static bool moves(const struct scan_filter *filter, struct slice key, uint64_t token)
{
    struct target source, homes[REPLICAS_MAX];
    (void)token;
    return find_homes(&filter->view, filter->self, filter->server_id, key, &source, homes) > 0;
}

static void copy_more(struct coordinator *coordinator);

static void on_copied(const struct copy_order *order, enum copy_outcome outcome, struct node *culprit)
{
    struct coordinator *coordinator = order->home->coordinator;
    struct fill *fill = &coordinator->fill;
    if (order->run != fill->run)
        return;
    fill->under_way--;
    bool is_made = order->was_found && outcome != COPY_FAILED;
    fill->keys_copied += is_made;
    if (is_made && coordinator->view.now->layout->replicas > 1 && !fill->is_done)
        fingerprints_add(&fill->copied, order->fingerprint);
    if (outcome == COPY_REFUSED)
        fill_note_refusal(coordinator, culprit);
    else if (outcome == COPY_BLOCKED)
        note_trouble(fill, culprit, "could not be filled", "it has items of its own under the same keys");
    else if (outcome == COPY_FAILED && fill->pass.number + 1 < PASSES_MAX)
        fill->pass.must_repeat = true;
    else if (outcome == COPY_FAILED)
        note_trouble(fill, culprit, culprit == order->home ? "could not be filled" : "could not be read",
                     "it failed");
    copy_more(coordinator);
    if (fill->under_way == 0)
        coordinator_wake(coordinator);
}

static bool is_ours(struct coordinator *coordinator, const struct listed_item *item, const struct node *home)
{
    struct fill *fill = &coordinator->fill;
    if (!fill->pass.has_neighbours || home == fill->source)
        return true;
    enum ownership ownership = neighbours_judge_copy(coordinator, listed_key(item), item->metadata.token,
                                                     fill->source->server->id, home->server->id);
    if (ownership == OWNERSHIP_UNKNOWN)
        note_trouble(fill, home, "could not be filled", "another pool may have the same keys there");
    return ownership == OWNERSHIP_OURS;
}

static void copy_item(struct coordinator *coordinator, const struct listed_item *item)
{
    struct slice key = listed_key(item);
    struct fill *fill = &coordinator->fill;
    const struct view *view = &coordinator->view;
    struct target source, homes[REPLICAS_MAX];
    uint32_t count =
        find_homes(view, coordinator->store.peers.self, fill->source->server->id, key, &source, homes);
    for (uint32_t i = 0; i < count; i++) {
        struct node *home = coordinator_node(coordinator, view->next->layout->server_ids[homes[i].server]);
        struct copy_order order = {.source = fill->source,
                                   .home = home,
                                   .source_since = source.since,
                                   .home_since = homes[i].since,
                                   .on_end = on_copied,
                                   .run = fill->run};
        order.fingerprint = XXH3_64bits_withSeed(
            key.data, key.length, home->server->id ^ coordinator->store.peers.self ^ fill->attempted_at);
        if (fingerprints_have(&fill->copied, order.fingerprint) || !is_ours(coordinator, item, home))
            continue;
        pace_count(&fill->pace, coordinator->settings->warm_up_rate, coordinator->worker->now);
        if (copy_is_possible(coordinator, key, &order)) {
            fill->under_way++;
            copy_start(coordinator, key, &order);
        } else if (fill->source->health.down) {
            note_trouble(fill, fill->source, "could not be read", "it is down");
        } else if (home->server->endpoint.length == 0) {
            note_trouble(fill, home, "could not be filled", "this proxy has no address for it");
        } else if (MIN(home->server->version, fill->source->server->version) < commands[COMMAND_MS].since) {
            note_trouble(fill, home, "could not be filled", "copying needs memcached 1.6.10 or later");
        } else if (coordinator_mark(coordinator, home, homes[i].since) == MARK_PENDING) {
            note_trouble(fill, home, "could not be filled", "no mark could be taken there");
        }
    }
}

static void copy_more(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    uint64_t now = coordinator->worker->now;
    struct listed_item item;
    for (uint32_t taken = 0; fill->scan && fill->under_way < copies_window(&coordinator->copies) &&
                             pace_allows(&fill->pace, now) && records_allow_changes(coordinator);
         taken++) {
        if (taken == KEYS_PER_TURN || !scan_take(fill->scan, &item)) {
            if (taken > 0 && fill->under_way == 0)
                coordinator_wake_by(coordinator, now + MILLISECOND);
            return;
        }
        fill->keys_done++;
        copy_item(coordinator, &item);
    }
}

static void scan_source(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    struct scan_filter filter = {.wants = moves,
                                 .view = coordinator->view,
                                 .self = coordinator->store.peers.self,
                                 .server_id = fill->source->server->id};
    fill->scan = scan_start(fill->source->server, coordinator->config, coordinator->settings,
                            coordinator->host->spool_directory, &filter);
}

static void repeat_pass(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    fill->pass.number++;
    fill->pass.must_repeat = false;
    fill->keys_done = fill->pass.keys_done;
    if (coordinator->view.now->layout->replicas == 1) /* else the copies that were made are passed over */
        fill->keys_copied = fill->pass.keys_copied;
    scan_source(coordinator);
}

static void scan_next_source(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    struct node *former = fill->source;
    fill->source = NULL;
    for (uint32_t i = 0; !fill->source && i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->in_service &&
            (!former || coordinator->nodes[i]->server->id > former->server->id))
            fill->source = coordinator->nodes[i];
    if (former)
        former->users--;
    if (!fill->source) {
        end_copying(coordinator);
        coordinator_wake(coordinator);
        return;
    }
    fill->source->users++;
    fill->pass = (struct fill_pass){.has_neighbours = neighbours_exist(coordinator),
                                    .keys_done = fill->keys_done,
                                    .keys_copied = fill->keys_copied};
    scan_source(coordinator);
}

struct count {
    struct parent parent;
    struct node *node;
    uint64_t run;
};

static void on_counted(struct op *op, const struct reply *reply)
{
    struct count *count = CONTAINER_OF(op->parent, struct count, parent);
    struct coordinator *coordinator = count->node->coordinator;
    struct slice rest = reply && count->run == coordinator->fill.run ? reply->bytes : SLICE(""), name, value;
    for (uint64_t items; reply_take_stat(&rest, &name, &value);)
        if (slice_equals(name, SLICE("curr_items")) && number_parse(value, UINT32_MAX, &items))
            coordinator->fill.keys_total += items;
    count->node->users--;
    op_free(coordinator->worker, op);
    free(count);
}

static void count_keys(struct coordinator *coordinator, struct node *node)
{
    static const struct parent_type type = {.on_end = on_counted};
    struct count *count = memory_allocate(sizeof *count);
    struct request request;
    *count = (struct count){{.type = &type}, node, coordinator->fill.run};
    node->users++;
    request_begin(&request, COMMAND_STATS, SLICE(""));
    connection_ask(node_job_connection(node), &count->parent, &request, 0);
}

/* A server that is down has its keys on stand-ins, or on other replicas, unless too many are. */
static void begin_copying(struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    uint32_t lost = 0;
    for (uint32_t i = 0; view->now->layout->replicas > 1 && i < coordinator->node_count; i++)
        lost += coordinator->nodes[i]->empty && !coordinator->nodes[i]->health.down &&
                ring_standing(view->now, coordinator->nodes[i]->server->id)->state == STATE_SKIPPED;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        const struct standing *now = ring_standing(view->now, node->server->id);
        bool is_member = layout_find(view->now->layout, node->server->id) != PLACEMENT_NONE;
        bool was_lost =
            node->health.down && !now->drained && node->health.changed_at >= coordinator->fill.started_at;
        if (node->in_service)
            count_keys(coordinator, node);
        else if (node->left_at == 0 &&
                 (is_member ? was_lost && ++lost >= view->now->layout->replicas : node->health.down))
            note_trouble(&coordinator->fill, node, "is down", node->health.reason);
    }
    coordinator->fill.is_copying = true;
}

/* An item that is copied before its server's mark is taken would be hidden by it. */
static bool awaits_marks(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; coordinator->settings->stale_protection && i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (!node->health.down && sync_lacks_mark(&node->sync, coordinator->view.next) &&
            node->mark_wait < SECOND)
            return true;
    }
    return false;
}

void fill_tend(struct coordinator *coordinator)
{
    struct fill *fill = &coordinator->fill;
    if (coordinator->view.phase != PHASE_STEADY || !records_allow_changes(coordinator))
        fill->idle_at = coordinator->worker->now;
    if (fill->started_at == 0 && coordinator->view.phase == PHASE_STEADY)
        fill->given_up = NULL;
    /* In a cluster, the next attempt takes a moment to come. */
    if (fill->started_at > 0 && coordinator->view.phase == PHASE_STEADY &&
        records_allow_changes(coordinator) &&
        (!coordinator->cluster || coordinator->worker->now > fill->idle_at + SECOND)) {
        log_notice(POOL_FORMAT "the warm-up was called off", coordinator->settings->name);
        fill->started_at = 0;
        fill->given_up = NULL;
    }
    if (coordinator->view.phase != PHASE_FILLING || coordinator->stage != COORDINATOR_RUNNING ||
        fill->is_done)
        return;
    if (!fill->has_begun && coordinator_is_acknowledged(coordinator)) {
        fill->has_begun = true;
        coordinator_wake(coordinator);
    }
    if (!fill->is_copying && coordinator_may_fill(coordinator) && !awaits_marks(coordinator))
        begin_copying(coordinator);
    if (!fill->is_copying)
        return;
    copy_more(coordinator);
    struct scan_progress progress =
        fill->scan ? scan_progress(fill->scan) : (struct scan_progress){SCAN_ENDED, 0, NULL};
    fill->passed_over = progress.passed_over;
    if (progress.state == SCAN_RUNNING || fill->under_way > 0)
        return;
    if (progress.state == SCAN_FAILED)
        note_trouble(fill, fill->source, "could not list its keys", progress.error);
    end_scan(fill);
    (fill->pass.must_repeat ? repeat_pass : scan_next_source)(coordinator);
}
