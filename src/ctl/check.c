/* mcringctl check: asks each server about itself, and points out where a pool's servers do not match. */
#include "base/memory.h"
#include "ctl/access.h"
#include "ctl/amount.h"
#include "ctl/checkup.h"
#include "ctl/console.h"
#include "ctl/grid.h"
#include "ctl/remote.h"

#include <math.h>
#include <stdlib.h>

/* Memory for each unit of weight may differ by this much before it is a mismatch. */
#define MEMORY_TOLERANCE 0.1

struct checked_server {
    const char *name, *address;
    double weight;
    struct checkup checkup;
};

struct checked_pool {
    const char *name;
    double max_value_size;
    struct checked_server *servers;
    size_t count;
    json_t *findings;
};

/* As much of the daemon's status as a check needs. */
static json_t *describe_pool(const struct pool_config *pool)
{
    json_t *servers = json_array();
    for (const struct server_config *entry = pool->servers; entry < pool->servers + pool->server_count;
         entry++) {
        if (entry->discovery != DISCOVERY_NONE)
            console_fail("pool \"%s\" discovers its servers: leave out -c and --servers, to check those "
                         "that the running daemon has found",
                         pool->name);
        struct address_text address = address_format(&entry->member.address);
        const char *name = entry->member.name ? entry->member.name : address.text;
        json_array_append_new(servers, json_pack("{so so s{sI}}", "name", console_string(slice_of(name)),
                                                 "address", console_string(slice_of(address.text)), "metrics",
                                                 "weight", (json_int_t)entry->member.weight));
    }
    return json_pack("{so sI so}", "name", console_string(slice_of(pool->name)), "max_value_size",
                     (json_int_t)pool->max_value_size, "servers", servers);
}

/* Leaves in `loaded` the config that the pools are from, or NULL if they are the daemon's. */
static json_t *list_pools(const struct arguments *arguments, struct config **loaded)
{
    const char *path = arguments_text(arguments, "conf-file"),
               *servers = arguments_text(arguments, "servers");
    const char *wanted = arguments_text(arguments, "pool");
    if (!!path + !!servers + !!arguments_text(arguments, "control-socket") > 1)
        arguments_refuse(arguments, "give only one of --conf-file, --servers and --control-socket");
    if (!path && !servers)
        return remote_status(arguments);
    struct buffer messages = {0};
    struct config *config =
        path ? config_load(path, &messages) : config_from_flags(CONFIG_DEFAULT_LISTEN, servers, &messages);
    if (!config) {
        fwrite(buffer_bytes(&messages).data, 1, buffer_length(&messages), stderr);
        console_exit(EXIT_FAILURE);
    }
    buffer_free(&messages);
    json_t *pools = json_array(), *document = json_pack("{so}", "pools", pools);
    for (uint32_t i = 0; i < config->pool_count; i++)
        if (wanted ? strcmp(wanted, config->pools[i].name) == 0 : config->pools[i].server_count > 0)
            json_array_append_new(pools, describe_pool(&config->pools[i]));
    *loaded = config;
    remote_keep_pool(document, wanted);
    return document;
}

static const struct server_login *find_login(struct config *config, const json_t *pool)
{
    const char *name = remote_text(pool, "name");
    if (json_is_true(json_object_get(pool, "server_tls")) ||
        json_is_true(json_object_get(pool, "server_login")))
        console_fail(
            "pool \"%s\" reaches its servers with TLS or a login, and the daemon does not share its secrets: "
            "give its config with -c",
            name);
    for (uint32_t i = 0; config && i < config->pool_count; i++) {
        char *shown = console_escape(slice_of(config->pools[i].name));
        bool same = strcmp(shown, name) == 0;
        free(shown);
        if (same)
            return access_read_login(&config->pools[i]);
    }
    return NULL;
}

