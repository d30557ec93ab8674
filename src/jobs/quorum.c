#include "jobs/quorum.h"

#include "base/number.h"
#include "jobs/cluster.h"
#include "protocol/cas.h"

enum { WRITES_MAX = 3 };

static void ask(struct node *node, enum command command, const struct stamp *stamp, uint64_t token)
{
    char key[64];
    struct buffer value = {0};
    struct request request;
    char *end = slice_write(slice_write(key, KEY_RESERVED), SLICE("cluster:"));
    request_begin(&request, command,
                  slice_between(key, number_write(end, node->coordinator->cluster->stamp_name)));
    if (stamp)
        stamp_write(&value, stamp);
    request.form.writes = false; /* it needs no fence */
    request.flags = 0;
    request.number = token;
    request.value = buffer_bytes(&value);
    connection_ask(node_control_connection(node), &node->stamp.parent, &request, 0);
    buffer_free(&value);
}

/* What the stamp should be instead, or a zeroed one. Only the leader changes what a stamp allows. */
static struct stamp replacement(const struct coordinator *coordinator, const struct stamp *seen)
{
    const struct cluster *cluster = coordinator->cluster;
    struct stamp own = cluster->stamp;
    bool is_ours = seen->cluster_id == own.cluster_id;
    own.used = MAX(own.used, is_ours ? seen->used : 0);
    if (cluster->lead.may_stamp &&
        (!is_ours || (seen->epoch < own.epoch && (seen->admits != own.admits || seen->ring != own.ring))))
        return own;
    if (seen->cluster_id == 0 && clock_now() < coordinator->records.announced_until)
        return own;
    if (!cluster->is_unregistered || !is_ours || seen->admits != own.admits || seen->ring != own.ring ||
        seen->used == own.used)
        return (struct stamp){0};
    own.epoch = seen->epoch;
    return own;
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct node *node = CONTAINER_OF(op->parent, struct node, stamp.parent);
    struct coordinator *coordinator = node->coordinator;
    struct stamp_check *check = &node->stamp;
    bool is_read = op->form.command == COMMAND_GETS;
    uint64_t sent_at = op->queued_at, token = 0;
    check->was_refused = !reply && op->failure == FAILURE_REFUSED;
    op_free(coordinator->worker, op);
    if (!is_read)
        return;
    if (reply) {
        bool exists = reply->code == REPLY_VALUE;
        check->seen = exists ? stamp_read(reply->value) : (struct stamp){0};
        check->seen_at = sent_at;
        if (check->seen.admits < coordinator->cluster->stamp.admits)
            check->lapsed_at = coordinator->worker->now;
        store_note_epoch(&coordinator->store, check->seen.epoch);
        struct stamp wanted = replacement(coordinator, &check->seen);
        if (wanted.cluster_id != 0 && check->writes++ < WRITES_MAX &&
            coordinator->stage != COORDINATOR_LEAVING) {
            bool has_token = exists && cas_token(reply, &token) && token != 0;
            ask(node, has_token ? COMMAND_CAS : exists ? COMMAND_SET : COMMAND_ADD, &wanted, token);
            ask(node, COMMAND_GETS, NULL, 0);
            return;
        }
    }
    check->is_running = false;
    check->ended_at = check->began_at;
    coordinator_wake(coordinator);
}

void quorum_check(struct node *node)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct stamp_check *check = &node->stamp;
    if (check->is_running || node->left_at > 0 || node->server->endpoint.length == 0)
        return;
    check->parent.type = &type;
    check->is_running = true;
    check->writes = 0;
    check->began_at = node->coordinator->worker->now;
    ask(node, COMMAND_GETS, NULL, 0);
}

void quorum_check_all(struct coordinator *coordinator, uint64_t since)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->stamp.began_at < since)
            quorum_check(coordinator->nodes[i]);
}

bool quorum_has_tried_all(const struct coordinator *coordinator, uint64_t since)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (node_is_reachable(coordinator->nodes[i]) && coordinator->nodes[i]->stamp.ended_at < since)
            return false;
    return true;
}

bool quorum_has_seen_all(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        if (coordinator->nodes[i]->stamp.seen_at == 0 && !coordinator->nodes[i]->stamp.was_refused)
            return false;
    return true;
}

