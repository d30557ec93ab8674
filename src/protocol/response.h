/* A response is an answer in the binary protocol. Statuses and their texts are those of memcached 1.6.18. */
#pragma once

#include "base/buffer.h"
#include "protocol/answer.h"

/* As answer_make(). The proxy's own replies are given in their text form, apart from that to `stats`. */
struct answer response_make(const struct request_form *form, struct slice key, const struct reply *reply,
                            char *scratch);

/* Turns the text of a reply to `stats` into the packets that response_make() passes on. */
void response_write_stats(struct buffer *out, const struct request_form *form, struct slice text);
