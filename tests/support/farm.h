/* The scene for outages and changes of membership: real servers named a, b, c and so on, each behind a
 * relay, and a proxy whose one pool has some of them. Members are given by name, as in "abd". */
#pragma once

#include "support/cluster.h"
#include "support/relay.h"

enum { FARM_MAX = 6, FARM_KEYS = 300 };

#define EXCLUSIVE "exclusive_servers: true, "

struct farm {
    struct cache *caches[FARM_MAX];
    struct relay *relays[FARM_MAX];
    const char *pool; /* its name, which a test may change before a start or a reload */
    const char *address;
    const char *admin; /* its control socket, in a drill */
    struct mcring *mcring;
    struct wire *client;
};

/* Starts the servers only. */
struct farm farm_prepare(unsigned count, const char *cache_flags);
/* The pool's YAML, with quick probes and no flap penalty on top of the settings. */
const char *farm_config(const struct farm *farm, const char *members, const char *settings);
/* Starts a proxy with that config, at a new address. */
void farm_serve(struct farm *farm, const char *members, const char *settings, const char *flags);
/* Both, with all the servers as members and long timeouts. */
struct farm farm_start(unsigned count, const char *settings);
/* Returns once the new config is in force. */
void farm_reload(struct farm *farm, const char *members, const char *settings);
void farm_reload_config(struct farm *farm, const char *config);

/* These return once the proxy has noticed. */
void farm_cut(struct farm *farm, char member);
void farm_mend(struct farm *farm, char member);

struct cache *farm_cache(const struct farm *farm, char member);
/* A key whose home is that member. Each `index` gives another. */
const char *farm_key(const struct farm *farm, char member, unsigned index);

/* These work on the keys "0-key" up to FARM_KEYS, through a proxy or straight on a server. */
void keys_store(struct wire *wire, const char *value);
unsigned keys_holding(struct wire *wire, const char *value);
unsigned farm_holding(const struct farm *farm, char member, const char *value);
