#include "ctl/translation.h"

#include "base/memory.h"
#include "config/config.h"
#include "ctl/expander.h"
#include "ctl/handles.h"

#include <stdlib.h>
#include <yaml.h>

#define DEFAULT_ROUTE_PREFIX "/././"

/* The new config is built as JSON, and written as YAML at the end. */
struct translator {
    const struct translation_options *options;
    struct handles handles;
    json_t *entries;
    struct written {
        const struct pool_plan *plan;
        const char *name;
    } written[CONFIG_POOLS_MAX];
    size_t written_count;
};

bool translation_is_route_prefix(const char *text)
{
    const char *middle = text[0] == '/' ? strchr(text + 1, '/') : NULL;
    const char *last = middle ? strchr(middle + 1, '/') : NULL;
    return last && middle > text + 1 && last > middle + 1 && !last[1] && !strchr(text, '*');
}

/* Returns the name that the entry has got. */
static const char *add_entry(struct translator *translator, const char *wanted, json_t *entry)
{
    json_t *name = json_string(wanted);
    for (int number = 2; json_object_get(translator->entries, json_string_value(name)); number++) {
        json_decref(name);
        name = json_sprintf("%s-%d", wanted, number);
    }
    json_object_set_new(translator->entries, json_string_value(name), entry);
    return json_string_value(handles_keep(&translator->handles, name));
}

/* A server that is listed again needs a name of its own. */
static json_t *server_entries(json_t *addresses)
{
    json_t *entries = json_array(), *seen = json_object(), *address;
    size_t i;
    json_array_foreach (addresses, i, address) {
        const char *text = json_string_value(address);
        json_array_append_new(entries, json_object_get(seen, text)
                                           ? json_sprintf("%s:1 %s#%zu", text, text, i + 1)
                                           : json_incref(address));
        json_object_set(seen, text, address);
    }
    json_decref(seen);
    return entries;
}

static void set_time(json_t *entry, const char *setting, json_int_t time, const char *unit)
{
    if (time > 0)
        json_object_set_new(entry, setting, json_sprintf("%" JSON_INTEGER_FORMAT "%s", time, unit));
}

static void write_failover(struct handles *handles, json_t *entry, const struct pool_plan *plan)
{
    size_t count = json_array_size(plan->servers);
    if (plan->goes == TO_ALL && count > REPLICAS_MAX)
        handles_refuse(handles, "pool %s has %zu replicas, and mcring at most %d", plan->name, count,
                       REPLICAS_MAX);
    if (plan->goes == TO_ALL) {
        json_object_set_new(entry, "replicas", json_integer((json_int_t)count));
        handles_note(handles,
                     "with replicas, mcring carries every write to all of them, and reads from the first "
                     "that has the key");
    }
    if (plan->fails_over)
        handles_note(handles,
                     "mcring chooses its own stand-in for each key of a failed server, and moves no keys "
                     "beside other mcring proxies that it cannot agree with");
    else
        json_object_set_new(entry, "auto_eject_hosts", json_false());
    if (plan->spares)
        json_object_set(entry, "spare_servers", plan->spares);
    set_time(entry, "stand_in_ttl", plan->stand_in_ttl, "s");
}

/* Adds the pool, unless there is one like it. `entry` is NULL, or settings to begin with, which it takes
 * over. */
/* Pools that place keys alike on the same servers fail over together. */
static void refuse_other_spares(struct translator *translator, const struct pool_plan *plan)
{
    for (size_t i = 0; i < translator->written_count; i++) {
        const struct pool_plan *other = translator->written[i].plan;
        if (other->goes == plan->goes && strcmp(other->salt, plan->salt) == 0 &&
            json_equal(other->servers, plan->servers) && other->spares != plan->spares &&
            !json_equal(other->spares, plan->spares))
            handles_refuse(&translator->handles,
                           "pool %s is used both with and without one failover pool, and mcring fails all of "
                           "a server's keys over alike. Give its routes the same failover",
                           plan->name);
    }
}

