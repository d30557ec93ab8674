#include "backend/token.h"

#include "protocol/cas.h"

#define TOKEN_KEY SLICE("mcring:mark")

enum { LIFETIME_SECONDS = 10 };

struct taking {
    struct parent parent;
    struct worker *worker;
    token_taken *done;
    void *context;
    bool stored;
};

/* Unless the item is the one just stored, or a later one, its token says nothing of the present. */
static void on_reply(struct op *op, const struct reply *reply)
{
    struct taking *taking = CONTAINER_OF(op->parent, struct taking, parent);
    bool is_last = op->form.command == COMMAND_GETS;
    op_free(taking->worker, op);
    if (!is_last) {
        taking->stored = reply && reply->code == REPLY_STORED;
        return;
    }
    uint64_t token;
    bool taken = taking->stored && reply && reply->code == REPLY_VALUE && cas_token(reply, &token);
    taking->done(taking->context, taken && token != MARK_PENDING ? &token : NULL);
    free(taking);
}

void token_take(struct connection *connection, token_taken *done, void *context)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct taking *taking = memory_allocate(sizeof *taking);
    *taking = (struct taking){{.type = &type}, connection->worker, done, context, false};
    struct request request;
    request_begin(&request, COMMAND_SET, TOKEN_KEY);
    request.form.writes = false; /* it needs no fence */
    request.flags = 0;
    request.expiry = LIFETIME_SECONDS;
    connection_ask(connection, &taking->parent, &request, 0);
    request_begin(&request, COMMAND_GETS, TOKEN_KEY);
    connection_ask(connection, &taking->parent, &request, 0);
}

static void on_checked(void *context, const uint64_t *token)
{
    struct connection *connection = context;
    struct mark checked = connection->checked_mark;
    if (!token || *token > checked.token)
        return;
    server_note_clean(connection->server, checked.epoch);
    if (connection->terms.latest_mark.epoch >
        checked.epoch) /* then some of those that wait may have a sound mark */
        return;
    for (size_t i = 0; i < op_queue_length(&connection->ops); i++)
        op_queue_at(&connection->ops, i)->mark = MARK_NONE;
}

void token_check_for_restart(struct connection *connection)
{
    connection->is_checked = true;
    connection->checked_mark = connection->terms.latest_mark;
    if (connection->terms.latest_mark.epoch > connection->server->clean_through)
        token_take(connection, on_checked, connection);
}
