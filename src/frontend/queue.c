#include "frontend/queue.h"

#include "frontend/order.h"
#include "frontend/served.h"
#include "protocol/answer.h"
#include "protocol/reword.h"

enum {
    WINDOW_MAX = 512,
    WINDOW_AFTER_REST = 100, /* what the next requests will fetch is anyone's guess */
    WINDOW_BYTES = 4 << 20,
};

struct op *queue_add(struct client *client, struct router *router, const struct request_form *form,
                     struct slice key, size_t value_length)
{
    struct queue *queue = &client->queue;
    struct op *op = queue_link(client, router, form, key);
    op->length = (uint32_t)value_length;
    queue->length++;
    queue->reads += command_reads(form->command);
    queue->copies += op_keeps_request(form);
    queue->bytes += value_length;
    queue->values += value_length;
    if (!queue_counts_as_change(form))
        return op;
    bool may_block = router->table->replicated || queue_is_routed(client); /* else it is not worth a hash */
    queue->changing =
        (queue->changes++ > 0 ? queue->changing : 0) | (may_block ? queue_key_bit(form, key) : UINT64_MAX);
    return op;
}

/* The window grows by one for each small value, and shrinks at once to what large ones allow. */
static void adapt_window(struct queue *queue, size_t length)
{
    queue->reads--;
    if (length * (queue->window + 1U) > WINDOW_BYTES)
        queue->window = (uint16_t)MAX(WINDOW_BYTES / length, 1);
    else if (queue->window < WINDOW_MAX)
        queue->window++;
}

static ALWAYS_INLINE void park(struct op *op, struct answer answer)
{
    struct client *client = client_of(op);
    op->answered = true;
    op->length = 0;
    if (client_is_closed(client))
        return;
    size_t length = answer_length(answer);
    op->length = (uint32_t)length;
    client->queue.bytes += length;
    if (length <= OP_BYTES) {
        answer_write(op->bytes, answer);
    } else {
        answer_write(op->long_answer = memory_allocate(length), answer);
        client_mark_dirty(client); /* for its budget */
    }
}

static ALWAYS_INLINE void unpark(struct client *client, struct op *op)
{
    client->queue.bytes -= op->length;
    if (op->length <= OP_BYTES) {
        client_send(client, (struct answer){{op->bytes, op->length}, SLICE("")});
    } else {
        client_send(client, (struct answer){{op->long_answer, op->length}, SLICE("")});
        free(op->long_answer);
    }
}

static ALWAYS_INLINE void remove_first(struct client *client)
{
    struct op *op = client->queue.first;
    client->queue.first = op->next_in_parent;
    if (client->queue.length-- > OP_LOOK_AHEAD)
        op_prefetch(op->ahead, OP_LINES_WITH_ANSWER);
    if (op->form.last_key || !command_retrieves(op->form.command))
        client->has_whole_answer = true;
    client->output_is_due |= op->ends_batch;
    op_free(&client->frontend->worker, op);
}

/* The first op's answer has been sent, and so those that were waiting for it follow. */
static void advance(struct client *client)
{
    struct queue *queue = &client->queue;
    for (remove_first(client); queue->first && queue->first->answered; remove_first(client))
        unpark(client, queue->first);
    client->frontend->asking_clients -= !queue->first;
    if (!queue->first && !client->waiting)
        queue->window = MIN(queue->window, WINDOW_AFTER_REST);
    client_mark_dirty(client);
}

/* An answer that is passed to a call goes through memory, and reading it back stalls the CPU. */
static ALWAYS_INLINE void place(struct op *op, struct answer answer)
{
    struct client *client = client_of(op);
    bool unblocks = op == client->queue.blocker;
    if (op == client->queue.first) {
        client_send(client, answer);
        advance(client);
    } else {
        park(op, answer);
    }
    if (unblocks)
        order_resume(client);
}

void queue_answer(struct op *op, const struct reply *reply)
{
    struct queue *queue = &client_of(op)->queue;
    char scratch[ANSWER_SCRATCH_SIZE];
    struct answer answer = answer_make(&op->form, op_key(op), reply, scratch);
    served_count(op, reply);
    queue->bytes -= op->length;
    queue->values -= op->length;
    queue->copies -= op_keeps_request(&op->form);
    queue->changes -= queue_counts_as_change(&op->form);
    if (command_reads(op->form.command))
        adapt_window(queue, reply->bytes.length);
    place(op, answer);
}

static ALWAYS_INLINE void place_hit(struct op *op, struct slice hit)
{
    adapt_window(&client_of(op)->queue, hit.length);
    if (op->form.last_key) /* apart, so that copying the ending is no call */
        place(op, answer_of_retrieval(hit, true));
    else
        place(op, answer_of_retrieval(hit, false));
}

static __attribute__((noinline)) void answer_observed_hit(struct op *op, struct slice hit)
{
    served_observe_hit(op, hit);
    place_hit(op, hit);
}

static ALWAYS_INLINE void answer_hit(struct op *op, struct slice hit)
{
    if (client_of(op)->frontend->is_observed)
        answer_observed_hit(op, hit);
    else
        place_hit(op, hit);
}

const struct parent_type queue_parent_type = {queue_answer, answer_hit};

static void answer_routed(struct op *op, const struct reply *reply)
{
    if (op->form.stripped == 0) {
        queue_answer(op, reply);
        return;
    }
    char whole[KEY_MAX];
    struct slice prefix = {op->bytes + op->key_length, op->form.stripped};
    struct slice key = slice_between(whole, slice_write(slice_write(whole, prefix), op_key(op)));
    struct worker *worker = &client_of(op)->frontend->worker;
    struct reply reworded = *reply;
    struct buffer room;
    free_list_lend_buffer(worker, &room);
    reword_key(&reworded, op_key(op), key, &room);
    op->key_length = (uint8_t)key.length;
    slice_write(op->bytes, key);
    queue_answer(op, &reworded);
    free_list_return_buffer(worker, &room);
}

static __attribute__((noinline)) void answer_stripped_hit(struct op *op, struct slice hit)
{
    struct worker *worker = &client_of(op)->frontend->worker;
    struct slice word = SLICE("VALUE "), prefix = {op->bytes + op->key_length, op->form.stripped};
    struct buffer room;
    free_list_lend_buffer(worker, &room);
    char *start = buffer_reserve(&room, hit.length + prefix.length);
    answer_hit(op, slice_between(start, slice_write(slice_write(slice_write(start, word), prefix),
                                                    slice_skip(hit, word.length))));
    free_list_return_buffer(worker, &room);
}

static void answer_routed_hit(struct op *op, struct slice hit)
{
    if (op->form.stripped == 0)
        answer_hit(op, hit);
    else
        answer_stripped_hit(op, hit);
}

const struct parent_type queue_routed_parent_type = {answer_routed, answer_routed_hit};

void queue_discard_answers(struct client *client)
{
    for (struct op *op = client->queue.first; op && client->queue.bytes > 0; op = op->next_in_parent)
        if (op->answered) {
            unpark(client, op);
            op->length = 0;
        }
}
