#include "ctl/blueprint.h"

#include "base/memory.h"
#include "base/number.h"
#include "config/settings.h"
#include "config/syntax.h"
#include "ctl/access.h"
#include "ctl/console.h"
#include "placement/recipe.h"
#include "placement/spares.h"

#include <stdlib.h>

/* Passes on the errors and warnings. */
static struct config *accept_config(struct config *config, struct buffer *messages)
{
    if (buffer_length(messages) > 0)
        fwrite(buffer_bytes(messages).data, 1, buffer_length(messages), stderr);
    buffer_free(messages);
    if (!config)
        console_exit(EXIT_FAILURE);
    return config;
}

static struct pool_config *choose_pool(const struct config *config, const char *name)
{
    if (!name && config->pool_count == 1)
        return &config->pools[0];
    for (uint32_t i = 0; name && i < config->pool_count; i++)
        if (strcmp(config->pools[i].name, name) == 0)
            return &config->pools[i];
    struct buffer names = {0};
    for (uint32_t i = 0; i < config->pool_count; i++)
        buffer_format(&names, "%s%s", i > 0 ? ", " : "", config->pools[i].name);
    struct slice list = buffer_bytes(&names);
    if (name)
        console_fail("there is no pool \"%s\": the config has %.*s", name, (int)list.length, list.data);
    console_fail("choose a pool with --pool: the config has %.*s", (int)list.length, list.data);
}

static struct blueprint blueprint_of(struct config *config, const char *pool_name)
{
    struct pool_config *pool = choose_pool(config, pool_name);
    if (pool->server_count == 0)
        console_fail("pool \"%s\" has only routes: choose one that they lead to, with --pool", pool->name);
    struct blueprint blueprint = {
        .config = config,
        .options = pool->placement,
        .members = memory_zeroed(pool->server_count + pool->spare_count, sizeof *blueprint.members),
        .count = pool->server_count,
        .pool = pool,
        .ejects = pool->auto_eject_hosts,
        .down = memory_zeroed(pool->server_count, sizeof *blueprint.down),
    };
    for (uint32_t i = 0; i < blueprint.count; i++) {
        blueprint.members[i] = pool->servers[i].member;
        if (pool->servers[i].discovery != DISCOVERY_NONE)
            console_fail("pool \"%s\" finds its servers by looking up %s, and this command looks nothing up: "
                         "list the servers themselves, in a copy of the file",
                         pool->name, blueprint.members[i].address.host);
    }
    for (uint32_t i = blueprint.count; i < blueprint.count + pool->spare_count; i++)
        blueprint.members[i] = pool->servers[i].member;
    blueprint.placement = placement_create(&blueprint.options, blueprint.members, blueprint.count);
    return blueprint;
}

struct blueprint blueprint_from_file(const char *path, const char *pool)
{
    struct buffer messages = {0};
    return blueprint_of(accept_config(config_load(path, &messages), &messages), pool);
}

struct config *blueprint_load_login(const char *path, const char *pool, const struct server_login **login)
{
    struct buffer messages = {0};
    struct config *config = accept_config(config_load(path, &messages), &messages);
    *login = access_read_login(choose_pool(config, pool));
    return config;
}

struct blueprint blueprint_from_servers(const char *servers)
{
    /* The pool needs a place to listen that is not one of its servers. */
    struct buffer messages = {0};
    return blueprint_of(accept_config(config_from_flags("/unused", servers, &messages), &messages), NULL);
}

/* 10.0.0.1:11211, and so on. */
static struct placement_member generated_member(uint32_t index)
{
    struct placement_member member = {.address.port = 11211, .weight = 1};
    snprintf(member.address.host, sizeof member.address.host, "10.0.%u.%u", index / 250, index % 250 + 1);
    return member;
}

static struct blueprint blueprint_generated(uint32_t count)
{
    struct buffer list = {0};
    for (uint32_t i = 0; i < count; i++) {
        struct placement_member member = generated_member(i);
        buffer_format(&list, "%s%c", address_format(&member.address).text, i + 1 < count ? ',' : '\0');
    }
    struct blueprint blueprint = blueprint_from_servers(buffer_bytes(&list).data);
    buffer_free(&list);
    return blueprint;
}