static struct checked_server examine(const json_t *server, const struct server_login *login, uint32_t timeout)
{
    struct checked_server checked = {.name = remote_text(server, "name"),
                                     .address = remote_text(server, "address"),
                                     .weight = remote_metric(server, "weight")};
    /* The daemon may use a name server that this program does not. */
    const json_t *endpoint = json_object_get(server, "endpoint");
    struct address address;
    const char *wrong =
        json_is_null(endpoint)
            ? "its name does not resolve"
            : address_parse(endpoint ? json_string_value(endpoint) : checked.address, &address);
    if (wrong)
        snprintf(checked.checkup.error, sizeof checked.checkup.error, "%s", wrong);
    else
        checked.checkup = checkup_take(&address, login, timeout);
    return checked;
}

typedef bool likeness(const struct checked_server *a, const struct checked_server *b);

static bool same_version(const struct checked_server *a, const struct checked_server *b)
{
    return strcmp(a->checkup.version, b->checkup.version) == 0;
}

static bool same_item_size(const struct checked_server *a, const struct checked_server *b)
{
    return a->checkup.item_size_limit == b->checkup.item_size_limit;
}

static bool same_memory_for_weight(const struct checked_server *a, const struct checked_server *b)
{
    double first = (double)a->checkup.memory_limit * b->weight;
    double second = (double)b->checkup.memory_limit * a->weight;
    return fabs(first - second) <= MEMORY_TOLERANCE * fmax(first, second);
}

/* Of those that answered, the one that the most others are like. */
static const struct checked_server *most_usual(const struct checked_pool *fleet, likeness *alike)
{
    const struct checked_server *best = fleet->servers, *end = fleet->servers + fleet->count;
    size_t most = 0;
    for (const struct checked_server *a = fleet->servers; a < end && 2 * most <= fleet->count; a++) {
        size_t peers = 0;
        for (const struct checked_server *b = fleet->servers; b < end; b++)
            peers += !a->checkup.error[0] && !b->checkup.error[0] && alike(a, b);
        best = peers > most ? a : best;
        most = MAX(most, peers);
    }
    return best;
}

static void find(struct checked_pool *fleet, const struct checked_server *checked, const char *kind,
                 char *words)
{
    json_array_append_new(fleet->findings, json_pack("{ss ss so}", "server", checked->name, "kind", kind,
                                                     "message", console_string(slice_of(words))));
    free(words);
}

#define BYTES(figure) amount_bytes((double)(figure)).text

static void diagnose(struct checked_pool *fleet)
{
    const struct checked_server *version = most_usual(fleet, same_version),
                                *size = most_usual(fleet, same_item_size),
                                *memory = most_usual(fleet, same_memory_for_weight);
    for (const struct checked_server *each = fleet->servers; each < fleet->servers + fleet->count; each++) {
        const struct checkup *checkup = &each->checkup;
        if (checkup->error[0]) {
            find(fleet, each, "no_answer", memory_format("does not answer: %s", checkup->error));
            continue;
        }
        if (!same_version(each, version))
            find(fleet, each, "version",
                 memory_format("runs %s, while %s runs %s", checkup->version, version->name,
                               version->checkup.version));
        if (!same_item_size(each, size))
            find(fleet, each, "item_size",
                 memory_format("takes items of up to %s, while %s takes %s", BYTES(checkup->item_size_limit),
                               size->name, BYTES(size->checkup.item_size_limit)));
        if ((double)checkup->item_size_limit > fleet->max_value_size)
            find(fleet, each, "max_value_size",
                 memory_format("takes items of up to %s, but the pool's max_value_size is %s",
                               BYTES(checkup->item_size_limit), BYTES(fleet->max_value_size)));
        if (!same_memory_for_weight(each, memory))
            find(fleet, each, "memory",
                 memory_format("has %s for a weight of %.0f, while %s has %s for %.0f",
                               BYTES(checkup->memory_limit), each->weight, memory->name,
                               BYTES(memory->checkup.memory_limit), memory->weight));
    }
}

static double known(const struct checkup *checkup, uint64_t figure)
{
    return checkup->error[0] ? NAN : (double)figure;
}

