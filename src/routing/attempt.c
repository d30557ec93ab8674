#include "routing/attempt.h"

#include "protocol/cas.h"
#include "protocol/item.h"
#include "protocol/meta.h"

/* A replica that other proxies have changed under three swaps in a row has a value that one of them read back
 * after this write was decided. */
enum { PASSES_MAX = 3 };

/* Added to a target's number in an op's tag. */
enum { IS_FETCH = 0x100, IS_STATE = 0x200, NO_TARGET = REPLICAS_MAX };

static uint32_t bit(uint32_t target)
{
    return 1U << target;
}

static uint32_t all_targets(const struct attempt *attempt)
{
    return bit(attempt->plan.count) - 1;
}

static bool has_a_decider(const struct attempt *attempt)
{
    return attempt->only_spreads || item_decides(attempt->request);
}

static const struct server *server_at(const struct attempt *attempt, uint32_t target)
{
    return attempt->plan.servers[target]->server;
}

static void send_to(struct attempt *attempt, uint32_t target, const struct request *request, uint16_t kind)
{
    struct connection *connection = router_connection(attempt->router, attempt->plan.servers[target]);
    struct request capped;
    if (attempt->plan.ttls[target] > 0) {
        capped = *request;
        request_cap_ttl(&capped, attempt->plan.ttls[target], time(NULL));
        request = &capped;
    }
    attempt->pending++;
    connection_ask(connection, &attempt->parent, request, (uint16_t)(target | kind))->mark =
        attempt->plan.marks[target];
}

static struct reply reply_in(const struct buffer *buffer)
{
    struct reply reply;
    return reply_read(buffer_bytes(buffer), &reply) == REPLY_WHOLE ? reply
                                                                   : reply_made(REPLY_MISS, SLICE(""));
}

static void keep(struct buffer *buffer, struct slice bytes)
{
    buffer_consume(buffer, buffer_length(buffer));
    buffer_append(buffer, bytes);
}

/* ---- The steps */

static void look(struct attempt *attempt, enum attempt_step step, uint32_t targets)
{
    struct request check;
    attempt->step = step;
    attempt->holders &= ~targets;
    for (uint32_t target = 0; target < attempt->plan.count; target++) {
        if (!(targets & bit(target)))
            continue;
        item_begin_check(&check, attempt->request->key, server_at(attempt, target)->version);
        send_to(attempt, target, &check, 0);
    }
}

static void remove_by_token(struct attempt *attempt, uint32_t target)
{
    struct request request;
    if (attempt->tokens[target] == 0) /* memcached -C */
        request_begin_delete(&request, attempt->request->key);
    else
        item_begin_clear(&request, attempt->request->key, attempt->tokens[target],
                         server_at(attempt, target)->version);
    send_to(attempt, target, &request, 0);
}

static void clear(struct attempt *attempt)
{
    attempt->step = STEP_CLEAR;
    for (uint32_t target = 0; target < attempt->plan.count; target++) {
        if (attempt->hidden & bit(target)) {
            counter_add(&attempt->router->counters.scrubs, 1);
            remove_by_token(attempt, target);
        }
    }
}

static void send_command(struct attempt *attempt, enum attempt_step step, uint32_t targets)
{
    attempt->step = step;
    for (uint32_t target = 0; target < attempt->plan.count; target++)
        if (targets & bit(target))
            send_to(attempt, target, attempt->request, 0);
}

static void fetch(struct attempt *attempt, uint32_t target)
{
    struct request request;
    item_begin_fetch(&request, attempt->request->key);
    send_to(attempt, target, &request, IS_FETCH);
}

/* The later replica that the client has its token from, if that token is still good. */
static uint32_t other_source_of_token(const struct attempt *attempt)
{
    for (uint32_t target = attempt->decider + 1; target < attempt->plan.count; target++)
        if (attempt->holders & bit(target) &&
            cas_request_has(attempt->request, server_at(attempt, target)->cas_tag, attempt->tokens[target]))
            return target;
    return NO_TARGET;
}

static void decide(struct attempt *attempt, const uint64_t *token)
{
    struct request request = *attempt->request;
    attempt->step = STEP_DECIDE;
    if (token)
        cas_set_token(&request, *token);
    else if (attempt->router->table->tags_tokens)
        cas_untag_request(&request, server_at(attempt, attempt->decider)->cas_tag);
    send_to(attempt, attempt->decider, &request, 0);
    if (attempt->decider + 1 < attempt->plan.count && item_is_safe_to_fetch_after(&request))
        fetch(attempt, attempt->decider);
}