static void change_distribution(struct blueprint *blueprint, const struct arguments *arguments,
                                const char *name)
{
    struct pool_config pool = {0};
    struct setting_text problem;
    if (!setting_parse(settings_find(pool_settings, "distribution"), name, &pool, &problem))
        arguments_refuse(arguments, "--distribution is \"%s\": %s", name, problem.text);
    blueprint->options = (struct placement_options){.distribution = pool.placement.distribution,
                                                    .hash_tag = blueprint->options.hash_tag,
                                                    .hash_stop = blueprint->options.hash_stop,
                                                    .unhashed_prefix = blueprint->options.unhashed_prefix};
    struct placement_verdict verdict =
        placement_check(&blueprint->options, blueprint->members, blueprint->count);
    if (verdict.severity == PLACEMENT_ERROR)
        console_fail("%s", verdict.message);
    placement_free(blueprint->placement);
    blueprint->placement = placement_create(&blueprint->options, blueprint->members, blueprint->count);
}

static void mark_down(struct blueprint *blueprint, const char *list)
{
    char *copy = memory_copy_string(list), *rest = copy;
    for (char *server; (server = strsep(&rest, ","));) {
        server = syntax_trim(server);
        if (!server[0])
            continue;
        const struct address *address = &blueprint->members[blueprint_find(blueprint, server)].address;
        for (uint32_t i = 0; i < blueprint->count; i++)
            blueprint->down[i] |= address_equals(&blueprint->members[i].address, address);
    }
    free(copy);
}

static struct blueprint blueprint_from_source(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "conf-file"), *pool = arguments_text(arguments, "pool");
    const char *servers = arguments_text(arguments, "servers");
    if (servers && (path || pool))
        arguments_refuse(arguments, "--servers takes the place of a file, and so of -c and --pool");
    if (!servers)
        return blueprint_from_file(path ? path : CONFIG_DEFAULT_PATH, pool);
    if (strpbrk(servers, ":/") || !strpbrk(servers, "0123456789"))
        return blueprint_from_servers(servers);
    return blueprint_generated(arguments_number(arguments, "servers", 1, PLACEMENT_MEMBERS_MAX, 0));
}

struct blueprint blueprint_from_arguments(const struct arguments *arguments)
{
    struct blueprint blueprint = blueprint_from_source(arguments);
    const char *distribution = arguments_text(arguments, "distribution"), *down;
    if (distribution)
        change_distribution(&blueprint, arguments, distribution);
    for (size_t i = 0; (down = arguments_nth(arguments, "down", i)); i++)
        mark_down(&blueprint, down);
    return blueprint;
}

void blueprint_free(struct blueprint *blueprint)
{
    placement_free(blueprint->placement);
    config_release(blueprint->config);
    free(blueprint->members);
    free(blueprint->down);
}

uint32_t blueprint_find(const struct blueprint *blueprint, const char *server)
{
    for (uint32_t i = 0; i < blueprint->count; i++)
        if (blueprint->members[i].name && strcmp(blueprint->members[i].name, server) == 0)
            return i;
    struct address address;
    bool is_address = address_parse(server, &address) == NULL;
    for (uint32_t i = 0; is_address && i < blueprint->count; i++)
        if (address_equals(&blueprint->members[i].address, &address))
            return i;
    console_fail("the pool has no server \"%s\": give its name, or its address as host:port", server);
}

void blueprint_need_homes(const struct blueprint *blueprint)
{
    if (blueprint->options.distribution == DISTRIBUTION_RANDOM)
        console_fail("with `distribution: random` a key has no home: each request goes to any server");
}

struct route {
    const struct blueprint *blueprint;
    uint32_t *servers;
    uint32_t count, most;
    struct slice key;
    bool is_past_home;
};

/* They come right after the home. */
static void add_spares(struct route *route)
{
    const struct blueprint *blueprint = route->blueprint;
    uint32_t count = blueprint->pool ? blueprint->pool->spare_count : 0, order[SPARES_MAX];
    uint64_t seeds[SPARES_MAX] = {0};
    for (uint32_t i = 0; i < count; i++)
        seeds[i] = spare_seed(&blueprint->members[blueprint->count + i]);
    spares_order(seeds, count, route->key, order);
    for (uint32_t i = 0; i < count && route->count < route->most; i++)
        route->servers[route->count++] = blueprint->count + order[i];
}

