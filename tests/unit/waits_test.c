/* The waits of a flapping server, on a clock that the test turns. */
#include "base/clock.h"
#include "ring/health.h"
#include "suite.h"

static struct pool_config settings;
static struct health health;
static uint64_t now;

static void set_up(void)
{
    settings = (struct pool_config){
        .server_failure_limit = 1, .probe_rise = 1, .server_retry_timeout = 2000, .max_retry_timeout = 10000};
    health = (struct health){0};
    now = 1000 * SECOND;
}

/* Fails the server, probes it every second, and returns how many seconds it stayed out. */
static unsigned outage(void)
{
    unsigned seconds = 0;
    health_probe_failed(&health);
    health_judge(&health, &settings, 0, "it timed out", now);
    for (; health.down && seconds < 100; seconds++)
        health_probe_succeeded(&health, &settings, true, now += SECOND);
    return seconds;
}

START_TEST(the_wait_doubles_up_to_the_cap)
{
    static const unsigned waits[] = {2, 4, 8, 10, 10};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        ck_assert_uint_eq(outage(), waits[i]);
}
END_TEST

START_TEST(time_in_service_shortens_it_again)
{
    static const unsigned after_each_ten_seconds[] = {10, 8, 4, 2, 2};
    for (int i = 0; i < 6; i++)
        outage();
    now += (uint64_t)_i * 10 * SECOND;
    ck_assert_uint_eq(outage(), after_each_ten_seconds[_i]);
}
END_TEST

START_TEST(good_probes_do_not_excuse_failing_traffic)
{
    settings.server_failure_limit = 2;
    ck_assert(!health_judge(&health, &settings, 1, "it timed out", now));
    health_probe_succeeded(&health, &settings, true, now);
    ck_assert(!health.down);
    ck_assert(health_judge(&health, &settings, 2, "it timed out", now));
    ck_assert(health.down);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("waits");
    TCase *tcase = tcase_create("waits");
    tcase_add_checked_fixture(tcase, set_up, NULL);
    tcase_add_test(tcase, the_wait_doubles_up_to_the_cap);
    tcase_add_loop_test(tcase, time_in_service_shortens_it_again, 0, 5);
    tcase_add_test(tcase, good_probes_do_not_excuse_failing_traffic);
    suite_add_tcase(suite, tcase);
    return suite;
}
