#include "config/config.h"

#include "base/file.h"
#include "base/memory.h"
#include "config/links.h"
#include "config/overlap.h"
#include "config/pool.h"
#include "config/settings.h"
#include "config/syntax.h"
#include "config/traffic.h"

#include <stdio.h>
#include <stdlib.h>

/* A top-level entry that exists only to lend its contents to pools. */
static bool is_template(const struct node *node)
{
    return node->anchored && !document_find(node, "listen") &&
           (node->aliased || !document_find(node, "servers"));
}

static bool check_pool_entry(const struct node_entry *entry, const struct node_entry *earlier,
                             uint32_t earlier_count, struct report *report)
{
    if (entry->value->kind != NODE_MAPPING) {
        report_error(report, entry->line,
                     settings_find(pool_settings, entry->key)
                         ? QUOTED " is a pool's setting: indent it under the name of a pool"
                         : "pool " QUOTED " has no settings: indent listen and servers under its name",
                     entry->key);
        return false;
    }
    if (!entry->key[0] || strlen(entry->key) > SYNTAX_NAME_MAX) {
        report_error(report, entry->line, "a pool's name must be 1 to %d bytes long", SYNTAX_NAME_MAX);
        return false;
    }
    for (uint32_t i = 0; i < earlier_count; i++) {
        if (strcmp(earlier[i].key, entry->key) == 0) {
            report_error(report, entry->line, "pool " QUOTED " is already defined on line %u", entry->key,
                         earlier[i].line);
            return false;
        }
    }
    return true;
}

/* Fills `sources` with the top-level entries that are pools, and returns how many there are. */
static uint32_t find_pools(const struct node *root, struct node_entry *sources, struct report *report)
{
    uint32_t count = 0;
    for (uint32_t i = 0; root->kind == NODE_MAPPING && i < root->count; i++) {
        const struct node_entry *entry = &root->entries[i];
        if (is_template(entry->value) || !check_pool_entry(entry, sources, count, report))
            continue;
        if (count == CONFIG_POOLS_MAX) {
            report_error(report, entry->line, "a config may have at most %d pools", CONFIG_POOLS_MAX);
            return 0;
        }
        sources[count++] = *entry;
    }
    if (count == 0 && report->errors.count == 0)
        report_error(
            report, root->line,
            "there are no pools: expected a name and a colon, with listen and servers indented below");
    return count;
}

static struct config *build(const struct node *root, struct report *report)
{
    struct node_entry *sources = memory_zeroed(root->count, sizeof *sources);
    struct config *config = memory_zeroed(1, sizeof *config);
    atomic_init(&config->references, 1);
    config->pool_count = find_pools(root, sources, report);
    config->pools = arena_zeroed(&config->storage, config->pool_count, sizeof *config->pools);
    for (uint32_t i = 0; i < config->pool_count; i++) {
        report->pool = sources[i].key;
        pool_config_read(&config->pools[i], &sources[i], &config->storage, report);
    }
    if (report->errors.count == 0)
        links_make(config, sources, report);
    if (report->errors.count == 0)
        overlap_check(config, sources, report);
    free(sources);
    if (report->errors.count == 0)
        return config;
    config_release(config);
    return NULL;
}

struct config *config_parse(const char *path, struct slice yaml, struct buffer *messages)
{
    struct report report = {.path = path};
    struct arena scratch = {0};
    const struct node *root = document_parse(yaml, &scratch, &report);
    struct config *config = root ? build(root, &report) : NULL;
    report_finish(&report, messages);
    arena_free(&scratch);
    return config;
}

struct config *config_load(const char *path, struct buffer *messages)
{
    struct buffer contents = {0};
    struct config *config = NULL;
    int error = file_load(path, DOCUMENT_BYTES_MAX, &contents);
    if (error == 0) {
        config = config_parse(path, buffer_bytes(&contents), messages);
    } else {
        struct report report = {.path = path};
        report_error(&report, 0, "cannot read the config: %s", strerror(error));
        report_finish(&report, messages);
    }
    buffer_free(&contents);
    return config;
}

static struct node split_servers(const char *servers, struct arena *arena, struct report *report)
{
    size_t most = 1;
    for (const char *c = servers; *c; c++)
        most += *c == ',';
    struct node list = {.kind = NODE_LIST, .entries = arena_zeroed(arena, most, sizeof *list.entries)};
    for (char *rest = arena_copy(arena, slice_of(servers)); rest;) {
        const char *text = syntax_trim(strsep(&rest, ",")), *space = strpbrk(text, " \t\n");
        if (!text[0])
            continue;
        if (space && strchr(space, ':'))
            report_warning(report, 0, QUOTED " is one server and its name: separate servers with commas",
                           text);
        struct node *server = arena_zeroed(arena, 1, sizeof *server);
        *server = (struct node){.kind = NODE_TEXT, .text = text};
        list.entries[list.count++].value = server;
    }
    return list;
}

/* The flags become the tree of a one-pool file, and are judged as that file would be. */
struct config *config_from_flags(const char *listen, const char *servers, struct buffer *messages)
{
    struct report report = {0};
    struct arena scratch = {0};
    struct node address = {.kind = NODE_TEXT, .text = listen ? listen : CONFIG_DEFAULT_LISTEN};
    struct node list = split_servers(servers, &scratch, &report);
    struct node_entry settings[] = {{.key = "listen", .value = &address}, {.key = "servers", .value = &list}};
    struct node pool = {.kind = NODE_MAPPING, .entries = settings, .count = COUNT_OF(settings)};
    struct node_entry named = {.key = "default", .value = &pool};
    struct config *config =
        build(&(struct node){.kind = NODE_MAPPING, .entries = &named, .count = 1}, &report);
    report_finish(&report, messages);
    arena_free(&scratch);
    return config;
}

bool config_read_secrets(struct config *config, const char *path, struct buffer *messages)
{
    struct report report = {.path = path};
    for (struct pool_config *pool = config->pools; pool < config->pools + config->pool_count; pool++) {
        report.pool = pool->name;
        client_login_read(&pool->client_login, pool, &report);
        traffic_check_users(pool, &report);
        server_login_read(&pool->server_login, pool, &report);
    }
    bool succeeded = report.errors.count == 0;
    if (!succeeded)
        buffer_free(messages);
    report_finish(&report, messages);
    return succeeded;
}

struct config *config_retain(struct config *config)
{
    atomic_fetch_add(&config->references, 1);
    return config;
}

void config_release(struct config *config)
{
    if (!config || atomic_fetch_sub(&config->references, 1) > 1)
        return;
    for (uint32_t i = 0; i < config->pool_count; i++) {
        client_login_free(&config->pools[i].client_login);
        server_login_free(&config->pools[i].server_login);
    }
    arena_free(&config->storage);
    free(config);
}
