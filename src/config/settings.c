#include "config/settings.h"

#include "config/config.h"
#include "config/spelling.h"

#define POOL(member) FIELD_OF(struct pool_config, member)
#define SERVER(member) FIELD_OF(struct server_config, member)
#define NAMED(member) #member, POOL(member)

#define SPELLING(name, spelling) spelling,
static const char *const profiles[] = {PROFILES(SPELLING) NULL};
static const char *const key_hashes[] = {KEY_HASHES(SPELLING) NULL};
static const char *const distributions[] = {DISTRIBUTIONS(SPELLING) NULL};
static const char *const key_types[] = {KEY_TYPES(SPELLING) NULL};

const struct setting pool_settings[] = {
    {"listen", NO_FIELD, AS_CUSTOM, NULL,
     "Where clients connect: `host:port`, `[ipv6]:port`, `/path` or `/path 0660`. Without it, only routes "
     "and shadows reach the pool."},
    {"servers", NO_FIELD, AS_CUSTOM, NULL,
     "The list of [servers](#servers). Required, unless there are routes."},
    {"spare_servers", NO_FIELD, AS_CUSTOM, NULL,
     "Up to 64 servers that hold keys only in place of one that is out, before any other does."},

    {"routes", NO_FIELD, AS_CUSTOM, NULL,
     "A list of [routes](#routes), which send keys to other pools by their prefix."},
    {NAMED(keep_routing_prefix), AS_BOOLEAN, "false",
     "Store keys with mcrouter's `/region/cluster/`, which `compatible_with: mcrouter` otherwise strips."},
    {"shadow", NO_FIELD, AS_CUSTOM, NULL, "Another pool that [also gets](#shadow) the traffic of some keys."},
    {NAMED(split_values_over), AS_SIZE(KIB, GIB), NULL,
     "Store larger values [in pieces](routes.md#store-values-above-the-item-limit)."},
    {"allowed_prefixes", NO_FIELD, AS_CUSTOM, NULL,
     "This listener's clients may use only keys that start with one of these, and their `flush_all` removes "
     "only those."},
    {"read_only", POOL(rights.read_only), AS_BOOLEAN, "false", "This listener's clients may change nothing."},
    {"users", NO_FIELD, AS_CUSTOM, NULL, "The two settings above, for [accounts](#users) of `auth_file`."},

    {"compatible_with", POOL(placement.profile), AS_CHOICE(1, profiles), NULL,
     "Place keys as this proxy or client does. Unset, it is twemproxy."},
    {"distribution", POOL(placement.distribution), AS_CHOICE(1, distributions), NULL,
     "How a key's hash picks a server. Unset, `compatible_with` decides: ketama for twemproxy."},
    {"hash", POOL(placement.hash), AS_CHOICE(1, key_hashes), NULL,
     "The hash of keys. Unset, the two settings above decide: fnv1a_64 for twemproxy."},
    {"hash_tag", POOL(placement.hash_tag), AS_TEXT, NULL,
     "Two characters, such as `\"{}\"`. Only the part of a key between them is hashed."},
    {"hash_stop", POOL(placement.hash_stop), AS_BOOLEAN, "false",
     "Hash a key only as far as mcrouter's [hash stop](placement.md#keeping-keys-together), as "
     "`compatible_with: mcrouter` always does."},
    {"unhashed_prefix", POOL(placement.unhashed_prefix), AS_TEXT, NULL,
     "A prefix that clients add to keys but leave out of the hash."},
    {"key_type", POOL(placement.key_type), AS_CHOICE(1, key_types), NULL,
     "For pymemcache: the Python type of the application's keys."},
    {"hash_seed", POOL(placement.hash_seed), AS_TEXT, NULL,
     "For memcached-proxy, the pool's `seed`. For mcrouter, the route's `salt`."},
    {"points", POOL(placement.points), AS_COUNT(1, 4000000), NULL,
     "Virtual nodes per unit of weight, for ring, chord and kademlia."},

    {NAMED(timeout), AS_MILLISECONDS(0), "1000ms",
     "How long a server may take to connect, or go without progress on a reply. 0 waits for ever."},
    {NAMED(backlog), AS_COUNT(0, INT32_MAX), "1024", "How many connections may wait to be accepted."},
    {NAMED(preconnect), AS_BOOLEAN, "false", "Connect to the servers at start, before the first request."},
    {NAMED(tcpkeepalive), AS_BOOLEAN, "true", "Use TCP keepalive to find clients whose host has vanished."},
    {NAMED(reuseport), AS_BOOLEAN, "false", "Let several processes listen on the same port."},
    {NAMED(allow_flush_all), AS_BOOLEAN, "true", "Send `flush_all` to every server. If false, refuse it."},

    {NAMED(auto_eject_hosts), AS_BOOLEAN, NULL,
     "Whether a down server's keys move to the others. Unset, they move unless another proxy uses the same "
     "servers. If true, they move even then, and old values may be read. If false, they never move."},
    {NAMED(server_failure_limit), AS_COUNT(0, INT32_MAX), "2",
     "How many failures in a row mark a server down. 0 is the same as 1."},
    {NAMED(server_retry_timeout), AS_MILLISECONDS(0), "2000ms",
     "The least time that a server stays down before probes may bring it back."},
    {NAMED(max_retry_timeout), AS_MILLISECONDS(0), "60s",
     "A flapping server waits longer each time, up to the larger of this and `server_retry_timeout`."},
    {NAMED(probe_interval), AS_MILLISECONDS(1), "500ms", "The time between health probes of a server."},
    {NAMED(probe_timeout), AS_MILLISECONDS(1), "1000ms", "How long a server may take to answer a probe."},
    {NAMED(probe_rise), AS_COUNT(1, 1000), "2", "How many good probes in a row bring a server back."},
    {NAMED(dns_interval), AS_MILLISECONDS(1), "5s",
     "The time between lookups of servers' names, and of ElastiCache's nodes."},

    {NAMED(client_connections), AS_COUNT(0, INT32_MAX), "0",
     "The most clients connected at once. 0 sets no limit."},
    {NAMED(max_line_length), AS_SIZE(64, GIB), "32MiB", "The longest command line, multigets included."},
    {NAMED(max_value_size), AS_SIZE(1, GIB), "64MiB", "The largest value."},
    {NAMED(max_client_buffer), AS_SIZE(64, 1024 * GIB), "256MiB",
     "The most held for one client before it is closed. It may not be below either of the two above, "
     "and its default rises with them."},

    {NAMED(stale_protection), AS_BOOLEAN, "true",
     "Never serve a value that is older than an acknowledged write, delete or flush. If false, the pool "
     "keeps no marks or debts for that, and does not notice other proxies. Always off with `distribution: "
     "random`."},
    {NAMED(exclusive_servers), AS_BOOLEAN, "false",
     "The servers hold only this pool's keys, so sweeps may delete hidden items and keys that now live "
     "elsewhere. That ends marks sooner; stale protection does not need it. Refused if another pool lists "
     "one of the servers."},
    {NAMED(trust_table_size), AS_COUNT(1, 1000000000), "1000000",
     "The most debts (keys whose last write a server has missed) that the pool keeps. Past it, a server that "
     "is out returns cold, and a warm-up ends early."},
    {NAMED(clean_rate), AS_COUNT(1, 1000000000), "20000",
     "The most items that a sweep deletes per second, with `exclusive_servers`."},
    {NAMED(stand_in_ttl), AS_SECONDS(0, UINT64_C(30) * 86400), "0",
     "Caps the expiry of items on a server that stands in for a failed one. A bare number is seconds, and 0 "
     "sets no cap."},
    {NAMED(max_ttl), AS_SECONDS(0, UINT64_C(30) * 86400), "0",
     "Caps the expiry of every write. A bare number is seconds, and 0 sets no cap."},

    {NAMED(replicas), AS_COUNT(1, REPLICAS_MAX), "1", "How many servers hold each item."},
    {NAMED(warm_up), AS_BOOLEAN, "false",
     "Fill a server that joins or returns empty, before it takes its keys. Always on with replicas."},
    {NAMED(warm_up_rate), AS_COUNT(0, 1000000000), "500000",
     "The most keys that a warm-up copies per second. 0 sets no limit."},
    {NAMED(warm_up_timeout), AS_MILLISECONDS(1), "60m",
     "How long a warm-up may take, before the server joins with what it has, or a drain fails."},

    {NAMED(track_hot_keys), AS_BOOLEAN, "false",
     "Sample the busiest keys and show them on the admin port. Keys can be secrets."},
    {"key_groups", NO_FIELD, AS_CUSTOM, NULL,
     "Count requests [by their key's prefix](#key-groups), on the admin port."},
    {"slow_log", NO_FIELD, AS_CUSTOM, NULL,
     "Write [slow or large requests](#slow-log) to the log, with their keys."},

    {NAMED(auth_file), AS_TEXT, NULL,
     "Clients must log in as one of this file's `user:password` lines. See [security](security.md)."},
    {NAMED(login_timeout), AS_MILLISECONDS(0), "10s",
     "How long after connecting a client must have logged in. 0 waits for ever."},
    {NAMED(tls_cert_file), AS_TEXT, NULL,
     "Clients must use TLS, and are shown this PEM certificate and any chain after it."},
    {NAMED(tls_key_file), AS_TEXT, NULL, "That certificate's private key, unless it is in the same file."},
    {NAMED(tls_ca_file), AS_TEXT, NULL, "Clients must show a certificate from one of these authorities."},
    {NAMED(tls_handshake_timeout), AS_MILLISECONDS(1), "10s", "How long a client's TLS handshake may take."},
    {NAMED(server_auth_file), AS_TEXT, NULL,
     "Log in to servers started with `-Y`, as this file's first `user:password` line."},
    {NAMED(server_tls), AS_BOOLEAN, "false", "Use TLS towards the servers."},
    {NAMED(server_tls_verify), AS_BOOLEAN, "true", "Check each server's certificate chain and name."},
    {NAMED(server_tls_ca_file), AS_TEXT, NULL,
     "The authorities of the servers' certificates. Unset, they are the system's."},
    {NAMED(server_tls_name), AS_TEXT, NULL,
     "The name that every server's certificate must be for. Unset, it is the server's host."},
    {NAMED(server_tls_cert_file), AS_TEXT, NULL, "A certificate to show to servers that ask for one."},
    {NAMED(server_tls_key_file), AS_TEXT, NULL,
     "That certificate's private key, unless it is in the same file."},

    {"server_connections", NO_FIELD, AS_COUNT(1, INT32_MAX), NULL,
     "Accepted and unused: each thread opens the pipelined connections that it needs."},
    {"redis", NO_FIELD, AS_BOOLEAN, "false", "A Redis pool is refused."},
    {"redis_auth", NO_FIELD, AS_CUSTOM, NULL, "Refused, as the mark of a Redis pool."},
    {"redis_db", NO_FIELD, AS_CUSTOM, NULL, "Refused, as the mark of a Redis pool."},
    {0},
};

