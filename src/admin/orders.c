#include "admin/orders.h"

#include "admin/writer.h"
#include "base/log.h"
#include "base/number.h"
#include "daemon/settle.h"
#include "jobs/drains.h"

#include <stdlib.h>

bool order_flag(struct evhttp_request *request, const char *name)
{
    struct parameter parameter = http_parameter(request, name);
    bool is_set = parameter.data && http_names(parameter, "true");
    free(parameter.data);
    return is_set;
}

/* libevent keeps a request whose peer has left until it is answered. */
static void on_reloaded(void *request, bool succeeded, struct slice messages)
{
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_boolean(&body, "reloaded", succeeded);
    write_lines(&body, "messages", messages);
    write_close(&body, '}');
    http_reply(request, succeeded ? HTTP_OK : HTTP_UNUSABLE, HTTP_JSON, &body);
}

void order_reload(struct evhttp_request *request, struct daemon *daemon)
{
    daemon_reload(daemon, on_reloaded, request);
}

/* An order that has been given, and is answered once it has taken effect. By then a reload may have removed
 * what it was about, so it keeps names and ids. */
struct order {
    struct evhttp_request *request;
    struct subject {
        char *pool;
        struct server_label server;
        uint64_t server_id;
        bool changes, is_cold;
        bool repeats;     /* an earlier pool has the same servers, and so the same keys */
        uint64_t trusted; /* the epoch of an order to trust */
    } * subjects;
    size_t count;
    bool drains, is_cold, is_forced;
    uint64_t roll; /* the id of the `mcringctl roll` that gives it, or 0 */
};

static const struct service *service_named(const struct daemon *daemon, const char *name)
{
    for (uint32_t i = 0; i < daemon->service_count; i++)
        if (strcmp(daemon->services[i].pool->settings->name, name) == 0)
            return &daemon->services[i];
    return NULL;
}

static struct subject *add_subject(struct order *order, const struct service *service)
{
    order->subjects = memory_resize(order->subjects, order->count + 1, sizeof *order->subjects);
    order->subjects[order->count] =
        (struct subject){.pool = memory_copy_string(service->pool->settings->name)};
    return &order->subjects[order->count++];
}

static void free_order(struct order *order)
{
    for (size_t i = 0; i < order->count; i++)
        free(order->subjects[i].pool);
    free(order->subjects);
    free(order);
}

static bool is_drained(const struct node *node)
{
    return ring_standing(node->coordinator->view.now, node->server->id)->drained;
}

static bool is_to_be_drained(const struct node *node)
{
    return node->order == ORDER_NONE ? is_drained(node) : !order_restores(node->order);
}

/* In a cluster, the order may have been given to another proxy. */
static bool is_being_drained(const struct node *node)
{
    const struct ring *next = node->coordinator->view.next;
    return node->order == ORDER_NONE && next ? ring_standing(next, node->server->id)->drained
                                             : is_to_be_drained(node);
}

/* Returns false, having refused the request, if the pool cannot do it. */
static bool select_servers(struct order *order, const struct service *service, struct parameter name)
{
    const struct coordinator *coordinator = service->coordinator;
    bool changes = false, takes_one_up = false, leaves_one_up = false, is_marked = false;
    size_t first = order->count;
    for (uint32_t i = 0; i < coordinator->node_count; i++) {
        const struct node *node = coordinator->nodes[i];
        const struct server_label *label = &node->server->label;
        if (node->left_at > 0)
            continue;
        if (!http_names(name, label->name) && !http_names(name, address_format(&label->address).text)) {
            leaves_one_up |= node->in_service && !is_being_drained(node);
            continue;
        }
        struct subject *subject = add_subject(order, service);
        *subject = (struct subject){.pool = subject->pool,
                                    .server = *label,
                                    .server_id = node->server->id,
                                    .changes = is_being_drained(node) != order->drains};
        changes |= subject->changes;
        takes_one_up |= node->in_service;
        is_marked |= node->is_marked;
    }
    for (size_t i = first; i < order->count; i++)
        order->subjects[i].is_cold = order->is_cold || (order->is_forced && !leaves_one_up);
    const char *obstacle = NULL;
    if (changes && coordinator->has_company && !coordinator->forced)
        obstacle = "another proxy uses these servers, and would not follow";
    else if (order->drains && takes_one_up && !leaves_one_up && !order->is_forced)
        obstacle = "no other server is up, so draining this one takes force";
    else if (!order->drains && is_marked)
        obstacle = "the config marks this server as drained: take that out, and reload";
    if (obstacle)
        http_refuse(order->request, HTTP_CLASH, POOL_FORMAT "%s", service->pool->settings->name, obstacle);
    return !obstacle;
}

static struct node *node_of(const struct daemon *daemon, const struct subject *subject)
{
    const struct service *service = service_named(daemon, subject->pool);
    return service ? coordinator_node(service->coordinator, subject->server_id) : NULL;
}

static bool is_handing_over(const struct node *node)
{
    return node && node->order == ORDER_DRAIN && !is_drained(node) &&
           (node->coordinator->fill.started_at > 0 || node->coordinator->cluster);
}

