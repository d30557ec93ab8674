#include "jobs/records.h"

#include "base/log.h"
#include "jobs/cluster.h"
#include "jobs/probe.h"
#include "jobs/resume.h"

#define TICK (2 * WORKER_TICK)
#define RETRY_AFTER (100 * MILLISECOND)
/* Once one server has the record, a change waits no longer than this for the others. */
#define STRAGGLERS_GET (50 * MILLISECOND)
#define GOODBYE_TAKES (250 * MILLISECOND)
#define MARK_WAIT_LEAST (10 * MILLISECOND)
#define MARK_WAIT_MOST (10 * SECOND)

enum { WITNESSES = 3, LAYOUT_KEEPERS = 32 };

static bool protects(const struct coordinator *coordinator)
{
    return coordinator->settings->stale_protection;
}

static struct round begin_round(struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        coordinator->nodes[i]->sync_is_due = coordinator->nodes[i]->sync_is_thorough = true;
    return (struct round){++coordinator->records.round, coordinator->worker->now};
}

struct tally {
    uint32_t pending, announced, recorded, refused;
};

static struct tally count_round(const struct coordinator *coordinator, struct round round, uint64_t epoch)
{
    struct tally tally = {0};
    for (uint32_t i = 0; protects(coordinator) && i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (node->round_ended < round.number) {
            tally.pending += node_is_reachable(node) && (node->sync_is_due || node->sync.running);
        } else if (node->last_sync.answered) {
            tally.announced += node->last_sync.announced;
            tally.recorded += node->last_sync.recorded >= epoch;
            tally.refused += node->last_sync.refused;
        }
    }
    return tally;
}

static bool any_is_reachable(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (node_is_reachable(coordinator->nodes[i]))
            return true;
    return false;
}

static void set_lease(struct coordinator *coordinator)
{
    const struct records *records = &coordinator->records;
    coordinator->fleet->lease_until =
        records->lease == LEASE_HELD ? MIN(records->announced_until, flush_job_due(coordinator)) : 0;
}

static uint64_t reading_deadline(const struct coordinator *coordinator)
{
    return coordinator->records.reading.began_at + MAX(coordinator->settings->timeout * MILLISECOND, SECOND);
}

static void review_reading(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    uint64_t now = coordinator->worker->now;
    struct tally tally = count_round(coordinator, records->reading, 0);
    if (tally.pending > 0 && (tally.announced == 0 || now < reading_deadline(coordinator))) {
        coordinator_wake_by(coordinator, MAX(reading_deadline(coordinator), now + RETRY_AFTER));
    } else if (tally.announced == 0 && protects(coordinator)) {
        records->lease = LEASE_NONE;
        records->retry_at = now + RETRY_AFTER;
    } else if (coordinator->store.ring || coordinator_is_acknowledged(coordinator)) {
        records->lease = LEASE_CATCHING_UP;
        records->announced_until = protects(coordinator) ? records->announced_until : UINT64_MAX;
        if (!coordinator->store.ring)
            resume_from_records(coordinator);
    }
}

/* While two layouts are in use, each one's writes go unseen by the other. That cannot be helped, but once the
 * other has gone, the keys that it placed elsewhere can be hidden. */
static void review_rival(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    struct store *store = &coordinator->store;
    const struct peer *rival = peers_rival(&store->peers, store->layout, coordinator->worker->now);
    if (!store->ring || (rival ? rival->layout_id : 0) == records->rival_id)
        return;
    if (records->rival_id != 0) {
        struct layout *former = layout_retain(store_layout(store, records->rival_id));
        layout_release(records->rival.layout);
        records->rival = (struct past_layout){records->rival_id, former, store_new_epoch(store)};
    }
    store_forget_layouts(store);
    if (rival && records->rival_id == 0)
        journal_note_lapse(coordinator, LAPSE_MEMBERSHIP);
    records->rival_id = rival ? rival->layout_id : 0;
    if (rival)
        store_want_layout(store, rival->layout_id);
}