const struct setting server_settings[] = {
    {"address", NO_FIELD, AS_CUSTOM, NULL, "Required. Any of the forms above."},
    {"weight", SERVER(member.weight), AS_COUNT(1, INT32_MAX), "1",
     "The server's share of keys, relative to the others."},
    {"name", SERVER(member.name), AS_TEXT, NULL,
     "Stands for the server when keys are placed, so that its address can change without moving them."},
    {"zone", SERVER(zone), AS_TEXT, NULL, "An item's replicas go to different zones where possible."},
    {"drained", SERVER(drained), AS_BOOLEAN, "false",
     "Hand the server's keys over and keep it out of service, as `mcringctl drain` does."},
    {0},
};

const struct setting route_settings[] = {
    {"prefix", FIELD_OF(struct route_config, prefix), AS_TEXT, NULL,
     "Required. The longest prefix that a key starts with wins, and `\"\"` matches every key."},
    {"pool", FIELD_OF(struct route_config, pool_name), AS_TEXT, NULL,
     "Required. The pool that gets those keys. Its own routes apply next."},
    {"strip_prefix", FIELD_OF(struct route_config, strip_prefix), AS_BOOLEAN, "false",
     "Store the keys without the prefix. Clients still see it."},
    {0},
};

const struct setting shadow_settings[] = {
    {"pool", FIELD_OF(struct shadow_config, pool_name), AS_TEXT, NULL,
     "Required. A pool with other servers, and no routes or shadow of its own."},
    {"share", FIELD_OF(struct shadow_config, share_text), AS_TEXT, "1",
     "The fraction of the keys, from 0 to 1. A larger share includes the keys of a smaller one."},
    {0},
};