/* Another replica's token stands for the decider's if both hold the same. If not, the command fails, and the
 * other is brought into line, so that the client's next try can succeed. */
static void decide_after_comparing(struct attempt *attempt)
{
    struct reply own = reply_in(&attempt->fetched), other = reply_in(&attempt->compared);
    uint64_t token;
    bool is_same = item_equals(&own, &other) && cas_token(&own, &token);
    attempt->changed = !is_same;
    attempt->has_fetched = false;
    decide(attempt, is_same ? &token : NULL);
}

static void begin_deciding(struct attempt *attempt)
{
    attempt->decider = attempt->holders ? (uint32_t)__builtin_ctz(attempt->holders) : 0;
    uint32_t other = other_source_of_token(attempt);
    if (attempt->only_spreads) {
        attempt->step = STEP_DECIDE;
        attempt->changed = attempt->holders != 0;
    } else if (attempt->holders && attempt->plan.count > 1 && item_is_add(attempt->request)) {
        attempt->step = STEP_DECIDE;
        item_write_not_stored(&attempt->answer, attempt->request);
    } else if (attempt->decider > 0 && attempt->router->table->is_shared && !attempt->has_looked_back) {
        /* Another proxy may have stored the item on all of them, between the one look and the other. */
        attempt->has_looked_back = true;
        attempt->hidden = 0;
        look(attempt, STEP_LOOK, bit(attempt->decider) - 1);
    } else if (other != NO_TARGET) {
        attempt->step = STEP_COMPARE;
        fetch(attempt, attempt->decider);
        fetch(attempt, other);
    } else {
        decide(attempt, NULL);
    }
}

static uint32_t still_to_spread(const struct attempt *attempt)
{
    return all_targets(attempt) & ~(bit(attempt->decider + 1) - 1) & ~attempt->current & ~attempt->refused;
}

/* An `mg` that found its item has changed no value, so the same command brings the other copies into line. */
static bool is_repeated(const struct attempt *attempt)
{
    return attempt->request->form.command == COMMAND_MG && !attempt->only_spreads &&
           attempt->holders & bit(attempt->decider) && buffer_length(&attempt->compared) == 0;
}

static void repeat_on(struct attempt *attempt, uint32_t target)
{
    struct request request = *attempt->request;
    for (const char *letter = "NCv"; *letter; letter++)
        meta_drop(&request, *letter);
    send_to(attempt, target, &request, IS_STATE);
    attempt->current |= bit(target);
}

static void send_state(struct attempt *attempt, uint32_t target, const struct reply *fetched)
{
    struct request request;
    item_begin_invalidate(&request, attempt->request->key, 0);
    if (item_is_stale(fetched))
        send_to(attempt, target, &request, IS_STATE);
    item_begin_claim(&request, attempt->request->key);
    if (item_is_claimed(fetched))
        send_to(attempt, target, &request, IS_STATE);
}

/* Reading a stale item back takes the right to refill it, which no client would then get. */
static void give_claim_back(struct attempt *attempt, uint32_t target, const struct reply *fetched)
{
    struct request request;
    uint64_t token;
    /* A command that compares tokens would fail if the token changed now. */
    if (attempt->step == STEP_COMPARE || !item_was_claimed_by_fetch(fetched) || !cas_token(fetched, &token))
        return;
    item_begin_invalidate(&request, attempt->request->key, token);
    send_to(attempt, target, &request, IS_STATE);
}

/* Where there is no item, there is no token to tell whether a delete has just been there. So only this
 * write's own result is put there, and never an older value that the delete was meant for. */
static void spread(struct attempt *attempt)
{
    struct reply fetched = reply_in(&attempt->fetched), answer = reply_in(&attempt->answer);
    attempt->step = STEP_SPREAD;
    attempt->is_decided = true;
    attempt->passes++;
    for (uint32_t target = 0, targets = still_to_spread(attempt); target < attempt->plan.count; target++) {
        struct request request;
        bool holds = attempt->holders & bit(target);
        if (!(targets & bit(target)))
            continue;
        if (holds && is_repeated(attempt)) {
            repeat_on(attempt, target);
            continue;
        }
        bool is_stored = !item_is_placeholder(&fetched) &&
                         (holds || item_is_result(attempt->request, &answer, &fetched)) &&
                         item_begin_store(&request, attempt->request->key, &fetched, holds, time(NULL));
        if (is_stored && holds && attempt->tokens[target] != 0)
            meta_add(&request, 'C', attempt->tokens[target]);
        if (is_stored) {
            send_to(attempt, target, &request, 0);
            send_state(attempt, target, &fetched);
        } else if (holds) {
            remove_by_token(attempt, target);
        } else if (attempt->passes > 1 || !attempt->router->table->is_shared) {
            attempt->current |= bit(target); /* else another proxy may have put an older result there since */
        }
    }
}

