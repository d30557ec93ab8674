/* A config is the checked, immutable form of a YAML file or of --listen and --servers.
 * It is reference-counted, and any thread that holds a reference may read it. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "config/arena.h"
#include "config/prefixes.h"
#include "config/secrets.h"
#include "placement/options.h"

#include <stdatomic.h>

#define CONFIG_DEFAULT_PATH "/etc/mcring/mcring.yml"
#define CONFIG_DEFAULT_LISTEN "127.0.0.1:11211"

enum { CONFIG_POOLS_MAX = 1000, REPLICAS_MAX = 5 };

enum discovery_kind {
    DISCOVERY_NONE,         /* one server */
    DISCOVERY_DNS,          /* dns+NAME:PORT, a server per A or AAAA record */
    DISCOVERY_DNS_SRV,      /* dnssrv+NAME, a server per SRV target; the address has no port */
    DISCOVERY_DNS_SRV_NO_A, /* dnssrvnoa+NAME[:PORT], the same; a port replaces the records' */
    DISCOVERY_ELASTICACHE,  /* elasticache+HOST:PORT, a server per node that it lists */
};

struct server_config {
    struct placement_member member;
    enum discovery_kind discovery;
    const char *zone; /* NULL if it is in none */
    bool drained;
};

enum { ROUTES_MAX = 10000, ALLOWED_PREFIXES_MAX = 1000, SHADOW_WHOLE = 1000000 };

struct route_config {
    const struct pool_config *pool;
    uint32_t length, stripped; /* of the prefix; the second is 0 unless it is stripped */
    const char *prefix, *pool_name;
    bool strip_prefix;
    uint32_t line;
};

struct shadow_config {
    const struct pool_config *pool; /* NULL if there is none */
    uint32_t share;                 /* of SHADOW_WHOLE */
    const char *pool_name, *share_text;
};

enum { DELIMITER_MAX = 7 };

struct key_groups_config {
    const char *delimiter;
    uint32_t depth;
    uint32_t max; /* 0 if the pool has no groups */
};

/* Each is 0 if it is not set. */
struct slow_log_config {
    uint32_t slower_than;
    uint64_t larger_than;
};

/* What a listener's clients, or an account, may do. Zeroed, that is everything. */
struct rights {
    const struct prefix_tree *tree; /* of the allowed prefixes, or NULL if every key is allowed */
    struct prefix *prefixes;
    uint32_t prefix_count, line;
    bool read_only;
};

struct user_config {
    const char *name;
    struct rights rights;
};

/* Times are in milliseconds and sizes in bytes, unless noted. settings.c describes each field. */
struct pool_config {
    const char *name;
    uint32_t index; /* in its config */
    bool listens;   /* if not, `listen` is zeroed */
    struct address listen;
    uint32_t listen_mode; /* a Unix socket's permissions; 0 leaves them to the umask */
    struct server_config *servers;
    uint32_t server_count; /* 0 if it only has routes */
    uint32_t spare_count;  /* they follow those in `servers` */
    struct placement_options placement;

    /* routes.h follows these. */
    struct route_config *routes;
    uint32_t route_count;
    const struct prefix_tree *route_tree;
    uint32_t deciding_length; /* no route from here on looks at more of a key than this */
    bool knows_routing_prefixes, keep_routing_prefix; /* mcrouter's */
    bool is_linked_to;                                /* by a route or a shadow */
    struct slice stripped; /* what routes take off the keys that come here, if that is always the same */
    struct shadow_config shadow;
    uint64_t split_values_over; /* 0 splits none */
    struct rights rights;
    struct user_config *users;
    uint32_t user_count;

    uint32_t timeout; /* 0 waits for ever */
    uint32_t backlog;
    bool preconnect;
    bool tcpkeepalive;
    bool reuseport;
    bool allow_flush_all;

    bool auto_eject_hosts;
    bool auto_eject_is_set; /* in the config, and not just by default */
    uint32_t server_failure_limit;
    uint32_t server_retry_timeout;
    uint32_t max_retry_timeout;
    uint32_t probe_interval;
    uint32_t probe_timeout;
    uint32_t probe_rise;
    uint32_t dns_interval;

    uint32_t client_connections; /* 0 sets no limit */
    uint64_t max_line_length;
    uint64_t max_value_size;
    uint64_t max_client_buffer;

    bool stale_protection;
    bool exclusive_servers;
    uint32_t trust_table_size; /* keys */
    uint32_t clean_rate;       /* keys per second */
    uint32_t stand_in_ttl;     /* seconds; 0 sets no cap */
    uint32_t max_ttl;          /* seconds; 0 sets no cap */

    uint32_t replicas;
    bool warm_up;
    uint32_t warm_up_rate; /* keys per second; 0 sets no limit */
    uint32_t warm_up_timeout;

    bool track_hot_keys;
    struct key_groups_config key_groups;
    struct slow_log_config slow_log;

    const char *auth_file, *tls_cert_file, *tls_key_file, *tls_ca_file;
    uint32_t login_timeout; /* 0 waits for ever */
    uint32_t tls_handshake_timeout;
    bool server_tls, server_tls_verify;
    const char *server_tls_ca_file, *server_tls_cert_file, *server_tls_key_file, *server_tls_name;
    const char *server_auth_file;
    /* What those files hold, once config_read_secrets() has read them. */
    struct client_login client_login;
    struct server_login server_login;
};

struct config {
    atomic_uint references;
    struct pool_config *pools;
    uint32_t pool_count;
    struct arena storage; /* holds the pools and all that they point to */
};

/* Each of these returns NULL if the config is wrong. Either way it appends what the user should
 * read to `messages`, one line each: the errors, or else the warnings and notices. */
struct config *config_load(const char *path, struct buffer *messages);
struct config *config_parse(const char *path, struct slice yaml, struct buffer *messages);
struct config *config_from_flags(const char *listen, const char *servers, struct buffer *messages);
/* The last step for a config that is to be served, before it is shared. Errors replace the `messages`. */
MUST_CHECK bool config_read_secrets(struct config *config, const char *path, struct buffer *messages);

struct config *config_retain(struct config *config);
void config_release(struct config *config);