static void print_ward(const struct checked_pool *fleet)
{
    console_line("pool %s", fleet->name);
    struct grid grid =
        GRID("SERVER", "ADDRESS", "VERSION", ">MEMORY", ">USED", ">ITEMS", ">EVICTIONS", ">ITEM LIMIT");
    for (const struct checked_server *each = fleet->servers; each < fleet->servers + fleet->count; each++) {
        const struct checkup *checkup = &each->checkup;
        grid_add(&grid, "%s", each->name);
        grid_add(&grid, "%s", each->address);
        grid_add(&grid, "%s", checkup->error[0] ? "-" : checkup->version);
        grid_add(&grid, "%s", BYTES(known(checkup, checkup->memory_limit)));
        grid_add_percent(&grid, known(checkup, checkup->memory_used) / (double)checkup->memory_limit);
        grid_add(&grid, "%s", amount_count(known(checkup, checkup->items)).text);
        grid_add(&grid, "%s", amount_count(known(checkup, checkup->evictions)).text);
        grid_add(&grid, "%s", BYTES(known(checkup, checkup->item_size_limit)));
    }
    grid_print(&grid);
    const json_t *finding;
    size_t i;
    json_array_foreach (fleet->findings, i, finding)
        console_line("server %s %s", remote_text(finding, "server"), remote_text(finding, "message"));
    if (json_array_size(fleet->findings) == 0)
        puts("every server answers, and they match");
}

static json_t *pool_json(const struct checked_pool *fleet)
{
    json_t *servers = json_array();
    for (const struct checked_server *each = fleet->servers; each < fleet->servers + fleet->count; each++) {
        const struct checkup *checkup = &each->checkup;
        json_t *server = json_pack("{ss ss}", "name", each->name, "address", each->address);
        if (!checkup->error[0])
            json_object_update_new(server, json_pack("{so sI sI sI sI sI}", "version",
                                                     console_string(slice_of(checkup->version)),
                                                     "memory_limit", (json_int_t)checkup->memory_limit,
                                                     "memory_used", (json_int_t)checkup->memory_used, "items",
                                                     (json_int_t)checkup->items, "evictions",
                                                     (json_int_t)checkup->evictions, "item_size_limit",
                                                     (json_int_t)checkup->item_size_limit));
        json_array_append_new(servers, server);
    }
    return json_pack("{ss so sO}", "name", fleet->name, "servers", servers, "findings", fleet->findings);
}

static int run(const struct arguments *arguments)
{
    uint32_t timeout = arguments_number(arguments, "timeout", 1, 3600000, 2000);
    struct config *config = NULL;
    json_t *document = list_pools(arguments, &config), *pool;
    json_t *report = arguments_text(arguments, "json") ? json_array() : NULL;
    size_t findings = 0, index;
    json_array_foreach (json_object_get(document, "pools"), index, pool) {
        const json_t *servers = json_object_get(pool, "servers");
        const struct server_login *login = find_login(config, pool);
        struct checked_pool fleet = {
            .name = remote_text(pool, "name"),
            .max_value_size = json_number_value(json_object_get(pool, "max_value_size")),
            .servers = memory_zeroed(json_array_size(servers), sizeof(struct checked_server)),
            .count = json_array_size(servers),
            .findings = json_array()};
        for (size_t i = 0; i < fleet.count; i++)
            fleet.servers[i] = examine(json_array_get(servers, i), login, timeout);
        diagnose(&fleet);
        if (!report && index > 0)
            putchar('\n');
        if (report)
            json_array_append_new(report, pool_json(&fleet));
        else
            print_ward(&fleet);
        findings += json_array_size(fleet.findings);
        json_decref(fleet.findings);
        free(fleet.servers);
    }
    if (report)
        console_json(json_pack("{so}", "pools", report));
    json_decref(document);
    config_release(config);
    return findings > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct subcommand check_command = {
    .name = "check",
    .summary = "Ask each server for its version, memory and limits, and point out mismatches.",
    .usage = "[FLAG...]",
    .flags =
        (const struct subcommand_flag[]){
            REMOTE_FLAG,
            {"conf-file", "FILE", "Check this config's servers, rather than the running daemon's.", 'c'},
            {"servers", "A,B,C", "Check these servers.", 0},
            {"pool", "NAME", "Check only this pool.", 0},
            {"timeout", "MS", "Milliseconds to wait for each server. [2000]", 0},
            {0},
        },
    .run = run,
};
