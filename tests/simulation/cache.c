#include "simulation/cache.h"

#include "base/number.h"
#include "protocol/meta.h"
#include "simulation/events.h"

struct cache caches[CACHE_COUNT];

static uint64_t seconds(const struct cache *cache)
{
    return (now + cache->phase) / SECOND;
}

void cache_remove(struct cache *cache, struct item *item)
{
    buffer_free(&item->value);
    *item = cache->items[--cache->item_count];
}

void cache_empty(struct cache *cache)
{
    while (cache->item_count > 0)
        cache_remove(cache, cache->items);
}

struct item *cache_find(struct cache *cache, struct slice key)
{
    for (struct item *item = cache->items; item < cache->items + cache->item_count; item++) {
        if (!slice_equals(item_key(item), key))
            continue;
        if (item->expires == 0 || item->expires > seconds(cache))
            return item;
        cache_remove(cache, item);
        break;
    }
    return NULL;
}

static void set_expiry(const struct cache *cache, struct item *item, int32_t expiry)
{
    item->expires = expiry == 0 ? 0 : expiry < 0 ? 1 : seconds(cache) + (uint64_t)expiry;
}

static struct item *put(struct cache *cache, struct item *item, struct slice key, struct slice value)
{
    if (!item) {
        INVARIANT(cache->item_count < CACHE_ITEMS_MAX && key.length <= sizeof item->key);
        item = &cache->items[cache->item_count++];
        *item = (struct item){.key_length = key.length};
        slice_write(item->key, key);
    }
    buffer_consume(&item->value, buffer_length(&item->value));
    buffer_append(&item->value, value);
    item->token = ++cache->counter;
    return item;
}

static void say(struct buffer *reply, const char *text)
{
    buffer_append(reply, slice_of(text));
}

static void say_number(struct buffer *reply, const char *prefix, uint64_t number)
{
    say(reply, prefix);
    buffer_commit(reply, number_write(buffer_reserve(reply, NUMBER_TEXT_MAX), number));
}

static void say_value(struct buffer *reply, const struct item *item)
{
    say(reply, "\r\n");
    buffer_append(reply, buffer_bytes(&item->value));
    say(reply, "\r\n");
}

static void retrieve(const struct request *request, const struct item *item, struct buffer *reply)
{
    if (!item)
        return;
    say(reply, "VALUE ");
    buffer_append(reply, request->key);
    say_number(reply, " ", item->flags);
    say_number(reply, " ", buffer_length(&item->value));
    if (request->form.command == COMMAND_GETS)
        say_number(reply, " ", item->token);
    say_value(reply, item);
}

static void store(struct cache *cache, const struct request *request, struct item *item, struct buffer *reply)
{
    enum command command = request->form.command;
    if ((command == COMMAND_ADD && item) || (command == COMMAND_REPLACE && !item)) {
        say(reply, "NOT_STORED\r\n");
    } else if (command == COMMAND_CAS && (!item || item->token != request->number)) {
        say(reply, item ? "EXISTS\r\n" : "NOT_FOUND\r\n");
    } else {
        item = put(cache, item, request->key, request->value);
        item->flags = request->flags;
        set_expiry(cache, item, request->expiry);
        say(reply, "STORED\r\n");
    }
}

static void add_to(struct cache *cache, struct item *item, uint64_t delta)
{
    char text[NUMBER_TEXT_MAX];
    uint64_t number;
    INVARIANT(number_parse(buffer_bytes(&item->value), UINT64_MAX, &number));
    put(cache, item, item_key(item), slice_between(text, number_write(text, number + delta)));
}

/* The reply of a meta command that found or stored the item. */
static void describe(const struct cache *cache, const struct request *request, const struct item *item,
                     struct buffer *reply)
{
    bool has_value = meta_find(request, 'v');
    if (has_value)
        say_number(reply, "VA ", buffer_length(&item->value));
    else
        say(reply, "HD");
    for (const struct meta_flag *flag = request->meta; flag < request->meta + request->meta_count; flag++) {
        if (flag->letter == 'c' || flag->letter == 'f')
            say_number(reply, flag->letter == 'c' ? " c" : " f",
                       flag->letter == 'c' ? item->token : item->flags);
        else if (flag->letter == 't' && item->expires == 0)
            say(reply, " t-1");
        else if (flag->letter == 't')
            say_number(reply, " t", item->expires - seconds(cache));
    }
    if (has_value)
        say_value(reply, item);
    else
        say(reply, "\r\n");
}