static void answer_drain(struct daemon *daemon, void *context)
{
    struct order *order = context;
    struct buffer body = {0};
    const struct subject *late = NULL, *refused = NULL;
    write_open(&body, NULL, '{');
    write_open(&body, "servers", '[');
    for (const struct subject *each = order->subjects; each < order->subjects + order->count; each++) {
        const struct node *node = node_of(daemon, each);
        late = node && is_drained(node) != is_to_be_drained(node) && !is_handing_over(node) ? each : late;
        if (node && order->drains && !is_to_be_drained(node) && node_order_was_refused(node))
            refused = each;
        write_open(&body, NULL, '{');
        write_text(&body, "pool", each->pool);
        write_text(&body, "name", each->server.name);
        write_boolean(&body, "changed", each->changes);
        write_boolean(&body, "handing_over", is_handing_over(node));
        if (order->roll != 0)
            write_boolean(&body, "repeats", each->repeats);
        write_close(&body, '}');
    }
    buffer_append(&body, SLICE("]}"));
    /* A roll follows its orders to their end in any case. */
    if (refused && order->roll == 0)
        http_refuse(order->request, HTTP_CLASH,
                    SERVER_FORMAT "was not drained: %s (--cold drains it without its keys)", refused->pool,
                    refused->server.name, node_of(daemon, refused)->coordinator->fill.outcome);
    else if (late && order->roll == 0)
        http_refuse(order->request, HTTP_CLASH,
                    SERVER_FORMAT "has the order, but it has not taken effect yet", late->pool,
                    late->server.name);
    else
        http_reply(order->request, HTTP_OK, HTTP_JSON, &body);
    buffer_free(&body);
    free_order(order);
}

static void give_order(struct daemon *daemon, struct order *order)
{
    for (uint32_t i = 0; order->roll != 0 && i < daemon->service_count; i++)
        for (uint32_t n = 0; n < daemon->services[i].coordinator->node_count; n++) {
            struct node *node = daemon->services[i].coordinator->nodes[n];
            node->roll.id = node->in_service ? 0 : node->roll.id;
        }
    for (struct subject *each = order->subjects; each < order->subjects + order->count; each++) {
        struct node *node = node_of(daemon, each);
        for (const struct subject *earlier = order->subjects; earlier < each; earlier++)
            each->repeats |= node_of(daemon, earlier) == node;
        node->roll.id = order->roll;
        node->roll.at = clock_now();
        if (order->drains)
            coordinator_order_drain(node->coordinator, node,
                                    each->is_cold ? ORDER_DRAIN_COLD : drains_order_for(node));
        else
            coordinator_order_drain(node->coordinator, node, order->roll != 0 ? ORDER_REFILL : ORDER_RESTORE);
    }
}

/* A machine under maintenance is so for every pool that uses it. */
static void drain_or_restore(struct evhttp_request *request, struct daemon *daemon, bool drains)
{
    struct parameter name = http_parameter(request, "server"), pool = http_parameter(request, "pool");
    struct parameter roll = http_parameter(request, "roll");
    struct order *order = memory_allocate(sizeof *order);
    *order = (struct order){.request = request,
                            .drains = drains,
                            .is_cold = order_flag(request, "cold"),
                            .is_forced = order_flag(request, "force")};
    if (!roll.data || !number_parse((struct slice){roll.data, roll.length}, INT64_MAX, &order->roll))
        order->roll = 0;
    bool stands = true;
    for (uint32_t i = 0; stands && name.data && i < daemon->service_count; i++)
        if (!pool.data || http_names(pool, daemon->services[i].pool->settings->name))
            stands = select_servers(order, &daemon->services[i], name);
    if (!name.data)
        http_refuse(request, HTTP_BADREQUEST, "say which server, with server=NAME");
    else if (order->count == 0 && pool.data)
        http_refuse(request, HTTP_NOTFOUND, "no pool \"%s\" has a server \"%s\"", pool.data, name.data);
    else if (order->count == 0)
        http_refuse(request, HTTP_NOTFOUND, "no server has the name or address \"%s\"", name.data);
    free(name.data);
    free(pool.data);
    free(roll.data);
    if (!stands || order->count == 0) {
        free_order(order);
        return;
    }
    give_order(daemon, order);
    settle_await(daemon, answer_drain, order);
}

void order_drain(struct evhttp_request *request, struct daemon *daemon)
{
    drain_or_restore(request, daemon, true);
}

void order_restore(struct evhttp_request *request, struct daemon *daemon)
{
    drain_or_restore(request, daemon, false);
}

static void answer_trust(struct daemon *daemon, void *context)
{
    struct order *order = context;
    struct buffer body = {0};
    const struct subject *late = NULL;
    write_open(&body, NULL, '{');
    write_open(&body, "pools", '[');
    for (const struct subject *each = order->subjects; each < order->subjects + order->count; each++) {
        const struct service *service = service_named(daemon, each->pool);
        if (!service || service->coordinator->view.now->trusted < each->trusted)
            late = each;
        write_text(&body, NULL, each->pool);
    }
    buffer_append(&body, SLICE("]}"));
    if (late)
        http_refuse(order->request, HTTP_CLASH,
                    POOL_FORMAT "it has the order, which takes effect once a server has recorded it",
                    late->pool);
    else
        http_reply(order->request, HTTP_OK, HTTP_JSON, &body);
    buffer_free(&body);
    free_order(order);
}

/* Pools with the same layout share their marks, so an order for one is an order for them all. */
void order_trust(struct evhttp_request *request, struct daemon *daemon)
{
    struct parameter pool = http_parameter(request, "pool");
    bool is_for_all = !pool.data;
    free(pool.data);
    const struct service *named = is_for_all ? NULL : http_service(request, daemon);
    if (!is_for_all && !named)
        return;
    struct order *order = memory_allocate(sizeof *order);
    *order = (struct order){.request = request};
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        struct coordinator *coordinator = daemon->services[i].coordinator;
        if (named && coordinator != named->coordinator)
            continue;
        coordinator_order_trust(coordinator);
        add_subject(order, &daemon->services[i])->trusted = coordinator->trusted;
    }
    settle_await(daemon, answer_trust, order);
}
