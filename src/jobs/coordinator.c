#include "jobs/coordinator.h"

#include "jobs/cluster.h"
#include "jobs/drains.h"
#include "jobs/gather.h"
#include "jobs/nodes.h"
#include "jobs/pay.h"
#include "jobs/probe.h"
#include "jobs/publish.h"
#include "ring/ring_edit.h"

/* Fences fall and debts are lost with no word to the coordinator, so a change under way is looked at often.
 */
#define BUSY_INTERVAL (10 * MILLISECOND)

void coordinator_wake_by(struct coordinator *coordinator, uint64_t time)
{
    timer_set_by(coordinator->worker, &coordinator->step, time);
}

void coordinator_wake(struct coordinator *coordinator)
{
    fleet_report(coordinator->fleet);
}

void coordinator_note_change(struct coordinator *coordinator)
{
    coordinator->is_outdated = true;
    coordinator_wake(coordinator);
}

static bool have_workers_acknowledged(const struct coordinator *coordinator, uint64_t serial)
{
    for (uint32_t i = 0; i < coordinator->pool_count; i++)
        if (!pool_has_acknowledged(coordinator->pools[i], serial))
            return false;
    return true;
}

bool coordinator_is_acknowledged(const struct coordinator *coordinator)
{
    return coordinator->view_serial > 0 && coordinator->copies.earlier == 0 &&
           have_workers_acknowledged(coordinator, coordinator->view_serial);
}

bool coordinator_is_followed(const struct coordinator *coordinator)
{
    return !coordinator->is_outdated && have_workers_acknowledged(coordinator, coordinator->serial);
}

/* In a cluster, an order takes a while to come back as a view. */
static bool awaits_leader(const struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    bool awaits = coordinator->trusted > view->now->trusted;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        awaits |= node->order != ORDER_NONE && view->phase == PHASE_STEADY &&
                  ring_standing(view->now, node->server->id)->drained == order_restores(node->order);
    }
    return awaits && cluster_is_in_touch(coordinator->cluster);
}

bool coordinator_is_settled(const struct coordinator *coordinator)
{
    return !(coordinator->cluster && awaits_leader(coordinator)) && !coordinator->fleet->has_news &&
           !view_is_switching(&coordinator->view) && !records_are_being_read(coordinator) &&
           have_workers_acknowledged(coordinator, coordinator->serial);
}

bool coordinator_has_moved_keys(const struct coordinator *coordinator, const struct node *node)
{
    if (ring_standing(coordinator->view.now, node->server->id)->owner != coordinator->store.peers.self)
        return false;
    for (uint32_t i = 0; coordinator->stand_ins && i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->in_service)
            return true;
    return false;
}

/* The debts of servers that were to join are of no more use. Their copies lie under any later mark. */
static void note_abandoned(struct coordinator *coordinator)
{
    for (uint32_t i = 0; view_is_filled(&coordinator->view) && i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (coordinator_will_serve(coordinator, node) &&
            layout_find(coordinator->view.now->layout, node->server->id) == PLACEMENT_NONE)
            node_make_cold(node, SWEEP_MEMBERSHIP);
    }
}

/* Whether a server that lacked the record at the start must have lost its replicas. The ring that this proxy
 * starts on may instead not have reached it yet: if it is younger than the proxy, or if another proxy is
 * still founding a cluster on it. */
static bool expects_records(const struct coordinator *coordinator)
{
    const struct store *store = &coordinator->store;
    const struct ring *ring = coordinator->view.next;
    bool was_recorded = store->base_epoch > 0 && MIN(store->base_epoch, ring->epoch) < coordinator->born;
    /* A proxy that joins a cluster has no base layout. */
    bool has_other_servers = store->base_layout_id != 0 && store->base_layout_id != ring->layout_id;
    bool is_being_founded =
        coordinator->cluster && coordinator->cluster->is_paused && !coordinator_leads(coordinator);
    return ring->layout->replicas > 1 && was_recorded && !has_other_servers && !is_being_founded;
}

static void note_committed(struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    fill_note_commit(coordinator);
    journal_note_commit(coordinator);
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        if (ring_serves(view->next, node->server->id)) {
            node->empty &=
                view->now->epoch > 0 ? coordinator_serves(coordinator, node) : expects_records(coordinator);
            node->cold = node->ready = node->is_new = false;
            node->server->debts.lost = false;
        } else if (layout_find(view->now->layout, node->server->id) == PLACEMENT_NONE &&
                   view->now->epoch > 0) {
            node_make_cold(node, SWEEP_MEMBERSHIP); /* it joins as one that is out */
        }
    }
}

void coordinator_adopt(struct coordinator *coordinator, struct view view)
{
    struct view *former = &coordinator->view;
    if (view.phase == PHASE_STEADY && view.now == former->next)
        note_committed(coordinator);
    else if (view.phase == PHASE_STEADY)
        note_abandoned(coordinator);
    view_release(former);
    coordinator->view = view;
    if (view.phase == PHASE_RECORDING) { /* to the workers it is the same as switching */
        records_begin(coordinator);
        return;
    }
    coordinator->view_serial = 0;
    coordinator->is_outdated = true;
    copies_note_view(&coordinator->copies);
    fill_note_view(coordinator);
}

