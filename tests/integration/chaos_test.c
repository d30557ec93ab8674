/* A crowd reads and writes while real servers are frozen, cut off, killed and restarted at random.
 * CHAOS_FAULTS and CHAOS_SEED in the environment make a longer or a different run. */
#include "support/crowd.h"
#include "support/farm.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>

#define SHORT_TIMEOUTS "timeout: 40, probe_timeout: 40, "

enum { SERVERS = 4, KEYS = 200, USUAL_FAULTS = 16, REQUESTS_PER_STEP = 400 };

enum fault { SOUND, FROZEN, CUT, KILLED, FAULTS };

static const struct variant {
    const char *settings;
    bool reshuffles; /* the members change too */
} variants[] = {
    {"", false},
    {EXCLUSIVE "trust_table_size: 8, ", false},
    {EXCLUSIVE, true},
    {"replicas: 3, ", false},
    {EXCLUSIVE "warm_up: true, warm_up_rate: 1000, ", true},
    {EXCLUSIVE "replicas: 2, warm_up: true, trust_table_size: 150, ", true},
};

struct storm {
    struct farm farm;
    struct crowd *crowd;
    const char *settings;
    enum fault faults[SERVERS];
    unsigned seed;
};

static unsigned from_environment(const char *name, unsigned usual)
{
    return getenv(name) ? (unsigned)strtoul(getenv(name), NULL, 10) : usual;
}

static struct storm storm_start(const char *settings)
{
    struct storm storm = {.farm = farm_prepare(SERVERS, ""), .seed = from_environment("CHAOS_SEED", 1)};
    wire_set(wire_open(storm.farm.caches[0]->address), "foreign", "theirs");
    storm.settings = text(SHORT_TIMEOUTS "%s", settings);
    farm_serve(&storm.farm, "abcd", storm.settings, "--threads 3");
    storm.crowd = crowd_start(storm.farm.address, KEYS, true);
    return storm;
}

static void heal(struct storm *storm, unsigned server)
{
    if (storm->faults[server] == FROZEN)
        cache_resume(storm->farm.caches[server]);
    else if (storm->faults[server] == CUT)
        relay_mend(storm->farm.relays[server]);
    else if (storm->faults[server] == KILLED)
        cache_restart(storm->farm.caches[server]);
    storm->faults[server] = SOUND;
}

/* The first server is never killed, so that it can keep someone else's key. */
static void strike(struct storm *storm, unsigned server)
{
    enum fault fault = storm->faults[server] = 1 + rand_r(&storm->seed) % (FAULTS - (server == 0 ? 2 : 1));
    if (fault == FROZEN)
        cache_freeze(storm->farm.caches[server]);
    else if (fault == CUT)
        relay_cut(storm->farm.relays[server]);
    else
        cache_kill(storm->farm.caches[server]);
}

/* One more server fails, and some of those that have failed recover. */
static void storm_step(struct storm *storm)
{
    unsigned server = (unsigned)rand_r(&storm->seed) % SERVERS;
    if (storm->faults[server] == SOUND)
        strike(storm, server);
    crowd_await(storm->crowd, (unsigned)rand_r(&storm->seed) % REQUESTS_PER_STEP + 20);
    for (server = 0; server < SERVERS; server++)
        if (rand_r(&storm->seed) % 3 != 0)
            heal(storm, server);
    /* Servers get the chance to return, but one that owes a flush is not waited for. */
    for (uint64_t until = clock_now() + 120 * MILLISECOND; clock_now() < until;)
        crowd_await(storm->crowd, 50);
}

static void storm_end(struct storm *storm)
{
    for (unsigned server = 0; server < SERVERS; server++)
        heal(storm, server);
    mcring_await(storm->farm.mcring, "is up again", 1);
    crowd_await(storm->crowd, REQUESTS_PER_STEP);
    unsigned long hits = storm->crowd->hits;
    WAIT_UNTIL(storm->crowd->hits > hits + KEYS);
    crowd_stop(storm->crowd);
    printf("chaos {%s}: %lu requests, %lu hits, %lu errors, %u returns, %lu stale\n", storm->settings,
           storm->crowd->requests, storm->crowd->hits, storm->crowd->errors,
           mcring_log_count(storm->farm.mcring, "is up again"), storm->crowd->stale);
    fflush(stdout);
}

START_TEST(no_read_is_stale)
{
    static const char *const line_ups[] = {"abc", "abcd", "bcd", "abcd", "abd"};
    struct storm storm = storm_start(variants[_i].settings);
    for (unsigned left = from_environment("CHAOS_FAULTS", USUAL_FAULTS); left > 0; left--) {
        storm_step(&storm);
        if (variants[_i].reshuffles && rand_r(&storm.seed) % 3 == 0)
            farm_reload(&storm.farm, line_ups[(unsigned)rand_r(&storm.seed) % COUNT_OF(line_ups)],
                        storm.settings);
    }
    storm_end(&storm);
    ck_assert_uint_eq(storm.crowd->stale, 0);
    ck_assert_uint_eq(mcring_log_count(storm.farm.mcring, "has lapsed"), 0);
    if (!strstr(storm.settings, EXCLUSIVE))
        ck_assert_pstr_eq(cache_get(storm.farm.caches[0], "foreign"), "theirs");
}
END_TEST

START_TEST(without_protection_some_are)
{
    struct storm storm = storm_start("stale_protection: false");
    WAIT_UNTIL((storm_step(&storm), storm.crowd->stale > 0));
    storm_end(&storm);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("chaos");
    TCase *tcase = harness_case(suite, "chaos");
    tcase_set_timeout(tcase, 120 + from_environment("CHAOS_FAULTS", 0));
    tcase_add_loop_test(tcase, no_read_is_stale, 0, COUNT_OF(variants));
    tcase_add_test(tcase, without_protection_some_are);
    return suite;
}
