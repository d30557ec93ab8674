/* The scene for several pools. A config is written as the manual writes one, and each `cache-N:11211` in it
 * becomes a real server behind a relay, and each `127.0.0.1:1121N` a free address. N is one digit. */
#pragma once

#include "support/cluster.h"
#include "support/relay.h"

struct site {
    struct cache *caches[10];
    struct relay *relays[10];
    const char *addresses[10];
    const char *admin;
    struct mcring *mcring;
};

/* Unless the config sets a timeout, its pools get long ones and quick probes. The control socket is at
 * scratch_path("control"). */
struct site *site_start(const char *config);
/* Returns once the new config is in force. */
void site_reload(struct site *site, const char *config);
/* The first YAML block under this heading of docs/routes.md. */
const char *site_recipe(const char *heading);

/* A new client of 127.0.0.1:1121N. */
struct wire *site_client(const struct site *site, unsigned number);
/* `series` is a metric's name with its labels. */
uint64_t site_metric(const struct site *site, const char *series);
