#include "config/pool.h"

#include "base/memory.h"
#include "config/doubts.h"
#include "config/observing.h"
#include "config/settings.h"
#include "config/syntax.h"
#include "config/traffic.h"
#include "placement/placement.h"
#include "placement/spares.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MEMCACHED_PORT = 11211 };

struct reader {
    struct pool_config *pool;
    const struct node_entry *source;
    struct arena *storage;
    struct report *report;
};

uint32_t pool_config_line(const struct node_entry *source, const char *setting)
{
    const struct node_entry *entry = setting ? document_find(source->value, setting) : NULL;
    return entry ? entry->line : source->line;
}

uint32_t pool_config_server_line(const struct node_entry *source, uint32_t server)
{
    const struct node *list = document_find(source->value, "servers")->value;
    return server < list->count
               ? list->entries[server].line
               : document_find(source->value, "spare_servers")->value->entries[server - list->count].line;
}

static char *keep(const struct reader *reader, const char *text)
{
    return arena_copy(reader->storage, slice_of(text));
}

/* Returns NULL, after reporting it, for an entry that is not one value. */
static const char *text_of(const struct reader *reader, const struct node_entry *entry)
{
    const struct node *value = entry->value;
    if (value->kind == NODE_TEXT)
        return value->text;
    if (value->kind == NODE_EMPTY)
        report_error(reader->report, entry->line, "%s has no value", entry->key);
    else if (value->count == 0)
        report_error(reader->report, entry->line, "%s: put quotes around %s", entry->key,
                     value->kind == NODE_LIST ? "[]" : "{}");
    else
        report_error(reader->report, entry->line, "%s takes one value, not a %s", entry->key,
                     value->kind == NODE_LIST ? "list" : "mapping");
    return NULL;
}

static void report_unknown(const struct reader *reader, const struct setting *table,
                           const struct node_entry *entry)
{
    bool shown = reader->report->errors.count < REPORT_LINES_MAX;
    const char *meant = shown ? settings_suggest(table, entry->key) : NULL;
    if (document_find(entry->value, "listen"))
        report_error(reader->report, entry->line,
                     "unknown setting " QUOTED " (if it is a pool, it must not be indented)", entry->key);
    else if (meant)
        report_error(reader->report, entry->line, "unknown setting " QUOTED " (did you mean \"%s\"?)",
                     entry->key, meant);
    else
        report_error(reader->report, entry->line, "unknown setting " QUOTED, entry->key);
}

static void read_setting(const struct reader *reader, const struct setting *setting,
                         const struct node_entry *entry, void *record)
{
    struct setting_text problem;
    const char *text = setting->type == SETTING_CUSTOM ? NULL : text_of(reader, entry);
    if (!text)
        return;
    char *copy = keep(reader, text);
    const char *value = setting->type == SETTING_TEXT ? copy : syntax_trim(copy);
    if (!setting_parse(setting, value, record, &problem))
        report_error(reader->report, entry->line, "%s is " QUOTED ": %s", setting->name, text, problem.text);
    else if (setting_doubt(setting, value, &problem))
        report_warning(reader->report, entry->line, "%s: %s", setting->name, problem.text);
    else if (entry->value->spells_null)
        report_warning(reader->report, entry->line,
                       "%s is the text " QUOTED
                       ": leave the setting out to unset it, or put the text in quotes",
                       setting->name, text);
}

static void read_settings(const struct reader *reader, const struct setting *table,
                          const struct node *mapping, void *record)
{
    size_t rows = 0;
    while (table[rows].name)
        rows++;
    struct node_entry *latest = memory_zeroed(rows, sizeof *latest);
    for (const struct node_entry *entry = mapping->entries; entry < mapping->entries + mapping->count;
         entry++) {
        const struct setting *setting = settings_find(table, entry->key);
        if (!setting) {
            report_unknown(reader, table, entry);
            continue;
        }
        struct node_entry *earlier = &latest[setting - table];
        if (!earlier->key)
            read_setting(reader, setting, entry, record);
        else if (earlier->owner == entry->owner && earlier->value != entry->value)
            report_error(reader->report, entry->line, "%s is already set on line %u", setting->name,
                         earlier->line);
        if (earlier->owner != entry->owner)
            *earlier = *entry;
    }
    free(latest);
}

