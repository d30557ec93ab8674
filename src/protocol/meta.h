/* The arguments of the meta commands. Checks and error lines are those of memcached 1.6.18. */
#pragma once

#include "protocol/request.h"

/* Fills in a request that has only its command, or refuses it. Returns the length of the value that
 * follows the line, which follows even a refused `ms` once its length is known, or -1 if none does. */
int64_t meta_parse(struct request *request, const struct slice *words, size_t count);

const struct meta_flag *meta_find(const struct request *request, char letter);
void meta_add(struct request *request, char letter, uint64_t number);

/* Whether the server is not sent the `k` flag, so that the answer has to add the key. */
static inline bool meta_withholds_key(const struct request_form *form, struct slice key)
{
    return form->base64 && form->echoes_key && form->command == COMMAND_MG && key_breaks_lines(key);
}

char *meta_write_arguments(char *out, const struct request *request);
/* Writes the flags that a server would send back with a miss. */
char *meta_write_echo(char *out, const struct request_form *form, struct slice key);
