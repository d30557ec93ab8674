#include "proxy/retry.h"

#include "proxy/dispatch.h"

#include <xxhash.h>

enum { REROUTES_MAX = 16 };

/* A replica that failed, or that has come back empty, must not hide the others' copies. */
bool retry_at_next_replica(struct link *link, struct slot *slot)
{
    struct worker *worker = link->worker;
    bool is_meta = commands[slot->form.command].syntax == SYNTAX_META;
    if (link->pool->layout->replicas == 1 || slot->form.writes || (is_meta && !slot->kept) ||
        slot->tried.count == COUNT_OF(slot->tried.ids) || worker->exiting)
        return false;
    slot->tried.ids[slot->tried.count++] = link->server->id;
    struct route route = route_read(link->pool, slot_key(slot), worker->index, &slot->tried);
    if (route.action != ROUTE_SEND)
        return false;
    struct request request;
    request_begin(&request, slot->form.command, slot_key(slot));
    link_send(link_to(worker, link->pool, route.server), slot, is_meta ? slot->kept : &request);
    return true;
}

static uint32_t detour_hash(struct slice key)
{
    return (uint32_t)XXH3_64bits(key.data, key.length) | 1;
}

void retry_note_detour(struct slot *slot)
{
    slot->detour = detour_hash(slot_key(slot));
    slot->client->queue.has_detours |= slot->reroutes == 0;
}

/* Whether a later request of the same client, for the same key, has gone to another stand-in. */
static bool was_overtaken(const struct slot *slot)
{
    if (!slot->client->queue.has_detours)
        return false;
    uint32_t hash = detour_hash(slot_key(slot));
    for (const struct slot *later = slot->next_in_client; later; later = later->next_in_client)
        if (later->detour == hash && (later->answered || later->link != slot->link))
            return true;
    return false;
}

/* A request that has used up its time gets another only at another server. */
static bool may_reroute(const struct link *link, const struct slot *slot, enum failure failure)
{
    bool hopeless = failure == FAILURE_NO_SOCKET || failure == FAILURE_MEMORY ||
                    (failure == FAILURE_TIMEOUT && !server_is_down(link->server));
    return !hopeless && !link->worker->exiting && !link->server->departed && slot->reroutes < REROUTES_MAX &&
           !(slot->form.writes && link->pool->fans_out) && !was_overtaken(slot);
}

/* The link's output is in the text protocol, so the request can be read back from it. */
bool retry_unsent(struct link *link, struct slot *slot, enum failure failure, struct slice unsent)
{
    if (!may_reroute(link, slot, failure))
        return false;
    struct request request;
    char key[KEY_MAX];
    if (commands[slot->form.command].syntax == SYNTAX_KEYS)
        request_begin(&request, slot->form.command, slice_between(key, slice_write(key, slot_key(slot))));
    else
        INVARIANT(reader_next(&(struct reader){0}, &unsent, (struct reader_limits){UINT64_MAX, UINT64_MAX},
                              &request));
    slot->reroutes++;
    dispatch_forward(slot, &request);
    return true;
}
