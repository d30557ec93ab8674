/* Turns the text of an mcrouter config into that of an mcring config. It does all of it or none. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

struct translation_options {
    const char *listen;
    const char *route_prefix; /* NULL if it is not given; translation_is_route_prefix() holds */
    const char *directory;    /* that @import starts from; NULL forbids it */
    json_t *parameters;       /* mcrouter's --config-params, or NULL */
    bool no_broadcast;        /* the user says that no key's routing prefix has a star */
};

struct translation {
    struct buffer yaml;       /* which has been loaded as a check; empty if there are refusals */
    json_t *refusals, *notes; /* sentences of any bytes, as the keys of objects */
};

/* Whether it is of the form /region/cluster/. */
bool translation_is_route_prefix(const char *text);

struct translation translation_make(struct slice json, const struct translation_options *options);
void translation_free(struct translation *translation);
