#include "suite.h"

#include "base/clock.h"
#include "routing/stats_sum.h"

static struct stats_history *history;

static void set_up(void)
{
    history = stats_history_create();
}

static void tear_down(void)
{
    stats_history_free(history);
}

static void expect_sum(uint64_t server, uint64_t asked_at, uint64_t answered_at, const char *reply,
                       const char *expected)
{
    struct buffer out = {0};
    struct stats_sum *sum = stats_sum_create(history, STATS_GENERAL);
    stats_sum_add(sum, &(struct stats_reading){server, asked_at, answered_at, slice_of(reply)});
    stats_sum_write(sum, &out);
    buffer_append(&out, (struct slice){"", 1});
    ck_assert_str_eq(buffer_bytes(&out).data, expected);
    stats_sum_free(sum);
    buffer_free(&out);
}

START_TEST(a_reply_that_was_overtaken_is_no_restart)
{
    expect_sum(1, 11, 12, "STAT cmd_get 105\r\n", "STAT cmd_get 105\r\n");
    expect_sum(1, 10, 13, "STAT cmd_get 100\r\n", "STAT cmd_get 105\r\n");
    expect_sum(1, 14, 15, "STAT cmd_get 106\r\n", "STAT cmd_get 106\r\n");
    expect_sum(1, 16, 17, "STAT cmd_get 100\r\n", "STAT cmd_get 206\r\n");
}
END_TEST

START_TEST(a_restart_shows_even_when_the_counters_have_caught_up)
{
    expect_sum(1, 1, 2, "STAT pid 1\r\nSTAT uptime 50\r\nSTAT time 1050\r\nSTAT cmd_get 5\r\n",
               "STAT cmd_get 5\r\n");
    expect_sum(1, 3, 4, "STAT pid 1\r\nSTAT uptime 60\r\nSTAT time 1060\r\nSTAT cmd_get 6\r\n",
               "STAT cmd_get 6\r\n");
    expect_sum(1, 5, 6, "STAT pid 1\r\nSTAT uptime 3\r\nSTAT time 1070\r\nSTAT cmd_get 7\r\n",
               "STAT cmd_get 13\r\n");
}
END_TEST

START_TEST(a_forgotten_server_leaves_its_counters_and_not_its_gauges)
{
    uint64_t later = SECOND * 48 * 60 * 60;
    expect_sum(9, 1, 2, "STAT cmd_get 5\r\nSTAT bytes 70\r\n", "STAT cmd_get 5\r\nSTAT bytes 70\r\n");
    for (uint64_t i = 0; i < 2; i++)
        expect_sum(3, later + i, later + i, "STAT cmd_get 1\r\nSTAT bytes 9\r\n",
                   "STAT cmd_get 6\r\nSTAT bytes 9\r\n");
}
END_TEST

START_TEST(odd_fields_are_left_out_and_no_counter_wraps)
{
    const char *greatest = "STAT cmd_get 18446744073709551615\r\n";
    expect_sum(1, 1, 2, "STAT novel 1\r\nSTAT 999:bytes 1\r\nSTAT bytes -1\r\nSTAT \r\nSTAT cmd_get 2\r\n",
               "STAT cmd_get 2\r\n");
    expect_sum(2, 3, 4, greatest, greatest);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stats-sum");
    TCase *tcase = tcase_create("counters");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_reply_that_was_overtaken_is_no_restart);
    tcase_add_test(tcase, a_restart_shows_even_when_the_counters_have_caught_up);
    tcase_add_test(tcase, a_forgotten_server_leaves_its_counters_and_not_its_gauges);
    tcase_add_test(tcase, odd_fields_are_left_out_and_no_counter_wraps);
    suite_add_tcase(suite, tcase);
    return suite;
}
