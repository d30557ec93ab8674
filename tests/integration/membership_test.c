/* Reloads and drains move keys. No old value comes back, and the keys that never moved stay cached. */
#include "support/drill.h"
#include "support/harness.h"

static const struct {
    const char *members, *settings;
} detours[] = {
    {"abcd", ""}, {"ab", ""}, {"abd", ""}, {"d", ""}, {"abc", "distribution: modula"}, {"abc", "hash: md5"},
};

static unsigned held_in_place(const struct farm *farm, const struct key_list homes[3], const char *value)
{
    unsigned count = 0;
    for (int server = 0; server < 3; server++) {
        struct wire *direct = wire_open(farm->caches[server]->address);
        for (unsigned i = 0; i < homes[server].count; i++)
            count += strcmp(wire_get(direct, homes[server].list[i]) ?: "", value) == 0;
    }
    return count;
}

START_TEST(a_change_and_its_undoing_cost_only_the_keys_that_moved)
{
    struct farm farm = drill_start(4, "abc", "", "1");
    struct key_list homes[3];
    for (int server = 0; server < 3; server++)
        homes[server] = drill_keys_on(&farm, (char)('a' + server), "1");
    drill_reload(&farm, detours[_i].members, detours[_i].settings);
    unsigned warm = keys_holding(farm.client, "1");
    keys_store(farm.client, "2");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_uint_eq(held_in_place(&farm, homes, "2"), warm);
    ck_assert_uint_lt(warm, FARM_KEYS);

    drill_reload(&farm, "abc", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), warm);
    keys_store(farm.client, "3");
    drill_reload(&farm, detours[_i].members, detours[_i].settings);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), warm);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, LAPSED), 0);
    drill_expect_foreign_keys(&farm, "abcd");
}
END_TEST

/* The added server is removed, or dies. */
START_TEST(no_command_sees_what_a_key_left_on_its_former_home)
{
    struct farm farm = drill_start(3, "ab", "", DRILL_OLD);
    drill_reload(&farm, "abc", "");
    keys_store(farm.client, "2");
    struct key_list moved = drill_keys_on(&farm, 'c', "2");
    _i ? farm_cut(&farm, 'c') : drill_reload(&farm, "ab", "");
    drill_expect_no_trace(farm.client, &moved);
}
END_TEST

START_TEST(a_server_that_is_removed_while_it_is_out_brings_nothing_old_back)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    drill_reload(&farm, "bc", "");
    relay_mend(farm.relays[0]);
    drill_reload(&farm, "abc", "");
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(flapping_between_two_lists_never_cools_the_keys_that_stay)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    unsigned staying = FARM_KEYS - farm_holding(&farm, 'c', "1");
    for (int flap = 0; flap < 22; flap++) { /* more changes than a ring has past layouts, or a server marks */
        drill_reload(&farm, "ab", "");
        drill_reload(&farm, "abc", "");
    }
    ck_assert_uint_eq(keys_holding(farm.client, "1"), staying);
}
END_TEST

START_TEST(a_drained_server_returns_warm_and_current)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    struct key_list keys = drill_keys_on(&farm, 'b', "1");
    ck_assert_int_eq(drill_order(&farm, "drain?server=b"), 200);
    WAIT_UNTIL(drill_metric(&farm, "server_drained") == 1);
    wire_set(farm.client, keys.list[0], "2");
    drill_exchange(farm.client, "delete %s\r\n", keys.list[1]);
    ck_assert_uint_eq(farm_holding(&farm, 'b', "1"), keys.count);
    ck_assert_int_eq(drill_order(&farm, "restore?server=b"), 200);
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS - 2);

    keys_store(farm.client, "3");
    ck_assert_int_eq(drill_order(&farm, "drain?server=b"), 200);
    WAIT_UNTIL(drill_metric(&farm, "server_drained") == 1);
    ck_assert_pstr_eq(wire_get(farm.client, keys.list[0]), "3");
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

