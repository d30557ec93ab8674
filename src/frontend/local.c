#include "frontend/local.h"

#include "base/log.h"
#include "config/routes.h"
#include "frontend/flush_all.h"
#include "frontend/order.h"
#include "frontend/queue.h"
#include "frontend/stats.h"
#include "frontend/terms.h"
#include "protocol/login.h"
#include "protocol/packet.h"
#include "protocol/response.h"

/* This bounds the answers that a stranger can have waiting, and its guesses on one connection. */
enum { REQUESTS_BEFORE_LOGIN_MAX = 20 };

void local_answer(struct op *op, struct slice text)
{
    struct buffer packets = {0};
    if (op->form.binary && op->form.command == COMMAND_STATS) {
        response_write_stats(&packets, &op->form,
                             slice_starts_with(text, SLICE("STAT ")) || slice_equals(text, SLICE("END\r\n"))
                                 ? text
                                 : SLICE("ERROR\r\n"));
        text = buffer_bytes(&packets);
    }
    struct reply reply = reply_made(REPLY_LOCAL, text);
    queue_answer(op, &reply);
    buffer_free(&packets);
}

/* The same for the error of a request for a listing, and then the client is dismissed. Many clients skip an
 * error there, and either wait for the listing's end or take it for an empty one. A binary client gets
 * only the end of the connection, as Dalli does not look at the status. */
static void refuse_listing(struct op *op, struct slice line)
{
    struct reply reply = reply_made(REPLY_LOCAL, op->form.binary ? SLICE("") : line);
    client_dismiss(client_of(op), CLOSE_LISTING);
    queue_answer(op, &reply);
}

static void answer_stats(struct op *op, const struct gathered_stats *stats)
{
    struct buffer text = {0};
    if (stats_write(&text, client_of(op), stats))
        local_answer(op, buffer_bytes(&text));
    else
        refuse_listing(op, SLICE("ERROR no server in this pool gave these stats\r\n"));
    buffer_free(&text);
}

static void stats(struct op *op, struct slice arguments)
{
    struct slice rest = arguments;
    enum stats_section section = stats_section_named(slice_take_word(&rest));
    if (section == STATS_SECTION_COUNT) {
        local_answer(op, stats_answer_locally(arguments));
        return;
    }
    order_pause_after(op); /* or a later `stats` could be summed sooner, and show lower counters */
    const struct client *client = client_of(op);
    const struct pool_map *map = client->listener->map;
    struct reached *reached = routes_reach(map->config, client->listener->settings, client->rights);
    struct router **routers = memory_zeroed(map->config->pool_count, sizeof(struct router *));
    uint32_t count = 0;
    for (uint32_t i = 0; i < map->config->pool_count; i++)
        if (reached[i].stores)
            routers[count++] = map->routers[i];
    broadcast_stats(routers, count, client->listener->router->pool->stats_history, section, op, answer_stats);
    free(routers);
    free(reached);
}

static void crawl(struct op *op, struct slice arguments)
{
    struct slice action = slice_take_word(&arguments);
    if (slice_equals(action, SLICE("metadump")) || slice_equals(action, SLICE("mgdump")))
        refuse_listing(op, LOCAL_UNSUPPORTED);
    else
        local_answer(op, SLICE("ERROR\r\n"));
}

static void note_failed_login(struct client *client)
{
    struct endpoint peer = {.length = sizeof peer.local};
    bool has_address =
        getpeername(client->stream.socket, &peer.any, &peer.length) == 0 && peer.any.sa_family != AF_UNIX;
    counter_add(&client->listener->counters.failed_logins, 1);
    /* The user's name stays out of it, since that is where passwords get typed by mistake. */
    log_warning(POOL_FORMAT "a client at %s failed to log in", client->listener->settings->name,
                has_address ? endpoint_address(&peer).host : "this host");
}

static struct slice log_in(struct client *client, const struct request *request)
{
    const struct accounts *accounts = &client->listener->settings->client_login.accounts;
    if (accounts->count == 0)
        return LOGIN_UNWANTED;
    if (request->form.binary && request->form.packet.operation == OPERATION_MECHANISMS)
        return SLICE("");
    client->reader.locked = !accounts_admit(accounts, request->key, request->value);
    client->awaits_login &= client->reader.locked;
    if (!client->reader.locked) {
        free(client->user);
        client->user = memory_format("%.*s", (int)request->key.length, request->key.data);
        terms_apply(client);
        return LOGIN_ACCEPTED;
    }
    note_failed_login(client);
    return LOGIN_REJECTED;
}

void local_serve(struct client *client, const struct request *request)
{
    struct slice key = request->form.too_large ? request->key : SLICE(""); /* for whoever observes it */
    struct op *op = queue_add(client, client->listener->router, &request->form, key, 0);
    switch (request->form.command) {
    case COMMAND_FLUSH_ALL:
        flush_all_serve(op, request->expiry);
        break;
    case COMMAND_STATS:
        stats(op, request->key);
        break;
    case COMMAND_CRAWLER:
        crawl(op, request->key);
        break;
    case COMMAND_VERSION:
        local_answer(op, SLICE("VERSION " PROXY_VERSION "\r\n"));
        break;
    case COMMAND_VERBOSITY:
        local_answer(op, SLICE("OK\r\n"));
        break;
    case COMMAND_MN:
        local_answer(op, SLICE("MN\r\n"));
        break;
    case COMMAND_LOGIN:
        local_answer(op, log_in(client, request));
        break;
    case COMMAND_QUIT:
        local_answer(op, SLICE(""));
        client_dismiss(client, CLOSE_QUIT);
        break;
    default:
        local_answer(op, request->value);
        break;
    }
    if ((request->form.binary && request->form.packet.is_last) ||
        (client->reader.locked && ++client->requests_before_login == REQUESTS_BEFORE_LOGIN_MAX))
        client_dismiss(client, client->reader.locked ? CLOSE_LOGIN : CLOSE_BAD_PACKET);
}
