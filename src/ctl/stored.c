#include "ctl/stored.h"

#include "base/hex.h"
#include "ctl/amount.h"
#include "ctl/console.h"

#include <unistd.h>

enum { POLL_MICROSECONDS = 5000, RANK_SHIFT = 32 };

void stored_show_progress(const char *activity, uint64_t done, uint64_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    if (done < total)
        fprintf(stderr, "\r%s %s", activity, amount_progress((double)done / (double)total).text);
    else
        fputs("\r\033[K", stderr);
}

/* The sorter's token is the copy's rank and then its server. A copy that is not read ranks last, as -1. */
static void take_copies(struct stored *stored, json_t *copies, bool only_live)
{
    json_t *copy;
    size_t i;
    json_array_foreach (copies, i, copy) {
        struct listed_item item = {0};
        const char *key;
        json_int_t server, rank, size, expiry;
        if (json_unpack(copy, "[sIIII]", &key, &server, &rank, &size, &expiry) == 0)
            item.key_length = (uint8_t)hex_decode(item.key, sizeof item.key, key).length;
        if (item.key_length == 0)
            console_fail("the daemon's listing is malformed: is it of the same release?");
        item.metadata = (struct item_metadata){.token = (uint64_t)rank << RANK_SHIFT | (uint32_t)server,
                                               .size = (uint32_t)size,
                                               .expiry = (uint32_t)expiry};
        if (rank >= 0 || !only_live)
            sorter_add(&stored->sorter, &item);
    }
}

void stored_fetch(struct stored *stored, const struct arguments *arguments, const char *pool, bool only_live)
{
    const char *prefix = arguments_text(arguments, "prefix");
    if (prefix && strlen(prefix) > KEY_MAX)
        arguments_refuse(arguments, "--prefix may be at most %d bytes long, as a key may", KEY_MAX);
    json_t *page = remote_ask(arguments, "POST", "keys", PARAMETERS("pool", pool, "prefix", prefix));
    for (;;) {
        json_t *copies = json_object_get(page, "copies");
        take_copies(stored, copies, only_live);
        stored_show_progress("listing", (uint64_t)json_integer_value(json_object_get(page, "servers_listed")),
                             (uint64_t)json_integer_value(json_object_get(page, "server_count")));
        if (json_object_get(page, "servers"))
            break;
        if (json_array_size(copies) == 0)
            usleep(POLL_MICROSECONDS);
        json_t *next =
            remote_ask(arguments, "POST", "keys", PARAMETERS("listing", remote_text(page, "listing")));
        json_decref(page);
        page = next;
    }
    stored->outcome = page;
    stored_rewind(stored);
}

size_t stored_warn_of_gaps(const struct stored *stored, bool only_live)
{
    const json_t *server;
    size_t i, count = 0;
    json_array_foreach (json_object_get(stored->outcome, "servers"), i, server) {
        if (!remote_text(server, "failure")[0])
            continue;
        console_warn("server %s could not be listed: %s", remote_text(server, "name"),
                     remote_text(server, "failure"));
        count += !only_live || json_is_true(json_object_get(server, "is_read"));
    }
    return count;
}

size_t stored_warn_of_routes(const struct stored *stored)
{
    const json_t *routes = json_object_get(stored->outcome, "routes"), *route;
    size_t i;
    json_array_foreach (routes, i, route)
        console_warn("a route sends keys that start with \"%s\" to pool %s%s: name that one with --pool",
                     remote_text(route, "prefix"), remote_text(route, "pool"),
                     json_is_true(json_object_get(route, "strips")) ? ", less that prefix" : "");
    return json_array_size(routes);
}

/* A server may list a key more than once. */
bool stored_next(struct stored *stored, struct stored_copy *copy)
{
    while (sorter_take(&stored->sorter, &copy->item)) {
        uint64_t token = copy->item.metadata.token;
        copy->is_first = !slice_equals(listed_key(&copy->item), listed_key(&stored->last));
        if (!copy->is_first && token == stored->last.metadata.token)
            continue;
        copy->is_live = token >> RANK_SHIFT != UINT32_MAX;
        copy->server_id =
            remote_text(json_array_get(json_object_get(stored->outcome, "servers"), (uint32_t)token), "id");
        stored->last = copy->item;
        return true;
    }
    return false;
}

void stored_rewind(struct stored *stored)
{
    sorter_rewind(&stored->sorter);
    stored->last.key_length = 0;
}

void stored_free(struct stored *stored)
{
    sorter_free(&stored->sorter);
    json_decref(stored->outcome);
}
