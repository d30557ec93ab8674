/* With no state directory, the records on the servers carry stale protection from one run to the next. */
#include "support/drill.h"
#include "support/harness.h"
#include "support/watched.h"

static void end(struct farm *farm, bool crashes)
{
    (crashes ? mcring_kill : mcring_stop)(farm->mcring);
}

START_TEST(a_first_start_and_a_restart_keep_everything_warm)
{
    struct farm farm = drill_start(3, "abc", "stale_protection: false", "1");
    ck_assert_uint_eq(drill_listing(&farm, 'a', "mcring:").count, 0);
    for (int run = 0; run < 3; run++) {
        end(&farm, run == 2);
        drill_serve(&farm, "abc", _i ? EXCLUSIVE : "", "");
        ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
        ck_assert_uint_eq(drill_metric(&farm, "server_marked") + mcring_log_count(farm.mcring, "is down"), 0);
    }
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

START_TEST(a_stop_or_a_crash_during_an_outage_leaves_no_stale_read)
{
    struct farm farm = drill_start(3, "abc", "", DRILL_OLD);
    struct key_list keys = drill_keys_on(&farm, 'a', DRILL_OLD);
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    end(&farm, _i);
    relay_mend(farm.relays[0]);

    drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - keys.count);
    drill_expect_no_trace(farm.client, &keys);
    keys_store(farm.client, "3");
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

START_TEST(the_stand_ins_stay_warm_while_the_outage_lasts)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    drill_serve(&farm, "abc", "", "");
    WAIT_UNTIL(keys_holding(farm.client, "2") == FARM_KEYS);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(an_outage_that_has_ended_costs_a_crash_nothing)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    mcring_kill(farm.mcring);
    drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
}
END_TEST

static const char *const other_lists[] = {"abcd", "ab", "bcd"};

START_TEST(a_restart_with_other_servers_is_like_a_reload)
{
    const char *members = other_lists[_i / 2];
    struct farm farm = drill_start(4, "abc", "", "1");
    end(&farm, _i % 2);
    drill_serve(&farm, members, "", "");
    unsigned warm = keys_holding(farm.client, "1");
    ck_assert(warm > FARM_KEYS / 4 && warm < FARM_KEYS);
    keys_store(farm.client, "2");
    end(&farm, _i % 2);
    drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), warm);
    keys_store(farm.client, "3");
    end(&farm, _i % 2);
    drill_serve(&farm, members, "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), warm);
    drill_expect_foreign_keys(&farm, "abcd");
}
END_TEST

/* A mark is used before it is recorded. If the proxy dies in between, the next takes a later one. */
static bool has_recorded_latest_mark(const struct farm *farm, char member)
{
    struct key_list records = drill_listing(farm, member, "mcring:ring:");
    double epoch = number_at(web_json(farm->admin, "/api/v1/status"), "pools/0/epoch");
    unsigned count = 0;
    for (unsigned i = 0; i < records.count; i++)
        count += text_count(cache_get(farm_cache(farm, member), records.list[i]) ?: "",
                            text("\nmark %.0f ", epoch));
    return count >= 2; /* by the pool's name, and by its layout */
}

START_TEST(marks_outlive_the_proxy_and_the_pools_name)
{
    struct farm farm = drill_start(3, "ab", "", "1");
    drill_reload(&farm, "abc", "");
    keys_store(farm.client, "2");
    drill_reload(&farm, "ab", "");
    const char *key = drill_keys_on(&farm, 'c', "2").list[0];
    unsigned warm = keys_holding(farm.client, "2");
    wire_set(farm.client, key, "new");
    WAIT_UNTIL(has_recorded_latest_mark(&farm, 'a') && has_recorded_latest_mark(&farm, 'b'));
    mcring_kill(farm.mcring);
    farm.pool = _i ? "renamed" : "main";
    drill_serve(&farm, "ab", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), warm);
    ck_assert_pstr_eq(wire_get(farm.client, key), "new");
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "it last ran with other servers"), 0);
}
END_TEST

START_TEST(a_drain_outlives_the_proxy)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    ck_assert_int_eq(drill_order(&farm, "drain?server=a"), 200);
    WAIT_UNTIL(drill_metric(&farm, "server_drained") == 1);
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(drill_metric(&farm, "server_drained"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_int_eq(drill_order(&farm, "restore?server=a"), 200);
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(a_start_that_reaches_no_server_is_no_first_start)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    relay_cut(farm.relays[1]);
    farm_serve(&farm, "ab", LONG_TIMEOUTS, "");
    mcring_await_down(farm.mcring, "b", 1);
    farm_mend(&farm, 'b');
    WAIT_UNTIL(keys_holding(farm.client, "2") == FARM_KEYS);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("restart");
    TCase *tcase = harness_case(suite, "restarts");
    tcase_add_loop_test(tcase, a_first_start_and_a_restart_keep_everything_warm, 0, 2);
    tcase_add_loop_test(tcase, a_stop_or_a_crash_during_an_outage_leaves_no_stale_read, 0, 2);
    tcase_add_test(tcase, the_stand_ins_stay_warm_while_the_outage_lasts);
    tcase_add_test(tcase, an_outage_that_has_ended_costs_a_crash_nothing);
    tcase_add_loop_test(tcase, a_restart_with_other_servers_is_like_a_reload, 0, 2 * COUNT_OF(other_lists));
    tcase_add_loop_test(tcase, marks_outlive_the_proxy_and_the_pools_name, 0, 2);
    tcase_add_test(tcase, a_drain_outlives_the_proxy);
    tcase_add_test(tcase, a_start_that_reaches_no_server_is_no_first_start);
    return suite;
}
