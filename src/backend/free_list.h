/* Memory that a worker uses over and over, so that a request allocates nothing and an idle connection
 * holds nothing. Each store is bounded, and what does not fit in it is freed. */
#pragma once

#include "backend/worker.h"
#include "base/memory.h"
#include "net/stream.h"

#include <stdlib.h>

static ALWAYS_INLINE struct op *op_create(struct worker *worker, struct parent *parent,
                                          const struct request_form *form, struct slice key)
{
    uint32_t count = worker->free_op_count;
    struct op *op = count > 0 ? worker->free_ops[--worker->free_op_count] : memory_aligned(sizeof *op);
    if (count > OP_LOOK_AHEAD) {
        op->ahead = worker->free_ops[count - 1 - OP_LOOK_AHEAD];
        op_prefetch(op->ahead, OP_LINES_WITH_KEY);
    }
    op->parent = parent;
    op->next_in_parent = NULL;
    op->on_return = NULL;
    op->request = NULL;
    op->mark = 0;
    op->length = 0;
    op->sequence = parent->made++;
    op->takes_short_cut = op->may_have_run = op->found_nothing = op->skipped = op->is_uncounted =
        op->adds_token = false;
    op->answered = op->ends_batch = false;
    op->attempts = op->tried_count = 0;
    op->form = *form;
    op->key_length = (uint8_t)key.length;
    key_write(op->bytes, key);
    return op;
}

static inline void op_free(struct worker *worker, struct op *op)
{
    if (worker->free_op_count < FREE_OPS_MAX)
        worker->free_ops[worker->free_op_count++] = op;
    else
        free(op);
}

/* Gives the op its own copy of the request. */
static inline void op_keep_request(struct worker *worker, struct op *op, const struct request *request)
{
    size_t size = MAX(request_size(request), SMALL_REQUEST_SIZE);
    bool is_at_hand = size == SMALL_REQUEST_SIZE && worker->free_request_count > 0;
    op->request = request_copy_to(
        is_at_hand ? worker->free_requests[--worker->free_request_count] : memory_allocate(size), request);
}

static inline void op_drop_request(struct worker *worker, struct op *op)
{
    if (request_size(op->request) <= SMALL_REQUEST_SIZE && worker->free_request_count < FREE_REQUESTS_MAX)
        worker->free_requests[worker->free_request_count++] = op->request;
    else
        free(op->request);
    op->request = NULL;
}

/* Gives memory to a buffer that has none. */
void free_list_lend_buffer(struct worker *worker, struct buffer *buffer);
/* Leaves the buffer with none. */
void free_list_return_buffer(struct worker *worker, struct buffer *buffer);

/* Reads from a stream whose earlier leftovers are in `kept`, and at least `needed` bytes long once whole.
 * Returns the buffer that holds those and the new bytes: the worker's own, unless the leftovers are large.
 * free_list_keep() must follow, before anything else is read. */
struct buffer *free_list_receive(struct worker *worker, struct stream *stream, struct buffer *kept,
                                 size_t needed, ssize_t *result);
/* Leaves `rest`, the unused end of `input`, in `kept`. */
void free_list_keep(struct buffer *input, struct buffer *kept, struct slice rest);

void free_list_free(struct worker *worker);
