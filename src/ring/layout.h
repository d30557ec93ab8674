/* A layout is a pool's servers and the placement of keys on them. It knows nothing of which are up.
 * It is immutable and reference-counted, and any thread may use it.
 *
 * A member is an entry in the list of servers. Members that resolve to one endpoint are one server. Within a
 * layout a server has a number, and everywhere else an id, which all proxies work out alike. */
#pragma once

#include "config/config.h"
#include "placement/placement.h"

struct layout_member {
    struct placement_member placed;
    struct endpoint endpoint; /* empty if its name has not resolved, or if the layout came from a record */
    uint64_t server_id;
    uint64_t zone; /* a hash of its name, or 0 */
    bool is_spare; /* it is no key's home, and the first to stand in; such members come last */
};

struct layout {
    struct placement *placement; /* NULL while DNS has named no server */
    uint32_t *server_of;         /* for each member, its server's number */
    uint32_t member_count, server_count;
    uint32_t replicas;
    uint32_t spare_count;
    uint64_t *spare_seeds;
    uint32_t zone_count;  /* where each member that is in none counts as one */
    uint64_t *server_ids; /* by number, and ascending */
    /* Equal for two layouts that give every key the same labels as its homes, in any process. */
    uint64_t fingerprint;
    /* Equal if the labels also stand for the same servers. */
    uint64_t id;
    struct layout_member *members;
    double *shares; /* for each member, the fraction of all keys whose first home it is */
    struct placement_options options;
    atomic_uint references;
};

/* The numbers of a few servers, in a key's order. */
struct server_list {
    uint32_t count;
    uint32_t servers[REPLICAS_MAX];
};

/* `address` counts only if there is no endpoint. */
uint64_t layout_server_id(const struct address *address, const struct endpoint *endpoint);
uint64_t layout_zone(const char *name);

/* Copies all that it is given. Returns NULL, with the reason in `verdict`, if keys cannot be placed so.
 * It takes a while for many members. */
struct layout *layout_create(const struct placement_options *options, uint32_t replicas,
                             const struct layout_member *members, uint32_t count,
                             struct placement_verdict *verdict);
struct layout *layout_retain(struct layout *layout);
void layout_release(struct layout *layout);

/* The server's number, or PLACEMENT_NONE. */
uint32_t layout_find(const struct layout *layout, uint64_t server_id);

/* The first `replicas` distinct servers in the key's order that `takes` accepts, in as many different zones
 * as can be. Taking one more server never makes another one chosen. */
typedef bool layout_filter(void *context, uint32_t server);
struct server_list layout_choose(const struct layout *layout, struct slice key, layout_filter *takes,
                                 void *context);
/* A key's homes are the servers that hold it while all are in service. */
struct server_list layout_homes(const struct layout *layout, struct slice key);
bool layout_is_home(const struct layout *layout, struct slice key, uint64_t server_id);

static inline bool server_list_has(const struct server_list *list, uint32_t server)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->servers[i] == server)
            return true;
    return false;
}
