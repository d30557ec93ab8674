#include "jobs/copy.h"

#include "jobs/coordinator.h"
#include "protocol/cas.h"
#include "protocol/item.h"
#include "protocol/meta.h"

enum { WINDOW_MAX = 1024, WINDOW_BYTES = 4 << 20, FIRST_GUESS = 256 << 10 };

enum step {
    STEP_DELETE,
    STEP_FETCH,
    STEP_STORE,
    STEP_LOOK,
    STEP_CLEAR,
    STEP_RECHECK,
    STEP_STATE,
    STEP_REOPEN,
    STEP_SWAP_LOOK,
    STEP_SWAP_FETCH,
    STEP_SWAP
};

struct copy {
    struct parent parent;
    struct coordinator *coordinator;
    struct copy_order order;
    uint64_t generation;
    uint64_t token, home_token; /* of the item at the source, and of the one that a swap replaces */
    bool has_cleared;
    bool is_stale, is_claimed;
    bool has_claimed; /* its fetch took the right to refill a stale item, which it must give back */
    uint32_t pending;
    enum copy_outcome outcome;
    struct node *culprit;
};

uint32_t copies_window(const struct copies *copies)
{
    return (uint32_t)MAX(
        MIN(WINDOW_BYTES / (copies->usual_size ? copies->usual_size : FIRST_GUESS), WINDOW_MAX), 1);
}

void copies_note_view(struct copies *copies)
{
    copies->earlier += copies->current;
    copies->current = 0;
    copies->generation++;
}

static void ask(struct copy *copy, struct node *node, const struct request *request, enum step step,
                uint64_t since)
{
    copy->pending++;
    connection_ask(node_job_connection(node), &copy->parent, request, step)->mark =
        coordinator_mark(copy->coordinator, node, since);
}

/* It is over once no reply is outstanding. */
static void end(struct copy *copy, enum copy_outcome outcome, struct node *culprit)
{
    if (copy->outcome != COPY_DONE)
        return;
    copy->outcome = outcome;
    copy->culprit = culprit;
}

static void finish(struct copy *copy)
{
    struct copies *copies = &copy->coordinator->copies;
    if (copy->generation == copies->generation)
        copies->current--;
    else if (--copies->earlier == 0)
        coordinator_wake(copy->coordinator);
    copy->order.home->users--;
    if (copy->order.source)
        copy->order.source->users--;
    copy->order.on_end(&copy->order, copy->outcome, copy->culprit);
    free(copy);
}

static void end_in_debt(struct copy *copy, struct slice key, enum copy_outcome outcome, struct node *culprit)
{
    copy->coordinator->fleet->debt_count += debts_note(&copy->order.home->server->debts, key);
    end(copy, outcome, culprit);
}

static void delete_at_home(struct copy *copy, struct slice key)
{
    struct request request;
    request_begin_delete(&request, key);
    ask(copy, copy->order.home, &request, STEP_DELETE, 0);
}

static void fetch(struct copy *copy, struct slice key)
{
    struct request request;
    item_begin_fetch(&request, key);
    ask(copy, copy->order.source, &request, copy->order.swaps ? STEP_SWAP_FETCH : STEP_FETCH,
        copy->order.source_since);
}

static void look(struct copy *copy, struct slice key, struct node *node, enum step step, uint64_t since)
{
    struct request request;
    item_begin_check(&request, key, node->server->version);
    ask(copy, node, &request, step, since);
}

/* A server that stays a target, but under a new mark, stores its own item again to give it a new token. */
static bool is_in_place(const struct copy *copy)
{
    return copy->order.source == copy->order.home;
}

/* Without a lease, another proxy may have put the server into service. */
static bool may_store(const struct coordinator *coordinator)
{
    return coordinator->stage == COORDINATOR_RUNNING && clock_now() < coordinator->records.announced_until;
}

static void cap_for_stand_in(const struct copy *copy, struct request *request)
{
    const struct coordinator *coordinator = copy->coordinator;
    const struct ring *next = coordinator->view.next;
    if (!next || coordinator->settings->stand_in_ttl == 0)
        return;
    struct targets targets = ring_targets(next, request->key, coordinator->store.peers.self);
    const struct target *target = ring_find_target(next, &targets, copy->order.home->server->id);
    if (target && ring_covers_failure(next, &targets, target))
        request_cap_ttl(request, coordinator->settings->stand_in_ttl, time(NULL));
}

