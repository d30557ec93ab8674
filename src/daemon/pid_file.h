/* The file of --pid-file. A process that fails to start leaves another's alone, and so does one that stops
 * after its successor has started. A NULL path is no file. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* For when the listeners are open. Logs why, if it fails. */
MUST_CHECK bool pid_file_write(const char *path);
/* Only if it names this process. */
void pid_file_remove(const char *path);
