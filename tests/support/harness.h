/* Everything that an integration test needs. Each test runs in a process of its own, and whatever the
 * harness hands out (memory, files, ports, processes) lasts until that test ends, so tests free nothing.
 * A helper that cannot do its job fails the test. */
#pragma once

#include "support/backend.h"
#include "support/cache.h"
#include "support/cluster.h"
#include "support/mcring.h"
#include "support/process.h"
#include "support/scratch.h"
#include "support/wait.h"
#include "support/wire.h"
#include "unit/suite.h"

/* Adds a case to the suite. Each of its tests ends by stopping the proxies that still run, and fails
 * unless they exit cleanly. The logs of a failed test are printed. */
TCase *harness_case(Suite *suite, const char *name);
