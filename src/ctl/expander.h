/* An expander replaces the macros of an mcrouter config, as mcrouter does before it reads the routes.
 *
 * Values are never changed once they are made, and all of them belong to the expander. A function that fails
 * records why and returns NULL, and each takes NULL for a value and then fails too. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <jansson.h>

struct expander {
    const char *directory; /* that @import starts from; NULL forbids it */
    json_t *parameters;    /* strings by name, which are constants too; it may be NULL */
    char *failure;         /* the first */
    json_t *owned;
    json_t *macros, *constants, *expanded_constants, *imports;
    /* A list whose order comes from one of mcrouter's hash tables, and so is not known until it is sorted. */
    const json_t *unordered;
    size_t work, depth;
};

/* The names that %name% can stand for, besides the constants. */
struct scope {
    json_t *values;
    json_t *unexpanded; /* "vars", which may use one another */
    const struct scope *outer;
};

/* `route_prefix` is mcrouter's own, such as "/region/cluster/". expander_free() must follow. */
json_t *expander_run(struct expander *expander, struct slice text, const char *route_prefix);
void expander_free(struct expander *expander);

/* ---- For the built-in macros */

json_t *expander_expand(struct expander *expander, json_t *value, const struct scope *scope);
/* Takes over a new value. */
json_t *expander_keep(struct expander *expander, json_t *value);
json_t *expander_fail(struct expander *expander, const char *format, ...) PRINTF_LIKE(2, 3);
json_t *expander_import(struct expander *expander, const char *path);
/* NULL, without a failure, if nothing has the name. */
json_t *expander_look_up(struct expander *expander, const char *name, const struct scope *scope);
json_t *expander_note_unordered(struct expander *expander, json_t *list);
