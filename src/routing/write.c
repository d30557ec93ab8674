#include "routing/write.h"

#include "protocol/cas.h"
#include "protocol/item.h"
#include "routing/hold.h"
#include "routing/write_plan.h"
#include "routing/write_steps.h"

static void on_return(struct op *op, struct connection *connection, const struct reply *reply)
{
    struct router *router = connection->terms.owner;
    const struct route_table *table = router->table;
    bool may_have_run = reply || op->may_have_run;
    if (!reply && may_have_run)
        write_plan_note_miss(router, op_key(op), connection->server);
    if (table->leaves_debts && may_have_run)
        write_plan_note_end(router, op_key(op), &connection->server, 1);
    router_end_write(router, op->tag);
    if (reply && route_table_may_acknowledge(table, router->worker->now)) {
        router_answer(router, op, connection->server->cas_tag, reply);
        return;
    }
    fleet_report(table->fleet);
    write_steps_retry(router, op, reply ? FAILURE_TIMEOUT : op->failure, may_have_run);
}

static void send_to(struct router *router, struct op *op, const struct route_server *server)
{
    op->on_return = on_return;
    op->tag = router_begin_write(router);
    if (!router->table->tags_tokens) {
        connection_send(router_connection(router, server), op, op->request);
        return;
    }
    struct request request = *op->request;
    cas_untag_request(&request, server->server->cas_tag);
    connection_send(router_connection(router, server), op, &request);
}

/* The one server that the write can go straight to, or NULL. */
static const struct route_server *only_target(struct router *router, const struct op *op)
{
    const struct route_table *table = router->table;
    if (table->replicated || !table->view.now->layout->placement || hold_concerns(op))
        return NULL;
    const struct route_server *home = router_healthy_home(router, op_key(op));
    if (home && (home->reach == REACH_PLAIN || item_is_ignored(op->request)))
        return home;
    struct write_plan plan;
    write_plan_make(&plan, router, op->request, false);
    if (plan.verdict != WRITE_GOES || plan.has_marks || plan.ttls[0] > 0)
        return NULL;
    counter_add(&router->counters.stand_in_requests, plan.stands_in);
    return plan.servers[0];
}

void write_start(struct router *router, struct op *op)
{
    const struct route_table *table = router->table;
    const struct route_server *server;
    if (slice_starts_with(op_key(op), KEY_RESERVED))
        router_refuse(router, op, SLICE("CLIENT_ERROR keys that start with mcring: are the proxy's own\r\n"));
    else if ((server = only_target(router, op)))
        send_to(router, op, server);
    else if (table->replicated && table->oldest_version < commands[COMMAND_MS].since &&
             item_decides(op->request))
        router_refuse(router, op, ROUTE_TOO_OLD);
    else
        write_steps_start(router, op);
}
