/* Clusters that lose their leader or etcd. */
#include "support/harness.h"
#include "support/team.h"

/* A proxy gives etcd as long as a request would wait, before it says that it has lost it. */
#define BRIEF "timeout: 500, probe_timeout: 500, "

static struct team *start_brief_team(void)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    for (unsigned i = 0; i < team->count; i++)
        farm_reload(&team->proxies[i], "abc", BRIEF);
    return team;
}

START_TEST(a_killed_leader_is_replaced_and_its_debts_are_not_forgotten)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    relay_cut(team->servers.relays[0]);
    team_await_up(team, 2);
    keys_store(team->proxies[0].client, "2");
    mcring_kill(team->proxies[0].mcring);
    team_expect(team, "2", FARM_KEYS);

    relay_mend(team->servers.relays[0]);
    team_await_up(team, 3);
    team_expect(team, "1", 0);
    ck_assert_uint_eq(team_keys_below(team, TEAM_FOLDER "proxies/"), 4);
    team_expect_failover(team, "3");
}
END_TEST

START_TEST(a_flush_waits_out_a_proxy_that_has_just_died)
{
    struct team *team = start_brief_team();
    mcring_kill(team->proxies[2].mcring);
    wire_ask(team->proxies[1].client, "flush_all\r\n", "OK\r\n");
    team_expect(team, "1", 0);
}
END_TEST

START_TEST(it_fails_over_with_one_of_three_etcd_members_killed)
{
    struct team *team = team_start((struct etcd_setup){.members = 3}, "");
    etcd_kill(_i ? etcd_leader(team->etcd) : &team->etcd->members[0]);
    team_expect(team, "1", FARM_KEYS);
    team_expect_failover(team, "2");
}
END_TEST

START_TEST(the_cache_serves_on_while_etcd_is_frozen)
{
    struct team *team = start_brief_team();
    etcd_freeze(&team->etcd->members[0]);
    for (unsigned i = 0; i < team->count; i++)
        WAIT_UNTIL((keys_store(team->proxies[i].client, "1"),
                    mcring_log_count(team->proxies[i].mcring, RING_STANDS_STILL) > 0));
    struct farm *newcomer = team_add(team, "abc", "");
    team_expect(team, "1", FARM_KEYS);
    keys_store(newcomer->client, "2");
    wire_ask(team->proxies[1].client, "flush_all\r\n",
             "SERVER_ERROR flush_all needs etcd, which cannot be reached\r\n");
    team_expect(team, "2", FARM_KEYS);

    struct key_list keys = drill_keys_on(newcomer, 'a', "2");
    relay_cut(team->servers.relays[0]);
    wire_send(team->proxies[0].client, "%s", set_command(keys.list[0], "refused"));
    wire_expect_prefix(team->proxies[0].client, "SERVER_ERROR ");
    team_expect(team, "2", FARM_KEYS - keys.count);

    etcd_thaw(&team->etcd->members[0]);
    WAIT_UNTIL(team_keys_below(team, TEAM_FOLDER "proxies/") == 2 * team->count);
    for (unsigned i = 0; i < 3; i++)
        mcring_await(team->proxies[i].mcring, "back in touch", 1);
    keys_store(newcomer->client, "3");
    WAIT_UNTIL(!team_mismatch(team, "3", FARM_KEYS));
}
END_TEST

START_TEST(a_proxy_that_is_cut_off_alone_stops_until_it_is_back)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    struct relay *path = relay_start(team->etcd->members[0].address);
    struct farm *cut_off = team_add(team, "abc", text("--etcd http://%s", path->address));
    farm_reload(cut_off, "abc", BRIEF);
    WAIT_UNTIL(team_keys_below(team, TEAM_FOLDER "proxies/") == 2 * team->count);
    relay_cut(path);
    ck_assert_int_eq(drill_order(&team->proxies[1], "drain?server=a"), 200);
    drill_await_up(&team->proxies[1], 2);
    keys_store(team->proxies[1].client, "2");
    ck_assert_uint_eq(keys_holding(cut_off->client, "1"), 0);
    ck_assert(!team_serves(cut_off));
    mcring_await(cut_off->mcring, "reads miss and writes fail", 1);

    relay_mend(path);
    mcring_await(cut_off->mcring, "it serves again", 1);
    WAIT_UNTIL(!team_mismatch(team, "2", FARM_KEYS));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cluster faults");
    TCase *tests = harness_case(suite, "proxies");
    tcase_add_test(tests, a_killed_leader_is_replaced_and_its_debts_are_not_forgotten);
    tcase_add_test(tests, a_flush_waits_out_a_proxy_that_has_just_died);
    tcase_add_test(tests, a_proxy_that_is_cut_off_alone_stops_until_it_is_back);
    tests = harness_case(suite, "outages");
    tcase_add_loop_test(tests, it_fails_over_with_one_of_three_etcd_members_killed, 0, 2);
    tcase_add_test(tests, the_cache_serves_on_while_etcd_is_frozen);
    return suite;
}
