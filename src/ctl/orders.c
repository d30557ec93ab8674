/* mcringctl reload, drain, restore and trust: the commands that change the running daemon. */
#include "ctl/console.h"
#include "ctl/progress.h"

#include <stdlib.h>

static bool is_busy(const json_t *pool)
{
    const json_t *server;
    size_t i;
    json_array_foreach (json_object_get(pool, "servers"), i, server)
        if (progress_is(server, "has_order"))
            return true;
    return progress_is(pool, "changing") || !progress_is(pool, "has_layout");
}

static const json_t *busy_pool(const struct progress *progress)
{
    const json_t *pool;
    size_t i;
    json_array_foreach (progress_pools(progress), i, pool)
        if (is_busy(pool))
            return pool;
    return NULL;
}

/* Returns whether all went well, and says why if not. `former` is the pool before the reload, or NULL. */
static bool judge_pool(const json_t *pool, const json_t *former)
{
    const char *name = remote_text(pool, "name"), *trouble = remote_text(pool, "trouble");
    bool is_well = progress_number(pool, "cold_joins") <= progress_number(former, "cold_joins");
    if (!is_well)
        console_warn("pool %s: the warm-up has ended early, so some keys are cold: %s", name, trouble);
    const json_t *server;
    size_t i;
    json_array_foreach (json_object_get(pool, "servers"), i, server) {
        if (progress_is(server, "marked") && !progress_is(server, "drained")) {
            console_warn("pool %s: server %s was not drained: %s", name, remote_text(server, "name"),
                         trouble);
            is_well = false;
        }
    }
    return is_well;
}

static bool await_reload(struct progress *progress)
{
    json_t *before = json_incref(progress_pools(progress));
    const json_t *pool;
    size_t i;
    progress_restart(progress);
    do
        progress_refresh(progress);
    while ((pool = busy_pool(progress)) &&
           progress_pause(progress, pool, remote_text(pool, "name"), "changing"));
    progress_hide(progress);
    bool is_complete = !pool;
    if (pool)
        console_warn("pool %s: --timeout has passed, and %s", remote_text(pool, "name"),
                     progress_is(pool, "has_layout") ? "a change is still under way"
                                                     : "its new servers are not in force yet");
    json_array_foreach (progress_pools(progress), i, pool)
        if (!is_busy(pool))
            is_complete &= judge_pool(pool, remote_find(before, remote_text(pool, "name"), i));
    json_decref(before);
    return is_complete;
}

static int reload(const struct arguments *arguments)
{
    bool as_json = arguments_text(arguments, "json"), waits = arguments_text(arguments, "wait");
    struct progress progress = progress_begin(arguments);
    if (waits)
        progress_refresh(&progress);
    json_t *outcome = remote_ask(arguments, "POST", "reload", NULL), *message;
    bool reloaded = json_is_true(json_object_get(outcome, "reloaded"));
    size_t i;
    json_array_foreach (json_object_get(outcome, "messages"), i, message)
        console_warn("%s", json_string_value(message));
    if (!reloaded)
        console_warn("the reload failed, and the running config stays");
    bool succeeded = reloaded && (!waits || await_reload(&progress));
    if (waits)
        json_object_set_new(outcome, "complete", json_boolean(succeeded));
    if (as_json)
        console_json(json_incref(outcome));
    else if (succeeded)
        puts("reloaded");
    else if (reloaded)
        console_warn("the new config has been loaded all the same");
    json_decref(outcome);
    progress_end(&progress);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Each returns what has become of one pool's server, or else sets `why` it has failed. */
typedef const char *order_follower(struct progress *progress, json_t *ordered, char **why);

static const char *follow_drain(struct progress *progress, json_t *ordered, char **why)
{
    if (!progress_is(ordered, "handing_over"))
        return progress_is(ordered, "changed") ? "is drained" : "was already drained";
    if (arguments_text(progress->arguments, "no-wait"))
        return "is handing its keys over";
    json_object_set_new(ordered, "handing_over", json_false());
    *why = progress_await_drain(progress, remote_text(ordered, "pool"), remote_text(ordered, "name"));
    return *why ? "was not drained" : "is drained";
}

static const char *follow_restore(struct progress *progress, json_t *ordered, char **why)
{
    const char *pool = remote_text(ordered, "pool"), *name = remote_text(ordered, "name");
    bool changed = progress_is(ordered, "changed");
    if (!arguments_text(progress->arguments, "wait"))
        return changed ? "is restored, and will return after good probes" : "was not drained";
    progress_refresh(progress);
    if (!changed && progress_is(progress_server(progress_pool(progress, pool), name), "in_service"))
        return "was not drained";
    *why = progress_await_return(progress, pool, name);
    return *why ? "was not restored in full" : "is back in service";
}

static int order(const struct arguments *arguments, order_follower *follow)
{
    bool as_json = arguments_text(arguments, "json");
    struct progress progress = progress_begin(arguments);
    json_t *outcome =
        remote_ask(arguments, "POST", arguments->command->name,
                   PARAMETERS("server", arguments->operands[0], "pool", arguments_text(arguments, "pool"),
                              "force", arguments_text(arguments, "force") ? "true" : NULL, "cold",
                              arguments_text(arguments, "cold") ? "true" : NULL));
    int status = EXIT_SUCCESS;
    json_t *server;
    size_t i;
    json_array_foreach (json_object_get(outcome, "servers"), i, server) {
        const char *pool = remote_text(server, "pool"), *name = remote_text(server, "name");
        char *why = NULL;
        const char *words = follow(&progress, server, &why);
        if (why) {
            console_warn("pool %s: server %s %s: %s", pool, name, words, why);
            json_object_set_new(server, "failure", json_string(why));
            status = EXIT_FAILURE;
        } else if (!as_json) {
            console_line("pool %s: server %s %s", pool, name, words);
        }
        free(why);
    }
    if (as_json)
        console_json(json_incref(outcome));
    json_decref(outcome);
    progress_end(&progress);
    return status;
}

static int drain(const struct arguments *arguments)
{
    return order(arguments, follow_drain);
}

static int restore(const struct arguments *arguments)
{
    return order(arguments, follow_restore);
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
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"wait", NULL, "Also for the warm-ups, drains and restores that it begins.", 0},
            PROGRESS_TIMEOUT_FLAG,
            {0},
        },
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
            {"cold", NULL, "At once, without handing its keys over.", 0},
            {"no-wait", NULL, "Return before its keys have been handed over.", 0},
            PROGRESS_TIMEOUT_FLAG,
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
            {"wait", NULL, "Return once it has been refilled and is in service.", 0},
            PROGRESS_TIMEOUT_FLAG,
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
