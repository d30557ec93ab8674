#include "jobs/lead.h"

#include "base/log.h"
#include "jobs/cluster.h"
#include "jobs/gather.h"
#include "jobs/resume.h"
#include "ring/ring_edit.h"

/* A proxy that would lead badly lets the others go first, and gives way after a while. */
#define UNFIT_WAITS SECOND
#define UNFIT_LEADS_FOR (3 * SECOND)
/* After an outage of the registry, all are lost until they have registered again. */
#define LOST_GET (2 * SECOND)
/* A lease, and a margin for clocks that run at different rates. */
#define EXCLUSION_TAKES (LEASE + LEASE / 10)
#define QUORUM_GETS (10 * SECOND)
#define RETRY_AFTER (100 * MILLISECOND)

/* A view that is being planned, and the proxies that go from the roster with it. */
struct plan {
    struct shared_view shared;
    const struct member *removed[SESSION_REMOVALS_MAX];
    uint32_t removed_count;
};

/* ---- Who leads */

static bool is_fit(const struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    const struct shared_view *shared = &cluster->session.shared;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->health.down && coordinator_serves(coordinator, coordinator->nodes[i]))
            return false;
    return !shared->view.now || shared->wanted == coordinator->layout->id;
}

static void campaign(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct session *session = &cluster->session;
    struct lead *lead = &cluster->lead;
    bool is_vacant = session->is_current && session->leader == 0;
    lead->vacant_at = !is_vacant ? 0 : lead->vacant_at ? lead->vacant_at : coordinator->worker->now;
    if (!is_vacant || session->view_is_of_later_release || coordinator->stage != COORDINATOR_RUNNING)
        return;
    uint64_t due = MAX(lead->vacant_at + (is_fit(cluster) ? 0 : UNFIT_WAITS), session->decide_at);
    if (coordinator->worker->now < due)
        coordinator_wake_by(coordinator, due);
    else if (session_may_decide(session))
        session_campaign(session);
}

static bool is_asked_for(const struct roster *roster, uint64_t layout_id)
{
    for (uint32_t i = 0; i < roster->count; i++)
        if (roster->members[i].report.layout_id == layout_id)
            return true;
    return false;
}

static bool should_resign(struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    const struct shared_view *shared = &cluster->session.shared;
    struct lead *lead = &cluster->lead;
    uint64_t now = coordinator->worker->now;
    bool is_outvoted = false;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        is_outvoted |= coordinator->nodes[i]->is_outvoted;
    lead->unfit_at = !is_outvoted ? 0 : lead->unfit_at ? lead->unfit_at : now;
    return (lead->unfit_at > 0 && now >= lead->unfit_at + UNFIT_LEADS_FOR) ||
           (shared->wanted != coordinator->layout->id &&
            is_asked_for(&cluster->session.roster, shared->wanted));
}

/* ---- Founding */

static uint64_t newest_ring(const struct roster *roster)
{
    uint64_t epoch = 0;
    for (uint32_t i = 0; i < roster->count; i++)
        epoch = MAX(epoch, roster->members[i].report.ring_epoch);
    return epoch;
}

static bool has_read_servers(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct lead *lead = &cluster->lead;
    uint64_t now = coordinator->worker->now;
    if (lead->reading_at > 0 && !records_have_been_read(coordinator))
        return false;
    if (lead->reading_at > 0 && records_were_answered(coordinator))
        return true;
    if (now >= lead->reading_at + RETRY_AFTER) {
        lead->reading_at = now;
        quorum_check_all(coordinator, now);
        records_read(coordinator);
    }
    coordinator_wake_by(coordinator, lead->reading_at + RETRY_AFTER);
    return false;
}

/* Records without a stamp may be an earlier cluster's, whose stamps are lost or out of reach. They are taken
 * for those of proxies without a registry only if such proxies have announced themselves, on this layout. */
static bool are_records_explained(const struct coordinator *coordinator)
{
    const struct store *store = &coordinator->store;
    const struct ring *recorded = store_newest_found(store);
    if (!recorded || recorded->epoch == 0)
        return true;
    return quorum_has_seen_all(coordinator) && store->peers.count > 0 &&
           recorded->layout_id == coordinator->layout->id &&
           !peers_rival(&store->peers, store->layout, coordinator->worker->now);
}

