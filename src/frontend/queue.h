/* A client's queue puts answers back into the order of its requests, and says when it has enough in
 * flight. An answer that is next goes straight to the client; one that is early waits in its op. */
#pragma once

#include "backend/free_list.h"
#include "base/table.h"
#include "frontend/client.h"
#include "protocol/reply.h"

enum {
    QUEUE_LENGTH_MAX = 1024,
    QUEUE_LENGTH_LEAST = 16, /* while the worker is short of memory */
    QUEUE_BYTES_MAX = 2 << 20,
    QUEUE_FIRST_WINDOW = 32,
};

static inline int queue_length_limit(const struct client *client)
{
    return client->frontend->is_short_of_memory ? QUEUE_LENGTH_LEAST : QUEUE_LENGTH_MAX;
}

static inline bool queue_has_room(const struct client *client)
{
    const struct queue *queue = &client->queue;
    return queue->reads < queue->window && queue->length < queue_length_limit(client) && !queue->blocker &&
           queue->bytes + buffer_length(&client->output) < QUEUE_BYTES_MAX;
}

static inline size_t queue_room_for_reads(const struct client *client)
{
    const struct queue *queue = &client->queue;
    return queue_has_room(client)
               ? (size_t)MIN(queue->window - queue->reads, queue_length_limit(client) - queue->length)
               : 0;
}

static inline bool queue_counts_as_change(const struct request_form *form)
{
    return form->writes || form->command == COMMAND_FLUSH_ALL;
}

/* Keys with different bits differ. A flush, or a key that is not as it is stored, has them all. */
static inline uint64_t queue_key_bit(const struct request_form *form, struct slice key)
{
    return form->command == COMMAND_FLUSH_ALL || form->stripped > 0 ? UINT64_MAX
                                                                    : UINT64_C(1) << table_hash(key, 0) % 64;
}

static ALWAYS_INLINE struct op *queue_link(struct client *client, struct router *router,
                                           const struct request_form *form, struct slice key)
{
    struct queue *queue = &client->queue;
    struct op *op = op_create(&client->frontend->worker, &client->parent, form, key);
    op->router = router;
    op->read_at = queue->read_at;
    if (queue->first) {
        queue->last->next_in_parent = op;
    } else {
        queue->first = op;
        client->frontend->asking_clients++;
    }
    return queue->last = op;
}

/* Every op that is added must be answered, once. It is then counted in the router's pool. */
struct op *queue_add(struct client *client, struct router *router, const struct request_form *form,
                     struct slice key, size_t value_length);

/* queue_add() for a batch of plain gets: the first once, and the second for each of them. */
static inline void queue_expect_gets(struct client *client, size_t count)
{
    client->queue.length += count;
    client->queue.reads += count;
}

static ALWAYS_INLINE struct op *queue_add_get(struct client *client, struct router *router, struct slice key,
                                              bool is_last)
{
    static const struct request_form gets[] = {{.command = COMMAND_GET},
                                               {.command = COMMAND_GET, .last_key = true}};
    return queue_link(client, router, &gets[is_last], key);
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
