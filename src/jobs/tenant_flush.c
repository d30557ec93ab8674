#include "jobs/tenant_flush.h"

#include "base/log.h"
#include "config/routes.h"
#include "jobs/scan.h"
#include "routing/route.h"
#include "routing/split.h"

#define POLL_INTERVAL (2 * MILLISECOND)
/* An earlier release can only walk its LRUs, and so may pass over an item. */
#define LISTS_ALL_SINCE MEMCACHED_VERSION(1, 6, 9)

/* Each flush has a thread and a spool file. */
enum { FLUSHES_MAX = 64, DELETES_IN_FLIGHT = 64, PASSES_MAX = 3 };

#define UNLISTED SLICE("SERVER_ERROR a server could not be listed, so some keys may be left\r\n")
#define UNDELETED SLICE("SERVER_ERROR a key could not be deleted, so some keys may be left\r\n")
#define UNSTEADY SLICE("SERVER_ERROR keys kept moving between servers, so some may be left\r\n")

static atomic_uint flushes;

struct tenant_flush {
    struct tenant_flush_order order;
    struct router *router;
    struct parent parent;
    struct timer poll;
    struct route_table *table; /* whose servers this pass lists, one after the other */
    uint32_t next_server, passes, pending;
    struct scan *scan;
    bool is_sending;
    struct slice error; /* the first */
};

static void fail(struct tenant_flush *flush, struct slice error)
{
    if (flush->error.length == 0)
        flush->error = error;
}

static bool is_tenants(const struct scan_filter *filter, struct slice key, uint64_t token)
{
    const struct tenant_flush_order *order = filter->context;
    (void)token;
    return routes_allow_stored(order->listener, order->rights, order->holder, key);
}

static void finish(struct tenant_flush *flush)
{
    struct reply reply = reply_made(REPLY_LOCAL, flush->error.length > 0 ? flush->error : SLICE("OK\r\n"));
    timer_cancel(flush->router->worker, &flush->poll);
    route_table_release(flush->table);
    flushes--;
    op_end(flush->order.op, &reply);
    free(flush);
}

/* A table lists the servers that are being filled last, so a copy is found even if its source has gone. */
static void list_next_server(struct tenant_flush *flush)
{
    const struct route_table *table = flush->table;
    const struct route_server *server = &table->servers[flush->next_server++];
    if (server->down || server->server->version < LISTS_ALL_SINCE) {
        fail(flush, UNLISTED);
        return;
    }
    struct scan_filter filter = {.wants = is_tenants, .context = &flush->order, .view = table->view};
    flush->scan =
        scan_start(server->server, table->config, table->settings, flush->order.spool_directory, &filter);
}

static const struct route_server *listed_server(const struct tenant_flush *flush)
{
    return &flush->table->servers[flush->next_server - 1];
}

static void delete_key(struct tenant_flush *flush, struct slice key)
{
    struct router *router = flush->router;
    struct request request;
    request_begin_delete(&request, key);
    flush->pending++;
    split_route(router, flush->order.pool, route_make_op(router, &flush->parent, &request), &request, NULL);
    if (flush->table->settings->stale_protection)
        return;
    flush->pending++;
    connection_ask(router_connection(router, listed_server(flush)), &flush->parent, &request, 0);
}

/* Returns whether the scan is over. */
static bool delete_listed(struct tenant_flush *flush)
{
    struct listed_item item;
    bool gives_up = flush->router->worker->exiting;
    while (!gives_up && flush->pending < DELETES_IN_FLIGHT && scan_take(flush->scan, &item))
        delete_key(flush, listed_key(&item));
    struct scan_progress progress = scan_progress(flush->scan);
    if (progress.state == SCAN_FAILED)
        log_warning(SERVER_FORMAT "could not be listed for a tenant's flush_all: %s", flush->order.pool->name,
                    server_label(listed_server(flush)->server).name, progress.error);
    if (progress.state == SCAN_RUNNING && !gives_up)
        return false;
    if (progress.state != SCAN_ENDED)
        fail(flush, UNLISTED);
    scan_free(flush->scan);
    flush->scan = NULL;
    return true;
}

/* If the ring has changed, a key may have gone from a server that was yet to be listed to one that had been.
 */
static bool begin_pass(struct tenant_flush *flush)
{
    struct route_table *table = flush->router->table;
    if (flush->table && flush->table->view.now == table->view.now &&
        flush->table->view.next == table->view.next)
        return false;
    if (table->server_count == 0)
        fail(flush, UNLISTED);
    if (flush->passes++ == PASSES_MAX)
        fail(flush, UNSTEADY);
    if (flush->error.length > 0)
        return false;
    route_table_release(flush->table);
    flush->table = route_table_retain(table);
    flush->next_server = 0;
    return true;
}

static void go_on(struct tenant_flush *flush)
{
    struct worker *worker = flush->router->worker;
    flush->is_sending = true;
    while (!flush->scan || delete_listed(flush)) {
        if (flush->table && flush->next_server < flush->table->server_count) {
            list_next_server(flush);
        } else if (flush->pending > 0) {
            break;
        } else if (!begin_pass(flush)) {
            finish(flush);
            return;
        }
    }
    flush->is_sending = false;
    timer_set_by(worker, &flush->poll, worker->now + POLL_INTERVAL);
}

static void on_poll(struct timer *timer)
{
    go_on(CONTAINER_OF(timer, struct tenant_flush, poll));
}

static void on_deleted(struct op *op, const struct reply *reply)
{
    struct tenant_flush *flush = CONTAINER_OF(op->parent, struct tenant_flush, parent);
    if (!reply || reply_is_error(reply))
        fail(flush, UNDELETED);
    op_free(flush->router->worker, op);
    if (--flush->pending <= DELETES_IN_FLIGHT / 2 && !flush->is_sending)
        go_on(flush);
}

void tenant_flush_start(const struct tenant_flush_order *order)
{
    static const struct parent_type type = {.on_end = on_deleted};
    struct tenant_flush *flush = memory_allocate(sizeof *flush);
    *flush = (struct tenant_flush){
        .order = *order, .router = order->router, .parent = {.type = &type}, .poll = {.on_time = on_poll}};
    if (++flushes > FLUSHES_MAX)
        fail(flush, SLICE("SERVER_ERROR too many flushes are under way\r\n"));
    go_on(flush);
}
