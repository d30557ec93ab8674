/* An answer is what a client is told: a reply, worded for the request that it belongs to. */
#pragma once

#include "protocol/reply.h"
#include "protocol/request.h"

enum { ANSWER_SCRATCH_SIZE = 512 };

/* Two pieces, so that a value never has to be copied to be joined with what goes around it. */
struct answer {
    struct slice first, second;
};

static inline size_t answer_length(struct answer answer)
{
    return answer.first.length + answer.second.length;
}

static inline char *answer_write(char *out, struct answer answer)
{
    out = slice_write(out, answer.first);
    return answer.second.length > 0 ? slice_write(out, answer.second) : out;
}

/* `hit` is empty for a miss. */
static inline struct answer answer_of_retrieval(struct slice hit, bool last_key)
{
    return (struct answer){hit, last_key ? SLICE("END\r\n") : SLICE("")};
}

struct answer answer_other(const struct request_form *form, struct slice key, const struct reply *reply,
                           char *scratch);

/* The pieces point into the reply, into constants, or into ANSWER_SCRATCH_SIZE bytes of `scratch`. */
static inline struct answer answer_make(const struct request_form *form, struct slice key,
                                        const struct reply *reply, char *scratch)
{
    if (!command_retrieves(form->command))
        return answer_other(form, key, reply, scratch);
    /* Clients take an error line for the end of a multiget, so a key that failed is a miss. */
    return answer_of_retrieval(reply->code == REPLY_VALUE ? reply->bytes : SLICE(""), form->last_key);
}
