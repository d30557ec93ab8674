#include "config/traffic.h"

#include "base/memory.h"
#include "config/pool.h"
#include "config/settings.h"
#include "protocol/key.h"

#include <math.h>
#include <stdlib.h>

struct reading {
    struct pool_config *pool;
    const struct node *mapping;
    struct arena *storage;
    struct report *report;
};

static bool check_prefix(const struct reading *reading, uint32_t line, const char *prefix)
{
    struct slice text = slice_of(prefix);
    if (text.length <= KEY_MAX && key_span(text) == text.length)
        return true;
    report_error(reading->report, line,
                 "prefix " QUOTED ": a prefix has at most %d bytes, and no space or control character",
                 prefix, KEY_MAX);
    return false;
}

static bool is_list(const struct reading *reading, const struct node_entry *entry, uint32_t most,
                    const char *example)
{
    if (entry->value->kind != NODE_LIST)
        report_error(reading->report, entry->line, "%s must be a list, such as %s", entry->key, example);
    else if (entry->value->count > most)
        report_error(reading->report, entry->line, "%s may have at most %u entries", entry->key, most);
    return entry->value->kind == NODE_LIST && entry->value->count <= most;
}

static bool read_route(const struct reading *reading, const struct node_entry *item,
                       struct route_config *route)
{
    route->line = item->line;
    if (!document_find(item->value, "prefix") || !document_find(item->value, "pool")) {
        report_error(reading->report, item->line,
                     "a route needs a prefix and a pool, as in {prefix: \"s:\", pool: sessions}");
        return false;
    }
    pool_config_read_mapping(route_settings, item->value, route, reading->storage, reading->report);
    if (!route->prefix || !route->pool_name || !check_prefix(reading, item->line, route->prefix))
        return false;
    route->length = (uint32_t)strlen(route->prefix);
    route->stripped = route->strip_prefix ? route->length : 0;
    return true;
}

static void read_routes(const struct reading *reading)
{
    struct pool_config *pool = reading->pool;
    const struct node_entry *entry = document_find(reading->mapping, "routes");
    pool->routes = arena_zeroed(reading->storage, entry ? entry->value->count : 0, sizeof *pool->routes);
    if (!entry || !is_list(reading, entry, ROUTES_MAX, "[{prefix: \"s:\", pool: sessions}]"))
        return;
    struct prefix *prefixes = memory_zeroed(entry->value->count, sizeof *prefixes);
    for (uint32_t i = 0; i < entry->value->count; i++) {
        struct route_config *route = &pool->routes[pool->route_count];
        *route = (struct route_config){0};
        if (read_route(reading, &entry->value->entries[i], route))
            prefixes[pool->route_count++] = (struct prefix){slice_of(route->prefix), route};
    }
    pool->route_tree = prefixes_build(prefixes, pool->route_count, reading->storage);
    free(prefixes);
    for (const struct route_config *route = pool->routes; route < pool->routes + pool->route_count; route++) {
        const struct route_config *kept = prefixes_find(pool->route_tree, slice_of(route->prefix));
        if (kept != route)
            report_error(reading->report, MAX(kept->line, route->line),
                         "prefix " QUOTED " already has a route on line %u", route->prefix,
                         MIN(kept->line, route->line));
    }
}

static void read_shadow(const struct reading *reading)
{
    struct shadow_config *shadow = &reading->pool->shadow;
    const struct node_entry *entry = document_find(reading->mapping, "shadow");
    if (!entry)
        return;
    if (!document_find(entry->value, "pool")) {
        report_error(reading->report, entry->line, "shadow needs a pool, as in {pool: trial, share: 0.25}");
        return;
    }
    settings_preset(shadow_settings, shadow);
    pool_config_read_mapping(shadow_settings, entry->value, shadow, reading->storage, reading->report);
    char *end;
    double share = strtod(shadow->share_text, &end);
    if (end > shadow->share_text && !*end && share >= 0 && share <= 1)
        shadow->share = (uint32_t)lround(share * SHADOW_WHOLE);
    else
        report_error(reading->report, entry->line, "share is " QUOTED ": expected a fraction from 0 to 1",
                     shadow->share_text);
}

