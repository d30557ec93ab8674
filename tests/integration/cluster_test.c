/* Several proxies that share one view through a healthy etcd. cluster_*_test.c have the rest. */
#include "support/harness.h"
#include "support/team.h"

#define WARM_UP "warm_up: true, "

START_TEST(an_ejection_and_a_warm_return_are_seen_through_all)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    struct key_list keys = drill_keys_on(&team->servers, 'a', "1");
    relay_cut(team->servers.relays[0]);
    team_await_up(team, 2);
    for (unsigned i = 0; i < team->count; i++)
        wire_set(team->proxies[i].client, keys.list[i], "2");
    team_expect(team, "2", team->count);
    team_expect(team, "1", FARM_KEYS - keys.count);

    relay_mend(team->servers.relays[0]);
    team_await_up(team, 3);
    team_expect(team, "1", FARM_KEYS - team->count);
    team_expect_failover(team, "3");
    drill_expect_foreign_keys(&team->servers, "abc");
}
END_TEST

/* All proxies must know a server by one address. This one leads each through a folder of its own. */
static struct relay *add_with_own_path(struct team *team)
{
    struct farm *proxy = &team->proxies[team->count++];
    const char *folder = scratch_path(text("path-%u", team->count));
    ck_assert_int_eq(run("mkdir %s", folder).status, 0);
    struct relay *path = relay_start_at(text("%s/a", folder), team->servers.caches[0]->address);
    *proxy = team->servers;
    proxy->address = scratch_address();
    proxy->relays[0] = &(struct relay){.address = "/proc/self/fd/9/a"};
    proxy->mcring = mcring_start_after(text("exec 9<%s;", folder), farm_config(proxy, "abc", "timeout: 500"),
                                       team->etcd->flags);
    proxy->relays[0] = path;
    proxy->client = wire_open(proxy->address);
    WAIT_UNTIL(team_serves(proxy));
    return path;
}

/* The bad path is first the leader's, and then another proxy's. */
START_TEST(one_proxys_bad_path_moves_no_keys)
{
    struct team *team = team_prepare(PLAIN_ETCD, "");
    struct relay *paths[3];
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        paths[i] = add_with_own_path(team);
    struct farm *unlucky = &team->proxies[_i], *other = &team->proxies[2];
    keys_store(other->client, "1");
    struct key_list keys = drill_keys_on(other, 'a', "1");

    farm_cut(unlucky, 'a');
    wire_send(unlucky->client, "%s", set_command(keys.list[0], "refused"));
    wire_expect_prefix(unlucky->client, "SERVER_ERROR ");
    ck_assert_uint_eq(keys_holding(unlucky->client, "1"), FARM_KEYS - keys.count);
    keys_store(other->client, "2");
    ck_assert_uint_eq(farm_holding(other, 'a', "2"), keys.count);

    relay_cut(paths[1 - _i]);
    WAIT_UNTIL((keys_store(other->client, "3"), keys_holding(unlucky->client, "3") == FARM_KEYS));
}
END_TEST

START_TEST(a_config_takes_effect_once_a_majority_has_it)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    struct farm *early = &team->proxies[0];
    unsigned on_c = drill_keys_on(early, 'c', "1").count;
    farm_reload(early, "ab", LONG_TIMEOUTS);
    /* The leader gives way only once it has counted the votes and lost. */
    mcring_await(early->mcring, "no longer leads", 1);
    keys_store(team->proxies[2].client, "2");
    ck_assert_uint_eq(farm_holding(early, 'c', "2"), on_c);
    ck_assert_uint_ge(keys_holding(early->client, "2"), FARM_KEYS - on_c);

    farm_reload(&team->proxies[1], "ab", LONG_TIMEOUTS);
    team_await_log(team, "server c has left");
    keys_store(team->proxies[2].client, "3");
    team_expect(team, "3", FARM_KEYS);
    ck_assert_uint_eq(farm_holding(early, 'c', "3"), 0);
}
END_TEST

