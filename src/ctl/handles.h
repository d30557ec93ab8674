/* mcrouter calls each node of its route tree a route handle. This module works out the mcring pool that does
 * what a handle does, and says why where there is none.
 *
 * A function that returns NULL has added a refusal. Its caller goes on with the rest, so that one run names
 * all that is in the way. */
#pragma once

#include "base/macros.h"
#include "config/arena.h"

#include <jansson.h>
#include <stdint.h>

struct pool_plan {
    const char *name;
    json_t *servers; /* addresses */
    enum { TO_ONE_BY_HASH, TO_ALL, TO_ANY } goes;
    const char *salt; /* "" if there is none */
    json_int_t timeout, max_ttl;
    bool tls, keeps_routing_prefix;

    bool fails_over;
    json_t *spares; /* NULL if there are none */
    json_int_t stand_in_ttl;

    const struct pool_plan *shadow;
    double share;
};

struct handles {
    json_t *refusals, *notes; /* sets of sentences, as the keys of objects */
    json_t *pools, *named;    /* definitions by name; null stands for several that differ */
    json_t *owned;
    struct arena storage;
    const char *place; /* what a refusal is about */
    size_t depth, work;
};

/* The config has been expanded, and must outlast the handles. */
void handles_init(struct handles *handles, json_t *config);
void handles_free(struct handles *handles);

/* Follows a name to its definition. */
json_t *handles_look_up(struct handles *handles, json_t *handle);
const struct pool_plan *handles_plan(struct handles *handles, json_t *handle);
/* Whether the two differ only in name. */
bool handles_are_alike(const struct pool_plan *a, const struct pool_plan *b);

/* ---- Also for pools */

void *handles_refuse(struct handles *handles, const char *format, ...) PRINTF_LIKE(2, 3);
/* A difference from mcrouter that leaves each key's home where it is. */
void handles_note(struct handles *handles, const char *format, ...) PRINTF_LIKE(2, 3);
/* Refuses each member that is not among `known`, which is names with spaces around each. */
void handles_check_members(struct handles *handles, json_t *object, const char *what, const char *known);
json_t *handles_keep(struct handles *handles, json_t *value);
/* Returns false, having refused the config, once it has taken too much. */
bool handles_spend(struct handles *handles, size_t work);
