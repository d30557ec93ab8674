/* Each key is deleted in two ways. A worker routes a delete as it would a client's, which leaves the debts
 * that keep an outage or a warm-up from bringing the key back. The control thread deletes each copy where it
 * was found, which reaches those that no client's delete would. */
#include "admin/purge.h"

#include "admin/writer.h"
#include "base/hex.h"
#include "base/number.h"
#include "frontend/frontend.h"
#include "routing/route.h"

enum { BATCH_MAX = 1024 };

struct doomed_copy {
    struct parent routed, direct;
    struct batch *batch;
    uint64_t server_id;
    struct node *node;
    bool leads; /* it is the first copy of its key, and so the one whose delete is routed */
    const char *routed_failure, *direct_failure; /* each written by one thread */
    uint8_t key_length;
    char key[KEY_MAX];
};

struct batch {
    struct evhttp_request *request;
    struct worker *control;
    struct pool *pool;
    uint32_t on_worker;  /* routed deletes under way; only the worker touches it */
    uint32_t on_control; /* direct ones, and one for all of the worker's */
    uint32_t count;
    struct doomed_copy copies[];
};

static struct slice key_of(const struct doomed_copy *copy)
{
    return (struct slice){copy->key, copy->key_length};
}

static bool is_gone(const struct reply *reply)
{
    return reply && (reply->code == REPLY_DELETED || reply->code == REPLY_NOT_FOUND ||
                     reply->code == REPLY_HD || reply->code == REPLY_NF);
}

static void end_part(struct batch *batch)
{
    if (--batch->on_control > 0)
        return;
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_open(&body, "failures", '[');
    for (const struct doomed_copy *copy = batch->copies; copy < batch->copies + batch->count; copy++)
        write_text(&body, NULL, copy->direct_failure ? copy->direct_failure : copy->routed_failure);
    buffer_append(&body, SLICE("]}"));
    http_reply(batch->request, HTTP_OK, HTTP_JSON, &body);
    free(batch);
}

static void on_worker_done(struct worker *control, const struct task *task)
{
    struct batch *batch = task->subject;
    (void)control;
    batch->pool->listeners--;
    pool_release(batch->pool);
    end_part(batch);
}

static void end_routed(struct worker *worker, struct batch *batch)
{
    if (--batch->on_worker > 0)
        return;
    worker->background_ops--;
    worker_post(batch->control, (struct task){.run = on_worker_done, .subject = batch});
}

static void on_routed_end(struct op *op, const struct reply *reply)
{
    struct doomed_copy *copy = CONTAINER_OF(op->parent, struct doomed_copy, routed);
    struct worker *worker = copy->batch->pool->routers[0].worker;
    copy->routed_failure = is_gone(reply) ? NULL : "a server that takes its writes did not delete it";
    op_free(worker, op);
    end_routed(worker, copy->batch);
}

static void route_deletes(struct worker *worker, const struct task *task)
{
    static const struct parent_type type = {.on_end = on_routed_end};
    struct batch *batch = task->subject;
    worker->background_ops++;
    batch->on_worker = 1;
    for (struct doomed_copy *copy = batch->copies; copy < batch->copies + batch->count; copy++) {
        if (!copy->leads || !key_is_nameable(key_of(copy)))
            continue;
        struct request request;
        request_begin_delete(&request, key_of(copy));
        copy->routed.type = &type;
        batch->on_worker++;
        route_op(&batch->pool->routers[0], op_create(worker, &copy->routed, &request.form, request.key),
                 &request);
    }
    end_routed(worker, batch);
}

static void on_direct_end(struct op *op, const struct reply *reply)
{
    struct doomed_copy *copy = CONTAINER_OF(op->parent, struct doomed_copy, direct);
    copy->direct_failure = is_gone(reply) ? NULL : "a server that holds a copy did not delete it";
    copy->node->users--;
    op_free(copy->batch->control, op);
    end_part(copy->batch);
}

static void delete_directly(struct doomed_copy *copy, const struct coordinator *coordinator)
{
    static const struct parent_type type = {.on_end = on_direct_end};
    copy->node = coordinator_node(coordinator, copy->server_id);
    if (!key_is_nameable(key_of(copy))) {
        copy->direct_failure = "it is too long for base64, and no text command can name it";
    } else if (!copy->node || !node_is_reachable(copy->node)) {
        copy->direct_failure = "a server that holds a copy is down, or has left the pool";
    } else {
        struct request request;
        request_begin_delete(&request, key_of(copy));
        copy->direct.type = &type;
        copy->node->users++;
        copy->batch->on_control++;
        connection_ask(node_job_connection(copy->node), &copy->direct, &request, 0);
    }
}

/* "KEY.SERVER-KEY.SERVER", with the keys in hexadecimal, and the servers by id. Returns NULL if it is not. */
static struct batch *read_batch(char *text)
{
    size_t count = 1;
    for (const char *dash = text; (dash = strchr(dash, '-')); dash++)
        count++;
    if (count > BATCH_MAX)
        return NULL;
    struct batch *batch = memory_zeroed(1, sizeof *batch + count * sizeof batch->copies[0]);
    for (char *server; (server = strsep(&text, "-")); batch->count++) {
        struct doomed_copy *copy = &batch->copies[batch->count];
        struct slice key = hex_decode(copy->key, sizeof copy->key, strsep(&server, "."));
        if (key.length == 0 || slice_starts_with(key, KEY_RESERVED) || !server ||
            !number_parse(slice_of(server), UINT64_MAX, &copy->server_id)) {
            free(batch);
            return NULL;
        }
        copy->batch = batch;
        copy->key_length = (uint8_t)key.length;
        copy->leads = batch->count == 0 || !slice_equals(key, key_of(copy - 1));
    }
    return batch;
}

void purge_answer(struct evhttp_request *request, struct daemon *daemon)
{
    const struct service *service = http_service(request, daemon);
    if (!service)
        return;
    if (daemon->phase != DAEMON_RUNNING || service->pool->serial == 0) {
        http_refuse(request, HTTP_CLASH, "the proxy is starting or stopping");
        return;
    }
    struct parameter copies = http_parameter(request, "copies");
    struct batch *batch = copies.data ? read_batch(copies.data) : NULL;
    free(copies.data);
    if (!batch) {
        http_refuse(request, HTTP_BADREQUEST, "say which copies, up to %d, with copies=HEX.ID-HEX.ID",
                    BATCH_MAX);
        return;
    }
    batch->request = request;
    batch->control = daemon->control;
    batch->pool = pool_retain(service->pool);
    batch->pool->listeners++; /* so its coordinator stays until the routed deletes have ended */
    batch->on_control = 1;
    for (uint32_t i = 0; i < batch->count; i++)
        delete_directly(&batch->copies[i], service->coordinator);
    worker_post(batch->pool->routers[0].worker, (struct task){.run = route_deletes, .subject = batch});
}
