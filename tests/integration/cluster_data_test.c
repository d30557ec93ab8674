/* Clusters whose etcd has lost its data, or holds nonsense. */
#include "support/harness.h"
#include "support/team.h"

START_TEST(an_etcd_that_has_lost_its_data_starts_again_from_the_records)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    ck_assert_int_eq(drill_order(&team->proxies[1], "drain?server=c"), 200);
    team_await_up(team, 2);
    /* A drain ends with one more change, which gives the server no owner. */
    WAIT_UNTIL(strstr(etcd_get(team->etcd, TEAM_VIEW), " 0 0\nend\n"));
    team_await_rest(team);
    keys_store(team->proxies[1].client, "2");
    etcd_kill(&team->etcd->members[0]);
    team_add(team, "abc", "");
    etcd_wipe(team->etcd);
    WAIT_UNTIL(team_mismatch(team, "2", FARM_KEYS) || etcd_get(team->etcd, TEAM_VIEW));
    team_expect(team, "2", FARM_KEYS);

    WAIT_UNTIL(drill_order(&team->proxies[2], "restore?server=c") == 200);
    team_await_up(team, 3);
    team_expect(team, "1", 0);
    team_expect_failover(team, "3");
}
END_TEST

START_TEST(garbage_in_etcd_is_replaced_or_ignored)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    etcd_put(team->etcd, TEAM_FOLDER "shared/layout/7", "{\"format\":1,\"members\":[[");
    etcd_put(team->etcd, TEAM_FOLDER "shared/layout/x", "");
    etcd_put(team->etcd, TEAM_FOLDER "proxies/nobody", "\x01");
    etcd_put(team->etcd, TEAM_FOLDER "proxies/00000000000000ff/joined", "%n\xff");
    etcd_put(team->etcd, TEAM_VIEW, "mcring 1\nview 18446744073709551616 9 9\n");
    mcring_await(team->proxies[0].mcring, "cannot use the view in etcd", 1);
    WAIT_UNTIL(strstr(etcd_get(team->etcd, TEAM_VIEW), "\nend\n"));
    WAIT_UNTIL(!team_mismatch(team, "1", FARM_KEYS));
    team_expect_failover(team, "2");
}
END_TEST

START_TEST(a_view_of_a_later_format_is_left_alone)
{
    static const char later[] = "mcring 2\nview unknown\n";
    struct team *team = team_start(PLAIN_ETCD, "");
    etcd_put(team->etcd, TEAM_VIEW, later);
    team_await_log(team, "cannot use the view in etcd");
    WAIT_UNTIL(!etcd_get(team->etcd, TEAM_FOLDER "shared/leader"));
    team_expect(team, "1", FARM_KEYS);
    ck_assert_str_eq(etcd_get(team->etcd, TEAM_VIEW), later);

    etcd_delete(team->etcd, TEAM_VIEW);
    WAIT_UNTIL(etcd_get(team->etcd, TEAM_VIEW) && !team_mismatch(team, "1", FARM_KEYS));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cluster data");
    TCase *tests = harness_case(suite, "data");
    tcase_add_test(tests, an_etcd_that_has_lost_its_data_starts_again_from_the_records);
    tcase_add_test(tests, garbage_in_etcd_is_replaced_or_ignored);
    tcase_add_test(tests, a_view_of_a_later_format_is_left_alone);
    return suite;
}
