/* The usual cluster, with its admin port, control socket and stats port open, and ways to ask them. */
#pragma once

#include "support/cluster.h"

#include <jansson.h>

/* A name that would be markup, end a string, or steer a terminal: as YAML, and as it is shown. */
#define HOSTILE_YAML "<img/src=x/onerror=document.title=1>\\\"\\\\\\e[2J\\u202e"
#define HOSTILE_SHOWN "<img/src=x/onerror=document.title=1>\"\\\\x1b[2J\\xe2\\x80\\xae"

struct watched {
    struct cluster cluster;
    const char *admin, *control, *stats;
};

/* Also points mcringctl at the control socket, through the environment. */
struct watched watched_start(const char *settings);
/* Reloads with this YAML as the name of both the pool and server a. */
void watched_rename(struct watched *watched, const char *name, const char *settings);

struct page {
    int status;
    const char *head, *body;
};

/* Everything that the peer sends before it closes. */
char *web_rest(struct wire *wire);
/* `request` is such as "GET /metrics". */
struct page web_ask(const char *address, const char *request);
/* Fails the test unless the text is JSON. */
json_t *json_of(const char *json);
json_t *web_json(const char *address, const char *path);
/* Follows a path such as "pools/0/name", which must exist. */
json_t *json_at(json_t *json, const char *path);
#define expect_text(json, path, wanted) ck_assert_pstr_eq(json_string_value(json_at(json, path)), wanted)
#define number_at(json, path) json_number_value(json_at(json, path))

/* The sum of the samples whose lines start with the prefix, of which there must be some. */
double metric_in(const char *scrape, const char *prefix);
double metric_now(const struct watched *watched, const char *prefix);
