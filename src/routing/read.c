#include "routing/read.h"

#include "protocol/cas.h"
#include "protocol/meta.h"
#include "routing/hold.h"

/* A connection that the server had closed while it was idle is worth another try, and so is one refusal. */
enum { UNSENT_ATTEMPTS_MAX = 2 };

#define MARK_AWAITED_FOR (500 * MILLISECOND)

struct choice {
    const struct route_server *server; /* NULL if there is none to ask */
    uint64_t mark;
    bool stands_in;
    bool waits;   /* there will soon be one */
    bool doubted; /* one was passed over as it may hold an old value */
};

static bool was_tried(const struct op *op, const struct server *server)
{
    for (uint32_t i = 0; i < op->tried_count; i++)
        if (op->tried[i] == server->cas_tag)
            return true;
    return false;
}

/* During a switch, a worker that has the next ring in force already may write to that ring's targets only, or
 * have acknowledged a flush. */
static bool is_leaving(const struct route_table *table, struct slice key, const struct target *target)
{
    if (!view_is_switching(&table->view))
        return false;
    const struct ring *now = table->view.now, *next = table->view.next;
    struct targets targets = ring_targets(next, key, table->self);
    const struct target *stays = ring_find_target(next, &targets, now->layout->server_ids[target->server]);
    return !stays || stays->since > target->since;
}

/* A change does not wait for the slowest server's mark, which then comes a moment later. */
static bool is_mark_near(const struct router *router, const struct route_server *server)
{
    return router->table->is_worth_waiting && !server->lacks_tokens && server->server->fences == 0 &&
           router->worker->now < router->table->made_at + MARK_AWAITED_FOR;
}

static struct choice choose(const struct router *router, const struct op *op)
{
    const struct route_table *table = router->table;
    struct slice key = op_key(op);
    if (!route_table_is_leased(table, router->worker->now))
        return (struct choice){.waits = table->is_worth_waiting};
    struct choice choice = {0}, best = {0};
    struct targets targets = ring_targets(table->view.now, key, table->self);
    for (const struct target *target = targets.list; target < targets.list + targets.count; target++) {
        const struct route_server *server = &table->servers[target->server];
        if (server->down || was_tried(op, server->server) || (targets.barred && target->stands_in))
            continue;
        uint64_t mark = route_table_mark(table, server, target->since);
        choice.waits |= mark == MARK_PENDING && is_mark_near(router, server);
        if (mark == MARK_PENDING || debts_has(&server->server->debts, key))
            choice.doubted = true;
        else if (is_leaving(table, key, target))
            choice.waits |= table->is_worth_waiting;
        else if (!best.server || server->rank < best.server->rank)
            best = (struct choice){server, mark, target->stands_in, false, false};
    }
    return best.server ? best : choice;
}

void read_send_get(struct connection *connection, struct op *op, enum command command)
{
    struct request request;
    request_begin(&request, command, op_key(op));
    connection_send(connection, op, &request);
}

static void send_to(struct router *router, struct op *op, const struct choice *choice)
{
    struct connection *connection = router_connection(router, choice->server);
    op->on_return = read_returned;
    op->mark = choice->mark;
    op->adds_token = op->mark != MARK_NONE && op->form.command == COMMAND_MG && !meta_find(op->request, 'c');
    /* A hit on the short cut is timed from now, which would leave out a wait or another replica. */
    op->takes_short_cut = op->form.command == COMMAND_GET && op->parent->type->on_hit &&
                          op->read_at == (uint32_t)router->worker->now &&
                          !router->table->settings->track_hot_keys;
    counter_add(&router->counters.stand_in_requests, choice->stands_in);
    if (!op->request) {
        read_send_get(connection, op, op->mark == MARK_NONE ? op->form.command : COMMAND_GETS);
    } else if (op->mark == MARK_NONE && !router->table->tags_tokens) {
        connection_send(connection, op, op->request);
    } else {
        struct request request = *op->request;
        if (router->table->tags_tokens)
            cas_untag_request(&request, choice->server->server->cas_tag);
        if (op->adds_token)
            meta_add(&request, 'c', 0);
        connection_send(connection, op, &request);
    }
}