static void store(struct copy *copy, const struct op *op, const struct reply *fetched)
{
    struct copies *copies = &copy->coordinator->copies;
    struct request request;
    size_t former_size = copies->usual_size ? copies->usual_size : FIRST_GUESS;
    copies->usual_size = MAX(fetched->bytes.length, former_size - former_size / 8);
    bool counts = cas_token(fetched, &copy->token) && (op->mark == MARK_NONE || copy->token > op->mark);
    copy->is_stale = item_is_stale(fetched);
    copy->has_claimed = counts && (copy->has_claimed || item_was_claimed_by_fetch(fetched));
    copy->is_claimed = item_is_claimed(fetched) && !copy->has_claimed;
    if (!counts || !item_begin_store(&request, op_key(op), fetched, is_in_place(copy), time(NULL))) {
        end(copy, COPY_DONE, NULL);
    } else if (!may_store(copy->coordinator)) {
        end(copy, copy->order.debt ? COPY_DONE : COPY_FAILED, copy->order.source);
    } else {
        copy->order.was_found = true;
        if (is_in_place(copy))
            meta_add(&request, 'C', copy->token);
        cap_for_stand_in(copy, &request);
        ask(copy, copy->order.home, &request, STEP_STORE, copy->order.home_since);
    }
}

static void copy_state(struct copy *copy, struct slice key)
{
    struct request request;
    item_begin_invalidate(&request, key, 0);
    if (copy->is_stale)
        ask(copy, copy->order.home, &request, STEP_STATE, 0);
    item_begin_claim(&request, key);
    if (copy->is_claimed)
        ask(copy, copy->order.home, &request, STEP_STATE, 0);
}

static void take_stored(struct copy *copy, const struct op *op, const struct reply *reply)
{
    copy->coordinator->journal.totals.copied_keys += reply->code == REPLY_HD;
    if (reply->code == REPLY_HD)
        copy_state(copy, op_key(op));
    if (reply_is_error(reply))
        end(copy, COPY_REFUSED, copy->order.home);
    else if (reply->code == REPLY_HD && !is_in_place(copy))
        look(copy, op_key(op), copy->order.source, STEP_RECHECK, 0);
    else if (reply->code == REPLY_NS && op->mark != MARK_NONE && !copy->has_cleared)
        look(copy, op_key(op), copy->order.home, STEP_LOOK, copy->order.home_since);
    else
        end(copy, COPY_DONE, NULL);
}

/* What a server held before this pool ever used it was not written through the pool. */
static bool is_foreign(const struct copy *copy, uint64_t token)
{
    const struct node *home = copy->order.home;
    return home->is_new && !copy->coordinator->settings->exclusive_servers &&
           home->server->clean_through == 0 && home->sync.marks.count > 0 &&
           token <= home->sync.marks.list[0].token;
}

static void take_look(struct copy *copy, const struct op *op, const struct reply *reply)
{
    struct request request;
    uint64_t token;
    copy->has_cleared = true;
    if (!item_is_there(reply)) {
        fetch(copy, op_key(op));
    } else if (cas_token(reply, &token) && is_foreign(copy, token)) {
        end(copy, COPY_BLOCKED, copy->order.home);
    } else if (cas_token(reply, &token) && token <= op->mark && may_store(copy->coordinator)) {
        item_begin_clear(&request, op_key(op), token, copy->order.home->server->version);
        ask(copy, copy->order.home, &request, STEP_CLEAR, 0);
    } else {
        end(copy, COPY_DONE, NULL);
    }
}

static bool begin_swap(struct copy *copy, const struct op *op, const struct reply *fetched,
                       struct request *swap)
{
    bool counts = cas_token(fetched, &copy->token) && (op->mark == MARK_NONE || copy->token > op->mark);
    copy->has_claimed = counts && item_was_claimed_by_fetch(fetched);
    if (!counts || item_is_stale(fetched) || item_is_claimed(fetched) || !may_store(copy->coordinator) ||
        !item_begin_store(swap, op_key(op), fetched, true, time(NULL)))
        return false;
    meta_add(swap, 'C', copy->home_token);
    return true;
}

/* Returns false if it has come to nothing. */
static bool go_on_swapping(struct copy *copy, const struct op *op, const struct reply *reply)
{
    struct request swap;
    if (op->tag == STEP_SWAP_LOOK && item_is_there(reply) && cas_token(reply, &copy->home_token))
        fetch(copy, op_key(op));
    else if (op->tag == STEP_SWAP_FETCH && begin_swap(copy, op, reply, &swap))
        ask(copy, copy->order.home, &swap, STEP_SWAP, 0);
    else
        return op->tag == STEP_SWAP ? reply->code == REPLY_HD
                                    : op->tag == STEP_SWAP_LOOK && reply->code == REPLY_EN;
    return true;
}

