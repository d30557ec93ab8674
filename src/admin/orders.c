#include "admin/orders.h"

#include "admin/writer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "control/apply.h"

#include <stdlib.h>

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

/* The servers that an order is about. A machine under maintenance is so for every pool that uses it. */
struct selection {
    struct selected {
        struct pool *pool;
        struct server *server;
    } * list;
    size_t count;
    const struct pool *emptied; /* a pool that has servers up, and all of them selected */
};

static void select_in_pool(struct selection *selection, struct pool *pool, struct parameter name)
{
    bool takes_one_up = false, leaves_one_up = false;
    struct server *server;
    for (uint32_t id = 0; (server = pool_next_server(pool, &id));) {
        if (!http_names(name, server->name) && !http_names(name, address_format(&server->address).text)) {
            leaves_one_up |= !server_is_down(server) && !server->withdrawn;
            continue;
        }
        takes_one_up |= !server_is_down(server);
        selection->list = memory_resize(selection->list, selection->count + 1, sizeof *selection->list);
        selection->list[selection->count++] = (struct selected){pool, server};
    }
    if (takes_one_up && !leaves_one_up)
        selection->emptied = pool;
}

/* Refuses the request if it selects nothing. */
static struct selection select_servers(struct evhttp_request *request, const struct fleet *fleet)
{
    struct parameter name = http_parameter(request, "server"), pool = http_parameter(request, "pool");
    struct selection selection = {0};
    for (uint32_t i = 0; name.data && i < fleet->count; i++)
        if (!pool.data || http_names(pool, fleet->pools[i]->settings->name))
            select_in_pool(&selection, fleet->pools[i], name);
    if (!name.data)
        http_refuse(request, HTTP_BADREQUEST, "say which server, with server=NAME");
    else if (selection.count == 0 && pool.data)
        http_refuse(request, HTTP_NOTFOUND, "no pool \"%s\" has a server \"%s\"", pool.data, name.data);
    else if (selection.count == 0)
        http_refuse(request, HTTP_NOTFOUND, "no server has the name or address \"%s\"", name.data);
    free(name.data);
    free(pool.data);
    return selection;
}

static void carry_out(struct evhttp_request *request, struct daemon *daemon,
                      const struct selection *selection, bool drain)
{
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_open(&body, "servers", '[');
    for (const struct selected *each = selection->list; each < selection->list + selection->count; each++) {
        pool_lock(each->pool);
        bool changes = (each->server->health.drained || each->server->withdrawn) != drain;
        pool_unlock(each->pool);
        apply_drain(daemon, each->pool, each->server, drain);
        write_open(&body, NULL, '{');
        write_text(&body, "pool", each->pool->settings->name);
        write_text(&body, "name", each->server->name);
        write_boolean(&body, "changed", changes);
        write_boolean(&body, "handing_over", each->server->withdrawn && !each->server->absent);
        write_close(&body, '}');
    }
    buffer_append(&body, SLICE("]}"));
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}

void order_drain(struct evhttp_request *request, struct daemon *daemon)
{
    struct parameter force = http_parameter(request, "force");
    bool forced = force.data && http_names(force, "true");
    free(force.data);
    struct selection selection = select_servers(request, &daemon->fleet);
    if (selection.emptied && !forced)
        http_refuse(request, HTTP_CLASH,
                    POOL_FORMAT "no other server is up, so draining this one takes force",
                    selection.emptied->settings->name);
    else if (selection.count > 0)
        carry_out(request, daemon, &selection, true);
    free(selection.list);
}

void order_restore(struct evhttp_request *request, struct daemon *daemon)
{
    struct selection selection = select_servers(request, &daemon->fleet);
    if (selection.count > 0)
        carry_out(request, daemon, &selection, false);
    free(selection.list);
}
