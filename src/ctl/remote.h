/* The running daemon, as mcringctl reaches it: by HTTP on the control socket. */
#pragma once

#include "ctl/subcommand.h"

#include <jansson.h>

#define REMOTE_DEFAULT_SOCKET "/run/mcring/control.sock"
#define REMOTE_FLAG                                                                                         \
    {                                                                                                       \
        "control-socket", "PATH", "The daemon's. [$MCRING_CONTROL_SOCKET, or " REMOTE_DEFAULT_SOCKET "]", 0 \
    }

/* `method` is "GET" or "POST".
 * `parameters` is NULL, or names and values in turn and then NULL; one whose value is NULL is left out.
 * Returns the daemon's document. If there is none, or it is an error, says why and ends the program. */
json_t *remote_ask(const struct arguments *arguments, const char *method, const char *route,
                   const char *const *parameters);
#define PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The status document, with only the pool that --pool names, if it is given. */
json_t *remote_status(const struct arguments *arguments);
/* The same narrowing, for any document that has "pools". */
void remote_keep_pool(json_t *document, const char *name);

/* A member that is a string, or "". */
const char *remote_text(const json_t *object, const char *key);
/* A member that is a number, or NaN. */
double remote_figure(const json_t *object, const char *key);
/* One of a pool's or a server's metrics, added up over its label if it has one. */
double remote_metric(const json_t *subject, const char *key);
/* The element with this "name", or NULL. The search starts at `hint`. */
json_t *remote_find(const json_t *array, const char *name, size_t hint);
