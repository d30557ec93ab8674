#include "jobs/cluster.h"

#include "base/log.h"
#include "jobs/nodes.h"
#include "jobs/probe.h"
#include "jobs/reporting.h"
#include "jobs/resume.h"
#include "ring/ring_edit.h"

#include <xxhash.h>

/* A proxy that starts gives the registry this long, before it turns to the servers. */
#define REGISTRY_GETS SECOND
#define CHECK_INTERVAL (500 * MILLISECOND)
#define ROSTER_KEPT_FOR (10 * SECOND)
#define GOODBYE_TAKES SECOND

static void on_news(struct session *session)
{
    struct coordinator *coordinator = CONTAINER_OF(session, struct cluster, session)->coordinator;
    coordinator_wake(coordinator);
}

static struct layout *own_layout(struct session *session, uint64_t id)
{
    const struct coordinator *coordinator = CONTAINER_OF(session, struct cluster, session)->coordinator;
    return coordinator->layout->id == id ? coordinator->layout : store_layout(&coordinator->store, id);
}

struct cluster *cluster_create(struct coordinator *coordinator, const char *name)
{
    struct cluster *cluster = memory_zeroed(1, sizeof *cluster);
    const struct coordinator_host *host = coordinator->host;
    cluster->coordinator = coordinator;
    cluster->name = memory_copy_string(name);
    cluster->stamp_name =
        XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(host->prefix, strlen(host->prefix)));
    cluster->started_at = cluster->unreachable_at = clock_now();
    cluster->session = (struct session){.registry = host->registry,
                                        .proxy_name = host->proxy_name,
                                        .id = coordinator->store.peers.self,
                                        .on_news = on_news,
                                        .own_layout = own_layout};
    session_open(&cluster->session, name);
    coordinator->store.is_silent = true;
    return cluster;
}

bool cluster_is_in_touch(const struct cluster *cluster)
{
    return cluster->session.is_current && session_is_leased(&cluster->session);
}

bool cluster_is_stalled(const struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    return cluster->unreachable_at > 0 &&
           coordinator->worker->now > cluster->unreachable_at + route_table_patience(coordinator->settings);
}

/* A view that is older than this proxy's ring comes from a backup. One that no present leader has written may
 * have been overtaken by proxies that ran without the registry, which only a leader checks. */
bool cluster_has_view(const struct cluster *cluster)
{
    const struct session *session = &cluster->session;
    const struct shared_view *shared = &session->shared;
    return session->is_current && shared->view.now &&
           shared_view_newest(shared) >= cluster->coordinator->view.now->epoch &&
           (shared->leader == session->leader || shared->cluster_id == cluster->stamp.cluster_id);
}

/* ---- Following */

static bool is_same_ring(const struct ring *a, const struct ring *b)
{
    return a == b || (a && b && a->epoch == b->epoch && ring_equals(a, b));
}

static void enter(struct cluster *cluster, enum phase phase, enum change_kind kind, struct ring *now,
                  struct ring *next)
{
    struct coordinator *coordinator = cluster->coordinator;
    if (coordinator->view.phase == PHASE_STEADY)
        cluster->change_at = coordinator->worker->now;
    cluster->phase_at = coordinator->worker->now;
    if (next)
        nodes_add(coordinator, next->layout);
    coordinator_adopt(coordinator, (struct view){cluster->session.shared.view.epoch, phase, kind,
                                                 ring_retain(now), ring_retain(next)});
}

/* The ring that the cluster has put in force comes into force here once the marks for it have been read. */
static bool catch_up(struct cluster *cluster, struct ring *ring)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct view *view = &coordinator->view;
    bool was_expected = is_same_ring(view->next, ring);
    if (view->phase != PHASE_RECORDING || !was_expected) {
        if (!was_expected && view->next)
            enter(cluster, PHASE_STEADY, CHANGE_URGENT, view->now, NULL);
        enter(cluster, PHASE_RECORDING, was_expected ? view->kind : CHANGE_URGENT, view->now,
              was_expected ? view->next : ring);
    }
    if (!records_have_been_exchanged(coordinator))
        return false;
    enter(cluster, PHASE_STEADY, CHANGE_URGENT, view->next, NULL);
    return true;
}

/* Only the leader records. To the others, that phase is still the switch. */
static void follow_change(struct cluster *cluster, const struct view *shared)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct view *view = &coordinator->view;
    bool is_same = is_same_ring(view->next, shared->next);
    if (!is_same && view->next && !(view->phase == PHASE_RECORDING && shared->phase == PHASE_RECORDING))
        enter(cluster, PHASE_STEADY, CHANGE_URGENT, view->now, NULL);
    if (!shared->next)
        return;
    bool records = shared->phase == PHASE_RECORDING &&
                   (view->phase == PHASE_RECORDING ||
                    (coordinator_leads(coordinator) && is_same && view_is_switching(view) &&
                     coordinator_is_acknowledged(coordinator)));
    enum phase phase = records ? PHASE_RECORDING : MIN(shared->phase, PHASE_SWITCHING);
    if (!is_same || phase != view->phase)
        enter(cluster, phase, shared->kind, view->now, is_same ? view->next : shared->next);
}

