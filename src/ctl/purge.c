/* mcringctl purge: deletes every copy of the keys with a prefix, through the running daemon. */
#include "base/hex.h"
#include "ctl/console.h"
#include "ctl/stored.h"
#include "jobs/pace.h"

#include <stdlib.h>
#include <unistd.h>

/* A batch goes in a URL, and the daemon takes 16 KiB of headers. */
enum { BATCH_MAX = 256, BATCH_BYTES = 12 << 10, RATE_DEFAULT = 20000, FAILURES_SHOWN = 10 };

struct purge {
    const struct arguments *arguments;
    struct stored stored, in_shadow; /* the second has no outcome unless the pool has a shadow */
    uint32_t rate;
    struct pace pace;
    uint64_t keys, copies, unread_copies, bytes; /* that were found */
    uint64_t tried, failed;                      /* copies */

    struct listed_item batch[BATCH_MAX];
    size_t batch_count;
    struct buffer batch_text;
};

static void count(struct purge *purge, struct stored *stored)
{
    for (struct stored_copy copy; stored_next(stored, &copy);) {
        purge->keys += stored == &purge->stored && copy.is_first && copy.is_live;
        purge->copies++;
        purge->unread_copies += !copy.is_live;
        purge->bytes += copy.item.metadata.size;
    }
    stored_rewind(stored);
}

static void describe(const struct purge *purge, const char *verb, void (*say)(const char *format, ...))
{
    say("pool %s: %s %ju keys that start with \"%s\": %ju copies in all, of which %ju are hidden or "
        "misplaced",
        remote_text(purge->stored.outcome, "pool"), verb, (uintmax_t)purge->keys,
        arguments_text(purge->arguments, "prefix"), (uintmax_t)purge->copies,
        (uintmax_t)purge->unread_copies);
}

static void confirm(const struct purge *purge)
{
    char answer[16];
    describe(purge, "found", console_warn);
    fputs("Delete them? [y/N] ", stderr);
    if (!fgets(answer, sizeof answer, stdin) ||
        (strcasecmp(answer, "y\n") != 0 && strcasecmp(answer, "yes\n") != 0))
        console_fail("nothing was deleted");
}

static void send_batch(struct purge *purge, const struct stored *stored)
{
    while (!pace_allows(&purge->pace, clock_now()))
        usleep(MILLISECOND);
    buffer_append(&purge->batch_text, (struct slice){"", 1});
    json_t *outcome = remote_ask(purge->arguments, "POST", "purge",
                                 PARAMETERS("pool", remote_text(stored->outcome, "pool"), "copies",
                                            buffer_bytes(&purge->batch_text).data));
    for (size_t i = 0; i < purge->batch_count; i++) {
        const json_t *failure = json_array_get(json_object_get(outcome, "failures"), i);
        pace_count(&purge->pace, purge->rate, clock_now());
        if (json_is_null(failure) || purge->failed++ >= FAILURES_SHOWN)
            continue;
        char *key = console_escape(listed_key(&purge->batch[i]));
        stored_show_progress("", 1, 1);
        console_warn("%s: %s", key, json_is_string(failure) ? json_string_value(failure) : "no answer");
        free(key);
    }
    json_decref(outcome);
    purge->tried += purge->batch_count;
    purge->batch_count = 0;
    buffer_consume(&purge->batch_text, buffer_length(&purge->batch_text));
    stored_show_progress("deleting", purge->tried, purge->copies);
}

static void delete_all(struct purge *purge, struct stored *stored)
{
    size_t most = MIN(purge->rate / 10 + 1, BATCH_MAX);
    char key[HEX_SIZE(KEY_MAX)];
    for (struct stored_copy copy; stored_next(stored, &copy);) {
        buffer_format(&purge->batch_text, "%s%s.%s", purge->batch_count > 0 ? "-" : "",
                      hex_encode(key, listed_key(&copy.item)), copy.server_id);
        purge->batch[purge->batch_count++] = copy.item;
        if (purge->batch_count == most || buffer_length(&purge->batch_text) >= BATCH_BYTES)
            send_batch(purge, stored);
    }
    if (purge->batch_count > 0)
        send_batch(purge, stored);
    buffer_free(&purge->batch_text);
}

/* Returns whether the listing has found all that there is. */
static bool find_all(struct purge *purge, struct stored *stored, const char *pool)
{
    stored_fetch(stored, purge->arguments, pool, false);
    count(purge, stored);
    bool has_changed = json_is_true(json_object_get(stored->outcome, "ring_changed"));
    if (has_changed)
        console_warn("keys moved between servers while they were listed");
    return stored_warn_of_gaps(stored, false) == 0 && !has_changed;
}

static void report(const struct purge *purge, bool is_dry, bool is_complete, bool is_routed_away)
{
    if (arguments_text(purge->arguments, "json"))
        console_json(json_pack(
            "{ss sb sb sI sI sI sI sI}", "pool", remote_text(purge->stored.outcome, "pool"), "dry_run",
            is_dry, "complete", is_complete && !is_routed_away, "keys", (json_int_t)purge->keys, "copies",
            (json_int_t)purge->copies, "unread_copies", (json_int_t)purge->unread_copies, "bytes",
            (json_int_t)purge->bytes, "failed_copies", (json_int_t)purge->failed));
    else
        describe(purge, is_dry ? "would delete" : is_complete ? "deleted" : "found", console_line);
    if (!is_complete && is_dry)
        console_warn("there may be more keys than these");
    else if (!is_complete)
        console_warn("the purge is not complete, though %ju copies were deleted. Keys may remain or come "
                     "back: run it again once all servers answer",
                     (uintmax_t)(purge->tried - purge->failed));
}

static int run(const struct arguments *arguments)
{
    const char *prefix = arguments_text(arguments, "prefix");
    bool is_dry = arguments_text(arguments, "dry-run"), asks = !is_dry && !arguments_text(arguments, "yes");
    if (!prefix || !prefix[0])
        arguments_refuse(arguments, "say which keys, with a --prefix that is not empty");
    if (asks && !isatty(STDIN_FILENO))
        arguments_refuse(arguments, "there is no terminal to ask on: give --yes or --dry-run");
    struct purge purge = {.arguments = arguments,
                          .rate = arguments_number(arguments, "rate", 1, 1000000000, RATE_DEFAULT)};
    bool is_complete = find_all(&purge, &purge.stored, arguments_text(arguments, "pool"));
    const char *shadow = json_string_value(json_object_get(purge.stored.outcome, "shadow"));
    if (shadow)
        is_complete &= find_all(&purge, &purge.in_shadow, shadow);
    bool is_routed_away = stored_warn_of_routes(&purge.stored) > 0;
    if (asks && purge.copies > 0)
        confirm(&purge);
    if (!is_dry)
        delete_all(&purge, &purge.stored);
    if (!is_dry && shadow)
        delete_all(&purge, &purge.in_shadow);
    is_complete &= purge.failed == 0;
    report(&purge, is_dry, is_complete, is_routed_away);
    stored_free(&purge.stored);
    stored_free(&purge.in_shadow);
    return is_complete && !is_routed_away ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand purge_command = {
    .name = "purge",
    .summary = "Delete every copy of the keys with a prefix.",
    .usage = "--prefix PREFIX [FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            STORED_FLAGS,
            {"prefix", "PREFIX", "Delete the keys that start with this.", 0},
            {"dry-run", NULL, "Count them, and delete nothing.", 0},
            {"yes", NULL, "Do not ask first.", 0},
            {"rate", "N", "The most copies to delete per second. [20000]", 0},
            {0},
        },
    .run = run,
};