START_TEST(a_warm_up_keeps_every_key_for_all)
{
    struct team *team = team_start(PLAIN_ETCD, WARM_UP);
    team_reload(team, "abcd", WARM_UP);
    team_await_up(team, 4);
    team_expect(team, "1", FARM_KEYS);
    ck_assert_uint_gt(farm_holding(&team->servers, 'd', "1"), 0);
}
END_TEST

START_TEST(a_flush_through_one_covers_a_server_that_is_out)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    relay_cut(team->servers.relays[0]);
    team_await_up(team, 2);
    wire_ask(team->proxies[2].client, "flush_all\r\n", "OK\r\n");
    team_expect(team, "1", 0);
    relay_mend(team->servers.relays[0]);
    team_await_up(team, 3);
    team_expect(team, "1", 0);
    keys_store(team->proxies[1].client, "2");
    team_expect(team, "2", FARM_KEYS);
}
END_TEST

/* Gives the proxy a pool on a, b and c beside its own, under a name that sorts first and so names the
 * cluster. */
static const char *with_twin(const struct farm *proxy, const char *twin_address, const char *members)
{
    struct farm twin = *proxy;
    twin.pool = "first";
    twin.address = twin_address;
    return text("%s%s", farm_config(&twin, "abc", LONG_TIMEOUTS), farm_config(proxy, members, LONG_TIMEOUTS));
}

START_TEST(no_old_value_outlasts_a_rollout_that_parts_two_pools)
{
    struct team *team = team_prepare(PLAIN_ETCD, "");
    struct farm proxies[2];
    const char *twins[2];
    for (int i = 0; i < 2; i++) {
        proxies[i] = team->servers;
        proxies[i].address = scratch_address();
        proxies[i].mcring =
            mcring_start(with_twin(&proxies[i], twins[i] = scratch_address(), "abc"), team->etcd->flags);
        proxies[i].client = wire_open(proxies[i].address);
        WAIT_UNTIL(team_serves(&proxies[i]));
    }
    farm_reload_config(&proxies[0], with_twin(&proxies[0], twins[0], "abcd"));
    mcring_await(proxies[0].mcring, LAPSED, 1);
    WAIT_UNTIL(team_serves(&proxies[0]));
    keys_store(proxies[0].client, "old");
    keys_store(proxies[1].client, "new");
    ck_assert_uint_gt(keys_holding(proxies[0].client, "old"), 0);
    farm_reload_config(&proxies[1], with_twin(&proxies[1], twins[1], "abcd"));
    WAIT_UNTIL(keys_holding(proxies[0].client, "old") == 0 && keys_holding(proxies[0].client, "new") > 0);
    ck_assert_uint_gt(keys_holding(proxies[0].client, "new"), FARM_KEYS / 2);
}
END_TEST

START_TEST(a_drain_and_a_restore_are_given_once_to_any_proxy)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    ck_assert_int_eq(drill_order(&team->proxies[1], "drain?server=a"), 200);
    team_await_up(team, 2);
    keys_store(team->proxies[0].client, "2");
    team_expect(team, "2", FARM_KEYS);
    ck_assert_uint_eq(drill_metric(team_add(team, "abc", ""), "server_drained"), 1);

    ck_assert_int_eq(drill_order(&team->proxies[2], "restore?server=a"), 200);
    team_await_up(team, 3);
    team_expect(team, "1", 0);
    keys_store(team->proxies[3].client, "3");
    ck_assert_uint_gt(farm_holding(&team->servers, 'a', "3"), 0);
}
END_TEST

START_TEST(trust_is_given_once_to_any_proxy)
{
    struct team *team = team_start(PLAIN_ETCD, "");
    team_reload(team, "ab", "");
    team_await_up(team, 2);
    team_await_log(team, "server c has left");
    team_reload(team, "abc", "");
    team_await_up(team, 3);
    WAIT_UNTIL(!team_mismatch(team, "1", FARM_KEYS - farm_holding(&team->servers, 'c', "1")));
    ck_assert_int_eq(drill_order(&team->proxies[2], "trust"), 200);
    WAIT_UNTIL(!team_mismatch(team, "1", FARM_KEYS));
}
END_TEST