const struct setting key_groups_settings[] = {
    {"delimiter", FIELD_OF(struct key_groups_config, delimiter), AS_TEXT, ":",
     "What ends a prefix: 1 to 7 punctuation marks."},
    {"depth", FIELD_OF(struct key_groups_config, depth), AS_COUNT(1, 16), "1",
     "How many delimiters a prefix takes in, if the key has that many."},
    {"max", FIELD_OF(struct key_groups_config, max), AS_COUNT(1, 1000), "200",
     "The most prefixes that get a group. The rest count as `other`."},
    {0},
};

const struct setting slow_log_settings[] = {
    {"slower_than", FIELD_OF(struct slow_log_config, slower_than), AS_MILLISECONDS(1), NULL,
     "Log a request whose answer took longer."},
    {"larger_than", FIELD_OF(struct slow_log_config, larger_than), AS_SIZE(1, GIB), NULL,
     "Log a request that wrote or read a larger value."},
    {0},
};

const struct setting user_settings[] = {
    {"allowed_prefixes", NO_FIELD, AS_CUSTOM, NULL,
     "Replaces the listener's list. `[\"\"]` allows every key."},
    {"read_only", FIELD_OF(struct user_config, rights.read_only), AS_BOOLEAN, NULL,
     "Replaces the listener's setting."},
    {0},
};

const struct setting *settings_find(const struct setting *table, const char *name)
{
    for (const struct setting *setting = table; setting->name; setting++)
        if (spelling_matches(name, setting->name))
            return setting;
    return NULL;
}

const char *settings_suggest(const struct setting *table, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct setting *setting = table; setting->name; setting++)
        spelling_offer(&suggestion, setting->name);
    return suggestion.best;
}

void settings_preset(const struct setting *table, void *record)
{
    for (const struct setting *setting = table; setting->name; setting++)
        setting_preset(setting, record);
}
