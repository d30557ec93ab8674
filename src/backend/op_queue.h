/* An op queue is the ops that wait on one connection, oldest first. They lie all over memory, and are cold by
 * the time their replies come. So they are listed in a row, not chained, and can be fetched some way ahead.
 * A zeroed one is empty. */
#pragma once

#include "backend/op.h"
#include "base/buffer.h"

struct op_queue {
    struct buffer row; /* of pointers */
};

static inline size_t op_queue_length(const struct op_queue *op_queue)
{
    return buffer_length(&op_queue->row) / sizeof(struct op *);
}

static inline struct op *op_queue_at(const struct op_queue *op_queue, size_t index)
{
    return ((struct op **)(op_queue->row.memory + op_queue->row.start))[index];
}

/* NULL if it is empty. */
static inline struct op *op_queue_first(const struct op_queue *op_queue)
{
    return buffer_length(&op_queue->row) > 0 ? op_queue_at(op_queue, 0) : NULL;
}

static inline void op_queue_add(struct op_queue *op_queue, struct op *op)
{
    buffer_append(&op_queue->row, (struct slice){(const char *)&op, sizeof(struct op *)});
}

static inline void op_queue_replace(struct op_queue *op_queue, size_t index, struct op *op)
{
    ((struct op **)(op_queue->row.memory + op_queue->row.start))[index] = op;
}

/* Fetches the first few. Taking them then fetches the rest. */
static inline void op_queue_prefetch(const struct op_queue *op_queue)
{
    for (size_t i = 0; i < MIN(op_queue_length(op_queue), OP_LOOK_AHEAD); i++)
        op_prefetch(op_queue_at(op_queue, i), OP_LINES_WITH_ANSWER);
}

static inline struct op *op_queue_take(struct op_queue *op_queue)
{
    struct op *op = op_queue_at(op_queue, 0);
    if (op_queue_length(op_queue) > OP_LOOK_AHEAD)
        op_prefetch(op_queue_at(op_queue, OP_LOOK_AHEAD), OP_LINES_WITH_ANSWER);
    buffer_consume(&op_queue->row, sizeof(struct op *));
    return op;
}

static inline void op_queue_free(struct op_queue *op_queue)
{
    buffer_free(&op_queue->row);
}