struct stamp quorum_newest(const struct coordinator *coordinator)
{
    struct stamp newest = {0};
    uint64_t used = 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct stamp *seen = &coordinator->nodes[i]->stamp.seen;
        newest = seen->epoch > newest.epoch ? *seen : newest;
        used = MAX(used, seen->used);
    }
    newest.used = used;
    return newest;
}

/* When the server was last seen to be as wanted, or 0. */
typedef uint64_t sighting(const struct node *node, uint64_t argument);

struct vote {
    uint64_t time;
    uint32_t weight;
};

static int compare_votes(const void *a, const void *b)
{
    uint64_t first = ((const struct vote *)a)->time, second = ((const struct vote *)b)->time;
    return (first < second) - (first > second);
}

/* The latest time at or after which a quorum has been seen so. The first server's extra weight breaks ties.
 */
static uint64_t quorum_time(const struct coordinator *coordinator, const struct ring *ring, sighting *seen,
                            uint64_t argument)
{
    struct vote *votes = memory_zeroed(ring->serving_count, sizeof *votes);
    uint32_t count = 0, weight = 0;
    for (uint32_t number = 0; number < ring->layout->server_count; number++) {
        if (ring->standing_of[number]->state != STATE_SERVING)
            continue;
        votes[count] =
            (struct vote){seen(coordinator_node(coordinator, ring->layout->server_ids[number]), argument),
                          count == 0 ? 3 : 2};
        count++;
    }
    qsort(votes, count, sizeof *votes, compare_votes);
    uint64_t time = 0;
    for (uint32_t i = 0; i < count && weight <= count; i++) {
        weight += votes[i].weight;
        time = votes[i].time;
    }
    free(votes);
    return time;
}

static uint64_t when_admitted(const struct node *node, uint64_t confirmed)
{
    const struct cluster *cluster = node->coordinator->cluster;
    const struct stamp *seen = &node->stamp.seen, *own = &cluster->stamp;
    bool admits = cluster->is_unregistered
                      ? seen->admits == own->admits && seen->ring == own->ring && seen->used >= own->used
                      : seen->admits <= confirmed;
    return seen->cluster_id == own->cluster_id && admits ? node->stamp.seen_at : 0;
}

/* A leader that could not reach a quorum has closed only the stamps that it could, so one is warning enough.
 */
static bool has_been_left_behind(const struct coordinator *coordinator)
{
    const struct cluster *cluster = coordinator->cluster;
    struct stamp newest = quorum_newest(coordinator);
    return cluster->is_unregistered && newest.epoch > cluster->stamp.epoch &&
           newest.ring != cluster->stamp.ring;
}

/* During a switch, the leader may have either ring in force. */
uint64_t quorum_lease(const struct coordinator *coordinator)
{
    const struct view *view = &coordinator->view;
    if (has_been_left_behind(coordinator))
        return 0;
    uint64_t confirmed = coordinator->cluster->session.confirmed;
    uint64_t time = quorum_time(coordinator, view->now, when_admitted, confirmed);
    if (view_is_switching(view))
        time = MIN(time, quorum_time(coordinator, view->next, when_admitted, confirmed));
    return time > 0 ? time + LEASE : 0;
}

static uint64_t when_closed(const struct node *node, uint64_t unused)
{
    (void)unused;
    return node->stamp.seen.cluster_id != 0 && node->stamp.seen.ring == 0 ? node->stamp.seen_at : 0;
}

bool quorum_is_closed(const struct coordinator *coordinator, uint64_t since)
{
    return quorum_time(coordinator, coordinator->view.now, when_closed, 0) >= since;
}

static uint64_t when_excluding(const struct node *node, uint64_t from)
{
    const struct stamp_check *check = &node->stamp;
    const struct cluster *cluster = node->coordinator->cluster;
    bool excludes = check->seen.admits >= cluster->stamp.admits;
    if (cluster->lead.exclusion.is_forced && !node_is_reachable(node) &&
        layout_find(node->coordinator->layout, node->server->id) == PLACEMENT_NONE)
        return UINT64_MAX;
    return check->lapsed_at > from ? 0 : check->was_refused ? check->ended_at : excludes ? check->seen_at : 0;
}

bool quorum_excludes(const struct coordinator *coordinator, uint64_t from, uint64_t until)
{
    return coordinator->view.now->serving_count == 0 || /* then no quorum can admit anyone */
           quorum_time(coordinator, coordinator->view.now, when_excluding, from) >= until;
}
