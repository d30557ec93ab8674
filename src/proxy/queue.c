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

static inline void park(struct slot *slot, struct answer answer)
{
    size_t length = client_is_closed(slot->client) ? 0 : answer_length(answer);
    char *room = slot->bytes;
    if (length > SLOT_BYTES) {
        room = slot->long_answer = memory_allocate(length);
        client_mark_dirty(slot->client); /* for its budget */
    }
    if (length > 0)
        answer_write(room, answer);
    slot->answered = true;
    slot->length = (uint32_t)length;
    slot->client->queue.bytes += length;
}

static inline void unpark(struct slot *slot)
{
    struct client *client = slot->client;
    bool is_long = slot->length > SLOT_BYTES;
    client_send(client,
                (struct answer){{is_long ? slot->long_answer : slot->bytes, slot->length}, SLICE("")});
    if (is_long)
        free(slot->long_answer);
    client->queue.bytes -= slot->length;
    slot->length = 0;
}

static inline void remove_first(struct client *client)
{
    struct slot *slot = client->queue.first;
    client->queue.first = slot->next_in_client;
    slot_prefetch(client->queue.first ? client->queue.first->next_in_client : NULL, SLOT_LINES_WITH_ANSWER);
    client->queue.length--;
    client->has_whole_answer |= slot->form.last_key || !command_retrieves(slot->form.command);
    spares_return_slot(client->worker, slot);
}

/* An answer that is passed to a call goes through memory, and reading it back stalls the CPU. */
static ALWAYS_INLINE void send_in_order(struct client *client, struct answer answer)
{
    struct queue *queue = &client->queue;
    client_send(client, answer);
    for (remove_first(client); queue->first && queue->first->answered; remove_first(client))
        unpark(queue->first);
    if (!queue->first && !client->waiting) {
        queue->window = MIN(queue->window, WINDOW_AFTER_REST);
        queue->has_detours = false;
    }
    client_mark_dirty(client);
}

static ALWAYS_INLINE void place(struct slot *slot, struct answer answer)
{
    struct client *client = slot->client;
    bool unblocks = slot == client->queue.blocker;
    if (slot == client->queue.first)
        send_in_order(client, answer);
    else
        park(slot, answer);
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
    queue->changes -= queue_counts_as_change(&slot->form);
    if (queue_counts_as_read(slot->form.command))
        adapt_window(queue, reply->bytes.length);
    place(slot, answer);
}

void queue_answer_hit(struct slot *slot, struct slice hit)
{
    adapt_window(&slot->client->queue, hit.length);
    place(slot, answer_of_retrieval(&slot->form, hit));
}

void queue_discard_answers(struct client *client)
{
    for (struct slot *slot = client->queue.first; slot && client->queue.bytes > 0;
         slot = slot->next_in_client)
        if (slot->answered)
            unpark(slot);
}