static const char *write_pool(struct translator *translator, const struct pool_plan *plan, json_t *entry)
{
    for (size_t i = 0; !entry && i < translator->written_count; i++)
        if (handles_are_alike(translator->written[i].plan, plan))
            return translator->written[i].name;
    if (translator->written_count == CONFIG_POOLS_MAX) {
        handles_refuse(&translator->handles, "mcring has at most %d pools", CONFIG_POOLS_MAX);
        return "";
    }
    refuse_other_spares(translator, plan);
    entry = entry ? entry : json_object();
    const char *name = add_entry(translator, plan->name, entry);
    translator->written[translator->written_count++] = (struct written){plan, name};
    json_object_set_new(entry, "compatible_with", json_string("mcrouter"));
    if (plan->salt[0])
        json_object_set_new(entry, "hash_seed", json_string(plan->salt));
    json_object_set_new(entry, "servers", server_entries(plan->servers));
    set_time(entry, "timeout", plan->timeout, "ms");
    set_time(entry, "max_ttl", plan->max_ttl, "s");
    if (plan->tls)
        json_object_set_new(entry, "server_tls", json_true());
    if (plan->keeps_routing_prefix)
        json_object_set_new(entry, "keep_routing_prefix", json_true());
    write_failover(&translator->handles, entry, plan);
    if (plan->shadow) {
        const char *shadow = write_pool(translator, plan->shadow, NULL);
        json_object_set_new(entry, "shadow", json_pack("{ss sf}", "pool", shadow, "share", plan->share));
    }
    return name;
}

static void add_route(struct translator *translator, json_t *routes, const char *prefix, json_t *handle)
{
    struct handles *handles = &translator->handles;
    const char *outer = handles->place;
    char *place = prefix[0] ? memory_format("%s, prefix \"%s\"", outer, prefix) : memory_copy_string(outer);
    handles->place = place;
    /* mcrouter compares a prefix with the part of the key between the routing prefix and the hash stop. */
    if (prefix[0] == '/' || strstr(prefix, "|#|"))
        handles_refuse(handles,
                       "mcring would match other keys, since the prefix starts with a slash or has a |#|");
    const char *bar = strrchr(prefix, '|');
    if (bar && slice_starts_with(SLICE("|#"), slice_of(bar)))
        handles_refuse(handles, "mcring would also match keys in which the end of the prefix begins a |#|");
    const struct pool_plan *plan = handles_plan(handles, handle);
    if (plan)
        json_array_append_new(
            routes, json_pack("{ss ss}", "prefix", prefix, "pool", write_pool(translator, plan, NULL)));
    handles->place = outer;
    free(place);
}

static bool has_type(json_t *handle, const char *wanted)
{
    const char *type = json_string_value(json_is_object(handle) ? json_object_get(handle, "type") : handle);
    return type && strcmp(type, wanted) == 0;
}

static bool selects_by_prefix(json_t *handle)
{
    return json_is_object(handle) && has_type(handle, "PrefixSelectorRoute");
}

/* A key that matches no route gets an error from either proxy, which is all that ErrorRoute does. */
static void add_routes(struct translator *translator, json_t *routes, json_t *handle)
{
    struct handles *handles = &translator->handles;
    if (!selects_by_prefix(handle)) {
        add_route(translator, routes, "", handle);
        return;
    }
    json_t *policies = json_object_get(handle, "policies"), *wildcard = json_object_get(handle, "wildcard"),
           *policy;
    const char *prefix;
    handles_check_members(handles, handle, "PrefixSelectorRoute", " type name policies wildcard ");
    if (policies ? !json_is_object(policies) : !wildcard)
        handles_refuse(handles, "PrefixSelectorRoute needs an object of policies, or a wildcard");
    json_object_foreach (policies, prefix, policy)
        add_route(translator, routes, prefix, policy);
    if (wildcard && !json_object_get(policies, "") &&
        !(has_type(handles_look_up(handles, wildcard), "ErrorRoute") && json_object_size(policies) > 0))
        add_route(translator, routes, "", wildcard);
}

