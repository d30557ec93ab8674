/* Nothing from before a flush_all is read after it, whoever was away at the time. */
#include "support/drill.h"
#include "support/harness.h"

START_TEST(flush_all_reaches_every_server)
{
    struct farm farm = drill_start(3, "abc", _i ? "stale_protection: false" : "", "1");
    wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    for (const char *member = "abc"; *member; member++)
        ck_assert_uint_eq(farm_holding(&farm, *member, "1"), 0);
    keys_store(farm.client, "2");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
}
END_TEST

enum { GOES_ON, GOES_ON_UNPROTECTED, RESTARTS, FATES };

START_TEST(it_covers_a_server_that_was_away)
{
    struct farm farm =
        drill_start(3, "abc", _i == GOES_ON_UNPROTECTED ? "stale_protection: false" : "", DRILL_OLD);
    struct key_list keys = drill_keys_on(&farm, 'a', DRILL_OLD);
    farm_cut(&farm, 'a');
    wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    if (_i == RESTARTS)
        mcring_stop(farm.mcring);
    relay_mend(farm.relays[0]);
    if (_i == RESTARTS)
        drill_serve(&farm, "abc", "", "");
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    drill_expect_no_trace(farm.client, &keys);
}
END_TEST

START_TEST(it_covers_a_server_that_had_left_the_pool)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    drill_reload(&farm, "ab", "");
    wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    drill_reload(&farm, "abc", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

static void await_time(uint64_t time)
{
    WAIT_UNTIL(clock_now() >= time);
}

enum { IN_SERVICE, BACK_BEFORE, BACK_AFTER, CRASH_BEFORE, CRASH_THROUGH, SCENES };

/* What is stored during the delay goes too. Server a is away for the order, or the proxy crashes after it. */
START_TEST(a_delayed_flush_comes_on_time)
{
    enum { DELAY = 2 };
    struct farm farm = drill_start(3, "abc", "", "1");
    const char *key = drill_keys_on(&farm, 'b', "1").list[0];
    if (_i == BACK_BEFORE || _i == BACK_AFTER)
        farm_cut(&farm, 'a');
    uint64_t asked = clock_now();
    wire_ask(farm.client, text("flush_all %d\r\n%s", DELAY, set_command(key, "1")), "OK\r\nSTORED\r\n");
    uint64_t due = clock_now() + DELAY * SECOND;
    if (clock_now() > asked + SECOND / 2) /* too late to say on which side of the flush the set fell */
        drill_exchange(farm.client, "delete %s\r\n", key);
    else
        ck_assert(wire_get(farm.client, key) || clock_now() > asked + SECOND / 2);

    if (_i == BACK_BEFORE)
        farm_mend(&farm, 'a');
    if (_i >= CRASH_BEFORE)
        mcring_kill(farm.mcring);
    if (_i == CRASH_BEFORE)
        drill_serve(&farm, "abc", "", "");
    await_time(due);
    if (_i == BACK_AFTER)
        farm_mend(&farm, 'a');
    if (_i == CRASH_THROUGH)
        drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    keys_store(farm.client, "2");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
}
END_TEST

START_TEST(a_delayed_flush_revives_nothing)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    wire_ask(farm.client, "flush_all\r\nflush_all 1000\r\n", "OK\r\nOK\r\n");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    keys_store(farm.client, "2");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
}
END_TEST

START_TEST(flush_all_can_be_refused)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "allow_flush_all: false", "");
    wire_set(cluster.client, "k", "kept");
    wire_send(cluster.client, "flush_all noreply\r\nflush_all\r\nflush_all 1\r\n");
    wire_expect(cluster.client, "%s", text_repeat("CLIENT_ERROR flush_all not allowed\r\n", 2));
    ck_assert_pstr_eq(wire_get(cluster.client, "k"), "kept");
}
END_TEST

START_TEST(flush_all_is_not_ok_if_a_server_refuses)
{
    struct cluster cluster = cluster_start_with(LONG_TIMEOUTS, "", "-F");
    wire_send(cluster.client, "flush_all\r\n");
    ck_assert_ptr_nonnull(strstr(wire_line(cluster.client), "_ERROR "));
    wire_set(cluster.client, "k", "fine");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("flush");
    TCase *tcase = harness_case(suite, "flush");
    tcase_add_loop_test(tcase, flush_all_reaches_every_server, 0, 2);
    tcase_add_loop_test(tcase, it_covers_a_server_that_was_away, 0, FATES);
    tcase_add_test(tcase, it_covers_a_server_that_had_left_the_pool);
    tcase_add_loop_test(tcase, a_delayed_flush_comes_on_time, 0, SCENES);
    tcase_add_test(tcase, a_delayed_flush_revives_nothing);
    tcase_add_test(tcase, flush_all_can_be_refused);
    tcase_add_test(tcase, flush_all_is_not_ok_if_a_server_refuses);
    return suite;
}