void pool_config_read_mapping(const struct setting *table, const struct node *mapping, void *record,
                              struct arena *storage, struct report *report)
{
    read_settings(&(struct reader){.storage = storage, .report = report}, table, mapping, record);
}

static void read_server(const struct reader *reader, const struct node_entry *item,
                        struct server_config *server)
{
    const struct node_entry *address = document_find(item->value, "address");
    const struct node *line = address ? address->value : item->value;
    if (line->kind != NODE_TEXT) {
        report_error(reader->report, item->line,
                     "expected a server, as host:port[:weight] [name] with no space after a colon");
        return;
    }
    settings_preset(server_settings, server);
    const char *wrong = syntax_parse_server(keep(reader, line->text), server);
    struct placement_member in_address = server->member;
    if (address)
        read_settings(reader, server_settings, item->value, server);

    const char *name = server->member.name;
    if (in_address.weight != 1 && in_address.weight != server->member.weight)
        report_warning(reader->report, item->line, "weight overrides the one in " QUOTED, line->text);
    if (in_address.name && strcmp(in_address.name, name) != 0)
        report_warning(reader->report, item->line, "name overrides the one in " QUOTED, line->text);
    if (!wrong && name && server->discovery != DISCOVERY_NONE)
        wrong = "dns+, dnssrv+, dnssrvnoa+ and elasticache+ take no name, since each stands for many servers";
    if (!wrong && server->drained && server->discovery != DISCOVERY_NONE)
        wrong = "drained is for a single server, and this entry stands for many";
    if (!wrong && name && (!name[0] || strlen(name) > SYNTAX_NAME_MAX))
        wrong = "a name must be 1 to 255 bytes long";
    if (wrong)
        report_error(reader->report, item->line, "server " QUOTED ": %s", line->text, wrong);
}

static void read_servers(const struct reader *reader)
{
    const struct node_entry *entry = document_find(reader->source->value, "servers");
    uint32_t line = pool_config_line(reader->source, "servers");
    const struct node *list = entry ? entry->value : NULL;
    if (list && (list->kind == NODE_TEXT || list->kind == NODE_MAPPING)) {
        report_error(reader->report, line, "servers must be a list: start each on its own line with \"- \"");
    } else if (!list || list->count == 0) {
        const struct node_entry *routes = document_find(reader->source->value, "routes");
        if (!routes || routes->value->count == 0)
            report_error(reader->report, line, "no servers are listed");
        reader->pool->servers = arena_zeroed(reader->storage, 0, sizeof *reader->pool->servers);
    } else if (list->count > PLACEMENT_MEMBERS_MAX) {
        report_error(reader->report, line, "%u servers are listed, and a pool may have at most %d",
                     list->count, PLACEMENT_MEMBERS_MAX);
    } else {
        struct pool_config *pool = reader->pool;
        pool->server_count = list->count;
        pool->servers = arena_zeroed(reader->storage, list->count, sizeof *pool->servers);
        bool are_all_drained = true;
        for (uint32_t i = 0; i < list->count; i++) {
            read_server(reader, &list->entries[i], &pool->servers[i]);
            are_all_drained &= pool->servers[i].drained;
        }
        if (are_all_drained)
            report_error(reader->report, line, "every server is drained: at least one must take the keys");
    }
}