/* With the same servers or with others, and while one is out or after a change of servers. */
START_TEST(a_renamed_pool_keeps_its_history)
{
    struct farm farm = drill_start(4, "abc", "", "1");
    unsigned moved = farm_holding(&farm, 'a', "1");
    _i % 2 ? farm_cut(&farm, 'a') : drill_reload(&farm, "bc", "");
    keys_store(farm.client, "2");
    farm.pool = "renamed";
    farm_reload(&farm, _i < 2 ? "abc" : "abcd", LONG_TIMEOUTS);
    relay_mend(farm.relays[0]);
    farm.client = wire_open(farm.address);
    drill_await_up(&farm, _i < 2 ? 3 : 4);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    if (_i < 2)
        ck_assert_uint_ge(keys_holding(farm.client, "2"), FARM_KEYS - moved);
}
END_TEST

static struct farm add_twin(struct farm *farm)
{
    struct farm twin = *farm;
    twin.pool = "twin";
    twin.address = scratch_address();
    farm_reload_config(farm, text("%s%s", farm_config(farm, "abc", LONG_TIMEOUTS),
                                  farm_config(&twin, "abc", LONG_TIMEOUTS)));
    twin.client = wire_open(twin.address);
    return twin;
}

START_TEST(twin_pools_see_each_others_writes_through_an_outage)
{
    struct farm farm = drill_start(3, "abc", "", "1"), twin = add_twin(&farm);
    const char *lock = "add lock 0 0 1\r\nx\r\n";
    ck_assert_uint_eq(keys_holding(twin.client, "1"), FARM_KEYS);
    farm_cut(&farm, 'a');
    keys_store(twin.client, "2");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    wire_ask(twin.client, lock, "STORED\r\n");
    wire_ask(farm.client, lock, "NOT_STORED\r\n");
    if (_i) /* what the twin wrote is still owed once it has left */
        farm_reload(&farm, "abc", LONG_TIMEOUTS);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_uint_eq(drill_metric(&farm, "pool_other_proxies"), 0);
}
END_TEST

/* Each such reload gives the pools a new coordinator, which finds the old one's announcement on the servers.
 */
START_TEST(failover_works_as_soon_as_a_twin_has_been_added)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    for (int round = 0; round < 10; round++) {
        add_twin(&farm);
        farm_cut(&farm, 'a');
        keys_store(farm.client, "2");
        farm_mend(&farm, 'a');
        farm_reload(&farm, "abc", LONG_TIMEOUTS);
    }
}
END_TEST

static void reload_both(struct farm *farm, const char *members, const struct farm *twin,
                        const char *twin_members)
{
    farm_reload_config(farm, text("%s%s", farm_config(farm, members, LONG_TIMEOUTS),
                                  farm_config(twin, twin_members, LONG_TIMEOUTS)));
}

/* It goes to some of the same servers, or to wholly different ones. It may also be removed in between. */
START_TEST(a_twin_that_parts_and_returns_reads_nothing_old)
{
    struct farm farm = drill_start(5, "abc", "", "1"), twin = add_twin(&farm);
    reload_both(&farm, "abc", &twin, _i == 0 ? "de" : "abcd");
    keys_store(twin.client, "2");
    if (_i == 2)
        farm_reload(&farm, "abc", LONG_TIMEOUTS);
    reload_both(&farm, "abc", &twin, "abc");
    ck_assert_uint_eq(keys_holding(wire_open(twin.address), "1"), 0);
}
END_TEST

START_TEST(a_delayed_flush_follows_a_twin_that_parts)
{
    struct farm farm = drill_start(4, "abc", "", "1"), twin = add_twin(&farm);
    wire_ask(twin.client, "flush_all 3\r\n", "OK\r\n");
    time_t latest = time(NULL) + 1;
    reload_both(&farm, "abc", &twin, "d");
    keys_store(twin.client, "2");
    if (time(NULL) <= latest) /* else they may have been stored after it */
        WAIT_UNTIL(keys_holding(twin.client, "2") == 0);
    WAIT_UNTIL(keys_holding(farm.client, "1") == 0);
}
END_TEST

START_TEST(pools_that_swap_names_keep_their_keys)
{
    struct farm farm = drill_start(4, "ab", "", "1"), other = farm;
    other.pool = "other";
    other.address = scratch_address();
    reload_both(&farm, "ab", &other, "cd");
    keys_store(other.client = wire_open(other.address), "2");
    other.pool = "main";
    farm.pool = "other";
    reload_both(&farm, "ab", &other, "cd");
    ck_assert_uint_eq(keys_holding(farm.client, "1") + keys_holding(other.client, "2"), 2 * FARM_KEYS);
}
END_TEST