static void fetch_result(struct attempt *attempt)
{
    attempt->step = STEP_FETCH;
    if (attempt->has_fetched)
        return;
    buffer_free(&attempt->fetched);
    if (!item_is_delicate(attempt->request) && !is_repeated(attempt))
        fetch(attempt, attempt->decider);
}

/* Beside other proxies, a `set` or `delete` reaches the first target before any other. A replica that has it
 * at the look then cannot be given a value from before it. */
static void begin_sending(struct attempt *attempt)
{
    if (attempt->plan.count > 1 && attempt->router->table->is_shared && item_is_replaced(attempt->request))
        send_command(attempt, STEP_LEAD, bit(0));
    else
        send_command(attempt, STEP_SEND, all_targets(attempt));
}

/* Whether the decider has lost it since the look, while a later target has it. */
static bool has_lost_the_item(const struct attempt *attempt)
{
    struct reply answer = reply_in(&attempt->answer);
    return !attempt->only_spreads && attempt->holders >> attempt->decider > 1 &&
           item_was_missing(attempt->request, &answer);
}

/* Returns false if there is no step left. */
static bool take_next_step(struct attempt *attempt)
{
    switch (attempt->step) {
    case STEP_LOOK:
        clear(attempt);
        return true;
    case STEP_CLEAR:
        (has_a_decider(attempt) ? begin_deciding : begin_sending)(attempt);
        return true;
    case STEP_LEAD: /* to run it there again could undo what other proxies have written since */
        attempt->is_decided = attempt->current != 0;
        send_command(attempt, STEP_SEND, all_targets(attempt) & ~bit(0));
        return true;
    case STEP_SEND:
        return false;
    case STEP_COMPARE:
        decide_after_comparing(attempt);
        return true;
    case STEP_DECIDE:
        if (has_lost_the_item(attempt)) {
            attempt->holders &= ~bit(attempt->decider);
            attempt->answer_rank = UINT32_MAX;
            attempt->changed = attempt->has_fetched = false;
            begin_deciding(attempt);
            return true;
        }
        /* fall through */
    case STEP_LOOK_AGAIN:
        if (!attempt->changed || still_to_spread(attempt) == 0)
            return false;
        fetch_result(attempt);
        return true;
    case STEP_FETCH:
        spread(attempt);
        return true;
    case STEP_SPREAD:
        if (still_to_spread(attempt) == 0 || attempt->passes == PASSES_MAX)
            return false;
        attempt->has_fetched = false;
        look(attempt, STEP_LOOK_AGAIN, still_to_spread(attempt));
        return true;
    }
    return false;
}

/* Beside other proxies, a debt of a server in service may be paid by deleting its copy. That is not risked
 * for a `touch`, nor where the client gets an error and so can count on neither value. */
static bool keeps_its_copy(const struct attempt *attempt)
{
    return attempt->plan.count > 1 && attempt->router->table->is_surely_shared && !attempt->is_decided &&
           (item_decides(attempt->request) || !item_is_replaced(attempt->request));
}

/* If the result could not be read back, the other replicas keep what they had, and the decider gives way. */
static uint32_t find_behind(const struct attempt *attempt)
{
    if (!attempt->changed || (attempt->silent != 0 && keeps_its_copy(attempt)))
        return 0;
    if (attempt->decider == NO_TARGET)
        return all_targets(attempt) & ~attempt->current;
    if (!attempt->is_decided)
        return attempt->silent && !attempt->only_spreads ? bit(attempt->decider) : 0;
    return (still_to_spread(attempt) & ~(attempt->passes == PASSES_MAX ? attempt->overtaken : 0)) |
           attempt->refused;
}

/* Beside other proxies, a replica that refused the swap may hold a later write, which is now its only copy.
 */
static bool has_lost_the_result(const struct attempt *attempt)
{
    return attempt->router->table->is_surely_shared && !attempt->only_spreads &&
           attempt->silent & bit(attempt->decider) && attempt->current == 0;
}

static void advance(struct attempt *attempt)
{
    bool is_exiting = attempt->router->worker->exiting;
    while (attempt->pending == 0 && attempt->silent == 0 && !is_exiting && take_next_step(attempt))
        continue;
    if (attempt->pending > 0)
        return;
    attempt->silent |= is_exiting ? all_targets(attempt) : 0;
    attempt->is_decided &= !has_lost_the_result(attempt);
    attempt->behind = find_behind(attempt);
    attempt->is_decided |= attempt->only_spreads;
    buffer_free(&attempt->fetched);
    buffer_free(&attempt->compared);
    attempt->on_end(attempt);
}