static void take_reply(struct copy *copy, const struct op *op, const struct reply *reply)
{
    uint64_t token;
    switch ((enum step)op->tag) {
    case STEP_DELETE: /* a server that lacks the command cannot have been given such a key either */
        if (reply_is_error(reply) && !op->skipped)
            end(copy, COPY_FAILED, copy->order.home);
        else if (copy->order.source && !copy->order.swaps)
            fetch(copy, op_key(op));
        else
            end(copy, COPY_DONE, NULL);
        break;
    case STEP_FETCH:
        if (reply_is_error(reply))
            end(copy, copy->order.debt ? COPY_DONE : COPY_FAILED, copy->order.source);
        else
            store(copy, op, reply);
        break;
    case STEP_STORE:
        take_stored(copy, op, reply);
        break;
    case STEP_LOOK:
        take_look(copy, op, reply);
        break;
    case STEP_CLEAR:
        fetch(copy, op_key(op));
        break;
    case STEP_RECHECK:
        if (item_is_there(reply) && cas_token(reply, &token) && token == copy->token)
            end(copy, COPY_DONE, NULL);
        else
            end_in_debt(copy, op_key(op), COPY_DONE, NULL);
        break;
    case STEP_STATE:
        if (reply_is_error(reply))
            end_in_debt(copy, op_key(op), COPY_REFUSED, copy->order.home);
        break;
    case STEP_SWAP_LOOK:
    case STEP_SWAP_FETCH:
    case STEP_SWAP:
        if (!go_on_swapping(copy, op, reply))
            delete_at_home(copy, op_key(op));
        break;
    case STEP_REOPEN:
        break;
    }
}

static void take_failure(struct copy *copy, const struct op *op)
{
    bool was_at_source = op->tag == STEP_FETCH || op->tag == STEP_SWAP_FETCH || op->tag == STEP_RECHECK;
    struct node *culprit = was_at_source ? copy->order.source : copy->order.home;
    if (op->tag == STEP_REOPEN)
        return;
    if (op->tag == STEP_RECHECK || op->tag == STEP_STATE ||
        (op->tag == STEP_STORE && op->may_have_run && !is_in_place(copy)))
        end_in_debt(copy, op_key(op), COPY_FAILED, culprit);
    else
        end(copy, op->tag == STEP_FETCH && copy->order.debt ? COPY_DONE : COPY_FAILED, culprit);
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct copy *copy = CONTAINER_OF(op->parent, struct copy, parent);
    struct worker *worker = copy->coordinator->worker;
    if (reply)
        take_reply(copy, op, reply);
    else
        take_failure(copy, op);
    if (--copy->pending == 0 && copy->has_claimed && !worker->exiting) {
        struct request request;
        item_begin_invalidate(&request, op_key(op), copy->token);
        copy->has_claimed = false;
        ask(copy, copy->order.source, &request, STEP_REOPEN, 0);
    }
    op_free(worker, op);
    if (copy->pending == 0)
        finish(copy);
}

bool copy_is_possible(const struct coordinator *coordinator, struct slice key, const struct copy_order *order)
{
    uint32_t needed = commands[COMMAND_MS].since;
    return !order->source->health.down && order->home->server->endpoint.length > 0 &&
           order->source->server->version >= needed && order->home->server->version >= needed &&
           !debts_has(&order->source->server->debts, key) &&
           coordinator_mark(coordinator, order->source, order->source_since) != MARK_PENDING &&
           coordinator_mark(coordinator, order->home, order->home_since) != MARK_PENDING;
}

void copy_start(struct coordinator *coordinator, struct slice key, const struct copy_order *order)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct copy *copy = memory_allocate(sizeof *copy);
    *copy = (struct copy){.parent.type = &type,
                          .coordinator = coordinator,
                          .order = *order,
                          .generation = coordinator->copies.generation};
    coordinator->copies.current++;
    order->home->users++;
    if (order->source)
        order->source->users++;
    if (order->swaps)
        look(copy, key, order->home, STEP_SWAP_LOOK, order->home_since);
    else if (order->debt)
        delete_at_home(copy, key);
    else
        fetch(copy, key);
}
