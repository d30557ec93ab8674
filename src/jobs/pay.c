#include "jobs/pay.h"

#include "base/log.h"

#define RETRY_AFTER (20 * MILLISECOND)
/* Debts that have not got fewer in this time will not be paid while writes go on. */
#define STALLED_AFTER SECOND

#define MARK_COMES_WITHIN (5 * SECOND)

enum { FEW_DEBTS = 2048 };

bool pay_is_far_behind(const struct node *node)
{
    return node->server->debts.count > FEW_DEBTS;
}

/* Until the leader's mark has been read, a debt could be paid only by losing the item. */
static bool awaits_mark(const struct coordinator *coordinator, const struct node *node)
{
    return view_is_filled(&coordinator->view) && !coordinator_leads(coordinator) &&
           sync_lacks_mark(&node->sync, coordinator->view.next) &&
           (coordinator->view.phase == PHASE_FILLING
                ? coordinator->worker->now < coordinator->fill.attempted_at + MARK_COMES_WITHIN
                : node->mark_wait < 2 * RETRY_AFTER);
}

/* An urgent change waits for the copies under way, so no more begin. A drained server is left in peace. */
static bool may_pay(const struct coordinator *coordinator, const struct node *node)
{
    const struct view *view = &coordinator->view;
    bool is_urgent =
        view->phase == PHASE_RECORDING || (view->phase == PHASE_SWITCHING && view->kind == CHANGE_URGENT);
    return coordinator->stage == COORDINATOR_RUNNING && !is_urgent && records_allow_changes(coordinator) &&
           !awaits_mark(coordinator, node) && node_is_reachable(node) &&
           !ring_standing(view->now, node->server->id)->drained &&
           !(node->server->debts.lost && !coordinator_serves(coordinator, node));
}

/* A copy stays current only where later writes leave debts: on a home that is out, and during a fill on a
 * target to come. */
static bool is_kept_current(const struct coordinator *coordinator, struct slice key, struct copy_order *order)
{
    const struct view *view = &coordinator->view;
    uint64_t id = order->home->server->id;
    if (coordinator->has_company || order->home->server->debts.lost)
        return false;
    if (view_is_filled(view) && coordinator->fill.has_begun) {
        struct targets next = ring_targets(view->next, key, coordinator->store.peers.self);
        const struct target *target = ring_find_target(view->next, &next, id);
        order->home_since = target ? target->since : 0;
        if (target)
            return true;
    }
    return !coordinator_serves(coordinator, order->home) && layout_is_home(view->now->layout, key, id);
}

/* A `set` or `delete` reaches the first replica before any other, so only that one is never behind the home.
 */
static void choose_swap(const struct coordinator *coordinator, struct slice key,
                        const struct targets *targets, const struct target *own, struct copy_order *order)
{
    const struct layout *layout = coordinator->view.now->layout;
    order->source = coordinator_node(coordinator, layout->server_ids[targets->list[0].server]);
    order->source_since = targets->list[0].since;
    order->home_since = own->since;
    order->swaps = own != targets->list && !own->stands_in && coordinator->view.phase == PHASE_STEADY &&
                   copy_is_possible(coordinator, key, order);
    order->source = order->swaps ? order->source : NULL;
}

static void choose_source(const struct coordinator *coordinator, struct slice key, struct copy_order *order)
{
    const struct ring *ring = coordinator->view.now;
    struct targets targets = ring_targets(ring, key, coordinator->store.peers.self);
    const struct target *own = ring_find_target(ring, &targets, order->home->server->id);
    if (own && coordinator->cluster) {
        choose_swap(coordinator, key, &targets, own, order);
        return;
    }
    /* A debt keeps only this proxy from reading the key there. */
    bool is_alone = !coordinator->cluster && !coordinator->has_company;
    if (targets.barred ||
        !(own ? is_alone && !view_is_filled(&coordinator->view) : is_kept_current(coordinator, key, order)))
        return;
    order->home_since = own ? own->since : order->home_since;
    for (uint32_t i = 0; i < targets.count; i++) {
        order->source = coordinator_node(coordinator, ring->layout->server_ids[targets.list[i].server]);
        order->source_since = targets.list[i].since;
        if (order->source != order->home && copy_is_possible(coordinator, key, order))
            return;
    }
    order->source = NULL;
}

