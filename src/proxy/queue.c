#include "proxy/queue.h"

#include "protocol/answer.h"
#include "proxy/order.h"

enum {
    WINDOW_MAX = 512,
    WINDOW_AFTER_REST = 100, /* what the next requests will fetch is anyone's guess */
    WINDOW_BYTES = 4 << 20,
};

/* The window grows by one for each small value, and shrinks at once to what large ones allow. */
static void adapt_window(struct queue *queue, size_t length)
{
    queue->reads--;
    if (length * (queue->window + 1U) > WINDOW_BYTES)
        queue->window = (uint16_t)MAX(WINDOW_BYTES / length, 1);
    else if (queue->window < WINDOW_MAX)
        queue->window++;
}

static ALWAYS_INLINE void park(struct slot *slot, struct answer answer)
{
    struct client *client = slot->client;
    slot->answered = true;
    slot->length = 0;
    if (client_is_closed(client))
        return;
    size_t length = answer_length(answer);
    slot->length = (uint32_t)length;
    client->queue.bytes += length;
    if (length <= SLOT_BYTES) {
        answer_write(slot->bytes, answer);
    } else {
        answer_write(slot->long_answer = memory_allocate(length), answer);
        client_mark_dirty(client); /* for its budget */
    }
}

static ALWAYS_INLINE void unpark(struct client *client, struct slot *slot)
{
    client->queue.bytes -= slot->length;
    if (slot->length <= SLOT_BYTES) {
        client_send(client, (struct answer){{slot->bytes, slot->length}, SLICE("")});
    } else {
        client_send(client, (struct answer){{slot->long_answer, slot->length}, SLICE("")});
        free(slot->long_answer);
    }
}

static ALWAYS_INLINE void remove_first(struct client *client)
{
    struct slot *slot = client->queue.first;
    client->queue.first = slot->next_in_client;
    if (client->queue.length-- > SLOT_LOOK_AHEAD)
        slot_prefetch(slot->ahead, SLOT_LINES_WITH_ANSWER);
    if (slot->form.last_key || !command_retrieves(slot->form.command))
        client->has_whole_answer = true;
    client->output_is_due |= slot->ends_batch;
    spares_return_slot(client->worker, slot);
}

/* The first slot's answer has been sent, and so those that were waiting for it follow. */
static void advance(struct client *client)
{
    struct queue *queue = &client->queue;
    for (remove_first(client); queue->first && queue->first->answered; remove_first(client))
        unpark(client, queue->first);
    client->worker->asking_clients -= !queue->first;
    if (!queue->first && !client->waiting) {
        queue->window = MIN(queue->window, WINDOW_AFTER_REST);
        queue->has_detours = false;
    }
    client_mark_dirty(client);
}

/* An answer that is passed to a call goes through memory, and reading it back stalls the CPU. */
static ALWAYS_INLINE void place(struct slot *slot, struct answer answer)
{
    struct client *client = slot->client;
    bool unblocks = slot == client->queue.blocker;
    if (slot == client->queue.first) {
        client_send(client, answer);
        advance(client);
    } else {
        park(slot, answer);
    }
    if (unblocks)
        order_resume(client);
}

void queue_answer(struct slot *slot, const struct reply *reply)
{
    struct queue *queue = &slot->client->queue;
    char scratch[ANSWER_SCRATCH_SIZE];
    struct answer answer = answer_make(&slot->form, slot_key(slot), reply, scratch);
    if (slot->kept)
        free(slot->kept);
    queue->bytes -= slot->length;
    queue->values -= slot->length;
    queue->changes -= queue_counts_as_change(&slot->form);
    if (queue_counts_as_read(slot->form.command))
        adapt_window(queue, reply->bytes.length);
    place(slot, answer);
}

void queue_answer_hit(struct slot *slot, struct slice hit)
{
    adapt_window(&slot->client->queue, hit.length);
    if (slot->form.last_key) /* apart, so that copying the ending is no call */
        place(slot, answer_of_retrieval(hit, true));
    else
        place(slot, answer_of_retrieval(hit, false));
}

void queue_discard_answers(struct client *client)
{
    for (struct slot *slot = client->queue.first; slot && client->queue.bytes > 0;
         slot = slot->next_in_client)
        if (slot->answered) {
            unpark(client, slot);
            slot->length = 0;
        }
}
