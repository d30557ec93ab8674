/* mcringctl tail: a line for each request that matches, as it is answered. */
#include "config/setting.h"
#include "ctl/console.h"
#include "ctl/remote.h"
#include "frontend/served.h"

#include <float.h>
#include <math.h>
#include <unistd.h>

#define POLL_INTERVAL (100 * MILLISECOND)

/* The least amount that is more than the flag's, which is in units of `scale`. NULL if it is not given. */
static char *least_above(const struct arguments *arguments, struct setting setting, uint64_t scale)
{
    const char *given = arguments_text(arguments, setting.name);
    struct setting_text problem;
    uint64_t amount = 0;
    if (given && !setting_parse(&setting, given, &amount, &problem))
        arguments_refuse(arguments, "--%s: %s", setting.name, problem.text);
    return given ? memory_format("%ju", (uintmax_t)amount * scale + 1) : NULL;
}

static json_t *start(const struct arguments *arguments)
{
    char *latency = least_above(
        arguments, (struct setting){"slower-than", 0, sizeof(uint64_t), AS_MILLISECONDS(0), NULL, NULL},
        MILLISECOND);
    char *size = least_above(
        arguments, (struct setting){"larger-than", 0, sizeof(uint64_t), AS_SIZE(0, GIB), NULL, NULL}, 1);
    json_t *page = remote_ask(
        arguments, "POST", "watch",
        PARAMETERS("pool", arguments_text(arguments, "pool"), "prefix", arguments_text(arguments, "prefix"),
                   "client", arguments_text(arguments, "client"), "user", arguments_text(arguments, "user"),
                   "least_microseconds", latency, "least_bytes", size, "errors",
                   arguments_text(arguments, "errors") ? "1" : NULL));
    free(latency);
    free(size);
    return page;
}

static const char *text_or_dash(const json_t *line, const char *key)
{
    return remote_text(line, key)[0] ? remote_text(line, key) : "-";
}

static void print_line(const json_t *line)
{
    long long milliseconds = llround(remote_figure(line, "time") * 1000);
    time_t seconds = (time_t)(milliseconds / 1000);
    char clock[sizeof "00:00:00"];
    strftime(clock, sizeof clock, "%T", gmtime_r(&seconds, &(struct tm){0}));
    const char *error = remote_text(line, "error");
    console_line("%s.%03lldZ " SERVED_LINE_FORMAT "%s%s", clock, milliseconds % 1000,
                 remote_text(line, "client"), text_or_dash(line, "user"), remote_text(line, "command"),
                 text_or_dash(line, "server"), remote_text(line, "outcome"),
                 (uintmax_t)remote_figure(line, "size"), remote_figure(line, "latency") * 1000,
                 text_or_dash(line, "key"), error[0] ? "  " : "", error);
}

/* `lost` is NULL if nobody knows how many. */
static void tell_of_loss(const struct arguments *arguments, const json_t *lost)
{
    if (arguments_text(arguments, "json"))
        lost ? printf("{\"lost\":%lld}\n", json_integer_value(lost)) : puts("{\"lost\":null}");
    fflush(stdout);
    if (lost)
        console_warn("lost %lld lines that came faster than they were read", json_integer_value(lost));
    else
        console_warn("lost some lines: nothing was read for too long, or the daemon restarted");
}

/* Returns how many lines it printed. */
static size_t print_page(const struct arguments *arguments, const json_t *page, size_t most)
{
    const json_t *lines = json_object_get(page, "lines"), *lost = json_object_get(page, "lost");
    size_t count = MIN(json_array_size(lines), most);
    for (size_t i = 0; i < count; i++) {
        if (arguments_text(arguments, "json")) {
            json_dumpf(json_array_get(lines, i), stdout, JSON_COMPACT | JSON_REAL_PRECISION(DBL_DIG));
            putchar('\n');
        } else {
            print_line(json_array_get(lines, i));
        }
    }
    if (count < most && (!lost || json_integer_value(lost) > 0))
        tell_of_loss(arguments, lost);
    return count;
}

static int run(const struct arguments *arguments)
{
    size_t left = arguments_number(arguments, "count", 1, UINT32_MAX, 0);
    left = left > 0 ? left : SIZE_MAX;
    json_t *page = start(arguments);
    while ((left -= print_page(arguments, page, left)) > 0 && fflush(stdout) == 0) {
        const char *id = remote_text(page, "watch");
        if (id[0])
            usleep(POLL_INTERVAL);
        json_t *next =
            id[0] ? remote_ask(arguments, "POST", "watch", PARAMETERS("watch", id)) : start(arguments);
        json_decref(page);
        page = next;
    }
    fflush(stdout);
    if (remote_text(page, "watch")[0])
        json_decref(remote_ask(arguments, "POST", "watch",
                               PARAMETERS("watch", remote_text(page, "watch"), "end", "1")));
    json_decref(page);
    return left == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand tail_command = {
    .name = "tail",
    .summary = "Print the requests that match as they are answered, until Ctrl-C.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Only requests that came or went to this pool.", 0},
            {"prefix", "TEXT", "Only keys that start with this.", 0},
            {"client", "ADDRESS", "Only this client's, with or without its port.", 0},
            {"user", "NAME", "Only this account's.", 0},
            {"slower-than", "TIME", "Only those that took longer, such as 20ms.", 0},
            {"larger-than", "SIZE", "Only those with a larger value, such as 256k.", 0},
            {"errors", NULL, "Only those that failed or were refused.", 0},
            {"count", "N", "Stop after this many lines.", 'n'},
            {0},
        },
    .run = run,
};
