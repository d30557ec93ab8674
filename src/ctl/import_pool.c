#include "ctl/import_pool.h"

#include "base/address.h"
#include "base/memory.h"

#include <stdlib.h>

enum { INHERITANCE_MAX = 32, DEFAULT_TIMEOUT_MS = 1000 };

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* The last few only label a pool, or are for routes and flags that are refused in their own right. */
static const char known_members[] =
    " servers inherit weights server_timeout connect_timeout protocol security_mech "
    "use_ssl keep_routing_prefix enable_compression name type region cluster "
    "hostnames failure_domains tags ";

static json_t *with_inherited(struct handles *handles, const char *name)
{
    json_t *pool = handles_keep(handles, json_object());
    for (int level = 0; level < INHERITANCE_MAX; level++) {
        json_t *definition = json_object_get(handles->pools, name);
        if (json_is_null(definition))
            return handles_refuse(handles, "pool %s is defined twice, differently", name);
        if (!json_is_object(definition))
            return handles_refuse(handles, "pool %s is not defined in this file", name);
        if (!handles_spend(handles, json_object_size(definition)))
            return NULL;
        json_object_update_missing(pool, definition);
        json_t *parent = json_object_get(definition, "inherit");
        if (!parent)
            return pool;
        if (!json_is_string(parent))
            return handles_refuse(handles, "pool %s: inherit must be a name", name);
        name = json_string_value(parent);
    }
    return handles_refuse(handles, "pool %s inherits from itself, or through more than %d others", name,
                          INHERITANCE_MAX);
}

/* How a server is reached. Each is NULL or empty if the pool's own applies. */
struct transport {
    const char *protocol, *security, *compression;
};

/* Cuts "host:port", "[ipv6]:port" or "unix:/path" from the ":protocol:security:compression" that may follow.
 */
static const char *split_server(char *text, struct transport *transport)
{
    bool is_path = slice_starts_with(slice_of(text), SLICE("unix:"));
    char *address = is_path ? text + strlen("unix:") : text;
    char *host_end = is_path          ? address
                     : text[0] == '[' ? strstr(text, "]:")
                                      : text + strspn(text, HOST_CHARACTERS);
    if (!host_end || (is_path ? address[0] != '/' : host_end[text[0] == '['] != ':') ||
        strpbrk(text, " \t\r\n"))
        return NULL;
    char *rest = is_path ? address : strchr(host_end, ':') + 1;
    strsep(&rest, ":");
    transport->protocol = strsep(&rest, ":");
    transport->security = strsep(&rest, ":");
    transport->compression = rest;
    struct address parsed;
    return address_parse(address, &parsed) ? NULL : address;
}

static const char *either(const char *own, const char *pools)
{
    return own && own[0] ? own : pools;
}

static void add_server(struct handles *handles, struct pool_plan *plan, const char *server,
                       struct transport usual)
{
    char *text = memory_copy_string(server);
    struct transport own = {0};
    const char *address = split_server(text, &own), *protocol = either(own.protocol, usual.protocol),
               *security = either(own.security, usual.security);
    bool tls = strcmp(security, "ssl") == 0;
    if (!address)
        handles_refuse(handles, "pool %s: the server \"%s\" is not host:port or unix:/path", plan->name,
                       server);
    else if (strcasecmp(protocol, "ascii") != 0)
        handles_refuse(handles, "pool %s: mcring speaks memcached's protocol, and not %s", plan->name,
                       protocol);
    else if (!tls && strcmp(security, "plain") != 0)
        handles_refuse(handles, "pool %s: mcring has plain connections and TLS, and not %s", plan->name,
                       security);
    else if (strcmp(either(own.compression, usual.compression), "notcompressed") != 0)
        handles_refuse(handles, "pool %s: mcring does not compress", plan->name);
    else if (json_array_size(plan->servers) > 0 && tls != plan->tls)
        handles_refuse(handles, "pool %s: mcring uses TLS for all of a pool's servers, or for none",
                       plan->name);
    else
        json_array_append_new(plan->servers, json_string(address));
    plan->tls = tls;
    free(text);
}

struct pool_plan *import_pool(struct handles *handles, json_t *pool, json_t **weights)
{
    const char *name = json_string_value(json_is_object(pool) ? json_object_get(pool, "name") : pool);
    json_t *members = name ? with_inherited(handles, name) : handles_refuse(handles, "a pool has no name");
    if (!members)
        return NULL;
    char *what = memory_format("pool %s", name);
    handles_check_members(handles, members, what, known_members);
    free(what);

    struct pool_plan *plan = arena_zeroed(&handles->storage, 1, sizeof *plan);
    *plan = (struct pool_plan){.name = name,
                               .servers = handles_keep(handles, json_array()),
                               .salt = "",
                               .timeout = DEFAULT_TIMEOUT_MS};
    struct transport usual = {.protocol = "ascii"};
    json_t *servers, *server, *connect_timeout = NULL;
    int keeps = 0, uses_ssl = 0, compresses = 0;
    json_error_t error;
    *weights = json_object_get(members, "weights");
    if (json_unpack_ex(members, &error, 0, "{so s?I s?o s?s s?s s?b s?b s?b}", "servers", &servers,
                       "server_timeout", &plan->timeout, "connect_timeout", &connect_timeout, "protocol",
                       &usual.protocol, "security_mech", &usual.security, "use_ssl", &uses_ssl,
                       "keep_routing_prefix", &keeps, "enable_compression", &compresses) != 0)
        return handles_refuse(handles, "pool %s: %s", name, error.text);
    if (json_array_size(servers) == 0 || plan->timeout <= 0)
        return handles_refuse(handles, "pool %s needs a list of servers, and a server_timeout above 0", name);
    if (connect_timeout && json_integer_value(connect_timeout) != plan->timeout)
        handles_refuse(handles,
                       "pool %s: connect_timeout differs from server_timeout, and mcring has one for both",
                       name);
    plan->keeps_routing_prefix = keeps;
    usual.security = either(usual.security, uses_ssl ? "ssl" : "plain");
    usual.compression = compresses ? "compressed" : "notcompressed";
    size_t i;
    json_array_foreach (servers, i, server) {
        if (!json_is_string(server))
            return handles_refuse(handles,
                                  "pool %s has a route among its servers, and mcring's are addresses", name);
        if (!handles_spend(handles, 1 + json_string_length(server) / 8))
            return NULL;
        add_server(handles, plan, json_string_value(server), usual);
    }
    if (plan->tls)
        handles_note(handles,
                     "mcring checks the servers' certificates: set server_tls_ca_file, and the other "
                     "server_tls settings that stand for mcrouter's flags");
    return json_array_size(plan->servers) == json_array_size(servers) ? plan : NULL;
}