START_TEST(it_works_over_tls_with_a_login_and_logs_no_secret)
{
    struct team *team = team_prepare((struct etcd_setup){.tls = true, .login = true}, "");
    for (int i = 0; i < 2; i++)
        team_add(team, "abc", "-v 11");
    keys_store(team->proxies[0].client, "1");
    team_expect_failover(team, "2");

    const char *wrong = scratch_write("wrong-password", "wrong-horse\n");
    struct farm *refused = team_add(team, "abc", text("-v 11 --etcd-password-file %s", wrong));
    mcring_await(refused->mcring, "etcd", 1);
    ck_assert_uint_eq(team_keys_below(team, TEAM_FOLDER "proxies/"), 4);
    for (unsigned i = 0; i < team->count; i++) {
        ck_assert_uint_eq(mcring_log_count(team->proxies[i].mcring, "-horse"), 0);
        ck_assert_uint_eq(mcring_log_count(team->proxies[i].mcring, "PRIVATE KEY"), 0);
    }
}
END_TEST

/* The neighbours have first another pool, and then the same pool's name under another prefix. */
START_TEST(clusters_on_one_etcd_leave_each_other_alone)
{
    struct team *team = team_start(PLAIN_ETCD, ""), *neighbours = scratch_zeroed(sizeof *neighbours);
    *neighbours = (struct team){.etcd = team->etcd, .servers = drill_prepare(3, ""), .settings = ""};
    neighbours->servers.pool = _i ? "main" : "main-2";
    struct farm *neighbour = team_add(neighbours, "abc", _i ? "--etcd-prefix /mcring-2" : "");
    mcring_await(neighbour->mcring, NOW_LEADS, 1);
    ck_assert_uint_eq(team_keys_below(team, _i ? "/mcring-2/main/proxies/" : "/mcring/main-2/proxies/"), 2);

    keys_store(neighbour->client, "5");
    team_expect_failover(neighbours, "6");
    wire_ask(neighbour->client, "flush_all\r\n", "OK\r\n");
    team_expect(team, "1", FARM_KEYS);
}
END_TEST

START_TEST(a_lone_proxys_warm_cache_and_marks_carry_over)
{
    struct team *team = team_prepare(PLAIN_ETCD, "");
    struct farm lone = team->servers;
    drill_serve(&lone, "abc", "", "");
    keys_store(lone.client, "0");
    drill_reload(&lone, "ab", "");
    keys_store(lone.client, "1");
    drill_reload(&lone, "abc", "");
    unsigned warm = keys_holding(lone.client, "1");
    ck_assert(warm > 0 && farm_holding(&lone, 'c', "0") > 0);

    team_add(team, "abc", "");
    team_expect(team, "1", warm);
    mcring_stop(lone.mcring);
    team_add(team, "abc", "");
    team_expect(team, "1", warm);
    team_expect(team, "0", 0);
    team_expect_failover(team, "2");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cluster");
    TCase *tests = harness_case(suite, "changes");
    tcase_add_test(tests, an_ejection_and_a_warm_return_are_seen_through_all);
    tcase_add_loop_test(tests, one_proxys_bad_path_moves_no_keys, 0, 2);
    tcase_add_test(tests, a_config_takes_effect_once_a_majority_has_it);
    tests = harness_case(suite, "orders");
    tcase_add_test(tests, a_warm_up_keeps_every_key_for_all);
    tcase_add_test(tests, a_flush_through_one_covers_a_server_that_is_out);
    tcase_add_test(tests, no_old_value_outlasts_a_rollout_that_parts_two_pools);
    tcase_add_test(tests, a_drain_and_a_restore_are_given_once_to_any_proxy);
    tcase_add_test(tests, trust_is_given_once_to_any_proxy);
    tests = harness_case(suite, "setup");
    tcase_add_test(tests, it_works_over_tls_with_a_login_and_logs_no_secret);
    tcase_add_loop_test(tests, clusters_on_one_etcd_leave_each_other_alone, 0, 2);
    tcase_add_test(tests, a_lone_proxys_warm_cache_and_marks_carry_over);
    return suite;
}
