/* mcringctl proxies: the proxies that share each pool's view through etcd, and what a change waits for. */
#include "base/buffer.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"

#include <stdlib.h>

/* So many digits tell configs apart. */
#define CONFIG_FORMAT "%.8s"

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Writes nothing if there are no names. */
static void add_names(struct buffer *out, const char *before, const json_t *names)
{
    const json_t *name;
    size_t i;
    json_array_foreach (names, i, name)
        buffer_format(out, "%s%s", i == 0 ? before : ", ", json_string_value(name));
}

static const char *end_text(struct buffer *text)
{
    buffer_append(text, (struct slice){"", 1});
    return buffer_bytes(text).data;
}

static void print_with_names(const char *start, const char *subject, const char *before, const json_t *names)
{
    struct buffer list = {0};
    add_names(&list, before, names);
    console_line("%s %s%s", start, subject, end_text(&list));
    buffer_free(&list);
}

static void add_proxy(struct grid *grid, const json_t *proxy)
{
    static const char *const remarks[][2] = {
        {"leads", "leader"}, {"self", "this proxy"}, {"behind", "behind"}};
    const json_t *acknowledged = json_object_get(proxy, "acknowledged");
    struct buffer notes = {0};
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (is_set(proxy, remarks[i][0]))
            buffer_format(&notes, "%s%s", buffer_length(&notes) > 0 ? "; " : "", remarks[i][1]);
    add_names(&notes, buffer_length(&notes) > 0 ? "; cannot reach " : "cannot reach ",
              json_object_get(proxy, "finds_down"));
    grid_add(grid, "%s", remote_text(proxy, "name"));
    grid_add(grid, "%s", remote_text(proxy, "state"));
    grid_add(grid, "%s", remote_text(proxy, "version"));
    grid_add(grid, CONFIG_FORMAT, *remote_text(proxy, "config") ? remote_text(proxy, "config") : "-");
    if (json_is_integer(acknowledged))
        grid_add(grid, "%lld", json_integer_value(acknowledged));
    else
        grid_add(grid, "-");
    grid_add(grid, "%s", end_text(&notes));
    buffer_free(&notes);
}

static void print_pool(const json_t *pool)
{
    const char *leader = json_string_value(json_object_get(pool, "leader"));
    const json_t *each, *proxies = json_object_get(pool, "proxies");
    size_t i;
    console_line("pool %s: epoch %lld, %s, config " CONFIG_FORMAT "%s%s", remote_text(pool, "name"),
                 json_integer_value(json_object_get(pool, "epoch")), remote_text(pool, "phase"),
                 remote_text(pool, "config"), leader ? ", led by " : "", leader ? leader : "");
    if (*remote_text(pool, "pending_config")) {
        char config[sizeof "01234567"];
        snprintf(config, sizeof config, CONFIG_FORMAT, remote_text(pool, "pending_config"));
        print_with_names("pending config", config, "; behind: ", json_object_get(pool, "behind"));
    }
    json_array_foreach (json_object_get(pool, "waiting_for"), i, each)
        print_with_names("waiting for", remote_text(each, "words"), ": ", json_object_get(each, "proxies"));
    if (json_array_size(proxies) == 0)
        return;
    struct grid grid = GRID("PROXY", "STATE", "VERSION", "CONFIG", ">ACKNOWLEDGED", "");
    json_array_foreach (proxies, i, each)
        add_proxy(&grid, each);
    grid_print(&grid);
}

static int run(const struct arguments *arguments)
{
    json_t *document = remote_ask(arguments, "GET", "proxies", NULL);
    if (json_array_size(json_object_get(document, "pools")) == 0)
        console_fail("no pool is in a cluster: that takes --etcd, and stale protection");
    remote_keep_pool(document, arguments_text(arguments, "pool"));
    bool as_json = arguments_text(arguments, "json");
    int status = EXIT_SUCCESS;
    const json_t *pool;
    size_t i;
    json_array_foreach (json_object_get(document, "pools"), i, pool) {
        if (!as_json && i > 0)
            putchar('\n');
        if (!as_json)
            print_pool(pool);
        if (*remote_text(pool, "unlisted_because")) {
            console_warn("cannot list the proxies of pool %s: %s", remote_text(pool, "name"),
                         remote_text(pool, "unlisted_because"));
            status = EXIT_FAILURE;
        }
    }
    (as_json ? console_json : json_decref)(document);
    return status;
}

const struct subcommand proxies_command = {
    .name = "proxies",
    .summary = "List a cluster's proxies and its leader, and say what a change waits for.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"pool", "NAME", "Show only this pool.", 0},
            {0},
        },
    .run = run,
};
