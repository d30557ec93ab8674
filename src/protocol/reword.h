/* Rewrites a reply whose key or item is stored in another form than the client knows it by. */
#pragma once

#include "base/buffer.h"
#include "protocol/reply.h"

/* Makes the reply a copy, in `room`, that names `key` wherever it named `stored`, which is the end of that.
 */
void reword_key(struct reply *reply, struct slice stored, struct slice key, struct buffer *room);

/* The item's flags, if the reply has them. */
MUST_CHECK bool reword_find_flags(const struct reply *reply, uint32_t *flags);

struct reworded_item {
    uint32_t flags;
    bool shows_flags; /* if not, a meta reply loses its `f` */
    size_t length;
};

/* Appends the first line of a VALUE, VA or HD, as it would be for that item. */
void reword_item_line(struct buffer *out, const struct reply *reply, struct reworded_item item);
