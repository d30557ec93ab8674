/* Deletes the keys that the trust table holds against servers, and flushes the servers that owe it. */
#pragma once

#include "control/janitor.h"

bool cleaner_tend(struct janitor *janitor, struct pool *pool);
