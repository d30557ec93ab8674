#include "frontend/dispatch.h"

#include "frontend/local.h"
#include "frontend/order.h"
#include "frontend/queue.h"
#include "frontend/routed.h"
#include "protocol/classic.h"
#include "routing/route.h"

void dispatch_now(struct client *client, struct request *request)
{
    struct router *router = client->listener->router;
    uint32_t max_ttl = router->table->settings->max_ttl;
    if (commands[request->form.command].syntax == SYNTAX_KEYLESS) {
        local_serve(client, request);
        return;
    }
    if (queue_is_routed(client)) {
        routed_now(client, request);
        return;
    }
    if (max_ttl > 0 && request->form.writes)
        request_cap_ttl(request, max_ttl, time(NULL));
    if (request->form.command == COMMAND_MS)
        classic_translate(request);
    route_op(router, queue_add(client, router, &request->form, request->key, request->value.length), request);
}

static ALWAYS_INLINE void admit(struct client *client, const struct route_table *table,
                                struct request *request)
{
    struct listener_counters *counters = &client->listener->counters;
    if (request_needs_vetting(request))
        request_vet(request, (struct request_terms){table->oldest_version, table->settings->stale_protection,
                                                    table->tags_tokens});
    enum command command = request->form.command;
    counter_add(&counters->requests[command], 1);
    if (command_retrieves(command) && !request->form.last_key)
        counter_add(&counters->further_keys, 1);
}

void dispatch_admit(struct client *client, const struct route_table *table, struct request *request)
{
    admit(client, table, request);
}

void dispatch_request(struct client *client, struct request *request)
{
    if (queue_is_routed(client) && commands[request->form.command].syntax != SYNTAX_KEYLESS) {
        routed_request(client, request);
        return;
    }
    const struct route_table *table = client->listener->router->table;
    admit(client, table, request);
    enum command command = request->form.command;
    bool needs_order =
        command == COMMAND_FLUSH_ALL || (table->replicated && commands[command].syntax != SYNTAX_KEYLESS);
    if (!needs_order || !order_holds_back(client, request))
        dispatch_now(client, request);
}

void dispatch_count_gets(struct client *client, const struct gets *gets)
{
    struct listener_counters *counters = &client->listener->counters;
    counter_add(&counters->requests[COMMAND_GET], gets->count);
    counter_add(&counters->further_keys, gets->count - (size_t)__builtin_popcount(gets->last_keys));
}

static void route_gets(struct client *client, const struct gets *gets)
{
    struct router *router = client->listener->router;
    dispatch_count_gets(client, gets);
    queue_expect_gets(client, gets->count);
    struct get_batch batch;
    route_begin_gets(router, &batch, gets->keys, gets->count);
    uint32_t last_keys = gets->last_keys;
    for (size_t i = 0, count = gets->count; i < count; i++, last_keys >>= 1) {
        struct slice key = gets->keys[i];
        route_get(router, &batch, i, queue_add_get(client, router, key, last_keys & 1), key);
    }
}

/* Takes the gets up to the first that may have to wait for one of the client's changes. */
static void take_gets_in_order(struct client *client, struct slice *input, struct reader_limits limits,
                               struct gets *gets)
{
    static const struct request_form plain_get = {.command = COMMAND_GET};
    const struct reader reader = client->reader;
    const struct slice whole = *input;
    size_t count = 0;
    reader_take_gets(&client->reader, input, limits, queue_room_for_reads(client), gets);
    while (count < gets->count && !order_may_be_changing(&client->queue, &plain_get, gets->keys[count]))
        count++;
    if (count < gets->count) {
        client->reader = reader;
        *input = whole;
        reader_take_gets(&client->reader, input, limits, count, gets);
    }
}

void dispatch_gets(struct client *client, struct slice *input, struct reader_limits limits)
{
    const struct router *router = client->listener->router;
    if (queue_is_routed(client)) {
        routed_gets(client, input, limits);
        return;
    }
    if (!route_gets_are_plain(router, &client->parent))
        return;
    struct gets gets;
    do {
        if (client->queue.changes > 0 && router->table->replicated)
            take_gets_in_order(client, input, limits, &gets);
        else
            reader_take_gets(&client->reader, input, limits, queue_room_for_reads(client), &gets);
        if (gets.count > 0)
            route_gets(client, &gets);
    } while (gets.count == GETS_MAX);
}