/* ---- The replies */

/* Of the targets' replies to one command, the client hears the first that found the item. */
static void consider_answer(struct attempt *attempt, uint32_t target, const struct reply *reply)
{
    bool missing = item_was_missing(attempt->request, reply);
    uint32_t rank = (reply_is_error(reply) ? 2 : missing) * NO_TARGET + target;
    attempt->may_have_run = true;
    if (rank > attempt->answer_rank)
        return;
    attempt->answer_rank = rank;
    attempt->answer_tag = server_at(attempt, target)->cas_tag;
    keep(&attempt->answer, reply->bytes);
}

static void take_look(struct attempt *attempt, const struct op *op, const struct reply *reply)
{
    if (!item_is_there(reply))
        return;
    if (!cas_token(reply, &attempt->tokens[op->tag]))
        attempt->tokens[op->tag] = 0;
    bool is_hidden =
        op->mark != MARK_NONE && attempt->tokens[op->tag] <= op->mark && attempt->step == STEP_LOOK;
    *(is_hidden ? &attempt->hidden : &attempt->holders) |= bit(op->tag);
}

static void take_spread(struct attempt *attempt, const struct op *op, const struct reply *reply)
{
    bool is_gone =
        op->form.command != COMMAND_MS && (reply->code == REPLY_NF || reply->code == REPLY_NOT_FOUND);
    if (reply_is_error(reply))
        attempt->refused |= bit(op->tag);
    else if (reply->code == REPLY_HD || reply->code == REPLY_DELETED || is_gone)
        attempt->current |= bit(op->tag);
    if (reply->code != REPLY_EX)
        attempt->overtaken &= ~bit(op->tag);
}

static void take_reply(struct attempt *attempt, const struct op *op, const struct reply *reply)
{
    uint32_t target = op->tag % IS_FETCH;
    if (op->tag & IS_STATE)
        return;
    if (reply_is_error(reply) && (op->tag & IS_FETCH || !op->form.writes || attempt->step == STEP_CLEAR)) {
        attempt->silent |= bit(target);
        attempt->failure = FAILURE_UNSUPPORTED;
    } else if (op->tag & IS_FETCH) {
        keep(target == attempt->decider ? &attempt->fetched : &attempt->compared, reply->bytes);
        attempt->has_fetched = true;
        give_claim_back(attempt, target, reply);
    } else if (attempt->step == STEP_LOOK || attempt->step == STEP_LOOK_AGAIN) {
        take_look(attempt, op, reply);
    } else if (attempt->step == STEP_DECIDE) {
        consider_answer(attempt, target, reply);
        attempt->changed |= item_changed(attempt->request, reply);
    } else if (attempt->step == STEP_SPREAD) {
        take_spread(attempt, op, reply);
    } else if (attempt->step != STEP_CLEAR) {
        consider_answer(attempt, target, reply);
        attempt->changed |= !reply_is_error(reply);
        attempt->current |= reply_is_error(reply) ? 0 : bit(target);
    }
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct attempt *attempt = CONTAINER_OF(op->parent, struct attempt, parent);
    uint32_t target = op->tag % IS_FETCH;
    if (reply) {
        take_reply(attempt, op, reply);
    } else {
        attempt->silent |= bit(target);
        attempt->overtaken = 0;
        attempt->failure = op->failure;
        if (op->may_have_run && op->form.writes && attempt->step != STEP_CLEAR) {
            attempt->may_have_run = true;
            if (!keeps_its_copy(attempt))
                write_plan_note_miss(attempt->router, op_key(op), attempt->plan.servers[target]->server);
        }
        fleet_report(attempt->router->table->fleet);
    }
    op_free(attempt->router->worker, op);
    if (--attempt->pending == 0)
        advance(attempt);
}

/* Replicas are asked even without a mark, since the first may have lost the item. */
void attempt_start(struct attempt *attempt)
{
    static const struct parent_type type = {.on_end = on_reply};
    uint32_t targets = attempt->plan.count > 1 && has_a_decider(attempt) ? all_targets(attempt) : 0;
    for (uint32_t target = 0; target < attempt->plan.count; target++)
        targets |= attempt->plan.marks[target] == MARK_NONE ? 0 : bit(target);
    attempt->parent.type = &type;
    attempt->decider = NO_TARGET;
    attempt->answer_rank = UINT32_MAX;
    attempt->overtaken = all_targets(attempt);
    look(attempt, STEP_LOOK, targets);
    advance(attempt);
}
