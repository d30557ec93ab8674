/* One command line of the text protocol. Checks and error lines are those of memcached 1.6.18. */
#pragma once

#include "protocol/request.h"

/* Makes a request of the line, which comes without its ending, or a refusal. For a retrieval, the
 * request's key is all of its keys. Returns the length of the value that follows, or -1 if none does. */
int64_t line_parse(struct request *request, struct slice line);