/* Returns the routes of an entry that has no servers. */
static json_t *add_router(struct translator *translator, const char *wanted, json_t *entry, const char **name)
{
    json_t *routes = json_array();
    json_object_set_new(entry, "compatible_with", json_string("mcrouter"));
    json_object_set_new(entry, "routes", routes);
    *name = add_entry(translator, wanted, entry);
    return routes;
}

/* Maps each routing prefix to its route. */
static json_t *read_clusters(struct handles *handles, json_t *config, const char *own)
{
    json_t *route = json_object_get(config, "route"), *list = json_object_get(config, "routes"), *each,
           *alias;
    json_t *clusters = handles_keep(handles, json_object());
    size_t i, j;
    if (route)
        json_object_set(clusters, own, route);
    json_object_update(clusters, list);
    json_array_foreach (list, i, each)
        json_array_foreach (json_object_get(each, "aliases"), j, alias)
            if (json_object_set(clusters, json_string_value(alias), json_object_get(each, "route")) != 0)
                return handles_refuse(handles, "each of routes needs a route, and aliases that are strings");
    if ((route && list) || json_object_size(clusters) == 0)
        return handles_refuse(handles, "an mcrouter config has either route or routes");
    return clusters;
}

static void add_cluster(struct translator *translator, json_t *routes, const char *prefix, json_t *route)
{
    struct handles *handles = &translator->handles;
    const char *name;
    handles->place = prefix;
    if (!translation_is_route_prefix(prefix))
        handles_refuse(handles, "a routing prefix must be of the form /region/cluster/");
    else if (strcmp(strchr(prefix + 1, '/'), "/fallback/") == 0)
        handles_refuse(handles, "mcring has no fallback for a region's other clusters");
    if (!handles_spend(handles, json_object_size(translator->entries)))
        return;
    add_routes(translator, add_router(translator, prefix, json_object(), &name), route);
    json_array_append_new(routes, json_pack("{ss ss}", "prefix", prefix, "pool", name));
}

static void translate(struct translator *translator, json_t *config)
{
    struct handles *handles = &translator->handles;
    const struct translation_options *options = translator->options;
    const char *own = options->route_prefix ? options->route_prefix : DEFAULT_ROUTE_PREFIX, *prefix, *name;
    handles_check_members(handles, config, "the config", " pools named_handles route routes ");
    json_t *clusters = read_clusters(handles, config, own), *route;
    if (!clusters)
        return;
    json_t *first = json_object_iter_value(json_object_iter(clusters)),
           *usual = json_object_get(clusters, own);
    bool are_several = false;
    json_object_foreach (clusters, prefix, route)
        are_several |= !json_equal(route, first);
    if (!usual && (are_several || options->route_prefix))
        handles_refuse(handles, "routes has nothing for %s: give mcrouter's own --route-prefix", own);
    if (are_several && !options->no_broadcast)
        handles_refuse(handles,
                       "mcrouter sends a key such as /*/*/key to several of these clusters, and mcring to "
                       "one. If no client uses such keys, give --no-broadcast");
    usual = usual ? usual : first;

    json_t *entry = json_pack("{ss sb}", "listen", options->listen, "allow_flush_all", false);
    handles_note(handles, "flush_all is refused, as by mcrouter without --enable-flush-cmd: remove "
                          "allow_flush_all if you use that flag");
    handles->place = json_object_get(config, "route") ? "route"
                     : json_object_get(clusters, own) ? own
                                                      : "routes";
    if (!are_several && !selects_by_prefix(usual)) {
        const struct pool_plan *plan = handles_plan(handles, usual);
        if (plan)
            write_pool(translator, plan, json_incref(entry));
        json_decref(entry);
        return;
    }
    json_t *routes = add_router(translator, "mcrouter", entry, &name);
    add_routes(translator, routes, usual);
    json_object_foreach (clusters, prefix, route)
        if (!json_equal(route, usual))
            add_cluster(translator, routes, prefix, route);
}

