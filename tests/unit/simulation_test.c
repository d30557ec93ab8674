/* Random schedules against the real trust table. SIMULATION_SCHEDULES and SIMULATION_SEED in the environment
 * make a longer or a different run. */
#include "simulation/world.h"
#include "suite.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t from_environment(const char *name, uint64_t usual)
{
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

START_TEST(no_schedule_reads_a_stale_value)
{
    struct tally tally = {0};
    uint64_t schedules = from_environment("SIMULATION_SCHEDULES", 10000);
    world_run(from_environment("SIMULATION_SEED", 1), schedules, FLAW_NONE, &tally);
    const struct pool_totals *totals = &tally.totals;
    printf("%" PRIu64 " schedules: %" PRIu64 " hits, %" PRIu64 " keys cleaned, %" PRIu64 " copied, %" PRIu64
           " overflow flushes, %" PRIu64 " membership sweeps, %" PRIu64 " schedules stale\n",
           schedules, tally.hits, totals->cleaned_keys, totals->copied_keys, totals->flushes[FLUSH_OVERFLOW],
           totals->sweeps[SWEEP_MEMBERSHIP], tally.stale);
    fflush(stdout);
    ck_assert_msg(tally.stale == 0, "the first stale read was with seed %" PRIu64, tally.first_stale_seed);
    /* Answering nothing, or never getting as far as the hard parts, would pass too. */
    ck_assert(tally.hits > schedules && totals->cleaned_keys > 0 && totals->copied_keys > 0 &&
              totals->warm_ups > 0);
    for (int i = 0; i < FLUSH_COUNT; i++)
        ck_assert_uint_gt(totals->flushes[i], 0);
    for (int i = 0; i < SWEEP_COUNT; i++)
        ck_assert_uint_gt(totals->sweeps[i], 0);
    for (int i = 0; i < LAPSE_COUNT; i++)
        ck_assert_uint_eq(totals->lapses[i], 0);
}
END_TEST

START_TEST(leaving_out_a_rule_is_noticed)
{
    struct tally tally = {0};
    for (uint64_t seed = 1; seed < 100000 && tally.stale == 0; seed++)
        world_run(seed, 1, (enum flaw)_i, &tally);
    ck_assert_uint_gt(tally.stale, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulation");
    TCase *tcase = tcase_create("schedules");
    tcase_set_timeout(tcase, 0);
    tcase_add_test(tcase, no_schedule_reads_a_stale_value);
    tcase_add_loop_test(tcase, leaving_out_a_rule_is_noticed, FLAW_NONE + 1, FLAW_COUNT);
    suite_add_tcase(suite, tcase);
    return suite;
}
