#include "proxy/local.h"

#include "base/log.h"
#include "protocol/login.h"
#include "protocol/packet.h"
#include "protocol/response.h"
#include "proxy/broadcast.h"
#include "proxy/queue.h"
#include "proxy/stats.h"

/* This bounds the answers that a stranger can have waiting, and its guesses on one connection. */
enum { REQUESTS_BEFORE_LOGIN_MAX = 20 };

void local_answer(struct slot *slot, struct slice text)
{
    struct buffer packets = {0};
    if (slot->form.binary && slot->form.command == COMMAND_STATS) {
        response_write_stats(&packets, &slot->form,
                             slice_starts_with(text, SLICE("STAT ")) || slice_equals(text, SLICE("END\r\n"))
                                 ? text
                                 : SLICE("ERROR\r\n"));
        text = buffer_bytes(&packets);
    }
    struct reply reply = reply_made(REPLY_LOCAL, text);
    queue_answer(slot, &reply);
    buffer_free(&packets);
}

void local_refuse_listing(struct slot *slot, struct slice line)
{
    struct reply reply = reply_made(REPLY_LOCAL, slot->form.binary ? SLICE("") : line);
    client_dismiss(slot->client, CLOSE_LISTING);
    queue_answer(slot, &reply);
}

/* The delay runs here: on a server, a delayed flush revives the items of an earlier one. As there, each
 * flush_all replaces any that is still to come. */
static void flush_all(struct slot *slot, int32_t expiry)
{
    struct pool *pool = slot->client->pool;
    int64_t delay = expiry > EXPIRY_RELATIVE_MAX ? expiry - time(NULL) : expiry;
    if (!pool->settings->allow_flush_all) {
        local_answer(slot, SLICE("CLIENT_ERROR flush_all not allowed\r\n"));
    } else if (delay > 0) {
        pool->flush_due = slot->client->worker->now + (uint64_t)delay * SECOND - WORKER_TICK;
        local_answer(slot, SLICE("OK\r\n"));
    } else {
        pool->flush_due = 0;
        broadcast_flush(slot->client->worker, pool, slot);
    }
}

static void stats(struct slot *slot, struct slice arguments)
{
    struct slice rest = arguments;
    enum stats_section section = stats_section_named(slice_take_word(&rest));
    if (section < STATS_SECTION_COUNT)
        broadcast_stats(slot, section);
    else
        local_answer(slot, stats_answer_locally(arguments));
}

static void crawl(struct slot *slot, struct slice arguments)
{
    struct slice action = slice_take_word(&arguments);
    if (slice_equals(action, SLICE("metadump")) || slice_equals(action, SLICE("mgdump")))
        local_refuse_listing(slot, LOCAL_UNSUPPORTED);
    else
        local_answer(slot, SLICE("ERROR\r\n"));
}

static void note_failed_login(struct client *client)
{
    struct endpoint peer = {.length = sizeof peer.local};
    bool has_address =
        getpeername(client->stream.socket, &peer.any, &peer.length) == 0 && peer.any.sa_family != AF_UNIX;
    counter_add(&worker_counters(client->worker, client->pool)->failed_logins, 1);
    /* The user's name stays out of it, since that is where passwords get typed by mistake. */
    log_warning(POOL_FORMAT "a client at %s failed to log in", client->pool->settings->name,
                has_address ? endpoint_address(&peer).host : "this host");
}

static struct slice log_in(struct client *client, const struct request *request)
{
    const struct accounts *accounts = &client->pool->settings->guard.accounts;
    if (accounts->count == 0)
        return LOGIN_UNWANTED;
    if (request->form.binary && request->form.packet.operation == OPERATION_MECHANISMS)
        return SLICE("");
    client->reader.locked = !accounts_admit(accounts, request->key, request->value);
    client->awaits_login &= client->reader.locked;
    if (!client->reader.locked)
        return LOGIN_ACCEPTED;
    note_failed_login(client);
    return LOGIN_REJECTED;
}

void local_serve(struct client *client, const struct request *request)
{
    struct slot *slot = queue_add(client, &request->form, SLICE(""), 0);
    switch (request->form.command) {
    case COMMAND_FLUSH_ALL:
        flush_all(slot, request->expiry);
        break;
    case COMMAND_STATS:
        stats(slot, request->key);
        break;
    case COMMAND_CRAWLER:
        crawl(slot, request->key);
        break;
    case COMMAND_VERSION:
        local_answer(slot, SLICE("VERSION " PROXY_VERSION "\r\n"));
        break;
    case COMMAND_VERBOSITY:
        local_answer(slot, SLICE("OK\r\n"));
        break;
    case COMMAND_MN:
        local_answer(slot, SLICE("MN\r\n"));
        break;
    case COMMAND_LOGIN:
        local_answer(slot, log_in(client, request));
        break;
    case COMMAND_QUIT:
        local_answer(slot, SLICE(""));
        client_dismiss(client, CLOSE_QUIT);
        break;
    default:
        local_answer(slot, request->value);
        break;
    }
    if ((request->form.binary && request->form.packet.is_last) ||
        (client->reader.locked && ++client->requests_before_login == REQUESTS_BEFORE_LOGIN_MAX))
        client_dismiss(client, client->reader.locked ? CLOSE_LOGIN : CLOSE_BAD_PACKET);
}