static int add_scalar(yaml_document_t *document, const char *text, bool is_quoted)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1,
                                    is_quoted ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

/* Users' text is quoted, so that a salt such as "null" stays text. `setting` is what the value belongs to. */
static int add_node(yaml_document_t *document, json_t *value, const char *setting, int depth)
{
    int node;
    const char *key;
    json_t *part;
    size_t i;
    if (json_is_object(value)) {
        node = yaml_document_add_mapping(document, NULL,
                                         depth > 1 ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
        json_object_foreach (value, key, part) {
            int name = add_scalar(document, key, false);
            yaml_document_append_mapping_pair(document, node, name, add_node(document, part, key, depth + 1));
        }
    } else if (json_is_array(value)) {
        node = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        json_array_foreach (value, i, part)
            yaml_document_append_sequence_item(document, node, add_node(document, part, setting, depth + 1));
    } else if (json_is_string(value)) {
        node = add_scalar(document, json_string_value(value), depth > 2 || strcmp(setting, "hash_seed") == 0);
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
        node = add_scalar(document, text, false);
        free(text);
    }
    return node;
}

static int on_output(void *yaml, unsigned char *bytes,
                     size_t length) /* NOLINT(readability-non-const-parameter) */
{
    buffer_append(yaml, (struct slice){(const char *)bytes, length});
    return 1;
}

/* libyaml escapes all that is not printable ASCII. */
static void write_yaml(json_t *entries, struct buffer *yaml)
{
    yaml_document_t document;
    yaml_emitter_t emitter;
    INVARIANT(yaml_document_initialize(&document, NULL, NULL, NULL, true, true) &&
              yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output(&emitter, on_output, yaml);
    yaml_emitter_set_width(&emitter, -1);
    add_node(&document, entries, "", 0);
    INVARIANT(yaml_emitter_dump(&emitter, &document) && yaml_emitter_flush(&emitter));
    yaml_emitter_delete(&emitter);
}

/* mcring's own limits and checks apply, and so are not repeated here. */
static void load(struct handles *handles, struct slice yaml)
{
    struct buffer messages = {0};
    struct config *config = config_parse("the result", yaml, &messages);
    buffer_append(&messages, (struct slice){"", 1});
    for (char *rest = messages.memory, *line; (line = strsep(&rest, "\n")) && line[0];) {
        if (config)
            handles_note(handles, "%s", line);
        else
            handles_refuse(handles, "%s", line);
    }
    config_release(config);
    buffer_free(&messages);
}

struct translation translation_make(struct slice json, const struct translation_options *options)
{
    struct translation translation = {0};
    struct expander expander = {.directory = options->directory, .parameters = options->parameters};
    json_t *config =
        expander_run(&expander, json, options->route_prefix ? options->route_prefix : DEFAULT_ROUTE_PREFIX);
    struct translator translator = {.options = options, .entries = json_object()};
    struct handles *handles = &translator.handles;
    handles_init(handles, config);
    if (config)
        translate(&translator, config);
    else
        handles_refuse(handles, "%s", expander.failure);
    handles->place = NULL;
    if (json_object_size(handles->refusals) == 0) {
        write_yaml(translator.entries, &translation.yaml);
        load(handles, buffer_bytes(&translation.yaml));
    }
    if (json_object_size(handles->refusals) > 0) {
        buffer_free(&translation.yaml);
        json_object_clear(handles->notes);
    }
    translation.refusals = json_incref(handles->refusals);
    translation.notes = json_incref(handles->notes);
    json_decref(translator.entries);
    handles_free(handles);
    expander_free(&expander);
    return translation;
}

void translation_free(struct translation *translation)
{
    buffer_free(&translation->yaml);
    json_decref(translation->refusals);
    json_decref(translation->notes);
}
