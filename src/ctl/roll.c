/* mcringctl roll: drains each server in turn, has a command restart it, and refills it.
 *
 * Wherever it is cut short, the keys are safe: a server is restarted only while it is drained, and returns
 * only once it is whole. The daemon remembers which server it had got to. */
#include "base/buffer.h"
#include "base/memory.h"
#include "ctl/amount.h"
#include "ctl/console.h"
#include "ctl/progress.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

/* After this long, the same command is more likely a new upgrade than the rest of the last. */
enum { RESUMES_WITHIN_SECONDS = 86400 };

struct roll {
    const struct arguments *arguments;
    struct progress progress;
    json_int_t id; /* stands for the command and its servers */
    json_t *report;
    const char *name, *address; /* of the server whose turn it is */
    bool is_out;                /* that server, by this roll's order */
};

static bool has_flag(const struct roll *roll, const char *flag)
{
    return arguments_text(roll->arguments, flag);
}

static _Noreturn void stop(struct roll *roll, const char *format, ...) PRINTF_LIKE(2, 3);
static _Noreturn void stop(struct roll *roll, const char *format, ...)
{
    char why[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(why, sizeof why, format, values);
    va_end(values);
    progress_hide(&roll->progress);
    console_warn("%s: %s", roll->name, why);
    if (has_flag(roll, "json"))
        console_json(json_pack("{s:b,s:O}", "complete", false, "servers", roll->report));
    if (roll->is_out)
        console_fail("the roll has stopped with %s drained: run it again to go on, or restore that server",
                     roll->name);
    console_fail("the roll has stopped at %s: run it again to go on", roll->name);
}

/* ---- The command */

static char *expand(const char *word, const json_t *server)
{
    char port[16];
    snprintf(port, sizeof port, "%d", (int)progress_number(server, "port"));
    const char *const fields[][2] = {
        {"{host}", remote_text(server, "host")}, {"{port}", port}, {"{name}", remote_text(server, "name")}};
    struct buffer out = {0};
    while (*word) {
        size_t i = 0;
        while (i < COUNT_OF(fields) && !slice_starts_with(slice_of(word), slice_of(fields[i][0])))
            i++;
        buffer_append(&out, i < COUNT_OF(fields) ? slice_of(fields[i][1]) : (struct slice){word, 1});
        word += i < COUNT_OF(fields) ? strlen(fields[i][0]) : 1;
    }
    buffer_append(&out, (struct slice){"", 1});
    char *expanded = memory_copy_string(buffer_bytes(&out).data);
    buffer_free(&out);
    return expanded;
}

static char **command_for(const struct roll *roll, const json_t *server)
{
    char **words = memory_zeroed(roll->arguments->operand_count + 1, sizeof(char *));
    for (size_t i = 0; i < roll->arguments->operand_count; i++)
        words[i] = expand(roll->arguments->operands[i], server);
    return words;
}

static void free_command(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}

/* Standard output is for the roll's own results. */
static void run_command(struct roll *roll, const json_t *server)
{
    char **words = command_for(roll, server);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int status = 0, error = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0 || waitpid(child, &status, 0) < 0)
        stop(roll, "cannot run %s: %s", words[0], strerror(error ? error : errno));
    if (WIFSIGNALED(status))
        stop(roll, "%s was ended by signal %d", words[0], WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        stop(roll, "%s failed with exit status %d", words[0], WEXITSTATUS(status));
    free_command(words);
}

/* ---- What must hold */

/* The server whose turn it is, as the first pool that has it sees it. */
static json_t *present(struct roll *roll)
{
    json_t *pool, *server;
    size_t i;
    json_array_foreach (progress_pools(&roll->progress), i, pool)
        if ((server = progress_server(pool, roll->address)))
            return server;
    stop(roll, "it has left the config");
}

static json_int_t stat_of(const json_t *server, const char *name)
{
    return progress_number(json_object_get(server, "stats"), name);
}

static void check_pool(struct roll *roll, const json_t *pool, const json_t *own, bool needs_room)
{
    const char *name = remote_text(pool, "name");
    const json_t *server;
    size_t i, count = 0;
    json_int_t room = 0;
    if (json_is_string(json_object_get(pool, "obstacle")))
        stop(roll, "pool %s cannot hand keys over: %s", name, remote_text(pool, "obstacle"));
    json_array_foreach (json_object_get(pool, "servers"), i, server) {
        if (server == own ? json_object_get(own, "roll") != NULL : progress_is(server, "drained"))
            continue;
        if (!progress_is(server, "in_service"))
            stop(roll, "pool %s: server %s is out of service: %s", name, remote_text(server, "name"),
                 remote_text(server, "reason"));
        if (!json_object_get(server, "stats"))
            stop(roll, "pool %s: server %s does not answer `stats`", name, remote_text(server, "name"));
        if (server == own)
            continue;
        count++;
        /* One that has evicted has given all its pages to slab classes, so what looks free may be of no use.
         */
        if (stat_of(server, "evictions") == 0)
            room += MAX(stat_of(server, "limit_maxbytes") - stat_of(server, "bytes"), 0);
    }
    if (count == 0)
        stop(roll, "pool %s has no other server to take its keys", name);
    if (needs_room && progress_is(own, "in_service") && stat_of(own, "bytes") > room)
        stop(roll, "it holds %s, and the rest of pool %s has room for %s (--allow-evictions goes on)",
             amount_bytes((double)stat_of(own, "bytes")).text, name, amount_bytes((double)room).text);
}

/* Stops unless its pools can do without the server. */
static void check_pools(struct roll *roll, bool needs_room)
{
    const json_t *pool, *own;
    size_t i;
    json_array_foreach (progress_pools(&roll->progress), i, pool)
        if ((own = progress_server(pool, roll->address)))
            check_pool(roll, pool, own, needs_room);
}

static const json_t *changing_pool(const struct roll *roll)
{
    const json_t *pool;
    size_t i;
    json_array_foreach (progress_pools(&roll->progress), i, pool)
        if (progress_server(pool, roll->address) &&
            (progress_is(pool, "changing") || !progress_is(pool, "has_layout")))
            return pool;
    return NULL;
}

static void await_calm(struct roll *roll)
{
    progress_restart(&roll->progress);
    for (const json_t *pool; progress_survey(&roll->progress), (pool = changing_pool(roll));)
        if (!progress_pause(&roll->progress, pool, roll->name, "waiting for another change"))
            stop(roll, "another change to pool %s has not ended within --timeout", remote_text(pool, "name"));
    progress_hide(&roll->progress);
}

/* In a container the pid is always the same, and a memcached that keeps its memory in a file also keeps the
 * time at which it started. */
static bool is_same_process(const json_t *earlier, const json_t *later)
{
    return json_object_get(earlier, "stats") && stat_of(earlier, "pid") == stat_of(later, "pid") &&
           stat_of(earlier, "started") == stat_of(later, "started") &&
           stat_of(earlier, "bytes_read") <= stat_of(later, "bytes_read");
}

static bool has_restarted(const json_t *earlier, const json_t *later)
{
    return !is_same_process(earlier, later);
}

static bool has_evicted(const json_t *earlier, const json_t *later)
{
    return stat_of(later, "evictions") > stat_of(earlier, "evictions");
}

/* The name of another server of its pools that has changed so since `earlier`, a list of the pools. Or NULL.
 */
static const char *find_other(const struct roll *roll, const json_t *earlier,
                              bool (*has_changed)(const json_t *earlier, const json_t *later))
{
    const json_t *pool, *server, *later;
    size_t i, n;
    json_array_foreach (earlier, i, pool) {
        const json_t *later_pool = progress_pool(&roll->progress, remote_text(pool, "name"));
        json_array_foreach (json_object_get(pool, "servers"), n, server) {
            const char *address = remote_text(server, "address");
            if (progress_server(pool, roll->address) && strcmp(address, roll->address) != 0 &&
                progress_is(server, "in_service") && (later = progress_server(later_pool, address)) &&
                !progress_is(later, "drained") && has_changed(server, later))
                return remote_text(server, "name");
        }
    }
    return NULL;
}

/* ---- One server's turn */

/* Gives the order in every pool that has the server. Returns the keys copied, or -1 if that is not known. */
static json_int_t move_keys(struct roll *roll, bool drains)
{
    char id[24];
    snprintf(id, sizeof id, "%" JSON_INTEGER_FORMAT, roll->id);
    json_t *outcome = remote_ask(roll->arguments, "POST", drains ? "drain" : "restore",
                                 PARAMETERS("server", roll->address, "roll", id));
    const json_t *ordered;
    json_int_t keys = 0;
    size_t i;
    roll->is_out = false;
    json_array_foreach (json_object_get(outcome, "servers"), i, ordered) {
        const char *pool = remote_text(ordered, "pool");
        char *why =
            (drains ? progress_await_drain : progress_await_return)(&roll->progress, pool, roll->address);
        const json_t *server = progress_server(progress_pool(&roll->progress, pool), roll->address);
        roll->is_out = progress_is(server, "drained");
        if (why)
            stop(roll, "pool %s: it was not %s: %s", pool, drains ? "drained" : "refilled", why);
        if (!progress_is(server, "filled"))
            stop(roll, "pool %s: it %s without its keys being copied", pool,
                 drains ? "went out" : "returned");
        if (keys < 0 || !json_object_get(server, "copied"))
            keys = -1;
        else if (!progress_is(ordered, "repeats"))
            keys += progress_number(server, "copied");
    }
    json_decref(outcome);
    return keys;
}

/* A command may return before the old process has gone, so an answer alone proves nothing. */
static void await_restart(struct roll *roll, const json_t *before)
{
    for (progress_restart(&roll->progress);;) {
        progress_survey(&roll->progress);
        const json_t *server = present(roll);
        bool answers = json_object_get(server, "stats") && !progress_is(server, "down");
        if (answers && (has_flag(roll, "no-restart") || !is_same_process(before, server)))
            break;
        if (!progress_pause(&roll->progress, NULL, roll->name,
                            answers ? "waiting for the old process to end" : "waiting for it to answer"))
            stop(roll, answers ? "the same process still runs after --timeout (is --no-restart meant?)"
                               : "it has not come back within --timeout");
    }
    progress_hide(&roll->progress);
}

static void tell(struct roll *roll, const char *outcome, json_t *more, const char *line)
{
    json_t *entry =
        json_pack("{s:s,s:s,s:s}", "name", roll->name, "address", roll->address, "outcome", outcome);
    json_object_update(entry, more);
    json_decref(more);
    json_array_append_new(roll->report, entry);
    if (!has_flag(roll, "json"))
        console_line("%s: %s", roll->name, line);
    fflush(stdout);
}

static void take_turn(struct roll *roll)
{
    bool spares_items = !has_flag(roll, "allow-evictions");
    await_calm(roll);
    check_pools(roll, spares_items);
    json_t *pools = json_incref(progress_pools(&roll->progress));
    json_int_t keys = move_keys(roll, true);

    await_calm(roll);
    check_pools(roll, false);
    if (spares_items && find_other(roll, pools, has_evicted))
        stop(roll, "the other servers evicted items during the hand-over (--allow-evictions goes on)");
    json_t *before = json_incref(present(roll));
    if (!progress_is(before, "drained"))
        stop(roll, "it was restored meanwhile");
    run_command(roll, before);
    await_restart(roll, before);

    json_t *after = json_incref(present(roll));
    bool have_evicted = spares_items && find_other(roll, pools, has_evicted);
    move_keys(roll, false);
    progress_survey(&roll->progress);
    const char *restarted = find_other(roll, pools, has_restarted);
    if (restarted)
        stop(roll, "server %s has stopped or restarted meanwhile, so keys may be lost", restarted);
    if (have_evicted)
        stop(roll, "the other servers evicted items while they had its keys (--allow-evictions goes on)");
    if (!is_same_process(after, present(roll)))
        stop(roll, "it has stopped or restarted once more, so it may have lost keys");

    char *line =
        memory_format("%s%s%s handed over, %s, refilled", keys < 0 ? "" : amount_count((double)keys).text,
                      keys < 0 ? "" : " ", keys == 1 ? "key" : "keys",
                      is_same_process(before, after) ? "command run" : "restarted");
    tell(roll, "rolled", json_pack("{s:o}", "keys", keys < 0 ? json_null() : json_integer(keys)), line);
    free(line);
    json_decref(before);
    json_decref(after);
    json_decref(pools);
}

static void rehearse_turn(struct roll *roll, const json_t *server)
{
    check_pools(roll, !has_flag(roll, "allow-evictions"));
    char **words = command_for(roll, server);
    json_t *command = json_array();
    struct buffer line = {0};
    buffer_append(&line, SLICE("would hand its keys over, run"));
    for (char **word = words; *word; word++) {
        buffer_format(&line, !**word || strchr(*word, ' ') ? " \"%s\"" : " %s", *word);
        json_array_append_new(command, console_string(slice_of(*word)));
    }
    buffer_append(&line, SLICE(", and refill it\0"));
    tell(roll, "planned", json_pack("{s:o}", "command", command), buffer_bytes(&line).data);
    buffer_free(&line);
    free_command(words);
}

/* ---- The fleet */

static json_int_t id_of(const struct arguments *arguments)
{
    const char *pool = arguments_text(arguments, "pool");
    uint64_t hash = pool ? XXH3_64bits(pool, strlen(pool)) : 0;
    for (size_t i = 0; i < arguments->operand_count; i++)
        hash = XXH3_64bits_withSeed(arguments->operands[i], strlen(arguments->operands[i]), hash);
    return (json_int_t)(hash >> 32) + 1;
}

/* Each server once, in the order of the config. */
static json_t *list_servers(const struct roll *roll)
{
    json_t *chosen = json_copy(roll->progress.document), *list = json_array(), *seen = json_object();
    json_t *pool, *server;
    size_t i, n;
    remote_keep_pool(chosen, arguments_text(roll->arguments, "pool"));
    json_array_foreach (json_object_get(chosen, "pools"), i, pool) {
        json_array_foreach (json_object_get(pool, "servers"), n, server) {
            if (!json_object_get(seen, remote_text(server, "address")))
                json_array_append(list, server);
            json_object_set(seen, remote_text(server, "address"), server);
        }
    }
    json_decref(seen);
    json_decref(chosen);
    return list;
}

/* To restore such a server would undo what somebody meant. */
static bool is_drained_by_operator(const struct roll *roll)
{
    const json_t *pool;
    size_t i;
    json_array_foreach (progress_pools(&roll->progress), i, pool) {
        const json_t *server = progress_server(pool, roll->address);
        if (progress_is(server, "marked") ||
            (progress_is(server, "drained") && !json_object_get(server, "roll")))
            return true;
    }
    return false;
}

static int roll_servers(const struct arguments *arguments)
{
    struct roll roll = {arguments, progress_begin(arguments), id_of(arguments), json_array(), NULL, NULL,
                        false};
    progress_survey(&roll.progress);
    json_t *servers = list_servers(&roll), *server;
    size_t i, first = 0, count = json_array_size(servers);
    bool resumes = false;
    if (count == 0)
        console_fail("there are no servers to roll");
    json_array_foreach (servers, i, server) {
        if (!json_object_get(server, "roll"))
            continue;
        first = i;
        resumes = progress_number(server, "roll") == roll.id &&
                  progress_number(server, "roll_seconds") < RESUMES_WITHIN_SECONDS;
    }
    const char *last = NULL;
    /* A server that an earlier roll has left drained comes before any other is taken out. */
    for (i = 0; i < count; i++) {
        server = json_array_get(servers, resumes || i > first ? i : i == 0 ? first : i - 1);
        roll.name = remote_text(server, "name");
        roll.address = remote_text(server, "address");
        if (is_drained_by_operator(&roll)) {
            tell(&roll, "skipped", NULL, "skipped, since the operator has drained it");
        } else if (resumes && i < first) {
            tell(&roll, "done_before", NULL, "done before this roll was interrupted");
        } else if (has_flag(&roll, "dry-run")) {
            rehearse_turn(&roll, server);
        } else {
            take_turn(&roll);
            last = roll.address;
        }
    }
    if (last) /* an ordinary order makes the daemon forget the roll */
        json_decref(remote_ask(arguments, "POST", "restore", PARAMETERS("server", last)));
    if (has_flag(&roll, "json"))
        console_json(json_pack("{s:b,s:O}", "complete", true, "servers", roll.report));
    json_decref(roll.report);
    json_decref(servers);
    progress_end(&roll.progress);
    return EXIT_SUCCESS;
}

const struct subcommand roll_command = {
    .name = "roll",
    .summary = "Restart each server in turn with a command, and keep its keys.",
    .usage = "[FLAG...] -- COMMAND [ARGUMENT...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Only this pool's servers, rather than all.", 0},
            {"dry-run", NULL, "Print each command, with {host}, {port} and {name} replaced.", 0},
            {"no-restart", NULL, "The command may leave memcached running.", 0},
            {"allow-evictions", NULL, "Go on even if the other servers lack room for the keys.", 0},
            PROGRESS_TIMEOUT_FLAG,
            {0},
        },
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = roll_servers,
};
