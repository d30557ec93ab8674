/* Times lookups, hash included, and builds. Exits 1 if a ratio misses its target. */
#include "placement/placement.h"
#include "base/clock.h"
#include "base/memory.h"
#include "placement/hash.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* There are enough keys to touch every part of the largest ring, and to defeat branch prediction. */
enum { KEY_COUNT = 200000, KEY_LENGTH = 24, ROUNDS = 7 };

enum row { KETAMA, MODULA, RING, RENDEZVOUS, WEIGHTED_RENDEZVOUS, CHORD, KADEMLIA, ROW_COUNT };
enum column { AT_4, AT_10, AT_100, AT_1000, COLUMN_COUNT };

static const uint32_t fleet_sizes[COLUMN_COUNT] = {4, 10, 100, 1000};
static const struct subject {
    const char *name;
    enum distribution distribution;
    uint32_t weights;
} subjects[ROW_COUNT] = {
    [KETAMA] = {"ketama", DISTRIBUTION_KETAMA, 1},
    [MODULA] = {"modula", DISTRIBUTION_MODULA, 1},
    [RING] = {"ring", DISTRIBUTION_RING, 1},
    [RENDEZVOUS] = {"rendezvous", DISTRIBUTION_RENDEZVOUS, 1},
    [WEIGHTED_RENDEZVOUS] = {"rendezvous, 3 weights", DISTRIBUTION_RENDEZVOUS, 3},
    [CHORD] = {"chord", DISTRIBUTION_CHORD, 1},
    [KADEMLIA] = {"kademlia", DISTRIBUTION_KADEMLIA, 1},
};

static char keys[KEY_COUNT][KEY_LENGTH + 1];

static struct placement *build(const struct subject *subject, uint32_t count)
{
    struct placement_member *members = memory_zeroed(count, sizeof *members);
    for (uint32_t i = 0; i < count; i++) {
        members[i] = (struct placement_member){.address.port = 11211, .weight = 1 + i % subject->weights};
        snprintf(members[i].address.host, sizeof members[i].address.host, "cache-%u", i);
    }
    struct placement *placement =
        placement_create(&(struct placement_options){.distribution = subject->distribution}, members, count);
    free(members);
    return placement;
}

static double time_lookups(const struct placement *placement)
{
    uint64_t start = clock_now();
    for (size_t i = 0; i < KEY_COUNT; i++)
        placement_home(placement, (struct slice){keys[i], KEY_LENGTH});
    return 1000.0 * (double)(clock_now() - start) / KEY_COUNT;
}

/* The sizes take turns, so that a slow moment of the machine does not fall on just one of them. */
static void measure(const struct subject *subject, double *nanoseconds)
{
    struct placement *placements[COLUMN_COUNT];
    double build_time = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        uint64_t start = clock_now();
        placements[column] = build(subject, fleet_sizes[column]);
        build_time = (double)(clock_now() - start) / MILLISECOND;
        nanoseconds[column] = INFINITY;
    }
    for (int round = 0; round < ROUNDS; round++)
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            nanoseconds[column] = fmin(nanoseconds[column], time_lookups(placements[column]));
    printf("%-22s", subject->name);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        printf("%8.1f", nanoseconds[column]);
        placement_free(placements[column]);
    }
    printf("%13.1f ms\n", build_time);
}

static bool meets(const char *what, double ratio, double target)
{
    printf("%-36s %.2f (at most %.0f)%s\n", what, ratio, target, ratio <= target ? "" : "  MISSED");
    return ratio <= target;
}

int main(void)
{
    for (size_t i = 0; i < KEY_COUNT; i++)
        snprintf(keys[i], sizeof keys[i], "session:%016jx", (uintmax_t)hash_number(i, 0));
    printf("%-22s%8d%8d%8d%8d%16s\n", "ns per lookup; servers", 4, 10, 100, 1000, "build at 1000");
    double times[ROW_COUNT][COLUMN_COUNT];
    for (enum row row = 0; row < ROW_COUNT; row++)
        measure(&subjects[row], times[row]);

    putchar('\n');
    bool met = meets("ketama, 1000 servers over 10", times[KETAMA][AT_1000] / times[KETAMA][AT_10], 2);
    met &= meets("ring, 1000 servers over 10", times[RING][AT_1000] / times[RING][AT_10], 2);
    met &= meets("chord, 1000 servers over 10", times[CHORD][AT_1000] / times[CHORD][AT_10], 2);
    met &= meets("rendezvous over ketama, 100 servers", times[RENDEZVOUS][AT_100] / times[KETAMA][AT_100], 3);
    return met ? EXIT_SUCCESS : EXIT_FAILURE;
}
