#include "config/cpus.h"

#include "base/memory.h"
#include "base/number.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* One of the words on a file's first line. Returns 0 for a missing file, and for "max" and "-1". */
static uint64_t read_number(const char *directory, const char *name, unsigned position)
{
    char *path = memory_format("%s/%s", directory, name), line[64];
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return 0;
    struct slice rest = {line, fgets(line, sizeof line, file) ? strcspn(line, "\n") : 0};
    fclose(file);
    for (; position > 0; position--)
        slice_take_word(&rest);
    uint64_t number;
    return number_parse(slice_take_word(&rest), INT64_MAX, &number) ? number : 0;
}

static uint64_t quota_of(const char *directory, bool unified)
{
    uint64_t quota = read_number(directory, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period = read_number(directory, unified ? "cpu.max" : "cpu.cfs_period_us", unified ? 1 : 0);
    return quota > 0 && period > 0 ? howmany(quota, period) : UINT32_MAX;
}

/* A container may have its own cgroup mounted as the root, and the walk upward finds that too. */
static uint64_t tightest_quota(const char *mount, const char *group, bool unified)
{
    char *directory = memory_format("%s%s%s/", mount, unified ? "" : "/cpu", group);
    uint64_t tightest = UINT32_MAX;
    for (char *slash; (slash = strrchr(directory + strlen(mount), '/'));) {
        *slash = '\0';
        uint64_t quota = quota_of(directory, unified);
        tightest = MIN(tightest, quota);
    }
    free(directory);
    return tightest;
}

static bool lists_cpu(char *controllers)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), "cpu") == 0)
            return true;
    return false;
}

uint32_t cpus_quota(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return UINT32_MAX;
    uint64_t tightest = UINT32_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        /* Each line is hierarchy:controllers:group, and v2 lists no controllers. */
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        bool unified = group && !controllers[0];
        if (unified || (group && lists_cpu(controllers))) {
            uint64_t quota = tightest_quota(mount, group, unified);
            tightest = MIN(tightest, quota);
        }
    }
    fclose(file);
    return (uint32_t)tightest;
}

uint32_t cpus_available(void)
{
    cpu_set_t set;
    uint32_t allowed = sched_getaffinity(0, sizeof set, &set) == 0 ? (uint32_t)CPU_COUNT(&set) : CPU_SETSIZE;
    uint32_t quota = cpus_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return MIN(allowed, quota);
}