static void take_opinions(struct cluster *cluster, const struct opinions *opinions)
{
    struct coordinator *coordinator = cluster->coordinator;
    struct opinions noted = {0};
    for (uint32_t i = 0; i < opinions->count; i++) {
        const struct opinion *opinion = &opinions->list[i];
        struct node *node = coordinator_node(coordinator, opinion->server_id);
        if (!node)
            continue;
        if (opinion->flags & ~opinions_flags(&cluster->noted, opinion->server_id) & OPINION_DOWN)
            probe_hurry(node);
        bool is_being_filled =
            view_is_filled(&coordinator->view) && coordinator_will_serve(coordinator, node);
        if (opinion->flags & OPINION_COLD && !node->cold && !is_being_filled &&
            !coordinator_serves(coordinator, node))
            node_make_cold(node, SWEEP_RESTART);
        opinions_add(&noted, *opinion);
    }
    opinions_free(&cluster->noted);
    cluster->noted = noted;
}

static void join(struct cluster *cluster, uint64_t cluster_id, uint64_t since)
{
    if (cluster->stamp.cluster_id != cluster_id)
        store_join(&cluster->coordinator->store, cluster_id, since);
}

static void follow_shared(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct shared_view *shared = &cluster->session.shared;
    store_note_epoch(&coordinator->store, shared->view.epoch);
    join(cluster, shared->cluster_id, shared->founded);
    bool is_open = !view_is_switching(&shared->view) && !shared->is_paused;
    cluster->stamp = (struct stamp){shared->cluster_id, shared->view.epoch, shared->admits,
                                    is_open ? shared->view.now->epoch : 0, 0};
    cluster->is_paused = shared->is_paused;
    cluster->is_unregistered = false;
    fill_note_outcome(coordinator, coordinator->cluster->lead.since ? NULL : shared->trouble,
                      shared->refused);
    if (!is_same_ring(coordinator->view.now, shared->view.now) && !catch_up(cluster, shared->view.now))
        return;
    follow_change(cluster, &shared->view);
    coordinator->view.epoch = shared->view.epoch;
    take_opinions(cluster, &shared->servers);
}

/* It may start on the ring that the stamps name, and says so in them, as the leader knows nothing of it. */
static void start_unregistered(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    uint64_t now = coordinator->worker->now;
    if (cluster->reading_at > 0 && records_have_been_read(coordinator)) {
        struct stamp stamp = quorum_newest(coordinator);
        struct ring *ring = resume_exactly(coordinator, stamp.ring);
        if (ring) {
            join(cluster, stamp.cluster_id, ring->epoch);
            cluster->stamp = stamp;
            cluster->stamp.used = stamp.admits;
            cluster->is_unregistered = true;
            cluster->checked_at = 0;
            enter(cluster, PHASE_RECORDING, CHANGE_URGENT, coordinator->view.now, ring);
            ring_release(ring);
            return;
        }
    }
    if (now >= cluster->reading_at + CHECK_INTERVAL &&
        (cluster->reading_at == 0 || records_have_been_read(coordinator))) {
        cluster->reading_at = now;
        quorum_check_all(coordinator, now);
        records_read(coordinator);
    }
}

void cluster_follow(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct view *view = &coordinator->view;
    uint64_t turn_at = cluster->started_at + REGISTRY_GETS;
    if (cluster_has_view(cluster)) {
        follow_shared(cluster);
    } else if (cluster->is_unregistered && view->phase == PHASE_RECORDING) {
        catch_up(cluster, view->next);
    } else if (!coordinator->store.ring && !session_leads(&cluster->session)) {
        if (cluster->session.registry->failure || coordinator->worker->now >= turn_at)
            start_unregistered(cluster);
        else
            coordinator_wake_by(coordinator, turn_at);
    }
}

/* ---- The lease */

static bool has_caught_up(const struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    return cluster_has_view(cluster) && coordinator->view.epoch == cluster->session.shared.view.epoch &&
           is_same_ring(coordinator->view.now, cluster->session.shared.view.now) &&
           coordinator_is_acknowledged(coordinator);
}

