/* mcringctl top: live rates, from the difference between one status and the next. */
#include "base/clock.h"
#include "base/memory.h"
#include "ctl/amount.h"
#include "ctl/change.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"
#include "ctl/top_by.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { HOT_KEYS_SHOWN = 5, LINES_ABOUT_A_POOL = 5 };

static json_t *measure_server(struct change server, const json_t *bounds)
{
    const json_t *now = json_object_get(server.after, "metrics");
    return json_pack(
        "{ss ss sf so sf sf sf so so so so so}", "name", remote_text(server.after, "name"), "state",
        remote_text(server.after, "state"), "requests", change_rate(server, "requests"), "hit_ratio",
        console_real(change_hit_ratio(server)), "failures", change_rate(server, "failed_requests"), "bytes",
        change_rate(server, "sent_bytes") + change_rate(server, "received_bytes"), "queue",
        remote_metric(server.after, "queue_depth"), "p50", console_real(change_quantile(server, bounds, 0.5)),
        "p99", console_real(change_quantile(server, bounds, 0.99)), "memory_ratio",
        console_real(remote_figure(now, "memory_bytes") / remote_figure(now, "memory_limit_bytes")), "items",
        console_real(remote_figure(now, "items")), "evictions",
        console_real(remote_figure(now, "evictions")));
}

static json_t *measure_pool(const struct arguments *arguments, struct change pool, const json_t *bounds)
{
    const char *name = remote_text(pool.after, "name");
    json_t *servers = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(pool.after, "servers")); i++)
        json_array_append_new(servers, measure_server(change_of_member(pool, "servers", i), bounds));
    /* A pool that does not listen gets all its requests through routes. */
    double requests =
        remote_text(pool.after, "listen")[0] ? change_rate(pool, "requests") : change_answer_rate(pool);
    json_t *hot = json_is_true(json_object_get(pool.after, "track_hot_keys"))
                      ? remote_ask(arguments, "GET", "hot-keys", PARAMETERS("pool", name))
                      : json_null();
    return json_pack("{ss so sf so so sf sf sf so so}", "name", name, "hit_ratio",
                     console_real(change_hit_ratio(pool)), "errors", change_rate(pool, "errors"), "p50",
                     console_real(change_quantile(pool, bounds, 0.5)), "p99",
                     console_real(change_quantile(pool, bounds, 0.99)), "requests", requests, "failures",
                     change_rate(pool, "failed_requests"), "clients", remote_metric(pool.after, "clients"),
                     "servers", servers, "hot_keys", hot);
}

static json_t *measure(const struct arguments *arguments, const json_t *before, const json_t *after)
{
    struct change daemon = {before, after, remote_figure(after, "clock") - remote_figure(before, "clock")};
    json_t *pools = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(after, "pools")); i++)
        json_array_append_new(pools, measure_pool(arguments, change_of_member(daemon, "pools", i),
                                                  json_object_get(after, "latency_bounds")));
    return json_pack("{sO sf sf so}", "time", json_object_get(after, "time"), "cpu",
                     change_rate(daemon, "cpu_seconds"), "memory",
                     remote_metric(after, "resident_memory_bytes"), "pools", pools);
}

/* Those that are out come first, and then the busiest, so that a small screen shows what matters. */
static int compare_servers(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int out = (strcmp(remote_text(b, "state"), "up") != 0) - (strcmp(remote_text(a, "state"), "up") != 0);
    double busier = remote_figure(b, "requests") - remote_figure(a, "requests");
    return out           ? out
           : busier != 0 ? (busier > 0) - (busier < 0)
                         : strverscmp(remote_text(a, "name"), remote_text(b, "name"));
}