bool coordinator_leads(const struct coordinator *coordinator)
{
    return !coordinator->cluster || session_leads(&coordinator->cluster->session);
}

/* A proxy that is lost may be serving on the view before, where its writes leave no debts for the fill. */
bool coordinator_may_fill(const struct coordinator *coordinator)
{
    const struct cluster *cluster = coordinator->cluster;
    return view_is_filled(&coordinator->view) && coordinator->fill.has_begun &&
           coordinator_leads(coordinator) &&
           (!cluster || (tally_acknowledges(cluster, coordinator->view.next->epoch) &&
                         !roster_has(&cluster->session.roster, MEMBER_LOST)));
}

/* A proxy that the others outvote would wait for an ejection in vain. */
static bool may_be_ejected(const struct coordinator *coordinator)
{
    uint64_t patience = route_table_patience(coordinator->settings);
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        if (node->health.down && coordinator_serves(coordinator, node) &&
            coordinator->worker->now > node->health.changed_at + patience)
            return false;
    }
    return !cluster_is_stalled(coordinator->cluster);
}

static void advance_view(struct coordinator *coordinator)
{
    if (coordinator->cluster)
        cluster_follow(coordinator->cluster);
    for (bool changed = true; changed;) {
        struct reports reports = gather_reports(coordinator);
        struct view next;
        if (!coordinator->cluster)
            fill_review_reports(coordinator, &reports);
        changed = !coordinator->cluster && records_allow_changes(coordinator) &&
                  view_next(&coordinator->view, &reports, &next);
        if (changed)
            coordinator_adopt(coordinator, next);
        bool ejects = plan_ejects(coordinator->view.now, &reports) &&
                      (!coordinator->cluster || may_be_ejected(coordinator));
        coordinator->is_outdated |= ejects != coordinator->ejects;
        coordinator->ejects = ejects;
        gather_free(&reports);
    }
}

static void take_step(void *context)
{
    struct coordinator *coordinator = context;
    if (coordinator->stage == COORDINATOR_LEAVING)
        return;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        probe_review(coordinator->nodes[i]);
    records_review(coordinator);
    flush_job_tend(coordinator);
    fill_review(coordinator);
    drains_review(coordinator);
    advance_view(coordinator);
    publish_review(coordinator);
    journal_review(coordinator); /* only now, so that what it logs holds for the next request */
    if (coordinator->cluster)
        cluster_tend(coordinator->cluster);
    records_tend(coordinator);
    pay_tend(coordinator);
    fill_tend(coordinator);
    sweep_tend(coordinator);
    nodes_review(coordinator);
    if (coordinator->view.phase != PHASE_STEADY)
        coordinator_wake_by(coordinator, coordinator->worker->now + BUSY_INTERVAL);
}

static void on_time(struct timer *timer)
{
    take_step(CONTAINER_OF(timer, struct coordinator, step));
}

struct coordinator *coordinator_create(struct coordinator_host *host, uint64_t self)
{
    struct coordinator *coordinator = memory_zeroed(1, sizeof *coordinator);
    coordinator->host = host;
    coordinator->worker = host->worker;
    coordinator->fleet = fleet_create(host->worker);
    coordinator->fleet->coordinator = coordinator;
    coordinator->fleet->on_news = take_step;
    coordinator->fleet->on_flush = flush_job_take_order;
    coordinator->store.peers.self = self;
    coordinator->born = clock_unix_milliseconds();
    coordinator->step.on_time = on_time;
    LIST_INSERT_HEAD(&host->coordinators, coordinator, in_host);
    flush_job_init(&coordinator->flush, coordinator);
    return coordinator;
}

static bool is_among(const struct pool *pool, struct pool *const *pools, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (pools[i] == pool)
            return true;
    return false;
}

static void set_pools(struct coordinator *coordinator, struct pool *const *pools, uint32_t count)
{
    struct pool **list = memory_zeroed(count, sizeof(struct pool *));
    for (uint32_t i = 0; i < count; i++) {
        list[i] = pool_retain(pools[i]);
        pools[i]->fleet = coordinator->fleet;
    }
    for (uint32_t i = 0; i < coordinator->pool_count; i++) {
        for (uint32_t n = 0; !is_among(coordinator->pools[i], pools, count) && n < coordinator->node_count;
             n++)
            node_forget_pool(coordinator->nodes[n], coordinator->pools[i]);
        pool_release(coordinator->pools[i]);
    }
    free(coordinator->pools);
    coordinator->pools = list;
    coordinator->pool_count = count;
}