static bool extend_route(void *context, uint32_t member)
{
    struct route *route = context;
    if (!route->blueprint->down[member])
        route->servers[route->count++] = member;
    if (!route->is_past_home && route->blueprint->ejects)
        add_spares(route);
    route->is_past_home = true;
    return route->count == route->most || !route->blueprint->ejects;
}

uint32_t blueprint_route(const struct blueprint *blueprint, struct slice key, uint32_t *servers,
                         uint32_t most)
{
    struct route route = {blueprint, servers, 0, most, key, false};
    placement_first(blueprint->placement, key, extend_route, &route);
    return route.count;
}

/* Copies go to the first server of each zone. With too few zones, those passed over make up the number. */
struct copies {
    const struct pool_config *pool;
    uint32_t chosen[REPLICAS_MAX], reserves[REPLICAS_MAX];
    uint32_t count, reserve_count;
};

static bool has_address(const struct pool_config *pool, const uint32_t *members, uint32_t count,
                        uint32_t member)
{
    for (uint32_t i = 0; i < count; i++)
        if (address_equals(&pool->servers[members[i]].member.address, &pool->servers[member].member.address))
            return true;
    return false;
}

static bool place_copy(void *context, uint32_t member)
{
    struct copies *copies = context;
    if (has_address(copies->pool, copies->chosen, copies->count, member) ||
        has_address(copies->pool, copies->reserves, copies->reserve_count, member))
        return false;
    const char *zone = copies->pool->servers[member].zone;
    bool taken = false;
    for (uint32_t i = 0; zone && i < copies->count; i++) {
        const char *other = copies->pool->servers[copies->chosen[i]].zone;
        taken |= other && strcmp(zone, other) == 0;
    }
    if (!taken)
        copies->chosen[copies->count++] = member;
    else if (copies->reserve_count < REPLICAS_MAX)
        copies->reserves[copies->reserve_count++] = member;
    return copies->count == copies->pool->replicas;
}

bool blueprint_keeps_on(const struct blueprint *blueprint, struct slice key, uint32_t member)
{
    struct copies copies = {.pool = blueprint->pool};
    placement_first(blueprint->placement, key, place_copy, &copies);
    for (uint32_t i = 0; i < copies.reserve_count && copies.count < copies.pool->replicas; i++)
        copies.chosen[copies.count++] = copies.reserves[i];
    return has_address(copies.pool, copies.chosen, copies.count, member);
}

double *blueprint_dues(const struct placement_member *members, uint32_t count)
{
    double total = 0, *dues = memory_zeroed(count, sizeof *dues);
    for (uint32_t i = 0; i < count; i++)
        total += members[i].weight;
    for (uint32_t i = 0; i < count; i++)
        dues[i] = members[i].weight / total;
    return dues;
}

struct caption blueprint_caption(const struct placement_member *member)
{
    struct caption caption;
    snprintf(caption.text, sizeof caption.text, "%s%s%s", address_format(&member->address).text,
             member->name ? " " : "", member->name ? member->name : "");
    return caption;
}

struct caption blueprint_describe(const struct placement_options *options)
{
    const struct recipe *recipe = recipe_find(options);
    const char *parts[] = {profile_name(recipe->profile), distribution_name(recipe->distribution),
                           key_hash_name(options->hash ? options->hash : recipe->hash),
                           key_type_name(options->key_type)};
    struct caption caption = {""};
    for (size_t i = 0, length = 0; i < COUNT_OF(parts); i++, length = strlen(caption.text))
        if (parts[i])
            snprintf(caption.text + length, sizeof caption.text - length, "%s%s", length > 0 ? ", " : "",
                     parts[i]);
    return caption;
}

json_t *blueprint_address_json(const struct placement_member *member)
{
    return console_string(slice_of(address_format(&member->address).text));
}

json_t *blueprint_member_json(const struct placement_member *member)
{
    return json_pack("{so so sI}", "address", blueprint_address_json(member), "name",
                     member->name ? console_string(slice_of(member->name)) : json_null(), "weight",
                     (json_int_t)member->weight);
}