/* Nothing is known of the proxies that followed the ring until now, so it takes an exclusion to be rid of
 * them, unless the servers show that there never were any. They may serve on meanwhile only if the stamps
 * show that this is the very ring they have. */
static void found(struct cluster *cluster, struct shared_view *shared)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct session *session = &cluster->session;
    struct store *store = &coordinator->store;
    struct stamp stamp = quorum_newest(coordinator);
    uint64_t newest = MAX(newest_ring(&session->roster), store->ring ? store->own_epoch : 0);
    bool is_first =
        !cluster->stamp.cluster_id && !stamp.cluster_id && newest == 0 && are_records_explained(coordinator);
    struct ring *ring =
        store->ring ? ring_retain(coordinator->view.now) : resume_exactly(coordinator, stamp.ring);
    ring = ring ? ring : resume_ring(coordinator);
    store_note_epoch(store, MAX(newest, session->shared.view.epoch));
    uint64_t epoch = store_new_epoch(store);
    if (newest > ring->epoch || ring->epoch == 0) { /* another has gone further, and how is not known */
        struct ring *cold = ring_copy(ring, epoch);
        cold->floor = epoch;
        ring_release(ring);
        ring = ring_finish(cold);
    }
    uint64_t id = cluster->stamp.cluster_id ? cluster->stamp.cluster_id : stamp.cluster_id;
    *shared = (struct shared_view){.view = {.epoch = epoch, .now = ring},
                                   .cluster_id = id ? id : session->id,
                                   .leader = session->id,
                                   .founded = epoch,
                                   .wanted = ring->layout_id,
                                   .pools = store_sum_pool_names(store),
                                   .admits = epoch,
                                   .excluded = is_first ? epoch : 0,
                                   .is_paused = ring->epoch != stamp.ring};
    log_notice(POOL_FORMAT "etcd has no current view, so one is made from the servers' records",
               coordinator->settings->name);
}

/* Returns whether the shared view can be built on. If not, a new one is or will be written. */
static bool establish(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct session *session = &cluster->session;
    const struct shared_view *shared = &session->shared;
    uint64_t newest = MAX(newest_ring(&session->roster), coordinator->view.now->epoch);
    bool is_sound = shared->view.now && shared_view_newest(shared) >= newest;
    if (is_sound && (newest > 0 || shared->leader == session->id)) {
        cluster->lead.reading_at = 0;
        return true;
    }
    if (!has_read_servers(cluster))
        return false;
    cluster->lead.reading_at = 0;
    if (is_sound && resume_newest_epoch(coordinator) <= shared_view_newest(shared))
        return true;
    struct shared_view founded;
    found(cluster, &founded);
    session_write_view(session, &founded, NULL, 0);
    shared_view_free(&founded);
    return false;
}

/* ---- Exclusion */

/* Whether a proxy that is not registered may be serving. */
static bool must_exclude_some(const struct cluster *cluster)
{
    const struct shared_view *shared = &cluster->session.shared;
    return shared->excluded < shared->founded ||
           quorum_newest(cluster->coordinator).used >= shared->excluded ||
           roster_has(&cluster->session.roster, MEMBER_LOST);
}

static void settle(struct shared_view *shared, uint64_t epoch)
{
    ring_release(shared->view.next);
    shared->view = (struct view){.epoch = epoch, .now = shared->view.now};
}

/* Debts have been lost, so the servers that are out are cold, and a change under way is abandoned. */
static void write_off_debts(struct shared_view *shared, uint64_t epoch)
{
    const struct ring *ring = shared->view.now;
    struct opinions servers = {0};
    for (uint32_t number = 0; number < ring->layout->server_count; number++) {
        uint64_t id = ring->layout->server_ids[number];
        uint64_t cold = ring->standing_of[number]->state == STATE_SERVING ? 0 : OPINION_COLD;
        opinions_add(&servers, (struct opinion){id, opinions_flags(&shared->servers, id) | cold, 0, 0});
    }
    opinions_free(&shared->servers);
    shared->servers = servers;
    settle(shared, epoch);
}

/* Returns whether that was all of them. */
static bool remove_members(const struct roster *roster, enum member_state state, uint64_t revision,
                           struct plan *plan)
{
    for (uint32_t i = 0; i < roster->count; i++) {
        if (roster->members[i].state != state || roster->members[i].lost_at > revision)
            continue;
        if (plan->removed_count == SESSION_REMOVALS_MAX)
            return false;
        plan->removed[plan->removed_count++] = &roster->members[i];
    }
    return true;
}

