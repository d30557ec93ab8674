/* A blueprint is one pool as the offline commands see it: its servers and their placement, from a file
 * or from flags. Making one contacts nothing, and ends the program if the input is wrong. */
#pragma once

#include "config/config.h"
#include "ctl/subcommand.h"
#include "placement/placement.h"

#include <jansson.h>

/* clang-format off */
#define POOL_FLAG {"pool", "NAME", "The pool, if the file has several.", 0}
#define SOURCE_FLAGS                                                                               \
    {"conf-file", "FILE", "The config. [" CONFIG_DEFAULT_PATH "]", 'c'},                           \
    POOL_FLAG,                                                                                     \
    {"servers", "N|A,B,C", "This many generated servers, or these ones, instead of a file.", 0}
#define BLUEPRINT_FLAGS SOURCE_FLAGS, \
    {"distribution", "NAME", "Use this distribution, with its defaults, on the same servers.", 0}
#define DOWN_FLAG {"down", "A,B", "Take these servers, by address or name, to be down.", 0}
/* clang-format on */

struct blueprint {
    struct config *config; /* owns the strings */
    struct placement_options options;
    struct placement_member *members;
    uint32_t count;
    struct placement *placement;
    struct pool_config *pool;
    bool ejects;
    bool *down; /* by member */
};

/* Follows BLUEPRINT_FLAGS and DOWN_FLAG. */
struct blueprint blueprint_from_arguments(const struct arguments *arguments);
/* `pool` may be NULL for a file that has only one. */
struct blueprint blueprint_from_file(const char *path, const char *pool);
struct blueprint blueprint_from_servers(const char *servers);
void blueprint_free(struct blueprint *blueprint);
/* Reads only how a file's pool reaches its servers. The config that it returns owns the login. */
struct config *blueprint_load_login(const char *path, const char *pool, const struct server_login **login);

/* The first server with this address or name. */
uint32_t blueprint_find(const struct blueprint *blueprint, const char *server);
/* Ends the program if keys have no home, as with `distribution: random`. */
void blueprint_need_homes(const struct blueprint *blueprint);

/* Fills `servers` with the first of the servers that the proxy would use for the key, given those
 * that are down, and returns how many there were. */
uint32_t blueprint_route(const struct blueprint *blueprint, struct slice key, uint32_t *servers,
                         uint32_t most);
/* Whether the key has one of its copies at this member's address, while no server is down. */
bool blueprint_keeps_on(const struct blueprint *blueprint, struct slice key, uint32_t member);
/* The fraction of all keys that each server's weight entitles it to. The caller frees them. */
double *blueprint_dues(const struct placement_member *members, uint32_t count);

struct caption {
    char text[2 * ADDRESS_TEXT_SIZE];
};

/* The address, and the name if there is one. */
struct caption blueprint_caption(const struct placement_member *member);
/* Such as "twemproxy, ketama, fnv1a_64", with the defaults filled in. */
struct caption blueprint_describe(const struct placement_options *options);
json_t *blueprint_address_json(const struct placement_member *member);
/* {"address", "name", "weight"} */
json_t *blueprint_member_json(const struct placement_member *member);
