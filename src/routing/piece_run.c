#include "routing/piece_run.h"

#include "routing/route.h"

enum { IN_FLIGHT_MAX = 8 };

static size_t length_of(const struct head *head, uint32_t index)
{
    return MIN(head->piece_length, head->length - (size_t)index * head->piece_length);
}

/* Pieces are written before their head, and a server's clock may tick in between. */
static int32_t outlast(int32_t expiry)
{
    return expiry <= 0 || expiry == EXPIRY_RELATIVE_MAX || expiry == INT32_MAX ? expiry : expiry + 1;
}

static void send_next(struct piece_run *run)
{
    static const enum command command_of[] = {[PIECES_STORE] = COMMAND_SET,
                                              [PIECES_FETCH] = COMMAND_GET,
                                              [PIECES_TOUCH] = COMMAND_TOUCH,
                                              [PIECES_DELETE] = COMMAND_DELETE};
    char room[PIECE_KEY_MAX];
    struct request request;
    uint32_t index = run->sent++;
    request_begin(&request, command_of[run->action], pieces_write_key(room, &run->head, index));
    request.flags = 0;
    request.expiry = outlast(run->expiry);
    if (run->action == PIECES_STORE)
        request.value = (struct slice){run->source + (size_t)index * run->head.piece_length,
                                       length_of(&run->head, index)};
    run->pending++;
    route_op(run->router, route_make_op(run->router, &run->parent, &request), &request);
}

static void go_on(struct piece_run *run)
{
    run->is_sending = true;
    while (!run->failed && run->pending < IN_FLIGHT_MAX && run->sent < pieces_count(&run->head))
        send_next(run);
    run->is_sending = false;
    if (run->pending == 0)
        run->done(run);
}

static void on_end(struct op *op, const struct reply *reply)
{
    struct piece_run *run = CONTAINER_OF(op->parent, struct piece_run, parent);
    uint32_t index = pieces_index(op_key(op));
    if (run->action == PIECES_FETCH) {
        run->failed |= reply->code != REPLY_VALUE || reply->value.length != length_of(&run->head, index);
        if (!run->failed && run->target)
            slice_write(run->target + (size_t)index * run->head.piece_length, reply->value);
    } else if (run->action == PIECES_STORE && reply->code != REPLY_STORED && !run->failed) {
        run->failed = true;
        buffer_append(&run->refusal, reply_is_error(reply)
                                         ? reply->bytes
                                         : SLICE("SERVER_ERROR a piece was not stored\r\n"));
    }
    op_free(run->router->worker, op);
    run->pending--;
    if (!run->is_sending)
        go_on(run);
}

void piece_run_start(struct piece_run *run, enum piece_action action, void (*done)(struct piece_run *run))
{
    static const struct parent_type type = {.on_end = on_end};
    run->parent.type = &type;
    run->action = action;
    run->done = done;
    run->sent = 0;
    run->failed = false;
    go_on(run);
}