void records_review(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    uint64_t now = coordinator->worker->now;
    if (records->lease >= LEASE_CATCHING_UP && now >= records->announced_until)
        records->lease = LEASE_NONE;
    if (coordinator_leads(coordinator))
        review_rival(coordinator);
    if (coordinator->cluster)
        return;
    bool can_read = protects(coordinator) ? any_is_reachable(coordinator) : coordinator->node_count > 0;
    if (records->lease == LEASE_NONE && now >= records->retry_at && can_read) {
        records->lease = LEASE_READING;
        records->reading = begin_round(coordinator);
    }
    if (records->lease == LEASE_READING)
        review_reading(coordinator);
    if (records->lease == LEASE_NONE && can_read)
        coordinator_wake_by(coordinator, records->retry_at);
}

void records_grant_lease(struct coordinator *coordinator, uint64_t until)
{
    struct records *records = &coordinator->records;
    records->announced_until = until;
    records->lease = coordinator->worker->now < until ? LEASE_HELD : LEASE_NONE;
    set_lease(coordinator);
}

void records_read(struct coordinator *coordinator)
{
    coordinator->records.reading = begin_round(coordinator);
    coordinator_wake(coordinator);
}

bool records_have_been_read(struct coordinator *coordinator)
{
    struct tally tally = count_round(coordinator, coordinator->records.reading, 0);
    if (tally.pending > 0 &&
        (tally.announced == 0 || coordinator->worker->now < reading_deadline(coordinator))) {
        coordinator_wake_by(coordinator,
                            MAX(reading_deadline(coordinator), coordinator->worker->now + RETRY_AFTER));
        return false;
    }
    return quorum_has_tried_all(coordinator, coordinator->records.reading.began_at) ||
           coordinator->worker->now >= reading_deadline(coordinator);
}

bool records_were_answered(const struct coordinator *coordinator)
{
    return count_round(coordinator, coordinator->records.reading, 0).announced > 0;
}

bool records_have_been_exchanged(struct coordinator *coordinator)
{
    struct round round = coordinator->records.recording;
    return count_round(coordinator, round, 0).pending == 0 ||
           coordinator->worker->now >= round.began_at + STRAGGLERS_GET;
}

/* A mark must be taken after the last write that could leave an old value, and so only once the workers have
 * acknowledged the change that it is for. */
static struct ring *ring_to_mark(const struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    if (!coordinator->store.ring || coordinator->stage == COORDINATOR_LEAVING)
        return NULL;
    if (view->phase == PHASE_RECORDING || (view_is_filled(view) && coordinator->fill.has_begun))
        return view->next;
    return view->now;
}

static bool needs_mark(struct coordinator *coordinator, struct node *node, const struct ring *ring)
{
    uint64_t now = coordinator->worker->now;
    if (!ring || node->health.down || !sync_lacks_mark(&node->sync, ring)) {
        node->mark_retry_at = node->mark_wait = 0;
        return false;
    }
    if (now >= node->mark_retry_at && !node->sync.running && node->server->fences == 0) {
        node->mark_wait =
            MIN(MAX(2 * node->mark_wait, MARK_WAIT_LEAST),
                ring == coordinator->view.now || coordinator_leads(coordinator) ? MARK_WAIT_MOST : TICK);
        /* A leader that awaits acknowledgements has not yet tried, and must not look as if it had failed. */
        if (coordinator->view.phase == PHASE_FILLING && ring == coordinator->view.next &&
            coordinator_leads(coordinator) && !coordinator_may_fill(coordinator))
            node->mark_wait = MIN(node->mark_wait, TICK / 4);
        node->mark_retry_at = now + node->mark_wait;
        return true;
    }
    coordinator_wake_by(coordinator, MAX(node->mark_retry_at, now + MARK_WAIT_LEAST));
    return false;
}

