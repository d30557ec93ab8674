#include "ctl/top_by.h"

#include "base/clock.h"
#include "base/memory.h"
#include "ctl/amount.h"
#include "ctl/change.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"
#include "protocol/key.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LINES_AROUND_THE_ROWS = 4 };

static size_t choose(const struct arguments *arguments, const char *flag, const char *const *choices,
                     const char *words)
{
    const char *given = arguments_text(arguments, flag);
    for (size_t i = 0; choices[i]; i++)
        if (!given || strcmp(given, choices[i]) == 0)
            return i;
    arguments_refuse(arguments, "--%s takes %s", flag, words);
}

static json_t *start(const struct arguments *arguments, uint32_t interval)
{
    char *seconds = memory_format("%u", interval / 1000),
         *depth = memory_format("%u", arguments_number(arguments, "depth", 1, KEY_MAX, 1));
    json_t *first = remote_ask(
        arguments, "POST", "watch",
        PARAMETERS("by", arguments_text(arguments, "by"), "pool", arguments_text(arguments, "pool"), "prefix",
                   arguments_text(arguments, "prefix"), "delimiter", arguments_text(arguments, "delimiter"),
                   "depth", depth, "interval", seconds));
    free(seconds);
    free(depth);
    return first;
}

static json_t *measure_group(struct change group, const json_t *bounds)
{
    return json_pack("{ss sO sf so sf sf sf sf so}", "name", remote_text(group.after, "name"), "is_other",
                     json_object_get(group.after, "is_other"), "requests", change_rate(group, "requests"),
                     "hit_ratio", console_real(change_hit_ratio(group)), "misses",
                     change_rate(group, "misses"), "errors", change_rate(group, "errors"), "writes",
                     change_rate(group, "writes"), "bytes",
                     change_rate(group, "read_bytes") + change_rate(group, "written_bytes"), "p99",
                     console_real(change_quantile(group, bounds, 0.99)));
}

static int compare_rows(const void *left, const void *right, void *figure)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    double more = remote_figure(b, figure) - remote_figure(a, figure);
    return more > 0 ? 1 : more < 0 ? -1 : strcmp(remote_text(a, "name"), remote_text(b, "name"));
}

/* The groups that had requests between the two, with the most of the figure first. */
static json_t *measure(const json_t *before, const json_t *after, const json_t *bounds, const char *figure)
{
    struct change all = {before, after, remote_figure(after, "clock") - remote_figure(before, "clock")};
    size_t total = json_array_size(json_object_get(after, "groups")), count = 0;
    json_t **rows = memory_zeroed(total + 1, sizeof(json_t *)), *sorted = json_array();
    for (size_t i = 0; i < total; i++) {
        struct change group = change_of_member(all, "groups", i);
        if (i + 1 == total) /* the rest, whose name a user may have too */
            group.before = json_array_get(json_object_get(before, "groups"),
                                          json_array_size(json_object_get(before, "groups")) - 1);
        if (change_rate(group, "requests") > 0)
            rows[count++] = measure_group(group, bounds);
    }
    qsort_r(rows, count, sizeof(json_t *), compare_rows, (void *)figure);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(sorted, rows[i]);
    free(rows);
    return sorted;
}

static void print_rows(const json_t *rows, const char *heading)
{
    struct winsize screen = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0)
        fputs(CLEAR_SCREEN, stdout);
    size_t count = json_array_size(rows),
           most = screen.ws_row ? (size_t)MAX(screen.ws_row - LINES_AROUND_THE_ROWS, 1) : SIZE_MAX;
    struct grid grid =
        GRID(">REQUESTS/S", ">HITS", ">MISSES/S", ">ERRORS/S", ">WRITES/S", ">BYTES/S", ">P99", heading);
    for (size_t i = 0; i < MIN(count, most); i++) {
        const json_t *row = json_array_get(rows, i);
        grid_add(&grid, "%s", amount_count(remote_figure(row, "requests")).text);
        grid_add_percent(&grid, remote_figure(row, "hit_ratio"));
        grid_add(&grid, "%s", amount_count(remote_figure(row, "misses")).text);
        grid_add(&grid, "%s", amount_count(remote_figure(row, "errors")).text);
        grid_add(&grid, "%s", amount_count(remote_figure(row, "writes")).text);
        grid_add(&grid, "%s", amount_bytes(remote_figure(row, "bytes")).text);
        grid_add(&grid, "%s", amount_time(remote_figure(row, "p99")).text);
        grid_add(&grid, json_is_true(json_object_get(row, "is_other")) ? "(%s)" : "%s",
                 remote_text(row, "name"));
    }
    grid_print(&grid);
    if (count > most)
        printf("and %zu more\n", count - most);
}

int top_by(const struct arguments *arguments, uint32_t interval, uint32_t count)
{
    static const char *const kinds[] = {"prefix", "client", "user", NULL}, *const headings[] = {
                                                                               "PREFIX", "CLIENT", "USER"};
    static const char *const figures[] = {"requests", "misses", "errors", "writes", "bytes", "p99", NULL};
    size_t kind = choose(arguments, "by", kinds, "prefix, client or user");
    const char *figure =
        figures[choose(arguments, "sort", figures, "requests, misses, errors, writes, bytes or p99")];
    json_t *status = remote_status(arguments), *before = start(arguments, interval);
    for (uint32_t shown = 0; (count == 0 || shown < count) && fflush(stdout) == 0;) {
        usleep((useconds_t)(interval * MILLISECOND));
        json_t *after =
            remote_ask(arguments, "POST", "watch", PARAMETERS("watch", remote_text(before, "watch")));
        if (!remote_text(after,
                         "watch")[0]) { /* this program was stopped for a while, or the daemon restarted */
            json_decref(after);
            json_decref(before);
            before = start(arguments, interval);
            continue;
        }
        json_t *frame = json_pack("{sI ss so}", "time", (json_int_t)time(NULL), "by", kinds[kind], "groups",
                                  measure(before, after, json_object_get(status, "latency_bounds"), figure));
        if (arguments_text(arguments, "json"))
            json_dumpf(frame, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
        else
            print_rows(json_object_get(frame, "groups"), headings[kind]);
        putchar('\n');
        json_decref(frame);
        json_decref(before);
        before = after;
        shown++;
    }
    json_decref(remote_ask(arguments, "POST", "watch",
                           PARAMETERS("watch", remote_text(before, "watch"), "end", "1")));
    json_decref(before);
    json_decref(status);
    return EXIT_SUCCESS;
}