static void renew_lease(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    const struct session *session = &cluster->session;
    uint64_t now = coordinator->worker->now;
    /* Without its lease it may have been excluded, and must not later pass for one that the leader waited
     * for. */
    if (has_caught_up(cluster) && session_is_leased(session)) {
        cluster->acknowledged = coordinator->view.epoch;
        cluster->caught_up = session->registrations;
    }
    /* A view that was founded anew may be in an etcd that has lost this proxy's registration. */
    bool is_in_roster = session_is_leased(session) && session->confirmed >= session->shared.founded;
    if (cluster->caught_up == session->registrations && is_in_roster &&
        (cluster_has_view(cluster) || !session->is_current))
        cluster->registry_until = session->registry->lease_until;
    bool needs_quorum = cluster->registry_until < now + LEASE / 2 && cluster->stamp.cluster_id != 0;
    if (needs_quorum && now >= cluster->checked_at + CHECK_INTERVAL) {
        cluster->checked_at = now;
        quorum_check_all(coordinator, now);
    }
    if (needs_quorum && coordinator->view.now->epoch > 0 && coordinator_is_acknowledged(coordinator))
        cluster->quorum_until = MAX(cluster->quorum_until, quorum_lease(coordinator));
    if (cluster->is_paused)
        cluster->registry_until = cluster->quorum_until = 0;
    records_grant_lease(coordinator, MAX(cluster->registry_until, cluster->quorum_until));
    /* A pool that has left this cluster at the leader must be able to see that it is still in use here. */
    bool is_spoken_for =
        !session_leads(session) && !needs_quorum &&
        (!session->shared.view.now || session->shared.pools == store_sum_pool_names(&coordinator->store));
    coordinator->store.is_silent = cluster->stamp.cluster_id == 0 || is_spoken_for;
    /* Whichever proxy announces the cluster, the counter must rise. */
    coordinator->store.peers.counter = MAX(coordinator->store.peers.counter, clock_unix_milliseconds());
}

static void log_changes(struct cluster *cluster)
{
    const struct coordinator *coordinator = cluster->coordinator;
    const struct session *session = &cluster->session;
    const char *name = coordinator->settings->name;
    bool is_stalled = cluster_is_stalled(cluster), serves = records_allow_changes(coordinator);
    struct cluster_log was = cluster->logged,
                       is = {!serves && (is_stalled || was.is_stopped), is_stalled,
                             session_leads(session) ? session->id : 0, session->view_fault};
    if (is.lacks_registry && !was.lacks_registry)
        log_warning(POOL_FORMAT "etcd cannot be reached, so the ring stands still", name);
    else if (was.lacks_registry && !is.lacks_registry)
        log_notice(POOL_FORMAT "it is back in touch with its cluster", name);
    if (is.is_stopped && !was.is_stopped)
        log_error(POOL_FORMAT
                  "neither etcd nor a quorum of servers confirms its ring, so reads miss and writes fail",
                  name);
    else if (was.is_stopped && !is.is_stopped)
        log_notice(POOL_FORMAT "it serves again", name);
    if (is.leader != was.leader)
        log_notice(POOL_FORMAT "this proxy %s its cluster", name,
                   is.leader ? "now leads" : "no longer leads");
    if (is.view_fault && is.view_fault != was.view_fault)
        log_error(POOL_FORMAT "cannot use the view in etcd: %s", name, is.view_fault);
    cluster->logged = is;
}

void cluster_tend(struct cluster *cluster)
{
    struct coordinator *coordinator = cluster->coordinator;
    uint64_t now = coordinator->worker->now;
    renew_lease(cluster);
    if (coordinator->layout->member_count > 0)
        reporting_send(cluster);
    session_watch_roster(&cluster->session,
                         cluster->session.lease != 0 &&
                             (session_leads(&cluster->session) || now < cluster->roster_until));
    lead_tend(cluster);
    cluster->unreachable_at = cluster_is_in_touch(cluster) ? 0
                              : cluster->unreachable_at    ? cluster->unreachable_at
                                                           : now;
    if (cluster_is_stalled(cluster) != cluster->logged.lacks_registry)
        coordinator_note_change(coordinator);
    log_changes(cluster);
    if (cluster->session.retry_at > now)
        coordinator_wake_by(coordinator, cluster->session.retry_at);
}

const struct roster *cluster_roster(struct cluster *cluster)
{
    cluster->roster_until = clock_now() + ROSTER_KEPT_FOR;
    coordinator_wake(cluster->coordinator);
    return cluster->session.has_roster ? &cluster->session.roster : NULL;
}

void cluster_leave(struct cluster *cluster)
{
    struct session *session = &cluster->session;
    cluster->lead.may_stamp = false;
    cluster->leave_until = cluster->coordinator->worker->now + GOODBYE_TAKES;
    if (session->registry->lease != 0)
        session_leave(session, reporting_departure(cluster));
}

bool cluster_has_left(const struct cluster *cluster)
{
    return !session_is_busy(&cluster->session) || cluster->coordinator->worker->now >= cluster->leave_until ||
           cluster->coordinator->worker->exiting;
}

void cluster_free(struct cluster *cluster)
{
    session_close(&cluster->session);
    opinions_free(&cluster->noted);
    free(cluster->name);
    free(cluster);
}