static void take_settings(struct coordinator *coordinator)
{
    const char *names[STORE_NAMES_MAX];
    struct config *former = coordinator->config;
    coordinator->config = config_retain(coordinator->pools[0]->config);
    coordinator->settings = coordinator->pools[0]->settings;
    if (former)
        config_release(former);
    coordinator->stand_ins = coordinator->forced = true;
    for (uint32_t i = 0; i < coordinator->pool_count; i++) {
        const struct pool_config *settings = coordinator->pools[i]->settings;
        coordinator->stand_ins &= settings->auto_eject_hosts;
        coordinator->forced &= settings->auto_eject_hosts && settings->auto_eject_is_set;
        if (i < STORE_NAMES_MAX)
            names[i] = settings->name;
    }
    coordinator->store.pool_name = coordinator->settings->name;
    store_set_pool_names(&coordinator->store, names, coordinator->pool_count);
}

const char *coordinator_name_for(struct pool *const *pools, uint32_t count)
{
    const char *first = pools[0]->settings->name;
    for (uint32_t i = 1; i < count; i++)
        first = strcmp(pools[i]->settings->name, first) < 0 ? pools[i]->settings->name : first;
    return first;
}

void coordinator_configure(struct coordinator *coordinator, struct pool *const *pools, uint32_t count,
                           struct layout *layout)
{
    coordinator->worker->now = clock_now();
    set_pools(coordinator, pools, count);
    take_settings(coordinator);
    if (!coordinator->layout && coordinator->host->state)
        state_pass_on_damage(coordinator->host->state, &coordinator->store);
    if (layout->member_count > 0 || !coordinator->layout) {
        layout_retain(layout);
        layout_release(coordinator->layout);
        coordinator->layout = layout;
    }
    nodes_add(coordinator, coordinator->layout);
    if (coordinator->host->registry && coordinator->settings->stale_protection && !coordinator->cluster)
        coordinator->cluster = cluster_create(coordinator, coordinator_name_for(pools, count));
    if (!coordinator->store
             .ring) { /* no request is routed by this ring: it only tells which servers are down */
        view_release(&coordinator->view);
        coordinator->view.now = ring_finish(ring_create(coordinator->layout, 0));
        coordinator->view_serial = 0;
        store_set_layout(&coordinator->store, coordinator->layout);
    }
    records_note_config(coordinator);
    drains_note_config(coordinator);
    /* A pool that now has only routes keeps its last table until the next step, when its clients have them.
     */
    if (coordinator->settings->server_count == 0 && pools[0]->serial > 0)
        coordinator->is_outdated = true;
    else
        publish_tables(coordinator);
    coordinator_wake(coordinator);
}

void coordinator_order_drain(struct coordinator *coordinator, struct node *node, enum drain_order order)
{
    /* It may have restarted so quickly that nothing has shown it yet. */
    if (order_restores(order) && ring_standing(coordinator->view.now, node->server->id)->drained) {
        node->empty |= coordinator->layout->options.distribution != DISTRIBUTION_RANDOM;
        node->sync_is_due = true;
    }
    /* A hand-over that is called off leaves the server with all its keys. */
    node->move.was_filled |= order_restores(order) && coordinator_serves(coordinator, node);
    node->was_restored = false;
    node->order = order;
    node->order_epoch = store_new_epoch(&coordinator->store);
    coordinator_wake(coordinator);
}

void coordinator_order_trust(struct coordinator *coordinator)
{
    coordinator->trusted = store_new_epoch(&coordinator->store);
    coordinator_wake(coordinator);
}

void coordinator_wind_down(struct coordinator *coordinator)
{
    if (coordinator->stage == COORDINATOR_RUNNING)
        coordinator->stage = COORDINATOR_WINDING_DOWN;
    fill_stop(coordinator);
    sweep_stop(coordinator);
}

void coordinator_leave(struct coordinator *coordinator)
{
    coordinator->worker->now = clock_now();
    coordinator_wind_down(coordinator);
    coordinator->stage = COORDINATOR_LEAVING;
    coordinator->fleet->lease_until = 0;
    coordinator->fleet->coordinator = NULL;
    timer_cancel(coordinator->worker, &coordinator->step);
    flush_job_stop(coordinator);
    if (coordinator->cluster)
        cluster_leave(coordinator->cluster);
    records_say_goodbye(coordinator);
    set_pools(coordinator, NULL, 0);
}

bool coordinator_has_left(struct coordinator *coordinator)
{
    bool in_use = false;
    coordinator->worker->now = clock_now();
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        node->left_at = coordinator->worker->now;
        probe_stop(node);
        if (!records_goodbye_may_go_on(coordinator) || !node->sync.running)
            node_abandon(node);
        in_use |= node_is_in_use(node);
    }
    return !in_use && (!coordinator->cluster || cluster_has_left(coordinator->cluster));
}

void coordinator_free(struct coordinator *coordinator)
{
    if (coordinator->cluster)
        cluster_free(coordinator->cluster);
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        node_free(coordinator->nodes[i]);
    timer_cancel(coordinator->worker, &coordinator->step);
    LIST_REMOVE(coordinator, in_host);
    free(coordinator->nodes);
    free(coordinator->pools);
    buffer_free(&coordinator->flush.refusal);
    layout_release(coordinator->records.rival.layout);
    store_free(&coordinator->store);
    view_release(&coordinator->view);
    layout_release(coordinator->layout);
    fleet_release(coordinator->fleet);
    config_release(coordinator->config);
    free(coordinator);
}
