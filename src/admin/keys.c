#include "admin/keys.h"

#include "admin/cursors.h"
#include "admin/writer.h"
#include "base/hex.h"
#include "base/number.h"
#include "jobs/inventory.h"

enum { CURSORS_MAX = 4, PAGE_COPIES_MAX = 2048 };

static void end_listing(void *inventory)
{
    inventory_free(inventory);
}

static struct cursors listings = {(struct cursor[CURSORS_MAX]){{0}}, CURSORS_MAX, end_listing};

void keys_close(void)
{
    cursors_close_all(&listings);
}

static void write_copies(struct buffer *out, struct inventory *inventory)
{
    struct listed_item item;
    uint32_t rank;
    char key[HEX_SIZE(KEY_MAX)];
    write_open(out, "copies", '[');
    for (int count = 0; count < PAGE_COPIES_MAX && inventory_take(inventory, &item, &rank); count++) {
        write_key(out, NULL);
        buffer_format(out, "[\"%s\",%u,%d,%u,%u]", hex_encode(key, listed_key(&item)), inventory->done,
                      rank == INVENTORY_UNREAD ? -1 : (int)rank, item.metadata.size, item.metadata.expiry);
    }
    write_close(out, ']');
}

static bool has_ring_changed(const struct daemon *daemon, const struct inventory *inventory)
{
    for (uint32_t i = 0; i < daemon->service_count; i++)
        if (strcmp(daemon->services[i].pool->settings->name, inventory->settings->name) == 0)
            return daemon->services[i].coordinator->view.now->epoch != inventory->filter.view.now->epoch;
    return true;
}

/* The pools other than this one that may hold keys with the prefix, for its clients. */
static void write_other_holders(struct buffer *out, const struct inventory *inventory)
{
    const struct pool_config *pool = inventory->settings;
    struct slice wanted = slice_of(inventory->filter.prefix);
    write_text(out, "shadow", pool->shadow.pool ? pool->shadow.pool->name : NULL);
    write_open(out, "routes", '[');
    for (const struct route_config *route = pool->routes; route < pool->routes + pool->route_count; route++) {
        struct slice prefix = {route->prefix, route->length};
        if (!slice_starts_with(prefix, wanted) && !slice_starts_with(wanted, prefix))
            continue;
        write_open(out, NULL, '{');
        write_text(out, "prefix", route->prefix);
        write_text(out, "pool", route->pool->name);
        write_boolean(out, "strips", route->strip_prefix);
        write_close(out, '}');
    }
    write_close(out, ']');
}

static void write_outcome(struct buffer *out, const struct daemon *daemon, const struct inventory *inventory)
{
    write_boolean(out, "ring_changed", has_ring_changed(daemon, inventory));
    write_other_holders(out, inventory);
    write_open(out, "servers", '[');
    for (uint32_t i = 0; i < inventory->server_count; i++) {
        const struct inventory_server *each = &inventory->servers[i];
        write_open(out, NULL, '{');
        write_id(out, "id", each->server->id);
        write_text(out, "name", each->server->label.name);
        write_boolean(out, "is_read", each->is_read);
        write_text(out, "failure", each->error);
        write_close(out, '}');
    }
    write_close(out, ']');
}

static void reply_with_page(struct evhttp_request *request, const struct daemon *daemon,
                            struct cursor *cursor)
{
    struct inventory *inventory = cursor->subject;
    struct buffer body = {0};
    write_open(&body, NULL, '{');
    write_id(&body, "listing", cursor->id);
    write_text(&body, "pool", inventory->settings->name);
    write_copies(&body, inventory);
    write_count(&body, "servers_listed", inventory->done);
    write_count(&body, "server_count", inventory->server_count);
    if (inventory->done == inventory->server_count) {
        write_outcome(&body, daemon, inventory);
        cursor_close(cursor);
    } else {
        cursor_renew(cursor);
    }
    write_close(&body, '}');
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}

static void begin(struct evhttp_request *request, struct daemon *daemon)
{
    const struct service *service = http_service(request, daemon);
    if (!service)
        return;
    struct parameter prefix = http_parameter(request, "prefix");
    if (prefix.data && (prefix.length > KEY_MAX || strlen(prefix.data) != prefix.length)) {
        http_refuse(request, HTTP_BADREQUEST, "a prefix may be at most %d bytes long, with no NUL", KEY_MAX);
    } else if (service->pool->settings->server_count == 0) {
        http_refuse(request, HTTP_CLASH, "pool \"%s\" has only routes: choose one that they lead to",
                    service->pool->settings->name);
    } else if (!service->coordinator->view.now->layout->placement) {
        http_refuse(request, HTTP_CLASH, "DNS has named no server for this pool yet");
    } else if (records_are_being_read(service->coordinator)) {
        http_refuse(request, HTTP_CLASH, "the pool has yet to read its records from the servers: try again");
    } else if (cursors_are_full(&listings)) {
        http_refuse(request, HTTP_CLASH, "%d listings are under way already: try again later", CURSORS_MAX);
    } else {
        struct inventory *inventory =
            inventory_start(service->coordinator, service->pool, prefix.data ? prefix.data : "");
        reply_with_page(request, daemon, cursors_open(&listings, daemon->base, inventory, 0));
    }
    free(prefix.data);
}

void keys_answer(struct evhttp_request *request, struct daemon *daemon)
{
    struct parameter listing = http_parameter(request, "listing");
    uint64_t id;
    if (!listing.data)
        begin(request, daemon);
    else if (number_parse((struct slice){listing.data, listing.length}, UINT64_MAX, &id) &&
             cursors_find(&listings, id))
        reply_with_page(request, daemon, cursors_find(&listings, id));
    else
        http_refuse(request, HTTP_NOTFOUND, "the listing has ended, or was left unread for too long");
    free(listing.data);
}
