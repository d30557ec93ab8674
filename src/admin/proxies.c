#include "admin/proxies.h"

#include "admin/snapshot.h"
#include "admin/writer.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ROSTER_GETS SECOND
#define CHECK_INTERVAL (5 * MILLISECOND)

struct census {
    const struct cluster *cluster;
    const struct shared_view *shared; /* NULL if there is none that is current */
    const struct roster *roster;      /* empty if it has not been read */
    uint64_t pending;                 /* the id of a layout that is not in force yet, or 0 */
};

typedef bool member_filter(const struct census *census, const struct member *member);

static bool is_behind(const struct census *census, const struct member *member)
{
    return census->shared && member->state == MEMBER_LIVE &&
           member->report.layout_id !=
               (census->pending ? census->pending : census->shared->view.now->layout_id);
}

static bool has_not_acknowledged(const struct census *census, const struct member *member)
{
    return member_is_live(member) && member->report.acknowledged < census->shared->view.epoch;
}

static bool has_not_paid(const struct census *census, const struct member *member)
{
    return member->state == MEMBER_LIVE && !has_not_acknowledged(census, member) && !member->report.paid;
}

static bool is_lost(const struct census *census, const struct member *member)
{
    (void)census;
    return member->state == MEMBER_LOST;
}

static bool has_any(const struct census *census, member_filter *filter)
{
    for (uint32_t i = 0; i < census->roster->count; i++)
        if (filter(census, &census->roster->members[i]))
            return true;
    return false;
}

/* A proxy that asks for a layout which the ring has left is behind, not ahead. Among the other layouts,
 * Boyer and Moore's vote finds the one that most ask for, if there is such a one. */
static uint64_t pending_layout(const struct shared_view *shared, const struct roster *roster)
{
    const struct ring *ring = shared->view.now;
    if (shared->wanted != ring->layout_id)
        return shared->wanted;
    uint64_t pending = 0;
    for (uint32_t i = 0, lead = 0; i < roster->count; i++) {
        uint64_t id = roster->members[i].report.layout_id;
        if (roster->members[i].state != MEMBER_LIVE || id == ring->layout_id || ring_past(ring, id))
            continue;
        pending = lead == 0 ? id : pending;
        lead = pending == id ? lead + 1 : lead - 1;
    }
    return pending;
}

/* As text, since a JSON number does not hold 64 bits. 0 is null. */
static void write_hex_id(struct buffer *out, const char *key, uint64_t id)
{
    char text[sizeof "0123456789abcdef"];
    snprintf(text, sizeof text, "%016" PRIx64, id);
    write_text(out, key, id ? text : NULL);
}

static void write_names(struct buffer *out, const char *key, const struct census *census,
                        member_filter *filter)
{
    write_open(out, key, '[');
    for (uint32_t i = 0; filter && i < census->roster->count; i++)
        if (filter(census, &census->roster->members[i]))
            write_text(out, NULL, census->roster->members[i].name);
    write_close(out, ']');
}

static void write_wait(struct buffer *out, const struct census *census, const char *what, const char *words,
                       member_filter *filter)
{
    write_open(out, NULL, '{');
    write_text(out, "what", what);
    write_text(out, "words", words);
    write_names(out, "proxies", census, filter);
    write_close(out, '}');
}

static void write_waits_of_view(struct buffer *out, const struct census *census)
{
    const struct shared_view *shared = census->shared;
    const struct exclusion *exclusion = &census->cluster->lead.exclusion;
    bool lacks_acknowledgements = has_any(census, has_not_acknowledged);
    if (census->pending && census->pending != shared->wanted)
        write_wait(out, census, "config", "more proxies to load the pending config", is_behind);
    if (lacks_acknowledgements)
        write_wait(out, census, "acknowledgements", "acknowledgements", has_not_acknowledged);
    if (shared->excluded < shared->admits || has_any(census, is_lost))
        write_wait(out, census, "exclusion", "the exclusion of lost proxies", is_lost);
    if (exclusion->admits > shared->excluded && exclusion->ends_at == 0 && !lacks_acknowledgements)
        write_wait(out, census, "quorum", "a quorum of servers", NULL);
    if (shared->view.phase == PHASE_FILLING)
        write_wait(out, census, "fill", "the leader to copy the keys that move", NULL);
    if (shared->view.phase == PHASE_SWITCHING && shared->view.kind != CHANGE_URGENT &&
        has_any(census, has_not_paid))
        write_wait(out, census, "debts", "debts to be paid", has_not_paid);
    if (shared->view.phase == PHASE_RECORDING)
        write_wait(out, census, "records", "the servers to record the new ring", NULL);
}

static void write_waits(struct buffer *out, const struct census *census)
{
    const struct cluster *cluster = census->cluster;
    write_open(out, "waiting_for", '[');
    if (!cluster_is_in_touch(cluster)) {
        write_wait(out, census, "etcd", "etcd", NULL);
        if (!records_allow_changes(cluster->coordinator))
            write_wait(out, census, "quorum", "a quorum of servers", NULL);
    } else if (cluster->session.leader == 0) {
        write_wait(out, census, "leader", "a leader", NULL);
    } else if (!census->shared) {
        write_wait(out, census, "view", "the leader to write a view that this proxy can use", NULL);
    } else {
        write_waits_of_view(out, census);
    }
    write_close(out, ']');
}

