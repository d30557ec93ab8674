/* One command line of the text protocol. Error lines are those of memcached 1.6.18. */
#pragma once

#include "protocol/request.h"

/* Makes a request of the line, which comes without its ending, or a refusal. For a retrieval, the
 * request's key is all of its keys. Returns the length of the value that follows, or NO_VALUE.
 * A value follows even a refused store, if its length can be read. */
int64_t line_parse(struct request *request, struct slice line);
