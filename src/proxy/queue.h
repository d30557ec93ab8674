/* A client's queue puts answers back into the order of its requests, and says when it has enough in
 * flight. An answer that is next goes straight to the client; one that is early waits in its slot. */
#pragma once

#include "protocol/reply.h"
#include "proxy/client.h"
#include "proxy/spares.h"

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

/* Whether the reply may carry a value. */
static inline bool queue_counts_as_read(enum command command)
{
    return command_retrieves(command) || command == COMMAND_MG;
}

static inline bool queue_counts_as_change(const struct request_form *form)
{
    return form->writes || form->command == COMMAND_FLUSH_ALL;
}

/* Every slot that is added must be answered, once. */
static inline struct slot *queue_add(struct client *client, const struct request_form *form, struct slice key,
                                     size_t value_length)
{
    struct queue *queue = &client->queue;
    struct slot *slot = spares_take_slot(client->worker, PURPOSE_CLIENT, form, key);
    slot->client = client;
    slot->next_in_client = NULL;
    slot->length = (uint32_t)value_length;
    if (queue->first) {
        queue->last->next_in_client = slot;
    } else {
        queue->first = slot;
        client->worker->asking_clients++;
    }
    queue->last = slot;
    queue->length++;
    queue->reads += queue_counts_as_read(form->command);
    queue->changes += queue_counts_as_change(form);
    queue->bytes += value_length;
    queue->values += value_length;
    return slot;
}

/* No more requests came with those that have been added. */
static inline void queue_end_batch(struct queue *queue)
{
    if (queue->first)
        queue->last->ends_batch = true;
}

/* The slot is no longer the caller's. */
void queue_answer(struct slot *slot, const struct reply *reply);
/* The same for a plain get that the server has answered with these bytes, which are a hit. */
void queue_answer_hit(struct slot *slot, struct slice hit);

/* Frees the early answers of a client that is closed. */
void queue_discard_answers(struct client *client);
