#include "frontend/order.h"

#include "frontend/dispatch.h"
#include "frontend/queue.h"

/* Each request is compared with those in flight, so they must not be too many. */
enum { CHANGES_IN_FLIGHT_MAX = 128 };

static bool conflicts(const struct op *earlier, const struct request *request)
{
    if (earlier->form.command == COMMAND_FLUSH_ALL || request->form.command == COMMAND_FLUSH_ALL)
        return true;
    return (earlier->form.writes || request->form.writes) &&
           slice_equals(op_key(earlier), slice_skip(request->key, request->form.stripped));
}

static const struct op *find_blocker(const struct queue *queue, const struct request *request)
{
    bool changes = queue_counts_as_change(&request->form);
    if (changes && queue->changes >= CHANGES_IN_FLIGHT_MAX)
        return queue->first;
    if (!changes && !order_may_be_changing(queue, &request->form, request->key))
        return NULL;
    for (const struct op *op = queue->first; op; op = op->next_in_parent)
        if (!op->answered && conflicts(op, request))
            return op;
    return NULL;
}

bool order_holds_back(struct client *client, const struct request *request)
{
    client->queue.blocker = find_blocker(&client->queue, request);
    if (client->queue.blocker)
        client->queue.held_back = request_copy(request);
    return client->queue.blocker != NULL;
}

void order_pause_after(const struct op *op)
{
    client_of(op)->queue.blocker = op;
    client_of(op)->queue.held_back = NULL;
}

void order_resume(struct client *client)
{
    struct request *request = client->queue.held_back;
    client->queue.blocker = request ? find_blocker(&client->queue, request) : NULL;
    if (client->queue.blocker)
        return;
    struct worker *worker = &client->frontend->worker;
    struct server *answering = worker->answering; /* which has no part in this request */
    worker->answering = NULL;
    if (request)
        dispatch_now(client, request);
    worker->answering = answering;
    free(request);
    client_mark_dirty(client);
}