static void start_syncs(struct coordinator *coordinator)
{
    struct ring *ring = ring_to_mark(coordinator);
    bool only_reads_marks = coordinator->view.phase != PHASE_RECORDING && ring == coordinator->view.next &&
                            !coordinator_may_fill(coordinator);
    uint32_t rank = 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (!node_is_reachable(node))
            continue;
        bool is_keeper = layout_find(coordinator->store.layout, node->server->id) != PLACEMENT_NONE &&
                         rank++ < LAYOUT_KEEPERS;
        bool has_recovered = !node->health.down && node->synced_at < node->health.changed_at;
        /* A leader that may take no mark yet has none to wait for either. */
        node->sync_is_due |=
            needs_mark(coordinator, node, only_reads_marks && coordinator_leads(coordinator) ? NULL : ring) ||
            (has_recovered && !node->sync.running && coordinator->worker->now >= node->sync_retry_at);
        if (!node->sync_is_due || node->sync.running)
            continue;
        node->round_begun = coordinator->records.round;
        node->sync.connection = node_control_connection(node);
        sync_start(&node->sync,
                   (struct sync_order){is_keeper && node->sync_is_thorough && coordinator_leads(coordinator),
                                       node->health.down || only_reads_marks ? NULL : ring});
        node->sync_is_due = node->sync_is_thorough = false;
    }
}

static void choose_for_tick(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    bool lease_is_short =
        !coordinator->cluster && records->announced_until < coordinator->worker->now + LEASE / 2;
    uint32_t witnesses = coordinator->store.is_silent ? WITNESSES : 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        node->sync_is_due |= lease_is_short || (node->in_service && witnesses++ < WITNESSES);
    }
    struct node *in_turn = coordinator->nodes[records->next_in_turn++ % coordinator->node_count];
    in_turn->sync_is_due = in_turn->sync_is_thorough = true;
    if (coordinator->cluster && coordinator_leads(coordinator))
        quorum_check(in_turn);
}

/* Whatever the records called for is an urgent change, and those come before any other. */
static bool has_caught_up(const struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    return (view->phase == PHASE_STEADY || (view->phase != PHASE_RECORDING && view->kind != CHANGE_URGENT)) &&
           coordinator_is_acknowledged(coordinator);
}

void records_tend(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    uint64_t now = coordinator->worker->now;
    if (records->lease == LEASE_CATCHING_UP && has_caught_up(coordinator))
        records->lease = LEASE_HELD;
    set_lease(coordinator);
    if (now >= records->tick_at && coordinator->node_count > 0) {
        records->tick_at = now + TICK - now % WORKER_TICK;
        choose_for_tick(coordinator);
        probes_compare(coordinator);
        for (uint32_t i = 0; i < coordinator->node_count; i++)
            node_tidy(coordinator->nodes[i]);
    }
    if (protects(coordinator))
        start_syncs(coordinator);
    if (coordinator->node_count > 0)
        coordinator_wake_by(coordinator, records->tick_at);
}

/* A round of reading that a reload interrupts has not asked the new servers, nor under the new names. */
void records_note_config(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    if (records->lease == LEASE_READING)
        records->lease = LEASE_NONE;
    else if (coordinator->cluster && !coordinator->store.ring && records->reading.number > 0)
        records_read(coordinator);
    else if (memcmp(&records->names, &coordinator->store.names, sizeof records->names) != 0)
        begin_round(coordinator);
    records->names = coordinator->store.names;
    if (coordinator->store.ring)
        resume_save(coordinator);
}

void records_refresh(struct coordinator *coordinator)
{
    coordinator->records.refreshing = begin_round(coordinator);
    coordinator_wake(coordinator);
}

/* A record can also be evicted or flushed, but only a restart breaks the connection too. */
static void note_if_empty(struct node *node)
{
    const struct coordinator *coordinator = node->coordinator;
    const struct sync_outcome *outcome = &node->sync.outcome;
    uint64_t connection = counter_read(&node->sync.connection->counters->connections_opened);
    bool has_restarted = node->record_seen_on != 0 && node->record_seen_on != connection;
    node->is_new |= outcome->lacked_record && node->record_seen_on == 0;
    bool was_bare_at_start = coordinator->view.now->epoch == 0 && !outcome->had_some_record;
    node->empty |= outcome->lacked_record && (was_bare_at_start || !coordinator_serves(coordinator, node) ||
                                              (has_restarted && coordinator->view.now->layout->replicas > 1));
    if (outcome->lacked_record && has_restarted) {
        node->restarted_at = coordinator->worker->now;
        node->failed_at = node->in_service ? node->restarted_at : node->failed_at;
    }
    if (outcome->answered)
        node->record_seen_on = connection;
}