/* Returns whether a lease has passed since a quorum was stamped, and the stamps still stand. */
static bool has_waited_out(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct lead *lead = &cluster->lead;
    struct exclusion *exclusion = &lead->exclusion;
    uint64_t now = coordinator->worker->now;
    exclusion->is_forced |= exclusion->ends_at == 0 && now >= exclusion->needed_at + QUORUM_GETS &&
                            cluster->session.shared.wanted == coordinator->layout->id;
    if (exclusion->ends_at == 0 && quorum_excludes(coordinator, now, exclusion->needed_at)) {
        exclusion->ends_at = now + EXCLUSION_TAKES;
        if (exclusion->is_forced && coordinator->layout->id != coordinator->view.now->layout_id)
            journal_note_lapse(coordinator, LAPSE_MEMBERSHIP);
    }
    if (exclusion->ends_at == 0 || now < exclusion->ends_at) {
        quorum_check_all(coordinator, now - 5 * RETRY_AFTER);
        coordinator_wake_by(coordinator, MAX(exclusion->ends_at, now + RETRY_AFTER));
        return false;
    }
    quorum_check_all(coordinator, exclusion->ends_at);
    if (quorum_excludes(coordinator, exclusion->ends_at - EXCLUSION_TAKES, exclusion->ends_at))
        return true;
    if (quorum_has_tried_all(coordinator, exclusion->ends_at))
        *exclusion = (struct exclusion){now, exclusion->admits, exclusion->revision, 0, false};
    return false;
}

static void exclude(struct cluster *cluster, const struct reports *reports, struct plan *plan)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct roster *roster = &cluster->session.roster;
    struct exclusion *exclusion = &cluster->lead.exclusion;
    struct shared_view *shared = &plan->shared;
    if (exclusion->admits != shared->admits || shared->excluded == shared->admits) {
        if (shared->view.phase == PHASE_SWITCHING) /* no write should wait for this */
            settle(shared, reports->epoch);
        shared->admits = shared->view.epoch = reports->epoch;
        *exclusion = (struct exclusion){coordinator->worker->now, shared->admits, roster->revision, 0, false};
    } else if (has_waited_out(cluster)) {
        if (remove_members(roster, MEMBER_LOST, exclusion->revision, plan))
            shared->excluded = shared->admits;
        write_off_debts(shared, reports->epoch);
    }
}

/* ---- The next view */

/* A proxy that starts without the registry either is seen in the stamps, or sees that they are closed. */
static bool has_closed_stamps(struct cluster *cluster)
{
    const struct lead *lead = &cluster->lead;
    return lead->may_stamp && lead->stamped.ring == 0 &&
           (quorum_is_closed(cluster->coordinator, lead->stamped_at) ||
            quorum_has_tried_all(cluster->coordinator, lead->stamped_at));
}

static bool is_time_to_exclude(struct cluster *cluster, bool wants_change)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct exclusion *exclusion = &cluster->lead.exclusion;
    exclusion->needed_at = exclusion->needed_at ? exclusion->needed_at : coordinator->worker->now;
    if (coordinator->worker->now >= exclusion->needed_at + LOST_GET)
        return true;
    coordinator_wake_by(coordinator, exclusion->needed_at + LOST_GET);
    return wants_change || exclusion->admits > 0 || cluster->session.shared.is_paused;
}

static void plan_view(struct cluster *cluster, struct reports *reports, struct plan *plan)
{
    struct shared_view *shared = &plan->shared;
    const struct roster *roster = &cluster->session.roster;
    bool is_recording = shared->view.phase == PHASE_RECORDING, must_exclude = must_exclude_some(cluster);
    if (shared->view.phase == PHASE_SWITCHING)
        reports->acknowledged &= has_closed_stamps(cluster);
    struct view next = {0};
    bool wants_change = view_next(&shared->view, reports, &next) || shared->view.next;
    if (!must_exclude)
        cluster->lead.exclusion = (struct exclusion){0};
    if (!is_recording && roster_has(roster, MEMBER_LEFT)) {
        remove_members(roster, MEMBER_LEFT, UINT64_MAX, plan);
        write_off_debts(shared, reports->epoch);
    } else if (!is_recording && must_exclude) {
        if (is_time_to_exclude(cluster, wants_change))
            exclude(cluster, reports, plan);
    } else if (shared->is_paused) {
        shared->is_paused = !reports->acknowledged;
        shared->view.epoch = reports->acknowledged ? reports->epoch : shared->view.epoch;
    } else if (next.now) {
        view_release(&shared->view);
        shared->view = view_retain(&next);
    }
    view_release(&next);
}

