#include "jobs/journal.h"

#include "base/log.h"
#include "jobs/coordinator.h"

#define NAMES(node) (node)->coordinator->settings->name, (node)->server->label.name

void journal_inherit(struct journal *journal, const struct journal *earlier)
{
    uint64_t own[sizeof journal->totals / sizeof(uint64_t)], theirs[COUNT_OF(own)];
    memcpy(own, &journal->totals, sizeof own);
    memcpy(theirs, &earlier->totals, sizeof theirs);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        own[i] = MAX(own[i], theirs[i]);
    memcpy(&journal->totals, own, sizeof own);
}

void journal_note_lapse(struct coordinator *coordinator, enum lapse lapse)
{
    coordinator->journal.totals.lapses[lapse]++;
    log_warning(POOL_FORMAT "stale protection has lapsed, so old values may be read: %s",
                coordinator->settings->name, lapses[lapse].words);
}

const char *journal_reason(const struct coordinator *coordinator, const struct node *node)
{
    const struct standing *standing = ring_standing(coordinator->view.now, node->server->id);
    if (standing->drained)
        return "the operator drained it";
    if (node->health.down)
        return node->health.reason;
    if (standing->state == STATE_SERVING)
        return NULL;
    if (standing->owner != coordinator->store.peers.self)
        return "another proxy has taken it out";
    return coordinator->view.phase == PHASE_FILLING && coordinator_will_serve(coordinator, node)
               ? "it is being filled"
               : "it answers, and is being brought up to date";
}

static void note_event(struct node *node, const char *reason)
{
    struct journal *journal = &node->coordinator->journal;
    struct fleet_event *event = &journal->events[journal->event_count++ % EVENTS_MAX];
    event->time = time(NULL);
    event->reason = reason;
    memcpy(event->server, node->server->label.name, sizeof event->server);
}

static void review_service(struct coordinator *coordinator, struct node *node)
{
    const char *reason = journal_reason(coordinator, node);
    uint64_t now = coordinator->worker->now;
    node->in_service = !reason && coordinator_serves(coordinator, node);
    if (node->left_at > 0 || (reason != NULL) == (node->out_since > 0))
        return;
    if (!reason &&
        !coordinator_is_followed(coordinator)) /* whoever reads the log may use the server at once */
        return;
    note_event(node, reason);
    if (reason) {
        node->ejections++;
        node->ejected_at = (int64_t)clock_unix_milliseconds() * 1000;
        bool is_planned = ring_standing(coordinator->view.now, node->server->id)->drained;
        node->failed_at = is_planned ? node->failed_at : now;
        log_write(is_planned ? LOG_LEVEL_NOTICE : LOG_LEVEL_WARNING, SERVER_FORMAT "is down: %s", NAMES(node),
                  reason);
    } else {
        log_notice(SERVER_FORMAT "is up again after %.1f s", NAMES(node),
                   (double)(now - node->out_since) / SECOND);
    }
    node->out_since = reason ? now : 0;
}

static void review_tokens(struct coordinator *coordinator, struct node *node)
{
    bool is_blind =
        node->sync.tokens == TOKENS_UNUSABLE && sync_lacks_mark(&node->sync, coordinator->view.now);
    if (is_blind && !node->lacks_marks)
        log_warning(SERVER_FORMAT
                    "has no usable CAS tokens, so keys that have moved to it cannot be cached until "
                    "it is flushed or swept, or `mcringctl trust` is run",
                    NAMES(node));
    node->lacks_marks = is_blind;
}

static void review_company(struct coordinator *coordinator)
{
    const struct store *store = &coordinator->store;
    const char *name = coordinator->settings->name;
    uint32_t company = peers_count_company(&store->peers, store->layout, true, coordinator->worker->now);
    if (coordinator->cluster && !store->ring) /* it cannot yet tell its own cluster from others */
        return;
    if (company > 0 && coordinator->journal.company == 0)
        log_warning(POOL_FORMAT "other proxies use these servers, %s", name,
                    coordinator->forced
                        ? "and auto_eject_hosts: true will move keys regardless, so old values may be read"
                        : "so the ring is held still: a failed server's reads will miss and its "
                          "writes fail, and drains and warm-ups are refused; run them all with --etcd");
    else if (company == 0 && coordinator->journal.company > 0)
        log_notice(POOL_FORMAT "no other proxy uses these servers any more", name);
    coordinator->journal.company = company;
}

void journal_review(struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        review_service(coordinator, node);
        review_tokens(coordinator, node);
    }
    review_company(coordinator);
}

static void note_membership(const struct view *view, struct node *node)
{
    bool was_member = layout_find(view->now->layout, node->server->id) != PLACEMENT_NONE;
    bool is_member = layout_find(view->next->layout, node->server->id) != PLACEMENT_NONE;
    if (is_member != was_member)
        log_notice(SERVER_FORMAT "has %s the pool", NAMES(node), is_member ? "joined" : "left");
    else if (node->cold && ring_serves(view->next, node->server->id) && !view_is_filled(view) &&
             node->coordinator->settings->stale_protection)
        log_notice(SERVER_FORMAT "returns cold, with all that it held hidden: %s", NAMES(node),
                   sweep_reasons[node->cold_reason].words);
}

void journal_note_commit(struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    const struct past_layout *former = view->next->past_count > 0 ? &view->next->past[0] : NULL;
    bool takes_out = false;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        struct node *node = coordinator->nodes[i];
        note_membership(view, node);
        takes_out |= coordinator_serves(coordinator, node) &&
                     ring_standing(view->next, node->server->id)->owner == coordinator->store.peers.self;
    }
    coordinator->journal.totals.ring_changes++;
    coordinator->journal.layout_serial +=
        view->now->epoch == 0 || view->next->layout_id != view->now->layout_id;
    if (view->now->epoch == 0 && former && former->ended == view->next->epoch &&
        former->ended > coordinator->store.base_epoch)
        log_notice(POOL_FORMAT
                   "it last ran with other servers or another placement, so keys that have moved start cold",
                   coordinator->settings->name);
    if (view->next->trusted == coordinator->trusted && view->now->trusted < coordinator->trusted)
        log_notice(POOL_FORMAT "all that the servers hold is trusted, by the operator's order",
                   coordinator->settings->name);
    if (takes_out && coordinator->has_company)
        journal_note_lapse(coordinator, LAPSE_COMPANY);
}