START_TEST(a_pool_that_leaves_in_an_outage_and_comes_back_reads_nothing_old)
{
    struct farm farm = drill_start(4, "abc", "", "1"), other = farm;
    unsigned moved = farm_holding(&farm, 'a', "1");
    other.pool = "other";
    other.address = scratch_address();
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_reload_config(&farm, farm_config(&other, "d", LONG_TIMEOUTS));
    relay_mend(farm.relays[0]);
    farm_reload(&farm, "abc", LONG_TIMEOUTS);
    farm.client = wire_open(farm.address);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - moved);
}
END_TEST

/* The proxy has debts to pay on a, and a slow sweep under way on b. */
START_TEST(nothing_is_deleted_once_a_pool_has_left)
{
    struct farm farm = drill_start(4, "bc", "", "1"), other = farm;
    other.pool = "other";
    other.address = scratch_address();
    drill_reload(&farm, "abc", EXCLUSIVE "clean_rate: 10");
    keys_store(farm.client, "2");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "3");
    WAIT_UNTIL(drill_metric(&farm, "pool_swept_keys_total") > 0);

    farm_reload_config(&farm, farm_config(&other, "d", LONG_TIMEOUTS));
    relay_mend(farm.relays[0]);
    for (int server = 0; server < 3; server++) {
        struct wire *direct = wire_open(farm.caches[server]->address);
        WAIT_UNTIL_MSG(wire_stat(direct, "curr_connections") == 1, "the proxy stays connected");
        wire_close(direct);
    }
    ck_assert_uint_gt(farm_holding(&farm, 'a', "2"), FARM_KEYS / 6);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "was swept"), 0);
    drill_expect_foreign_keys(&farm, "a");
}
END_TEST

START_TEST(trust_brings_a_warm_cache_back_after_a_wrong_placement)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    drill_reload(&farm, "abc", "hash: md5");
    drill_reload(&farm, "abc", "");
    ck_assert_uint_lt(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_int_eq(drill_order(&farm, "trust?pool=nonesuch"), 404);
    ck_assert_uint_lt(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_int_eq(drill_order(&farm, "trust?pool=main"), 200);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_uint_eq(drill_metric(&farm, "server_marked"), 0);

    mcring_stop(farm.mcring);
    drill_serve(&farm, "abc", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    drill_reload(&farm, "ab", ""); /* later changes are not trusted */
    keys_store(farm.client, "2");
    drill_reload(&farm, "abc", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("membership");
    TCase *tcase = harness_case(suite, "servers");
    tcase_add_loop_test(tcase, a_change_and_its_undoing_cost_only_the_keys_that_moved, 0, COUNT_OF(detours));
    tcase_add_loop_test(tcase, no_command_sees_what_a_key_left_on_its_former_home, 0, 2);
    tcase_add_test(tcase, a_server_that_is_removed_while_it_is_out_brings_nothing_old_back);
    tcase_add_test(tcase, flapping_between_two_lists_never_cools_the_keys_that_stay);
    tcase_add_test(tcase, a_drained_server_returns_warm_and_current);
    tcase_add_test(tcase, trust_brings_a_warm_cache_back_after_a_wrong_placement);

    tcase = harness_case(suite, "pools");
    tcase_add_loop_test(tcase, a_renamed_pool_keeps_its_history, 0, 4);
    tcase_add_loop_test(tcase, a_twin_that_parts_and_returns_reads_nothing_old, 0, 3);
    tcase_add_test(tcase, a_delayed_flush_follows_a_twin_that_parts);
    tcase_add_test(tcase, pools_that_swap_names_keep_their_keys);
    tcase_add_loop_test(tcase, twin_pools_see_each_others_writes_through_an_outage, 0, 2);
    tcase_add_test(tcase, failover_works_as_soon_as_a_twin_has_been_added);
    tcase_add_test(tcase, a_pool_that_leaves_in_an_outage_and_comes_back_reads_nothing_old);
    tcase_add_test(tcase, nothing_is_deleted_once_a_pool_has_left);
    return suite;
}