static void read_spares(const struct reader *reader)
{
    const struct node_entry *entry = document_find(reader->source->value, "spare_servers");
    struct pool_config *pool = reader->pool;
    const struct node *list = entry ? entry->value : NULL;
    if (!list || (list->count == 0 && list->kind != NODE_TEXT))
        return;
    if (list->kind == NODE_TEXT || list->kind == NODE_MAPPING || list->count > SPARES_MAX) {
        report_error(reader->report, entry->line, "spare_servers must be a list of up to %d servers",
                     SPARES_MAX);
        return;
    }
    if (pool->server_count == 0) {
        report_error(reader->report, entry->line, "spare_servers need servers to stand in for");
        return;
    }
    struct server_config *all = arena_zeroed(reader->storage, pool->server_count + list->count, sizeof *all);
    pool->servers = memcpy(all, pool->servers, pool->server_count * sizeof *all);
    for (; pool->spare_count < list->count; pool->spare_count++) {
        const struct node_entry *item = &list->entries[pool->spare_count];
        struct server_config *spare = &all[pool->server_count + pool->spare_count];
        read_server(reader, item, spare);
        const char *wrong = spare->discovery != DISCOVERY_NONE ? "each spare server must be listed on its own"
                            : spare->member.weight > 1         ? "a spare server takes no weight"
                                                               : NULL;
        for (const struct server_config *other = all; other < spare; other++)
            if (address_equals(&other->member.address, &spare->member.address) ||
                (other->member.name && spare->member.name &&
                 strcmp(other->member.name, spare->member.name) == 0))
                wrong = "this spare server's address or name is listed already";
        if (wrong)
            report_error(reader->report, item->line, "%s", wrong);
    }
}

static void read_listen(const struct reader *reader)
{
    const struct node_entry *entry = document_find(reader->source->value, "listen");
    reader->pool->listens = entry != NULL;
    const char *text = entry ? text_of(reader, entry) : NULL;
    if (!text)
        return;
    const char *wrong =
        syntax_parse_listen(keep(reader, text), &reader->pool->listen, &reader->pool->listen_mode);
    if (wrong)
        report_error(reader->report, entry->line, "listen is " QUOTED ": %s", text, wrong);
}

/* Returns the entry that makes this a Redis pool, or NULL. */
static const struct node_entry *find_redis(const struct node *mapping)
{
    static const struct setting boolean = {"redis", 0, sizeof(bool), AS_BOOLEAN, NULL, NULL};
    const struct node_entry *entry = document_find(mapping, "redis");
    struct setting_text problem;
    bool redis = false;
    if (entry && setting_parse(&boolean, entry->value->text, &redis, &problem) && redis)
        return entry;
    entry = document_find(mapping, "redis_auth");
    return entry ? entry : document_find(mapping, "redis_db");
}

/* Some defaults give way to other settings, but what the user wrote never does. */
static void reconcile(const struct reader *reader)
{
    struct pool_config *pool = reader->pool;
    pool->server_failure_limit = MAX(pool->server_failure_limit, 1);
    pool->auto_eject_is_set = document_find(reader->source->value, "auto_eject_hosts") != NULL;
    pool->auto_eject_hosts |= !pool->auto_eject_is_set;

    uint64_t needed = MAX(pool->max_line_length, pool->max_value_size);
    const struct node_entry *written = document_find(reader->source->value, "max_client_buffer");
    if (written && pool->max_client_buffer < needed)
        report_error(reader->report, written->line,
                     "max_client_buffer is below %s (%" PRIu64 " bytes): raise the one or lower the other",
                     needed == pool->max_value_size ? "max_value_size" : "max_line_length", needed);
    pool->max_client_buffer = MAX(pool->max_client_buffer, needed);

    if (pool->placement.distribution != DISTRIBUTION_RANDOM)
        return;
    written = document_find(reader->source->value, "stale_protection");
    if (written && pool->stale_protection)
        report_error(
            reader->report, written->line,
            "stale_protection cannot be true with \"distribution: random\", where keys have no home");
    pool->stale_protection = false;
    if (pool->replicas > 1 || pool->warm_up)
        report_error(reader->report, pool_config_line(reader->source, pool->warm_up ? "warm_up" : "replicas"),
                     "%s cannot be used with \"distribution: random\", where keys have no home",
                     pool->warm_up ? "warm_up" : "replicas");
}

