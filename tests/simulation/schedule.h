/* A schedule is one simulated run: some proxies, their clients, and random faults and orders. When the faults
 * have ended, every proxy must come to serve every key again. */
#pragma once

#include <stdint.h>

/* Returns NULL, or what went wrong. */
const char *schedule_run(uint64_t seed);
