/* JSON as mcrouter reads it: with both kinds of C's comments, and a comma allowed after the last element. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Reads a file of up to 8 MiB. Returns 0, or an errno. */
int jsonc_load(const char *path, struct buffer *text);
/* Returns NULL, with the line and the reason in `error`, if the text is not that. */
json_t *jsonc_parse(struct slice text, json_error_t *error);