static void write_member(struct buffer *out, const struct census *census, const struct member *member)
{
    static const char *const states[] = {[MEMBER_LIVE] = "live",
                                         [MEMBER_UNREADABLE] = "unreadable",
                                         [MEMBER_LOST] = "lost",
                                         [MEMBER_LEFT] = "left"};
    const struct cluster *cluster = census->cluster;
    write_open(out, NULL, '{');
    write_hex_id(out, "id", member->id);
    write_text(out, "name", member->name);
    write_text(out, "version", member->version);
    write_text(out, "state", states[member->state]);
    write_boolean(out, "leads", member->id == cluster->session.leader);
    write_boolean(out, "self", member->id == cluster->session.id);
    write_hex_id(out, "config", member->report.layout_id);
    write_boolean(out, "behind", is_behind(census, member));
    write_key(out, "acknowledged");
    if (member->state == MEMBER_LIVE)
        write_integer(out, member->report.acknowledged);
    else
        buffer_append(out, SLICE("null"));
    write_open(out, "finds_down", '[');
    for (uint32_t i = 0; i < member->report.servers.count; i++) {
        const struct opinion *opinion = &member->report.servers.list[i];
        const struct node *node = coordinator_node(cluster->coordinator, opinion->server_id);
        if (node && opinion->flags & OPINION_DOWN && coordinator_serves(cluster->coordinator, node))
            write_text(out, NULL, node->server->label.name);
    }
    buffer_append(out, SLICE("]}"));
}

static const char *leader_name(const struct census *census)
{
    for (uint32_t i = 0; i < census->roster->count; i++)
        if (census->roster->members[i].id == census->cluster->session.leader)
            return census->roster->members[i].name;
    return NULL;
}

static int compare_names(const void *a, const void *b)
{
    const struct member *first = a, *second = b;
    int order = strverscmp(first->name, second->name);
    return order ? order : (first->id > second->id) - (first->id < second->id);
}

/* A shallow copy, of which the caller frees only the array. */
static struct roster sorted_by_name(const struct roster *roster)
{
    struct roster sorted = {memory_zeroed(roster->count, sizeof *sorted.members), roster->count, 0};
    for (uint32_t i = 0; i < roster->count; i++)
        sorted.members[i] = roster->members[i];
    qsort(sorted.members, sorted.count, sizeof *sorted.members, compare_names);
    return sorted;
}

static void write_cluster(struct buffer *out, const char *name, struct cluster *cluster)
{
    static const char *const phases[] = {[PHASE_STEADY] = "steady",
                                         [PHASE_FILLING] = "filling",
                                         [PHASE_SWITCHING] = "switching",
                                         [PHASE_RECORDING] = "recording"};
    const struct roster *roster = cluster_roster(cluster);
    bool is_in_touch = cluster_is_in_touch(cluster);
    bool is_listed = roster && is_in_touch;
    struct roster sorted = is_listed ? sorted_by_name(roster) : (struct roster){0};
    struct census census = {.cluster = cluster, .roster = &sorted};
    const struct view *view = &cluster->coordinator->view;
    if (is_in_touch && cluster_has_view(cluster)) {
        view = &cluster->session.shared.view;
        census.shared = &cluster->session.shared;
        census.pending = pending_layout(census.shared, census.roster);
    }
    const char *failure = cluster->session.registry->failure;
    write_open(out, NULL, '{');
    write_text(out, "name", name);
    write_text(out, "unlisted_because", is_listed ? NULL : failure ? failure : "etcd has not answered");
    write_text(out, "leader", leader_name(&census));
    write_count(out, "epoch", view->epoch);
    write_text(out, "phase", phases[view->phase]);
    write_hex_id(out, "config", view->now->layout_id);
    write_hex_id(out, "pending_config", census.pending);
    write_names(out, "behind", &census, is_behind);
    write_waits(out, &census);
    write_open(out, "proxies", '[');
    for (uint32_t i = 0; i < census.roster->count; i++)
        write_member(out, &census, &census.roster->members[i]);
    buffer_append(out, SLICE("]}"));
    free(sorted.members);
}

static void reply(struct evhttp_request *request, const struct daemon *daemon)
{
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_open(&body, "pools", '[');
    for (const struct service *each = daemon->services; each < daemon->services + daemon->service_count;
         each++)
        if (snapshot_cluster(each))
            write_cluster(&body, each->pool->settings->name, snapshot_cluster(each));
    buffer_append(&body, SLICE("]}"));
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}

/* ---- Waiting for the rosters */

struct waiter {
    LIST_ENTRY(waiter) in_list;
    struct timer timer;
    struct evhttp_request *request;
    struct daemon *daemon;
    uint64_t deadline;
};

static LIST_HEAD(, waiter) waiters;

/* Asks for every one, so that they are all read at once. */
static bool lacks_a_roster(const struct daemon *daemon)
{
    bool lacks = false;
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        struct cluster *cluster = snapshot_cluster(&daemon->services[i]);
        lacks |= cluster && !cluster_roster(cluster) && cluster_is_in_touch(cluster);
    }
    return lacks;
}

static void finish(struct waiter *waiter)
{
    LIST_REMOVE(waiter, in_list);
    timer_cancel(waiter->daemon->control, &waiter->timer);
    reply(waiter->request, waiter->daemon);
    free(waiter);
}

static void on_check(struct timer *timer)
{
    struct waiter *waiter = CONTAINER_OF(timer, struct waiter, timer);
    if (clock_now() < waiter->deadline && lacks_a_roster(waiter->daemon))
        timer_set(waiter->daemon->control, timer, clock_now() + CHECK_INTERVAL);
    else
        finish(waiter);
}

void proxies_answer(struct evhttp_request *request, struct daemon *daemon)
{
    struct waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){.timer = {.on_time = on_check},
                              .request = request,
                              .daemon = daemon,
                              .deadline = clock_now() + ROSTER_GETS};
    LIST_INSERT_HEAD(&waiters, waiter, in_list);
    on_check(&waiter->timer);
}

void proxies_close(void)
{
    for (struct waiter *waiter = LIST_FIRST(&waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, in_list);
        finish(waiter);
    }
}
