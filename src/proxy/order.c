#include "proxy/order.h"

#include "proxy/dispatch.h"
#include "proxy/queue.h"

/* Each request is compared with those in flight, so they must not be too many. */
enum { CHANGES_IN_FLIGHT_MAX = 128 };

static bool conflicts(const struct slot *earlier, const struct request *request)
{
    if (earlier->form.command == COMMAND_FLUSH_ALL || request->form.command == COMMAND_FLUSH_ALL)
        return true;
    return (earlier->form.writes || request->form.writes) && slice_equals(slot_key(earlier), request->key);
}

static const struct slot *find_blocker(const struct queue *queue, const struct request *request)
{
    bool changes = queue_counts_as_change(&request->form);
    if (changes && queue->changes >= CHANGES_IN_FLIGHT_MAX)
        return queue->first;
    if (!changes && queue->changes == 0)
        return NULL;
    for (const struct slot *slot = queue->first; slot; slot = slot->next_in_client)
        if (!slot->answered && conflicts(slot, request))
            return slot;
    return NULL;
}

bool order_holds_back(struct client *client, const struct request *request)
{
    client->queue.blocker = find_blocker(&client->queue, request);
    if (client->queue.blocker)
        client->queue.held_back = request_copy(request);
    return client->queue.blocker != NULL;
}

void order_pause_after(const struct slot *slot)
{
    slot->client->queue.blocker = slot;
    slot->client->queue.held_back = NULL;
}

void order_resume(struct client *client)
{
    struct request *request = client->queue.held_back;
    client->queue.blocker = request ? find_blocker(&client->queue, request) : NULL;
    if (client->queue.blocker)
        return;
    if (request)
        dispatch_now(client, request);
    free(request);
    client_mark_dirty(client);
}