static void print_servers(const json_t *list, size_t most)
{
    size_t count = json_array_size(list);
    json_t **servers = memory_zeroed(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        servers[i] = json_array_get(list, i);
    qsort(servers, count, sizeof(json_t *), compare_servers);
    struct grid grid = GRID("SERVER", "STATE", ">REQUESTS/S", ">HITS", ">FAILED/S", ">TRAFFIC/S", ">QUEUE",
                            ">P50", ">P99", ">MEMORY", ">EVICTIONS");
    for (size_t i = 0; i < MIN(count, most); i++) {
        grid_add(&grid, "%s", remote_text(servers[i], "name"));
        grid_add(&grid, "%s", remote_text(servers[i], "state"));
        grid_add(&grid, "%s", amount_count(remote_figure(servers[i], "requests")).text);
        grid_add_percent(&grid, remote_figure(servers[i], "hit_ratio"));
        grid_add(&grid, "%s", amount_count(remote_figure(servers[i], "failures")).text);
        grid_add(&grid, "%s", amount_bytes(remote_figure(servers[i], "bytes")).text);
        grid_add(&grid, "%s", amount_count(remote_figure(servers[i], "queue")).text);
        grid_add(&grid, "%s", amount_time(remote_figure(servers[i], "p50")).text);
        grid_add(&grid, "%s", amount_time(remote_figure(servers[i], "p99")).text);
        grid_add_percent(&grid, remote_figure(servers[i], "memory_ratio"));
        grid_add(&grid, "%s", amount_count(remote_figure(servers[i], "evictions")).text);
    }
    grid_print(&grid);
    if (count > most)
        printf("and %zu more\n", count - most);
    free(servers);
}

static void print_hot_keys(const json_t *hot)
{
    const json_t *by_requests = json_object_get(hot, "by_requests"),
                 *by_bytes = json_object_get(hot, "by_bytes");
    struct grid grid = GRID(">REQUESTS/S", "HOT KEY", ">BYTES/S", "HOT KEY");
    for (size_t i = 0; i < MIN(json_array_size(by_requests), (size_t)HOT_KEYS_SHOWN); i++) {
        grid_add(&grid, "%s", amount_count(remote_figure(json_array_get(by_requests, i), "rate")).text);
        grid_add(&grid, "%s", remote_text(json_array_get(by_requests, i), "key"));
        grid_add(&grid, "%s", amount_bytes(remote_figure(json_array_get(by_bytes, i), "rate")).text);
        grid_add(&grid, "%s", remote_text(json_array_get(by_bytes, i), "key"));
    }
    putchar('\n');
    grid_print(&grid);
}

static void print_frame(const json_t *frame)
{
    const json_t *pools = json_object_get(frame, "pools"), *pool;
    struct winsize screen = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0)
        fputs(CLEAR_SCREEN, stdout);
    printf("mcring: %.0f%% of a CPU, %s of memory\n", 100 * remote_figure(frame, "cpu"),
           amount_bytes(remote_figure(frame, "memory")).text);
    size_t i;
    json_array_foreach (pools, i, pool) {
        const json_t *hot = json_object_get(pool, "hot_keys");
        int room = (screen.ws_row - 3) / (int)json_array_size(pools) - LINES_ABOUT_A_POOL -
                   (json_is_object(hot) ? HOT_KEYS_SHOWN + 2 : 0);
        putchar('\n');
        console_line("pool %s: %s requests/s, %s failed/s, %.0f clients", remote_text(pool, "name"),
                     amount_count(remote_figure(pool, "requests")).text,
                     amount_count(remote_figure(pool, "failures")).text, remote_figure(pool, "clients"));
        console_line("clients got: %s hits, %s errors/s, p50 %s, p99 %s",
                     amount_percent(remote_figure(pool, "hit_ratio")).text,
                     amount_count(remote_figure(pool, "errors")).text,
                     amount_time(remote_figure(pool, "p50")).text,
                     amount_time(remote_figure(pool, "p99")).text);
        print_servers(json_object_get(pool, "servers"), screen.ws_row ? (size_t)MAX(room, 1) : SIZE_MAX);
        if (json_is_object(hot))
            print_hot_keys(hot);
    }
}

static int run(const struct arguments *arguments)
{
    uint32_t interval = arguments_number(arguments, "interval", 10, 3600000, 1000);
    uint32_t count = arguments_number(arguments, "count", 1, UINT32_MAX, 0);
    if (arguments_text(arguments, "by"))
        return top_by(arguments, interval, count);
    if (arguments_text(arguments, "prefix") || arguments_text(arguments, "delimiter") ||
        arguments_text(arguments, "depth") || arguments_text(arguments, "sort"))
        arguments_refuse(arguments, "--prefix, --delimiter, --depth and --sort go with --by");
    json_t *before = remote_status(arguments);
    for (uint32_t shown = 0; (count == 0 || shown < count) && fflush(stdout) == 0; shown++) {
        usleep((useconds_t)(interval * MILLISECOND));
        json_t *after = remote_status(arguments), *frame = measure(arguments, before, after);
        if (arguments_text(arguments, "json"))
            json_dumpf(frame, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
        else
            print_frame(frame);
        putchar('\n');
        json_decref(frame);
        json_decref(before);
        before = after;
    }
    json_decref(before);
    return EXIT_SUCCESS;
}

const struct subcommand top_command = {
    .name = "top",
    .summary = "Watch rates and latency by server, prefix, client or user, until Ctrl-C.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Show only this pool.", 0},
            {"by", "WHAT", "Show the traffic of each prefix, client or user instead.", 0},
            {"prefix", "TEXT", "With --by, count only the keys that start with this.", 0},
            {"delimiter", "TEXT", "What ends a prefix. [:]", 0},
            {"depth", "N", "How many delimiters a prefix takes in, after --prefix. [1]", 0},
            {"sort", "FIGURE", "By requests, misses, errors, writes, bytes or p99. [requests]", 0},
            {"interval", "MS", "Milliseconds between updates. [1000]", 0},
            {"count", "N", "Stop after this many updates.", 'n'},
            {0},
        },
    .run = run,
};