/* NULL if this proxy has not got it. */
static struct layout *layout_with(const struct cluster *cluster, uint64_t id)
{
    const struct view *view = &cluster->coordinator->view;
    struct layout *candidates[] = {cluster->coordinator->layout, view->now->layout,
                                   view->next ? view->next->layout : NULL};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (candidates[i] && candidates[i]->id == id)
            return candidates[i];
    return NULL;
}

static bool is_news(const struct shared_view *planned, const struct shared_view *present)
{
    struct buffer texts[2] = {{0}};
    shared_view_write(&texts[0], planned);
    shared_view_write(&texts[1], present);
    bool differs = !slice_equals(buffer_bytes(&texts[0]), buffer_bytes(&texts[1]));
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return differs;
}

static void decide(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct session *session = &cluster->session;
    struct plan plan = {.shared = session->shared};
    struct shared_view *shared = &plan.shared;
    shared->view = view_retain(&session->shared.view);
    shared->servers = (struct opinions){0};
    shared->wanted = tally_layout(cluster);
    shared->pools = store_sum_pool_names(&coordinator->store);
    fill_tell_outcome(coordinator, shared->trouble, &shared->refused);
    struct layout *layout = layout_with(cluster, shared->wanted);
    struct reports reports =
        tally_reports(cluster, layout ? layout : coordinator->view.now->layout, &shared->servers);
    plan_view(cluster, &reports, &plan);
    if (shared->refused > shared->view.epoch)
        shared->view.epoch = store_new_epoch(&coordinator->store);
    if (shared->view.epoch != session->shared.view.epoch || is_news(shared, &session->shared))
        session_write_view(session, shared, plan.removed, plan.removed_count);
    else if (shared->view.phase <= PHASE_FILLING && should_resign(cluster))
        session_resign(session);
    gather_free(&reports);
    shared_view_free(shared);
}

/* A stamp with a higher `admits` would stop the proxies that have not acknowledged it yet. */
static void keep_stamps(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct lead *lead = &cluster->lead;
    lead->may_stamp =
        cluster->stamp.cluster_id != 0 && cluster->stamp.epoch == cluster->session.shared.view.epoch &&
        (lead->stamped.admits == cluster->stamp.admits || tally_acknowledges(cluster, cluster->stamp.admits));
    if (!lead->may_stamp)
        return;
    if (lead->stamped.epoch != cluster->stamp.epoch) {
        bool is_same = lead->stamped.admits == cluster->stamp.admits &&
                       lead->stamped.ring == cluster->stamp.ring &&
                       cluster->session.shared.view.phase != PHASE_SWITCHING;
        lead->stamped_at = is_same ? lead->stamped_at : coordinator->worker->now + 1;
        lead->stamped = cluster->stamp;
    }
    if (coordinator->worker->now < lead->stamped_at)
        coordinator_wake_by(coordinator, lead->stamped_at);
    else
        quorum_check_all(coordinator, lead->stamped_at);
}

static void take_office(struct cluster *cluster)
{
    struct session *session = &cluster->session;
    struct shared_view shared = session->shared;
    shared.leader = session->id;
    session_write_view(session, &shared, NULL, 0);
}

void lead_tend(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct session *session = &cluster->session;
    struct lead *lead = &cluster->lead;
    if (!session_leads(session) || !session->has_roster) {
        if (lead->since > 0) {
            *lead = (struct lead){0};
            fill_stop(coordinator);
        }
        campaign(cluster);
        return;
    }
    lead->since = lead->since ? lead->since : coordinator->worker->now;
    keep_stamps(cluster);
    if (session->decide_at > coordinator->worker->now)
        coordinator_wake_by(coordinator, session->decide_at);
    if (!session_may_decide(session))
        return;
    if (session->view_is_of_later_release)
        session_resign(session);
    else if (!establish(cluster))
        return;
    else if (session->shared.leader != session->id)
        take_office(cluster);
    else if (coordinator->view.epoch == session->shared.view.epoch &&
             coordinator->view.now->epoch == session->shared.view.now->epoch)
        decide(cluster);
}