/* Alone, each of these would leave a pool in the clear that its owner believes to be protected. */
static void check_tls(const struct reader *reader)
{
    const struct pool_config *pool = reader->pool;
    const struct {
        const char *setting, *needs;
        bool has;
    } rules[] = {
        {"tls_key_file", "tls_cert_file", pool->tls_cert_file},
        {"tls_ca_file", "tls_cert_file", pool->tls_cert_file},
        {"server_tls_key_file", "server_tls_cert_file", pool->server_tls_cert_file},
        {"server_tls_cert_file", "server_tls", document_find(reader->source->value, "server_tls")},
        {"server_tls_ca_file", "server_tls", document_find(reader->source->value, "server_tls")},
        {"server_tls_name", "server_tls", document_find(reader->source->value, "server_tls")},
        {"server_tls_verify", "server_tls", document_find(reader->source->value, "server_tls")},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        const struct node_entry *written = document_find(reader->source->value, rules[i].setting);
        if (written && !rules[i].has)
            report_error(reader->report, written->line, "%s does nothing unless %s is set", rules[i].setting,
                         rules[i].needs);
    }
}

/* A relative path starts from the config's own folder. */
static void anchor_paths(const struct reader *reader)
{
    struct pool_config *pool = reader->pool;
    const char **paths[] = {&pool->auth_file,           &pool->tls_cert_file,     &pool->tls_key_file,
                            &pool->tls_ca_file,         &pool->server_auth_file,  &pool->server_tls_cert_file,
                            &pool->server_tls_key_file, &pool->server_tls_ca_file};
    const char *config = reader->report->path, *slash = config ? strrchr(config, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(paths); i++) {
        if (!*paths[i] || **paths[i] == '/')
            continue;
        char *path = memory_format("%.*s/%s", (int)(slash - config), config, *paths[i]);
        *paths[i] = keep(reader, path);
        free(path);
    }
}

/* What DNS will bring is unknown, so such an entry is judged as one server. */
static void check_placement(const struct reader *reader)
{
    const struct pool_config *pool = reader->pool;
    struct placement_member *members = memory_zeroed(pool->server_count, sizeof *members);
    for (uint32_t i = 0; i < pool->server_count; i++) {
        members[i] = pool->servers[i].member;
        if (pool->servers[i].discovery != DISCOVERY_NONE && members[i].address.port == 0)
            members[i].address.port = MEMCACHED_PORT;
    }
    struct placement_verdict verdict = placement_check(&pool->placement, members, pool->server_count);
    free(members);

    uint32_t line = verdict.member < pool->server_count && verdict.severity != PLACEMENT_FINE
                        ? pool_config_server_line(reader->source, verdict.member)
                        : pool_config_line(reader->source, verdict.setting);
    if (verdict.severity == PLACEMENT_ERROR)
        report_error(reader->report, line, "%s", verdict.message);
    else if (verdict.severity == PLACEMENT_WARNING)
        report_warning(reader->report, line, "%s", verdict.message);
}

void pool_config_read(struct pool_config *pool, const struct node_entry *source, struct arena *storage,
                      struct report *report)
{
    const struct reader reader = {pool, source, storage, report};
    const struct node_entry *redis = find_redis(source->value);
    if (redis) {
        report_error(report, redis->line, "%s makes this a Redis pool, and mcring serves only memcached",
                     redis->key);
        return;
    }
    uint32_t errors_before = report->errors.count;
    pool->name = keep(&reader, source->key);
    settings_preset(pool_settings, pool);
    read_settings(&reader, pool_settings, source->value, pool);
    read_listen(&reader);
    read_servers(&reader);
    if (report->errors.count == errors_before)
        read_spares(&reader);
    if (report->errors.count > errors_before)
        return;
    reconcile(&reader);
    check_tls(&reader);
    anchor_paths(&reader);
    traffic_read(pool, source, storage, report);
    observing_read(pool, source->value, storage, report);
    if (pool->server_count > 0)
        check_placement(&reader);
    doubts_report(pool, source, report);
}