static void read_prefixes(const struct reading *reading, const struct node *mapping, struct rights *rights)
{
    const struct node_entry *entry = document_find(mapping, "allowed_prefixes");
    if (!entry || !is_list(reading, entry, ALLOWED_PREFIXES_MAX, "[\"shop:\"]"))
        return;
    if (entry->value->count == 0)
        report_error(reading->report, entry->line, "allowed_prefixes is empty, so no key could be used");
    rights->prefixes = arena_zeroed(reading->storage, entry->value->count, sizeof *rights->prefixes);
    rights->prefix_count = 0;
    for (uint32_t i = 0; i < entry->value->count; i++) {
        const struct node_entry *item = &entry->value->entries[i];
        if (item->value->kind != NODE_TEXT) {
            report_error(reading->report, item->line, "allowed_prefixes: put quotes around each prefix");
        } else if (check_prefix(reading, item->line, item->value->text)) {
            const char *text = arena_copy(reading->storage, slice_of(item->value->text));
            rights->prefixes[rights->prefix_count++] = (struct prefix){slice_of(text), text};
        }
    }
    rights->line = entry->line;
    rights->tree = prefixes_build(rights->prefixes, rights->prefix_count, reading->storage);
    if (prefixes_find(rights->tree, SLICE("")))
        rights->tree = NULL;
}

static void read_users(const struct reading *reading)
{
    struct pool_config *pool = reading->pool;
    const struct node_entry *entry = document_find(reading->mapping, "users");
    if (!entry)
        return;
    if (entry->value->kind != NODE_MAPPING || entry->value->count > ACCOUNTS_MAX) {
        report_error(reading->report, entry->line,
                     "users must name up to %d accounts, as in {reports: {read_only: true}}", ACCOUNTS_MAX);
        return;
    }
    if (!pool->auth_file)
        report_error(reading->report, entry->line, "users does nothing unless auth_file is set");
    pool->users = arena_zeroed(reading->storage, entry->value->count, sizeof *pool->users);
    for (uint32_t i = 0; i < entry->value->count; i++) {
        const struct node_entry *item = &entry->value->entries[i];
        if (item->value->kind != NODE_MAPPING) {
            report_error(reading->report, item->line, "user " QUOTED " needs allowed_prefixes or read_only",
                         item->key);
        } else if (traffic_rights_of(pool, slice_of(item->key))) {
            report_error(reading->report, item->line, "user " QUOTED " is listed twice", item->key);
        } else {
            struct user_config *user = &pool->users[pool->user_count++];
            *user = (struct user_config){arena_copy(reading->storage, slice_of(item->key)), pool->rights};
            pool_config_read_mapping(user_settings, item->value, user, reading->storage, reading->report);
            read_prefixes(reading, item->value, &user->rights);
        }
    }
}

/* Ignored, these would leave keys open that their owner believes to be guarded. */
static void check_needs(const struct reading *reading)
{
    const struct pool_config *pool = reading->pool;
    const struct {
        const char *setting, *needs;
        bool has;
    } rules[] = {
        {"allowed_prefixes", "listen", pool->listens},
        {"read_only", "listen", pool->listens || !pool->rights.read_only},
        {"users", "listen", pool->listens},
        {"shadow", "servers", pool->server_count > 0},
        {"split_values_over", "servers", pool->server_count > 0},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct node_entry *written = document_find(reading->mapping, rules[i].setting);
        if (written && !rules[i].has)
            report_error(reading->report, written->line, "%s does nothing in a pool without %s",
                         rules[i].setting, rules[i].needs);
    }
    if (pool->split_values_over > 0 && pool->placement.distribution == DISTRIBUTION_RANDOM)
        report_error(
            reading->report, document_find(reading->mapping, "split_values_over")->line,
            "split_values_over cannot be used with \"distribution: random\", where keys have no home");
}

void traffic_read(struct pool_config *pool, const struct node_entry *source, struct arena *storage,
                  struct report *report)
{
    const struct reading reading = {pool, source->value, storage, report};
    pool->knows_routing_prefixes = pool->placement.profile == PROFILE_MCROUTER;
    read_routes(&reading);
    read_shadow(&reading);
    read_prefixes(&reading, source->value, &pool->rights);
    read_users(&reading);
    check_needs(&reading);
}

void traffic_check_users(const struct pool_config *pool, struct report *report)
{
    const struct accounts *accounts = &pool->client_login.accounts;
    for (uint32_t i = 0; accounts->count > 0 && i < pool->user_count; i++)
        if (!accounts_have(accounts, slice_of(pool->users[i].name)))
            report_error(report, 0, "users names " QUOTED ", who is not in auth_file", pool->users[i].name);
}

const struct rights *traffic_rights_of(const struct pool_config *pool, struct slice user)
{
    for (uint32_t i = 0; i < pool->user_count; i++)
        if (slice_equals(slice_of(pool->users[i].name), user))
            return &pool->users[i].rights;
    return NULL;
}
