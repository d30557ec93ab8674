/* mcringctl top: live rates, from the difference between one status and the next. */
#include "base/clock.h"
#include "base/memory.h"
#include "ctl/amount.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"

enum { HOT_KEYS_SHOWN = 5, LINES_ABOUT_A_POOL = 4 };

/* One pool, server or daemon at two moments. `before` is NULL for one that is new. */
struct change {
    const json_t *before, *after;
    double seconds;
};

static struct change change_of_member(struct change parent, const char *list, size_t index)
{
    const json_t *after = json_array_get(json_object_get(parent.after, list), index);
    const json_t *before =
        remote_find(json_object_get(parent.before, list), remote_text(after, "name"), index);
    return (struct change){before, after, parent.seconds};
}

static double rate(struct change change, const char *key)
{
    return fmax(remote_metric(change.after, key) - remote_metric(change.before, key), 0) / change.seconds;
}

static double bucket(const json_t *server, size_t index)
{
    const json_t *latency = json_object_get(json_object_get(server, "metrics"), "latency_seconds");
    return json_number_value(json_array_get(json_object_get(latency, "buckets"), index));
}

static double quantile(struct change server, const json_t *bounds, double fraction)
{
    double rank = 0, low = 0;
    for (size_t i = 0; i <= json_array_size(bounds); i++)
        rank += fraction * (bucket(server.after, i) - bucket(server.before, i));
    for (size_t i = 0; rank > 0 && i < json_array_size(bounds); i++) {
        double count = bucket(server.after, i) - bucket(server.before, i);
        double high = json_number_value(json_array_get(bounds, i));
        if (rank <= count)
            return low + (high - low) * rank / count;
        rank -= count;
        low = high;
    }
    return rank > 0 ? low : NAN;
}

static json_t *measure_server(struct change server, const json_t *bounds)
{
    double hits = rate(server, "hits");
    return json_pack(
        "{ss ss sf so sf sf sf so so}", "name", remote_text(server.after, "name"), "state",
        remote_text(server.after, "state"), "requests", rate(server, "requests"), "hit_ratio",
        console_real(hits / (hits + rate(server, "misses"))), "failures", rate(server, "failed_requests"),
        "bytes", rate(server, "sent_bytes") + rate(server, "received_bytes"), "queue",
        remote_metric(server.after, "queue_depth"), "p50", console_real(quantile(server, bounds, 0.5)), "p99",
        console_real(quantile(server, bounds, 0.99)));
}

static json_t *measure_pool(const struct arguments *arguments, struct change pool, const json_t *bounds)
{
    const char *name = remote_text(pool.after, "name");
    json_t *servers = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(pool.after, "servers")); i++)
        json_array_append_new(servers, measure_server(change_of_member(pool, "servers", i), bounds));
    json_t *hot = json_is_true(json_object_get(pool.after, "track_hot_keys"))
                      ? remote_ask(arguments, "GET", "hot-keys", PARAMETERS("pool", name))
                      : json_null();
    return json_pack("{ss sf sf sf so so}", "name", name, "requests", rate(pool, "requests"), "failures",
                     rate(pool, "failed_requests"), "clients", remote_metric(pool.after, "clients"),
                     "servers", servers, "hot_keys", hot);
}

static double figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static json_t *measure(const struct arguments *arguments, const json_t *before, const json_t *after)
{
    struct change daemon = {before, after, figure(after, "clock") - figure(before, "clock")};
    json_t *pools = json_array();
    for (size_t i = 0; i < json_array_size(json_object_get(after, "pools")); i++)
        json_array_append_new(pools, measure_pool(arguments, change_of_member(daemon, "pools", i),
                                                  json_object_get(after, "latency_bounds")));
    return json_pack("{sO sf sf so}", "time", json_object_get(after, "time"), "cpu",
                     rate(daemon, "cpu_seconds"), "memory", remote_metric(after, "resident_memory_bytes"),
                     "pools", pools);
}

/* Those that are out come first, and then the busiest, so that a small screen shows what matters. */
static int compare_servers(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    int out = (strcmp(remote_text(b, "state"), "up") != 0) - (strcmp(remote_text(a, "state"), "up") != 0);
    double busier = figure(b, "requests") - figure(a, "requests");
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
    struct grid grid =
        GRID("SERVER", "STATE", ">REQUESTS/S", ">HITS", ">FAILED/S", ">TRAFFIC/S", ">QUEUE", ">P50", ">P99");
    for (size_t i = 0; i < MIN(count, most); i++) {
        grid_add(&grid, "%s", remote_text(servers[i], "name"));
        grid_add(&grid, "%s", remote_text(servers[i], "state"));
        grid_add(&grid, "%s", amount_count(figure(servers[i], "requests")).text);
        grid_add_percent(&grid, figure(servers[i], "hit_ratio"));
        grid_add(&grid, "%s", amount_count(figure(servers[i], "failures")).text);
        grid_add(&grid, "%s", amount_bytes(figure(servers[i], "bytes")).text);
        grid_add(&grid, "%s", amount_count(figure(servers[i], "queue")).text);
        grid_add(&grid, "%s", amount_time(figure(servers[i], "p50")).text);
        grid_add(&grid, "%s", amount_time(figure(servers[i], "p99")).text);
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
    struct grid grid = GRID(">REQUESTS", "HOT KEY", ">BYTES", "HOT KEY");
    for (size_t i = 0; i < MIN(json_array_size(by_requests), (size_t)HOT_KEYS_SHOWN); i++) {
        grid_add(&grid, "%s", amount_count(figure(json_array_get(by_requests, i), "weight")).text);
        grid_add(&grid, "%s", remote_text(json_array_get(by_requests, i), "key"));
        grid_add(&grid, "%s", amount_bytes(figure(json_array_get(by_bytes, i), "weight")).text);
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
    printf("mcring: %.0f%% of a CPU, %s of memory\n", 100 * figure(frame, "cpu"),
           amount_bytes(figure(frame, "memory")).text);
    size_t i;
    json_array_foreach (pools, i, pool) {
        const json_t *hot = json_object_get(pool, "hot_keys");
        int room = (screen.ws_row - 3) / (int)json_array_size(pools) - LINES_ABOUT_A_POOL -
                   (json_is_object(hot) ? HOT_KEYS_SHOWN + 2 : 0);
        putchar('\n');
        console_line("pool %s: %s requests/s, %s failed/s, %.0f clients", remote_text(pool, "name"),
                     amount_count(figure(pool, "requests")).text, amount_count(figure(pool, "failures")).text,
                     figure(pool, "clients"));
        print_servers(json_object_get(pool, "servers"), screen.ws_row ? (size_t)MAX(room, 1) : SIZE_MAX);
        if (json_is_object(hot))
            print_hot_keys(hot);
    }
}

static int run(const struct arguments *arguments)
{
    uint32_t interval = arguments_number(arguments, "interval", 10, 3600000, 1000);
    uint32_t count = arguments_number(arguments, "count", 1, UINT32_MAX, 0);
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
    .summary = "Watch each server's rates and latency, and the hot keys, until Ctrl-C.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Show only this pool.", 0},
            {"interval", "MS", "Milliseconds between updates. [1000]", 0},
            {"count", "N", "Stop after this many updates.", 'n'},
            {0},
        },
    .run = run,
};
