/* How many CPUs this process can really use, which in a container is fewer than the machine has. */
#pragma once

#include <stdint.h>

/* The lesser of the CPUs in its affinity mask and its quota. */
uint32_t cpus_available(void);

/* The tightest CPU quota, rounded up, of the cgroups (v2 or v1) named in the file `membership` and of
 * their ancestors, with the cgroups mounted at `mount`. It is UINT32_MAX where there is none. */
uint32_t cpus_quota(const char *membership, const char *mount);
