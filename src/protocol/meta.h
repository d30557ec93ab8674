/* The arguments of the meta commands. Error lines are those of memcached 1.6.18. */
#pragma once

#include "protocol/request.h"

/* Fills in a request that has only its command. Returns an error line, or an empty slice. The length of
 * an `ms` is left to the caller. */
struct slice meta_parse(struct request *request, const struct slice *words, size_t count);

static inline const struct meta_flag *meta_find(const struct request *request, char letter)
{
    for (size_t i = 0; i < request->meta_count; i++)
        if (request->meta[i].letter == letter)
            return &request->meta[i];
    return NULL;
}

static inline void meta_add(struct request *request, char letter, uint64_t number)
{
    INVARIANT(request->meta_count < COUNT_OF(request->meta));
    request->meta[request->meta_count++] = (struct meta_flag){.letter = letter, .number = number};
}

void meta_drop(struct request *request, char letter);

/* The time in an N, R or T flag. */
static inline int32_t meta_expiry(const struct meta_flag *flag)
{
    return flag->negative ? -1 : (int32_t)flag->number;
}

static inline void meta_set_expiry(struct meta_flag *flag, int32_t expiry)
{
    flag->negative = expiry < 0;
    flag->number = expiry < 0 ? 1 : (uint64_t)expiry;
}

/* Whether the server is not sent the `k` flag, so that the answer has to add the key. */
static inline bool meta_withholds_key(const struct request_form *form, struct slice key)
{
    return form->base64 && form->echoes_key && form->command == COMMAND_MG && key_breaks_lines(key);
}

char *meta_write_arguments(char *out, const struct request *request);
/* Writes the flags that a server would send back with a miss, or with the outcome of a store. */
char *meta_write_echo(char *out, const struct request_form *form, struct slice key);