void records_on_sync_end(struct sync *sync)
{
    struct node *node = CONTAINER_OF(sync, struct node, sync);
    struct coordinator *coordinator = node->coordinator;
    struct records *records = &coordinator->records;
    uint64_t now = coordinator->worker->now;
    node->round_ended = node->round_begun;
    node->last_sync = sync->outcome;
    node->synced_at = sync->outcome.answered ? sync->outcome.began_at : node->synced_at;
    node->sync_retry_at = now + RETRY_AFTER;
    note_if_empty(node);
    /* A lease that has run out is not extended, since another proxy may have acted on that. */
    bool extends = records->lease == LEASE_READING ? node->round_begun >= records->reading.number
                                                   : now < records->announced_until;
    if (sync->outcome.announced && extends && !coordinator->cluster)
        records->announced_until = MAX(records->announced_until, sync->outcome.began_at + LEASE);
    coordinator->is_outdated |= sync->outcome.marks_changed;
    if (coordinator->stage != COORDINATOR_LEAVING)
        coordinator_wake(coordinator);
    else if (node->sync_is_due)
        start_syncs(coordinator);
}

bool records_allow_changes(const struct coordinator *coordinator)
{
    return coordinator->records.lease >= LEASE_CATCHING_UP;
}

bool records_are_being_read(const struct coordinator *coordinator)
{
    if (count_round(coordinator, coordinator->records.refreshing, 0).pending > 0)
        return true;
    if (coordinator->cluster)
        return coordinator->records.announced_until == 0;
    return coordinator->records.lease == LEASE_READING || coordinator->records.lease == LEASE_CATCHING_UP;
}

void records_begin(struct coordinator *coordinator)
{
    store_set_ring(&coordinator->store, coordinator->view.next);
    resume_save(coordinator);
    coordinator->records.recording = begin_round(coordinator);
}

bool records_are_written(struct coordinator *coordinator)
{
    struct records *records = &coordinator->records;
    const struct state *state = coordinator->host->state;
    if (coordinator->view.phase != PHASE_RECORDING ||
        !(coordinator->cluster || records_allow_changes(coordinator)))
        return false;
    struct tally tally = count_round(coordinator, records->recording, coordinator->view.next->epoch);
    bool is_saved = state && state_is_saved(state);
    bool is_late = coordinator->worker->now >= records->recording.began_at + STRAGGLERS_GET;
    bool is_all_in = tally.pending == 0 && (!state || is_saved);
    if (!protects(coordinator) || tally.recorded > 0)
        return is_all_in || is_late;
    if (tally.refused > 0 &&
        (is_all_in || (tally.pending == 0 && is_late))) { /* as servers that are mcring do */
        if (!is_saved)
            journal_note_lapse(coordinator, LAPSE_STATE_UNSAVED);
        return true;
    }
    if (tally.pending == 0 && coordinator->worker->now >= records->recording.began_at + RETRY_AFTER)
        records->recording = begin_round(coordinator);
    return false;
}

void records_say_goodbye(struct coordinator *coordinator)
{
    coordinator->store.leaving = !coordinator->cluster;
    coordinator->records.goodbye_until = coordinator->worker->now + GOODBYE_TAKES;
    if (!protects(coordinator) || coordinator->cluster)
        return;
    begin_round(coordinator);
    start_syncs(coordinator);
}

bool records_goodbye_may_go_on(const struct coordinator *coordinator)
{
    return coordinator->worker->now < coordinator->records.goodbye_until;
}
