/* mcringctl status: the running daemon's pools and servers. The exit status says whether it is ready. */
#include "base/buffer.h"
#include "ctl/amount.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"

#include <float.h>
#include <stdlib.h>

static void add_notes(struct grid *grid, const json_t *server)
{
    struct buffer notes = {0};
    if (remote_metric(server, "warming"))
        buffer_append(&notes, SLICE("being filled"));
    else if (!remote_metric(server, "up") && !remote_metric(server, "joining"))
        buffer_format(&notes, "for %s: %s",
                      amount_time(json_number_value(json_object_get(server, "down_seconds"))).text,
                      remote_text(server, "reason"));
    const json_t *note;
    size_t i;
    json_array_foreach (json_object_get(server, "notes"), i, note)
        buffer_format(&notes, "%s%s", buffer_length(&notes) > 0 ? "; " : "", json_string_value(note));
    buffer_append(&notes, (struct slice){"", 1});
    grid_add(grid, "%s", buffer_bytes(&notes).data);
    buffer_free(&notes);
}

static void print_pool(const json_t *pool)
{
    const char *listen = remote_text(pool, "listen"), *on = *listen ? " on " : "";
    putchar('\n');
    if (remote_metric(pool, "routes_only")) {
        console_line("pool %s%s%s: routes only, %.0f clients", remote_text(pool, "name"), on, listen,
                     remote_metric(pool, "clients"));
        return;
    }
    console_line("pool %s%s%s: %.0f of %.0f servers up, %.0f clients, %.0f debts", remote_text(pool, "name"),
                 on, listen, remote_metric(pool, "members_up"), remote_metric(pool, "members"),
                 remote_metric(pool, "clients"), remote_metric(pool, "trust_table_keys"));
    double got = remote_metric(pool, "hits"), reads = got + remote_metric(pool, "misses");
    double errors = remote_metric(pool, "errors");
    if (reads + errors > 0)
        console_line("clients got: %s hits of %s read%s, %s error%s", amount_percent(got / reads).text,
                     amount_count(reads).text, reads == 1 ? "" : "s", amount_count(errors).text,
                     errors == 1 ? "" : "s");
    const json_t *note, *server;
    size_t i;
    json_array_foreach (json_object_get(pool, "problems"), i, note)
        console_line("%s", json_string_value(note));
    json_array_foreach (json_object_get(pool, "notes"), i, note)
        console_line("%s", json_string_value(note));
    if (remote_metric(pool, "warming") && remote_metric(pool, "clustered") && !remote_metric(pool, "leading"))
        console_line("warming up: the leader copies the keys, and shows the progress");
    else if (remote_metric(pool, "warming"))
        console_line("warming up %s", amount_progress(remote_metric(pool, "warm_up_progress_ratio")).text);
    struct grid grid = GRID("SERVER", "ADDRESS", "STATE", ">SHARE", ">REQUESTS", ">HITS", ">FAILED",
                            ">EJECTIONS", ">MEMORY", ">ITEMS", ">EVICTIONS", "");
    json_array_foreach (json_object_get(pool, "servers"), i, server) {
        double hits = remote_metric(server, "hits");
        grid_add(&grid, "%s", remote_text(server, "name"));
        grid_add(&grid, "%s", remote_text(server, "address"));
        grid_add(&grid, "%s", remote_text(server, "state"));
        grid_add_percent(&grid, remote_metric(server, "share_ratio"));
        grid_add(&grid, "%s", amount_count(remote_metric(server, "requests")).text);
        grid_add_percent(&grid, hits / (hits + remote_metric(server, "misses")));
        grid_add(&grid, "%s", amount_count(remote_metric(server, "failed_requests")).text);
        grid_add(&grid, "%.0f", remote_metric(server, "ejections"));
        const json_t *figures = json_object_get(server, "metrics");
        grid_add_percent(&grid, remote_figure(figures, "memory_bytes") /
                                    remote_figure(figures, "memory_limit_bytes"));
        grid_add(&grid, "%s", amount_count(remote_figure(figures, "items")).text);
        grid_add(&grid, "%s", amount_count(remote_figure(figures, "evictions")).text);
        add_notes(&grid, server);
    }
    grid_print(&grid);
}

static void print_status(const json_t *status)
{
    double now = json_number_value(json_object_get(status, "time"));
    console_line(
        "mcring %s, pid %lld, up %s, %s of memory: %s%s", remote_text(status, "version"),
        json_integer_value(json_object_get(status, "pid")),
        amount_time(now - remote_metric(status, "start_time_seconds")).text,
        amount_bytes(remote_metric(status, "resident_memory_bytes")).text,
        remote_metric(status, "ready") ? "ready" : "not ready: ", remote_text(status, "not_ready_because"));
    if (remote_metric(status, "state_save_failures") > 0)
        console_line("failed saves of the state file: %.0f", remote_metric(status, "state_save_failures"));
    const json_t *each;
    size_t i;
    json_array_foreach (json_object_get(status, "reload_errors"), i, each)
        console_line("the last reload failed: %s", json_string_value(each));
    json_array_foreach (json_object_get(status, "pools"), i, each)
        print_pool(each);
}

static int run(const struct arguments *arguments)
{
    json_t *status = remote_status(arguments);
    bool ready = remote_metric(status, "ready");
    if (arguments_text(arguments, "json")) {
        json_dumpf(status, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(DBL_DIG));
        putchar('\n');
    } else if (!arguments_text(arguments, "quiet")) {
        print_status(status);
    } else if (!ready) {
        console_warn("not ready: %s", remote_text(status, "not_ready_because"));
    }
    json_decref(status);
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand status_command = {
    .name = "status",
    .summary = "Show the running daemon's pools and servers. Fails unless it is ready.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Show only this pool.", 0},
            {"quiet", NULL, "Print nothing if it is ready, as for a health check.", 'q'},
            {0},
        },
    .run = run,
};
