/* mcringctl keys: the keys that a running pool's clients can read, one by one or summed by prefix. */
#include "base/memory.h"
#include "base/text.h"
#include "ctl/amount.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/stored.h"

#include <stdlib.h>

enum { TOP_DEFAULT = 20, TOP_MAX = 1000 };

static const struct {
    const char *member;
    int64_t seconds;
} expiries[] = {{"within_minute", 60}, {"within_hour", 3600}, {"within_day", 86400}, {"later", INT64_MAX}};
enum { NEVER = COUNT_OF(expiries) };

/* The sums of the keys with one prefix, or of a single key. */
struct group {
    struct listed_item name;
    uint64_t items, bytes, expiring[NEVER + 1];
};

/* The groups with the most bytes, largest first, and the sums of those that did not make it. */
struct ranking {
    struct group *groups, rest;
    size_t count, most;
};

struct shown_key {
    char text[TEXT_ESCAPED_SIZE(KEY_MAX)];
};

static struct shown_key show(const struct listed_item *item)
{
    struct shown_key shown;
    text_escape(shown.text, listed_key(item));
    return shown;
}

/* In seconds, or -1 if it never expires. */
static int64_t time_to_live(const struct listed_item *item, time_t now)
{
    return item->metadata.expiry == 0 ? -1 : MAX((int64_t)item->metadata.expiry - now, 0);
}

static json_t *item_json(const struct listed_item *item, time_t now)
{
    int64_t ttl = time_to_live(item, now);
    return json_pack("{so sI so}", "key", console_string(listed_key(item)), "bytes",
                     (json_int_t)item->metadata.size, "ttl", ttl < 0 ? json_null() : json_integer(ttl));
}

static void list(struct stored *stored, bool as_json)
{
    time_t now = time(NULL);
    const char *separator = "\n  ";
    fputs(as_json ? "[" : "", stdout);
    for (struct stored_copy copy; stored_next(stored, &copy);) {
        if (!copy.is_first)
            continue;
        if (as_json) {
            json_t *item = item_json(&copy.item, now);
            fputs(separator, stdout);
            json_dumpf(item, stdout, 0);
            json_decref(item);
            separator = ",\n  ";
        } else {
            printf("%s\t%u\t%jd\n", show(&copy.item).text, copy.item.metadata.size,
                   (intmax_t)time_to_live(&copy.item, now));
        }
    }
    fputs(as_json ? "\n]\n" : "", stdout);
}

static void add_up(struct group *sum, const struct group *part)
{
    sum->items += part->items;
    sum->bytes += part->bytes;
    for (size_t i = 0; i <= NEVER; i++)
        sum->expiring[i] += part->expiring[i];
}

static void rank(struct ranking *ranking, const struct group *group)
{
    if (group->items == 0)
        return;
    size_t place = ranking->count++;
    for (; place > 0 && ranking->groups[place - 1].bytes < group->bytes; place--)
        ranking->groups[place] = ranking->groups[place - 1];
    ranking->groups[place] = *group;
    if (ranking->count > ranking->most)
        add_up(&ranking->rest, &ranking->groups[--ranking->count]);
}

static struct group group_of_one(const struct listed_item *item, time_t now)
{
    struct group group = {.name = *item, .items = 1, .bytes = item->metadata.size};
    int64_t ttl = time_to_live(item, now);
    size_t when = 0;
    while (when < NEVER && (ttl < 0 || ttl > expiries[when].seconds))
        when++;
    group.expiring[when] = 1;
    return group;
}

struct summary {
    struct ranking prefixes, largest;
    struct group total;
    time_t now;
};

/* Keys come in order, so those of one prefix come together, and only one sum is open at a time. */
static void sum_up(struct summary *summary, struct stored *stored, size_t skipped, struct slice delimiter)
{
    struct group open = {0};
    for (struct stored_copy copy; stored_next(stored, &copy);) {
        if (!copy.is_first)
            continue;
        struct group one = group_of_one(&copy.item, summary->now);
        add_up(&summary->total, &one);
        rank(&summary->largest, &one);
        struct slice key = listed_key(&copy.item), rest = slice_skip(key, MIN(skipped, key.length));
        const char *found = memmem(rest.data, rest.length, delimiter.data, delimiter.length);
        if (!found) {
            add_up(&summary->prefixes.rest, &one);
            continue;
        }
        one.name.key_length = (uint8_t)slice_between(key.data, found + delimiter.length).length;
        if (slice_equals(listed_key(&one.name), listed_key(&open.name))) {
            add_up(&open, &one);
        } else {
            rank(&summary->prefixes, &open);
            open = one;
        }
    }
    rank(&summary->prefixes, &open);
}

