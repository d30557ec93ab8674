#include "routing/split.h"

#include "protocol/meta.h"
#include "protocol/reword.h"
#include "routing/route.h"
#include "routing/split_steps.h"

static bool joins(const struct request *request)
{
    const struct meta_flag *mode = meta_find(request, 'M');
    enum command command = request->form.command;
    return command == COMMAND_APPEND || command == COMMAND_PREPEND ||
           (command == COMMAND_MS && mode && (mode->number == 'A' || mode->number == 'P'));
}

static bool has_flags_of_head(const struct request *request)
{
    const struct meta_flag *flags = meta_find(request, 'F');
    return commands[request->form.command].syntax == SYNTAX_STORAGE ? request->flags == HEAD_FLAGS
                                                                    : flags && flags->number == HEAD_FLAGS;
}

/* A large setting may well be the servers' item limit, which also counts the key and a header. */
static uint64_t largest_whole(const struct pool_config *pool)
{
    enum { KEY_AND_HEADER = 1 << 10 };
    return pool->split_values_over - (pool->split_values_over > PIECE_MAX ? KEY_AND_HEADER : 0);
}

bool split_stores(const struct pool_config *pool, const struct request *request)
{
    return pool->split_values_over > 0 && command_length_place(request->form.command) > 0 &&
           !joins(request) && (request->value.length > largest_whole(pool) || has_flags_of_head(request));
}

/* What is appended to a head stays beside it, and a head is no number, so most commands need no help. */
static void route_in_splitting_pool(struct router *router, const struct pool_config *pool, struct op *op,
                                    const struct request *request, const struct split_asker *asker)
{
    enum command command = request->form.command;
    bool invalidates = command == COMMAND_MD && meta_find(request, 'I');
    bool empties = command == COMMAND_MD && meta_find(request, 'x');
    if (request->form.writes && slice_starts_with(request->key, KEY_OF_PIECE))
        router_refuse(router, op,
                      SLICE("CLIENT_ERROR keys that start with mcring-piece: are the proxy's own\r\n"));
    else if (has_flags_of_head(request) && (empties || (joins(request) && meta_find(request, 'N'))))
        router_refuse(router, op, SLICE("CLIENT_ERROR these flags mark a split value\r\n"));
    else if (split_stores(pool, request))
        split_write_start(router, op, request, (uint32_t)MIN(pool->split_values_over, PIECE_MAX));
    else if (command == COMMAND_DELETE || (command == COMMAND_MD && !invalidates))
        split_write_start(router, op, request, 0);
    else if (command_reads(command) || command == COMMAND_TOUCH || (invalidates && meta_find(request, 'T')) ||
             (joins(request) && meta_find(request, 's')))
        split_read_start(router, op, request, asker);
    else
        route_op(router, op, request);
}

void split_route(struct router *router, const struct pool_config *pool, struct op *op,
                 const struct request *request, const struct split_asker *asker)
{
    if (pool->split_values_over > 0)
        route_in_splitting_pool(router, pool, op, request, asker);
    else
        route_op(router, op, request);
}

static void on_end(struct op *op, const struct reply *reply)
{
    struct split *split = CONTAINER_OF(op->parent, struct split, parent);
    op_free(split->run.router->worker, op);
    split->on_reply(split, reply);
}

void split_begin(struct split *split, struct router *router, struct op *op, const struct request *request)
{
    static const struct parent_type type = {.on_end = on_end};
    *split = (struct split){
        .parent = {.type = &type}, .op = op, .request = request_copy(request), .run = {.router = router}};
}

void split_send(struct split *split, const struct request *request,
                void (*on_reply)(struct split *split, const struct reply *reply))
{
    split->on_reply = on_reply;
    route_op(split->run.router, route_make_op(split->run.router, &split->parent, request), request);
}

/* An `mg` would use up a stale item's right to recache, so it is only for keys that `gets` cannot name. */
void split_look(struct split *split, void (*on_reply)(struct split *split, const struct reply *reply))
{
    struct request look;
    bool is_text = key_is_text(split->request->key);
    request_begin(&look, is_text ? COMMAND_GETS : COMMAND_MG, split->request->key);
    look.form.base64 = !is_text;
    for (const char *letter = is_text ? "" : "vfcu"; *letter; letter++)
        meta_add(&look, *letter, 0);
    split_send(split, &look, on_reply);
}

void split_keep(struct split *split, const struct reply *reply)
{
    buffer_free(&split->kept);
    buffer_append(&split->kept, reply->bytes);
}

struct reply split_kept(const struct split *split)
{
    struct reply reply;
    if (reply_read(buffer_bytes(&split->kept), &reply) != REPLY_WHOLE)
        reply = reply_made(REPLY_MISS, SLICE(""));
    return reply;
}

void split_end(struct split *split, const struct reply *reply)
{
    op_end(split->op, reply);
    buffer_free(&split->kept);
    buffer_free(&split->run.refusal);
    free(split->request);
    free(split);
}

bool split_is_head(const struct reply *reply)
{
    uint32_t flags;
    return reword_find_flags(reply, &flags) && flags == HEAD_FLAGS;
}

bool split_find_head(const struct split *split, const struct reply *reply, struct found_head *found)
{
    return split_is_head(reply) && pieces_find_head(reply->value, split->request->key, found);
}
