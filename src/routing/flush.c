#include "routing/flush.h"

static void answer(struct worker *worker, const struct task *task)
{
    struct flush_order *order = task->subject;
    struct reply reply = reply_made(REPLY_LOCAL, buffer_bytes(&order->answer));
    (void)worker;
    op_end(order->op, &reply);
    buffer_free(&order->answer);
    fleet_release(order->fleet);
    free(order);
}

void flush_order_end(struct flush_order *order, struct slice text)
{
    buffer_append(&order->answer, text);
    worker_post(order->worker, (struct task){.run = answer, .subject = order});
}

static void hand_in(struct worker *control, const struct task *task)
{
    struct flush_order *order = task->subject;
    (void)control;
    if (order->fleet->coordinator)
        order->fleet->on_flush(order->fleet->coordinator, order);
    else
        flush_order_end(order, SLICE("SERVER_ERROR the pool is being reconfigured\r\n"));
}

void flush_start(struct router *router, struct op *op, int32_t expiry)
{
    uint64_t now = clock_unix_milliseconds(), milliseconds = (uint64_t)MAX(expiry, 0) * 1000;
    uint64_t due = expiry > EXPIRY_RELATIVE_MAX ? milliseconds : now + milliseconds;
    struct flush_order *order = memory_allocate(sizeof *order);
    *order = (struct flush_order){.due = due > now ? due : 0,
                                  .deadline = router->worker->now + 3 * router->table->patience,
                                  .fleet = fleet_retain(router->table->fleet),
                                  .worker = router->worker,
                                  .op = op};
    worker_post(order->fleet->control, (struct task){.run = hand_in, .subject = order});
}