static json_t *group_json(const struct group *group)
{
    json_t *expiring = json_object(), *sums = json_object();
    for (size_t i = 0; i <= NEVER; i++)
        json_object_set_new(expiring, i == NEVER ? "never" : expiries[i].member,
                            json_integer((json_int_t)group->expiring[i]));
    if (group->name.key_length > 0)
        json_object_set_new(sums, "prefix", console_string(listed_key(&group->name)));
    json_object_update_new(sums, json_pack("{sI sI so}", "items", (json_int_t)group->items, "bytes",
                                           (json_int_t)group->bytes, "expiring", expiring));
    return sums;
}

static void print_json(const struct summary *summary)
{
    json_t *prefixes = json_array(), *largest = json_array();
    for (size_t i = 0; i < summary->prefixes.count; i++)
        json_array_append_new(prefixes, group_json(&summary->prefixes.groups[i]));
    for (size_t i = 0; i < summary->largest.count; i++)
        json_array_append_new(largest, item_json(&summary->largest.groups[i].name, summary->now));
    console_json(json_pack("{so so so so}", "prefixes", prefixes, "other",
                           group_json(&summary->prefixes.rest), "total", group_json(&summary->total),
                           "largest", largest));
}

static void add_row(struct grid *grid, const char *name, const struct group *group)
{
    grid_add(grid, "%s", name);
    grid_add(grid, "%ju", (uintmax_t)group->items);
    grid_add(grid, "%s", amount_bytes((double)group->bytes).text);
    for (size_t i = 0; i <= NEVER; i++)
        grid_add(grid, "%ju", (uintmax_t)group->expiring[i]);
}

static void print_tables(const struct summary *summary)
{
    struct grid sums =
        GRID("PREFIX", ">ITEMS", ">BYTES", ">TTL <1 MIN", "><1 H", "><1 D", ">LONGER", ">NO TTL");
    for (size_t i = 0; i < summary->prefixes.count; i++)
        add_row(&sums, show(&summary->prefixes.groups[i].name).text, &summary->prefixes.groups[i]);
    if (summary->prefixes.rest.items > 0)
        add_row(&sums, "(other)", &summary->prefixes.rest);
    add_row(&sums, "(total)", &summary->total);
    grid_print(&sums);
    if (summary->largest.count == 0)
        return;
    putchar('\n');
    struct grid largest = GRID("LARGEST", ">BYTES", ">TTL");
    for (size_t i = 0; i < summary->largest.count; i++) {
        const struct listed_item *item = &summary->largest.groups[i].name;
        int64_t ttl = time_to_live(item, summary->now);
        grid_add(&largest, "%s", show(item).text);
        grid_add(&largest, "%s", amount_bytes(item->metadata.size).text);
        grid_add(&largest, "%s", ttl < 0 ? "-" : amount_time((double)ttl).text);
    }
    grid_print(&largest);
}

static void summarize(struct stored *stored, const struct arguments *arguments, size_t top)
{
    const char *prefix = arguments_text(arguments, "prefix"),
               *delimiter = arguments_text(arguments, "delimiter");
    struct summary summary = {
        .prefixes = {.groups = memory_zeroed(top + 1, sizeof(struct group)), .most = top},
        .largest = {.groups = memory_zeroed(top + 1, sizeof(struct group)), .most = top},
        .now = time(NULL),
    };
    sum_up(&summary, stored, prefix ? strlen(prefix) : 0, slice_of(delimiter ? delimiter : ":"));
    (arguments_text(arguments, "json") ? print_json : print_tables)(&summary);
    free(summary.prefixes.groups);
    free(summary.largest.groups);
}

static int run(const struct arguments *arguments)
{
    bool sums = arguments_text(arguments, "summary");
    const char *delimiter = arguments_text(arguments, "delimiter");
    size_t top = arguments_number(arguments, "top", 1, TOP_MAX, TOP_DEFAULT);
    if (!sums && (delimiter || arguments_text(arguments, "top")))
        arguments_refuse(arguments, "--delimiter and --top go with --summary");
    if (delimiter && !delimiter[0])
        arguments_refuse(arguments, "--delimiter may not be empty");
    struct stored stored = {0};
    stored_fetch(&stored, arguments, arguments_text(arguments, "pool"), true);
    if (sums)
        summarize(&stored, arguments, top);
    else
        list(&stored, arguments_text(arguments, "json"));
    stored_warn_of_routes(&stored);
    size_t gaps = stored_warn_of_gaps(&stored, true);
    stored_free(&stored);
    return gaps == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand keys_command = {
    .name = "keys",
    .summary = "List the keys that clients can read, or sum them by prefix.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            STORED_FLAGS,
            {"prefix", "PREFIX", "Only keys that start with this.", 0},
            {"summary", NULL, "Sum items, bytes and expiries by prefix, and show the largest items.", 0},
            {"delimiter", "TEXT", "What ends a prefix in the summary. [:]", 0},
            {"top", "N", "How many prefixes and items the summary shows. [20]", 0},
            {0},
        },
    .run = run,
};