static void pay_more(struct coordinator *coordinator, struct node *node);

static void on_paid(const struct copy_order *order, enum copy_outcome outcome, struct node *culprit)
{
    struct node *node = order->home;
    struct coordinator *coordinator = node->coordinator;
    (void)culprit;
    node->payer.under_way--;
    if (debts_settle(&node->server->debts, order->debt, outcome != COPY_FAILED)) {
        coordinator->fleet->debt_count--;
        coordinator->journal.totals.paid_debts++;
    }
    if (outcome == COPY_REFUSED && view_is_filled(&coordinator->view))
        fill_note_refusal(coordinator, node);
    if (outcome == COPY_FAILED)
        node->payer.resume_at = coordinator->worker->now + RETRY_AFTER;
    pay_more(coordinator, node);
    if (node->payer.under_way == 0)
        coordinator_wake(coordinator);
}

/* The fences are looked at after the debt is taken: a write that raises one later renews its debt. */
static void pay_more(struct coordinator *coordinator, struct node *node)
{
    struct debts *debts = &node->server->debts;
    struct debt *debt;
    while (may_pay(coordinator, node) && coordinator->worker->now >= node->payer.resume_at &&
           node->payer.under_way < copies_window(&coordinator->copies) && (debt = debts_take(debts))) {
        if (node->server->fences > 0) {
            debts_settle(debts, debt, false);
            return;
        }
        struct copy_order order = {.home = node, .debt = debt, .on_end = on_paid};
        choose_source(coordinator, debt_key(debt), &order);
        node->payer.under_way++;
        copy_start(coordinator, debt_key(debt), &order);
    }
}

/* Returns whether its debts are many, or hold up a switch, and have not got fewer for a while. */
static bool is_stalled(const struct coordinator *coordinator, struct node *node)
{
    struct payer *payer = &node->payer;
    size_t count = node->server->debts.count;
    bool matters = pay_is_far_behind(node) || (count > 0 && coordinator->view.phase == PHASE_SWITCHING);
    if (!matters || !may_pay(coordinator, node) || node->health.down || node->server->fences > 0 ||
        count < payer->fewest) {
        payer->fewest = count;
        payer->progress_at = coordinator->worker->now;
    }
    return coordinator->worker->now > payer->progress_at + STALLED_AFTER;
}

static void drop_lost_debts(struct coordinator *coordinator, struct node *node)
{
    size_t count = debts_clear(&node->server->debts);
    coordinator->fleet->debt_count -= count;
    coordinator->journal.totals.dropped_debts += count;
    if (count > 0 && node->cold_reason == SWEEP_OVERFLOW)
        log_warning(SERVER_FORMAT
                    "has missed more writes than trust_table_size allows or than it can catch up "
                    "with, and will return cold",
                    coordinator->settings->name, node->server->label.name);
}

void pay_tend(struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        bool is_out = !coordinator_serves(coordinator, node);
        node->payer.stalled = is_stalled(coordinator, node);
        if (node->payer.stalled && is_out && coordinator->view.phase != PHASE_FILLING)
            node_make_cold(node, SWEEP_OVERFLOW);
        if (node->server->debts.count == 0)
            continue;
        if (is_out && node->server->debts.lost && node->payer.under_way == 0) {
            drop_lost_debts(coordinator, node);
            coordinator_wake(coordinator);
        }
        pay_more(coordinator, node);
        if (may_pay(coordinator, node))
            coordinator_wake_by(coordinator, coordinator->worker->now + RETRY_AFTER);
    }
}
