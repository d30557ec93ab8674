/* The macros that mcrouter has built in. Those that hash, shuffle, work on bits or ask about the host fail,
 * and say so. */
#pragma once

#include "ctl/expander.h"

struct builtin;

/* NULL if there is none of that name. */
const struct builtin *builtins_find(const char *name);
/* `given` is a list for "@name(a, b)", and the calling object for {"type": "name"}. It is not yet expanded.
 */
json_t *builtins_call(const struct builtin *builtin, struct expander *expander, json_t *given,
                      const struct scope *scope);
