/* The log's output: gives a line its format and writes it to standard error. These calls wait for as long
 * as the reader or the disk does. */
#pragma once

#include "base/log.h"

#include <time.h>

/* Returns false if the line, or a part of it, is lost. */
MUST_CHECK bool log_output_write(enum log_format format, struct timespec time, enum log_level level,
                                 const char *message);
MUST_CHECK bool log_output_open(const char *path);
