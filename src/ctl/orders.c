/* mcringctl reload, drain, restore and trust: the commands that change the running daemon. */
#include "ctl/amount.h"
#include "ctl/console.h"
#include "ctl/remote.h"

#include <stdlib.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 200000 };

static int reload(const struct arguments *arguments)
{
    bool as_json = arguments_text(arguments, "json");
    json_t *outcome = remote_ask(arguments, "POST", "reload", NULL), *message;
    bool reloaded = json_is_true(json_object_get(outcome, "reloaded"));
    size_t i;
    json_array_foreach (json_object_get(outcome, "messages"), i, message)
        console_warn("%s", json_string_value(message));
    if (!reloaded)
        console_warn("the reload failed, and the running config stays");
    if (as_json)
        console_json(json_incref(outcome));
    else if (reloaded)
        puts("reloaded");
    json_decref(outcome);
    return reloaded ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* So that a script may stop the server next. Returns whether it has been drained in the end. */
static bool await_hand_over(const struct arguments *arguments, const json_t *ordered)
{
    for (;; usleep(POLL_MICROSECONDS)) {
        json_t *status = remote_status(arguments);
        const json_t *pool = remote_find(json_object_get(status, "pools"), remote_text(ordered, "pool"), 0);
        bool warming = pool && remote_metric(pool, "warming");
        const json_t *server = remote_find(json_object_get(pool, "servers"), remote_text(ordered, "name"), 0);
        bool drained = !server || remote_metric(server, "drained");
        if (isatty(STDERR_FILENO))
            fprintf(stderr, warming ? "\rhanding over %s" : "\r\033[K%.0s",
                    amount_progress(warming ? remote_metric(pool, "warm_up_progress_ratio") : 1).text);
        json_decref(status);
        if (!warming)
            return drained;
    }
}

static int order(const struct arguments *arguments, const char *if_changed, const char *if_not)
{
    bool as_json = arguments_text(arguments, "json");
    json_t *outcome =
        remote_ask(arguments, "POST", arguments->command->name,
                   PARAMETERS("server", arguments->operands[0], "pool", arguments_text(arguments, "pool"),
                              "force", arguments_text(arguments, "force") ? "true" : NULL));
    int status = EXIT_SUCCESS;
    json_t *server;
    size_t i;
    json_array_foreach (json_object_get(outcome, "servers"), i, server) {
        const char *words = json_is_true(json_object_get(server, "changed")) ? if_changed : if_not;
        bool handing_over = json_is_true(json_object_get(server, "handing_over"));
        if (handing_over && arguments_text(arguments, "no-wait")) {
            words = "is handing its keys over";
        } else if (handing_over) {
            json_object_set_new(server, "handing_over", json_false());
            status = await_hand_over(arguments, server) ? status : EXIT_FAILURE;
            words = status == EXIT_SUCCESS ? if_changed : "was restored meanwhile";
        }
        if (!as_json)
            console_line("pool %s: server %s %s", remote_text(server, "pool"), remote_text(server, "name"),
                         words);
    }
    if (as_json)
        console_json(json_incref(outcome));
    json_decref(outcome);
    return status;
}

static int drain(const struct arguments *arguments)
{
    return order(arguments, "is drained", "was already drained");
}

static int restore(const struct arguments *arguments)
{
    return order(arguments, "is restored, and will return after good probes", "was not drained");
}

static int trust(const struct arguments *arguments)
{
    bool as_json = arguments_text(arguments, "json");
    json_t *outcome =
        remote_ask(arguments, "POST", "trust", PARAMETERS("pool", arguments_text(arguments, "pool")));
    const json_t *pool;
    size_t i;
    if (as_json)
        console_json(json_incref(outcome));
    else
        json_array_foreach (json_object_get(outcome, "pools"), i, pool)
            console_line("pool %s: its marks are dropped", json_string_value(pool));
    console_warn("items that were hidden can be read again, even if they are older than a write or a delete");
    json_decref(outcome);
    return EXIT_SUCCESS;
}

const struct subcommand reload_command = {
    .name = "reload",
    .summary = "Have the daemon read its config again, and wait for the outcome.",
    .usage = "[FLAG...]",
    .flags = (const struct subcommand_flag[]){REMOTE_FLAG, {0}},
    .run = reload,
};

const struct subcommand drain_command = {
    .name = "drain",
    .summary = "Take a server, by name or address, out of service until it is restored.",
    .usage = "[FLAG...] SERVER",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Only in this pool, rather than in all that have it.", 0},
            {"force", NULL, "Even if no other server of the pool is up.", 0},
            {"no-wait", NULL, "With warm_up, return before its keys have been handed over.", 0},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = drain,
};

const struct subcommand restore_command = {
    .name = "restore",
    .summary = "Let a drained server return to service.",
    .usage = "[FLAG...] SERVER",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Only in this pool, rather than in all that have it.", 0},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
    .run = restore,
};

const struct subcommand trust_command = {
    .name = "trust",
    .summary = "Drop the marks that hide items on the servers. This can expose old values.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Only in this pool, rather than in all.", 0},
            {0},
        },
    .run = trust,
};
