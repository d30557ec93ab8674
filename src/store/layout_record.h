/* A layout as JSON, so that a proxy which starts with other servers can tell which keys have moved. It is
 * stored data and untrusted input, as a record is. Its addresses only ever place keys: a layout that is read
 * back has no endpoints to connect to. */
#pragma once

#include "ring/layout.h"

void layout_record_write(struct buffer *out, const struct layout *layout);
/* Returns NULL unless the text is a whole layout with this id. */
struct layout *layout_record_read(struct slice text, uint64_t id);
