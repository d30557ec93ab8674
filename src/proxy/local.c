#include "proxy/local.h"

#include "proxy/broadcast.h"
#include "proxy/queue.h"
#include "proxy/stats.h"

static void answer(struct slot *slot, struct slice bytes)
{
    struct reply reply = reply_made(REPLY_LOCAL, bytes);
    queue_answer(slot, &reply);
}

/* The delay runs here: on a server, a delayed flush revives the items of an earlier one. As there, each
 * flush_all replaces any that is still to come. */
static void flush_all(struct slot *slot, int32_t expiry)
{
    struct pool *pool = slot->client->pool;
    int64_t delay = expiry > EXPIRY_RELATIVE_MAX ? expiry - time(NULL) : expiry;
    if (!pool->settings->allow_flush_all) {
        answer(slot, SLICE("CLIENT_ERROR flush_all not allowed\r\n"));
    } else if (delay > 0) {
        pool->flush_due = slot->client->worker->now + (uint64_t)delay * SECOND - WORKER_TICK;
        answer(slot, SLICE("OK\r\n"));
    } else {
        pool->flush_due = 0;
        broadcast_start(slot->client->worker, pool, COMMAND_FLUSH_ALL, slot);
    }
}

static void stats(struct slot *slot, struct slice arguments)
{
    if (arguments.length == 0) {
        broadcast_start(slot->client->worker, slot->client->pool, COMMAND_STATS, slot);
        return;
    }
    struct buffer text = {0};
    stats_write_section(&text, slot->client, arguments);
    answer(slot, buffer_bytes(&text));
    buffer_free(&text);
}

void local_serve(struct client *client, const struct request *request)
{
    if (request->form.command == COMMAND_QUIT) {
        client_quit(client);
        return;
    }
    struct slot *slot = queue_add(client, &request->form, SLICE(""), 0);
    switch (request->form.command) {
    case COMMAND_FLUSH_ALL:
        flush_all(slot, request->expiry);
        break;
    case COMMAND_STATS:
        stats(slot, request->key);
        break;
    case COMMAND_VERSION:
        answer(slot, SLICE("VERSION " PROXY_VERSION "\r\n"));
        break;
    case COMMAND_VERBOSITY:
        answer(slot, SLICE("OK\r\n"));
        break;
    case COMMAND_MN:
        answer(slot, SLICE("MN\r\n"));
        break;
    default:
        answer(slot, request->value);
        break;
    }
}
