#include "base/macros.h"

#include "base/log.h"

#include <stdlib.h>

void invariant_broken(const char *condition, const char *file, int line)
{
    log_error("%s:%d: broken invariant: %s", file, line, condition);
    log_flush();
    abort();
}
