/* A client's queue puts answers back into the order of its requests, and says when it has enough in
 * flight. An answer that is next goes straight to the client; one that is early waits in its op. */
#pragma once

#include "backend/free_list.h"
#include "frontend/client.h"
#include "protocol/reply.h"

enum {
    QUEUE_LENGTH_MAX = 1024,
    QUEUE_BYTES_MAX = 2 << 20,
    QUEUE_FIRST_WINDOW = 32,
};

static inline bool queue_has_room(const struct client *client)
{
    const struct queue *queue = &client->queue;
    return queue->reads < queue->window && queue->length < QUEUE_LENGTH_MAX && !queue->blocker &&
           queue->bytes + buffer_length(&client->output) < QUEUE_BYTES_MAX;
}

static inline size_t queue_room_for_reads(const struct client *client)
{
    const struct queue *queue = &client->queue;
    return queue_has_room(client)
               ? (size_t)MIN(queue->window - queue->reads, QUEUE_LENGTH_MAX - queue->length)
               : 0;
}

static inline bool queue_counts_as_change(const struct request_form *form)
{
    return form->writes || form->command == COMMAND_FLUSH_ALL;
}

/* Every op that is added must be answered, once. It is then counted in the router's pool. */
static inline struct op *queue_add(struct client *client, struct router *router,
                                   const struct request_form *form, struct slice key, size_t value_length)
{
    struct queue *queue = &client->queue;
    struct op *op = op_create(&client->frontend->worker, &client->parent, form, key);
    op->next_in_parent = NULL;
    op->router = router;
    op->read_at = queue->read_at;
    op->length = (uint32_t)value_length;
    if (queue->first) {
        queue->last->next_in_parent = op;
    } else {
        queue->first = op;
        client->frontend->asking_clients++;
    }
    queue->last = op;
    queue->length++;
    queue->reads += command_reads(form->command);
    queue->changes += queue_counts_as_change(form);
    queue->bytes += value_length;
    queue->values += value_length;
    return op;
}

/* No more requests came with those that have been added. */
static inline void queue_end_batch(struct queue *queue)
{
    if (queue->first)
        queue->last->ends_batch = true;
}

/* The op is no longer the caller's. */
void queue_answer(struct op *op, const struct reply *reply);

/* A client is the parent of its ops, and they end in queue_answer(). */
extern const struct parent_type queue_parent_type;
/* The same for a client that goes through routed.h, whose keys may have been stripped. */
extern const struct parent_type queue_routed_parent_type;

static inline bool queue_is_routed(const struct client *client)
{
    return client->parent.type == &queue_routed_parent_type;
}

/* Frees the early answers of a client that is closed. */
void queue_discard_answers(struct client *client);