static void run_meta(struct cache *cache, const struct request *request, struct item *item,
                     struct buffer *reply)
{
    enum command command = request->form.command;
    const struct meta_flag *token = meta_find(request, 'C'), *mode = meta_find(request, 'M');
    const struct meta_flag *expiry = meta_find(request, 'T'), *flags = meta_find(request, 'F');
    const struct meta_flag *delta = meta_find(request, 'D');
    if (!item && (command != COMMAND_MS || token)) {
        say(reply, command == COMMAND_MG ? "EN\r\n" : "NF\r\n");
    } else if (token && token->number != item->token) {
        say(reply, "EX\r\n");
    } else if (command == COMMAND_MD) {
        cache_remove(cache, item);
        say(reply, "HD\r\n");
    } else if (command == COMMAND_MS && mode && mode->number == (item ? 'E' : 'R')) {
        say(reply, "NS\r\n");
    } else {
        if (command == COMMAND_MA)
            add_to(cache, item, delta ? delta->number : 1);
        if (command == COMMAND_MS) {
            item = put(cache, item, request->key, request->value);
            item->flags = flags ? flags->number : 0;
        }
        if (expiry || command == COMMAND_MS)
            set_expiry(cache, item, expiry ? meta_expiry(expiry) : 0);
        describe(cache, request, item, reply);
    }
}

static void flush(struct cache *cache)
{
    for (uint32_t i = cache->item_count; i-- > 0;)
        if (!cache->spares_some || !one_in(4))
            cache_remove(cache, &cache->items[i]);
}

static void run_on_item(struct cache *cache, const struct request *request, struct item *item,
                        struct buffer *reply)
{
    if (request->form.command == COMMAND_DELETE) {
        cache_remove(cache, item);
        say(reply, "DELETED");
    } else if (request->form.command == COMMAND_TOUCH) {
        set_expiry(cache, item, request->expiry);
        say(reply, "TOUCHED");
    } else if (request->form.command == COMMAND_INCR) {
        add_to(cache, item, request->number);
        buffer_append(reply, buffer_bytes(&item->value));
    } else {
        INVARIANT(request->form.command == COMMAND_ME);
        say(reply, "ME ");
        buffer_append(reply, request->key);
        say_number(reply, " cas=", item->token);
    }
    say(reply, "\r\n");
}

void cache_run(struct cache *cache, const struct request *request, struct buffer *reply)
{
    enum command command = request->form.command;
    enum syntax syntax = commands[command].syntax;
    struct item *item = syntax == SYNTAX_KEYLESS ? NULL : cache_find(cache, request->key);
    if (cache->errs && syntax != SYNTAX_KEYS && syntax != SYNTAX_KEYLESS && one_in(2)) {
        if (item && command == COMMAND_SET && one_in(2))
            cache_remove(cache, item);
        say(reply, "SERVER_ERROR out of memory\r\n");
    } else if (syntax == SYNTAX_KEYS) {
        retrieve(request, item, reply);
    } else if (syntax == SYNTAX_STORAGE) {
        store(cache, request, item, reply);
    } else if (syntax == SYNTAX_META && command != COMMAND_ME) {
        run_meta(cache, request, item, reply);
    } else if (command == COMMAND_VERSION) {
        say(reply, cache->spares_some ? "VERSION 1.6.45\r\n" : "VERSION 1.6.18\r\n");
    } else if (command == COMMAND_STATS) {
        say_number(reply, "STAT curr_items ", cache->item_count);
        say(reply, "\r\nEND\r\n");
    } else if (command == COMMAND_FLUSH_ALL) {
        flush(cache);
        say(reply, "OK\r\n");
    } else if (item) {
        run_on_item(cache, request, item, reply);
    } else {
        say(reply, command == COMMAND_ME ? "EN\r\n" : "NOT_FOUND\r\n");
    }
}