static void carry_out(struct router *router, struct op *op, const struct choice *choice)
{
    if (choice->server) {
        send_to(router, op, choice);
    } else if (choice->doubted || op->found_nothing) {
        counter_add(&router->counters.untrusted_reads, choice->doubted);
        router_miss(router, op);
    } else {
        router_give_up(router, op, FAILURE_UNREACHABLE);
    }
}

static void resume(struct hold *hold)
{
    struct router *router = hold->router;
    struct op *op = hold->op;
    struct choice choice = choose(router, op);
    if (choice.waits && hold_wait(hold))
        return;
    hold_end(hold);
    free(hold);
    carry_out(router, op, &choice);
}

void read_route(struct router *router, struct op *op)
{
    struct choice choice = hold_concerns(op) ? (struct choice){.waits = true} : choose(router, op);
    if (choice.waits)
        hold_begin(memory_allocate(sizeof(struct hold)), router, op, op->parent, resume);
    else
        carry_out(router, op, &choice);
}

void read_start(struct router *router, struct op *op)
{
    const struct route_server *home = hold_concerns(op) ? NULL : router_healthy_home(router, op_key(op));
    if (!home) {
        read_route(router, op);
        return;
    }
    uint64_t mark =
        home->reach == REACH_MARKED ? route_table_home_mark(router->table, home, op_key(op)) : MARK_NONE;
    send_to(router, op, &(struct choice){.server = home, .mark = mark});
}

static void try_next_replica(struct router *router, struct op *op, const struct server *tried)
{
    op->tried[op->tried_count++] = tried->cas_tag;
    if (op->tried_count < router->table->view.now->layout->replicas && !router->worker->exiting)
        read_route(router, op);
    else
        carry_out(router, op, &(struct choice){0});
}

static void take_failure(struct router *router, struct op *op, const struct server *server)
{
    /* If its parent's write of the key is waiting for a stand-in, the value will be there. */
    bool is_worth_repeating = ((!op->may_have_run && op->failure != FAILURE_TIMEOUT) || hold_concerns(op)) &&
                              op->failure != FAILURE_MEMORY && !router->worker->exiting;
    fleet_report(router->table->fleet);
    if (is_worth_repeating && op->attempts++ < UNSENT_ATTEMPTS_MAX)
        read_route(router, op);
    else
        try_next_replica(router, op, server);
}

static bool is_hidden(const struct op *op, const struct reply *reply)
{
    uint64_t token;
    return op->mark != MARK_NONE && !reply_is_error(reply) &&
           (!cas_token(reply, &token) || token <= op->mark);
}

/* Whether a token in the reply is there only for the mark's sake. */
static bool has_spare_token(const struct op *op)
{
    return op->form.command == COMMAND_MG ? op->adds_token : op->sent_as != op->form.command;
}

void read_returned(struct op *op, struct connection *connection, const struct reply *reply)
{
    struct router *router = connection->terms.owner;
    if (!reply) {
        take_failure(router, op, connection->server);
        return;
    }
    bool is_miss = reply->code == REPLY_MISS || reply->code == REPLY_EN;
    if (is_miss && router->table->view.now->layout->replicas == 1) {
        router_answer(router, op, connection->server->cas_tag, reply);
    } else if (is_miss || is_hidden(op, reply)) {
        counter_add(&router->counters.untrusted_reads, !is_miss);
        op->found_nothing = true;
        try_next_replica(router, op, connection->server);
    } else {
        struct reply answer = *reply;
        if (has_spare_token(op))
            cas_strip_reply(&answer, &router->worker->reworded);
        router_answer(router, op, connection->server->cas_tag, &answer);
    }
}
