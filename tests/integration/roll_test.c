/* mcringctl roll, and what drain, restore and reload report. */
#include "support/crowd.h"
#include "support/drill.h"
#include "support/etcd.h"
#include "support/harness.h"

#include <stdlib.h>

#define MEMBERS "abcd"
/* The command only leaves word for the test, and so returns while the old process still runs. */
#define LEAVE_WORD "touch %s-{name}", scratch_path("restart")

static struct farm start(const char *settings, const char *cache_flags)
{
    struct farm farm = farm_prepare(4, cache_flags);
    drill_serve(&farm, MEMBERS, settings, "");
    keys_store(farm.client, "1");
    return farm;
}

static const char *ctl_line(const struct farm *farm, const char *words)
{
    return text("MCRING_CONTROL_SOCKET=%s exec " MCRINGCTL " %s", farm->admin, words);
}

static const char *expect_ctl(const struct farm *farm, const char *words, int status, const char *phrase)
{
    struct outcome outcome = run("%s", ctl_line(farm, words));
    ck_assert_msg(outcome.status == status && strstr(status ? outcome.errors : outcome.output, phrase),
                  "%s: status %d: %s%s", words, outcome.status, outcome.output, outcome.errors);
    return outcome.output;
}

static struct process *begin_roll(const struct farm *farm)
{
    return process_start("roll", "%s", ctl_line(farm, text("roll -- %s", text(LEAVE_WORD))));
}

static void await_word(struct process *roll, char member)
{
    const char *path = scratch_path(text("restart-%c", member));
    WAIT_UNTIL(access(path, F_OK) == 0 || process_has_ended(roll));
    ck_assert_msg(unlink(path) == 0, "no command was run for %c: %s", member, file_read(roll->log));
}

static void restart_in_turn(struct farm *farm, struct process *roll, const char *members)
{
    for (const char *member = members; *member; member++) {
        await_word(roll, *member);
        cache_restart(farm_cache(farm, *member));
    }
    ck_assert_msg(process_wait(roll) == 0, "%s", file_read(roll->log));
}

static void expect_no_loss(struct crowd *crowd)
{
    crowd_await(crowd, 1000);
    crowd_stop(crowd);
    ck_assert_msg(crowd->misses + crowd->errors + crowd->stale + crowd->disconnects == 0,
                  "%lu misses, %lu errors, %lu stale, %lu disconnects", crowd->misses, crowd->errors,
                  crowd->stale, crowd->disconnects);
}

static const char *const copies[] = {"", "replicas: 2, "};

START_TEST(four_servers_roll_under_live_sessions)
{
    struct farm farm = start(copies[_i], "");
    struct crowd *crowd = crowd_start(farm.address, 500, false);
    struct process *roll = begin_roll(&farm);
    restart_in_turn(&farm, roll, MEMBERS);
    expect_no_loss(crowd);
    ck_assert_uint_eq(text_count(file_read(roll->log), " keys handed over, restarted, refilled\n"), 4);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_uint_eq(drill_metric(&farm, "pool_members_up"), 4);
}
END_TEST

/* The order goes to the leader, or to the other proxy. Clients use both. */
START_TEST(four_servers_roll_through_a_cluster)
{
    const char *flags = etcd_start((struct etcd_setup){0})->flags;
    struct farm proxies[2] = {farm_prepare(4, "")};
    proxies[1] = proxies[0];
    drill_serve(&proxies[0], MEMBERS, "", flags);
    mcring_await(proxies[0].mcring, "now leads", 1);
    drill_serve(&proxies[1], MEMBERS, "", flags);
    keys_store(proxies[0].client, "1");
    struct crowd *crowd = crowd_start(proxies[1].address, 500, false);
    struct process *roll = begin_roll(&proxies[_i]);
    for (const char *member = MEMBERS; *member; member++) {
        await_word(roll, *member);
        ck_assert_uint_eq(keys_holding(proxies[0].client, "1"), FARM_KEYS);
        cache_restart(farm_cache(&proxies[0], *member));
    }
    ck_assert_msg(process_wait(roll) == 0, "%s", file_read(roll->log));
    expect_no_loss(crowd);
    ck_assert_uint_eq(text_count(file_read(roll->log), ": keys handed over"), _i ? 4 : 0);
    for (int i = 0; i < 2; i++)
        ck_assert_uint_eq(keys_holding(proxies[i].client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(an_interrupted_roll_goes_on_where_it_was)
{
    struct farm farm = start("", "");
    unsigned share = farm_holding(&farm, 'a', "1");
    struct process *roll = begin_roll(&farm);
    await_word(roll, 'a');
    cache_restart(farm.caches[0]);
    await_word(roll, 'b');
    process_kill(roll);
    ck_assert_str_eq(file_read(roll->log), text("a: %u keys handed over, restarted, refilled\n", share));
    roll = begin_roll(&farm);
    restart_in_turn(&farm, roll, "bcd");
    ck_assert_ptr_nonnull(strstr(file_read(roll->log), "a: done before"));
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    expect_ctl(&farm, text("roll --dry-run -- %s", text(LEAVE_WORD)), 0, "a: would");
}
END_TEST

START_TEST(it_stops_if_the_command_fails_or_restarts_nothing)
{
    struct farm farm = start("", "");
    expect_ctl(&farm, "roll -- false", 1, "a: false failed with exit status 1");
    expect_ctl(&farm, "roll -- /no/such/program", 1, "cannot run");
    expect_ctl(&farm, "roll --timeout 1 -- true", 1, "the same process still runs");
    ck_assert_uint_eq(drill_metric(&farm, "server_drained"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    expect_ctl(&farm, "drain c", 0, "is drained");
    const char *output = expect_ctl(&farm, "roll --no-restart -- true", 0, "c: skipped");
    ck_assert_uint_eq(text_count(output, "command run, refilled"), 3);
    ck_assert_uint_eq(drill_metric(&farm, "server_drained"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(a_server_that_cannot_take_its_keys_back_stays_drained)
{
    struct farm farm = start("", "");
    const char *key = farm_key(&farm, 'a', 0), *large = text_repeat("x", 600000);
    wire_set(farm.client, key, large);
    unsigned others = keys_holding(farm.client, "1");
    struct process *roll = begin_roll(&farm);
    await_word(roll, 'a');
    farm.caches[0]->flags = "-I 512k";
    cache_restart(farm.caches[0]);
    ck_assert_int_eq(process_wait(roll), 1);
    ck_assert_msg(strstr(file_read(roll->log), "it stays drained: server a could not be filled"), "%s",
                  file_read(roll->log));
    ck_assert_pstr_eq(wire_get(farm.client, key), large);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), others);
    expect_ctl(&farm, "restore a --wait", 1, "some of its keys are cold");
}
END_TEST

START_TEST(it_fails_if_a_stand_in_loses_the_keys_meanwhile)
{
    struct farm farm = start("", "");
    struct process *roll = begin_roll(&farm);
    await_word(roll, 'a');
    _i == 2 ? cache_restart(farm.caches[1]) : farm_cut(&farm, 'b');
    if (_i == 1)
        farm_mend(&farm, 'b');
    cache_restart(farm.caches[0]);
    ck_assert_int_eq(process_wait(roll), 1);
    ck_assert_msg(strstr(file_read(roll->log), "server b "), "%s", file_read(roll->log));
    ck_assert_uint_eq(drill_metric(&farm, "server_drained"), 0);
}
END_TEST

START_TEST(a_restore_tells_of_a_stand_in_that_has_failed)
{
    struct farm farm = start("", "");
    expect_ctl(&farm, "drain a", 0, "a is drained");
    cache_restart(farm.caches[0]);
    if (_i == 0) {
        farm_cut(&farm, 'b');
    } else {
        cache_restart(farm.caches[1]);
        WAIT_UNTIL(drill_listing(&farm, 'b', "mcring:ring:").count > 0);
    }
    expect_ctl(&farm, "restore a --wait", 1, "some of its keys are cold: server b ");
}
END_TEST

START_TEST(a_restore_calls_off_a_hand_over_through_any_proxy)
{
    const char *flags = _i ? etcd_start((struct etcd_setup){0})->flags : "";
    struct farm first = farm_prepare(4, ""), second = first;
    drill_serve(&first, MEMBERS, "warm_up_rate: 1, ", flags);
    if (_i)
        drill_serve(&second, MEMBERS, "warm_up_rate: 1, ", flags);
    const struct farm *other = _i ? &second : &first;
    keys_store(first.client, "1");
    expect_ctl(&first, "drain a --no-wait", 0, "handing its keys over");
    mcring_await(other->mcring, "a warm-up has begun", 1);
    expect_ctl(other, "restore a --wait", 0, "a is back in service");
    mcring_await(first.mcring, "the warm-up was called off", 1);
    ck_assert_uint_eq(drill_metric(&first, "server_drained"), 0);
}
END_TEST

START_TEST(it_does_not_begin_if_keys_would_be_lost)
{
    struct farm farm = start("", "-m 2 -I 512k"), unlisted = start("", "-X");
    expect_ctl(&unlisted, text("roll -- %s", text(LEAVE_WORD)), 1, "could not list its keys");
    farm_cut(&farm, 'c');
    expect_ctl(&farm, text("roll -- %s", text(LEAVE_WORD)), 1, "server c is out of service");
    farm_mend(&farm, 'c');
    const char *value = text_repeat("x", 900);
    for (int i = 0; i < 12000; i++)
        wire_send(farm.client, "set %d-filler 0 0 900 noreply\r\n%s\r\n", i, value);
    keys_store(farm.client, "1");
    expect_ctl(&farm, text("roll -- %s", text(LEAVE_WORD)), 1, "has room for");
    ck_assert_int_ne(access(scratch_path("restart-a"), F_OK), 0);
    ck_assert_uint_eq(drill_metric(&farm, "server_drained") + drill_metric(&unlisted, "server_drained"), 0);
}
END_TEST

START_TEST(no_shell_sees_a_name)
{
    struct farm farm = start("", "");
    const char *address = farm.relays[0]->address, *port = strchr(address, ':') + 1;
    farm_reload_config(&farm, pool_yaml("main", farm.address, "",
                                        text("{address: \"%s\", name: \"$HOME;{port}\"}, \"%s\"", address,
                                             farm.relays[1]->address)));
    expect_ctl(&farm, "roll --dry-run -- echo {name} {host}:{port} '{x} y'", 0,
               text("run echo $HOME;{port} 127.0.0.1:%s \"{x} y\", and", port));
    struct outcome outcome = run("%s", ctl_line(&farm, "roll --no-restart -- echo '<{name}>'"));
    ck_assert_msg(outcome.status == 0 && strstr(outcome.errors, "<$HOME;{port}>\n"), "%s", outcome.errors);
}
END_TEST

START_TEST(a_drain_that_cannot_hand_over_fails_unless_it_is_cold)
{
    struct farm farm = start("", "-X");
    expect_ctl(&farm, "drain a", 1, "could not list its keys");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    expect_ctl(&farm, "drain a --cold", 0, "a is drained");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS - farm_holding(&farm, 'a', "1"));
    farm_cut(&farm, 'b');
    expect_ctl(&farm, "drain b", 0, "b is drained");
    expect_ctl(&farm, "restore b --wait --timeout 1", 1, "--timeout has passed");
}
END_TEST

START_TEST(a_restore_refills_however_quick_the_restart_was)
{
    struct farm farm = start("", "");
    expect_ctl(&farm, "drain a", 0, "a is drained");
    cache_restart(farm.caches[0]);
    expect_ctl(&farm, "restore a --wait", 0, "a is back in service");
    ck_assert_uint_gt(farm_holding(&farm, 'a', "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

static void write_config(struct farm *farm, const char *members, char drained, const char *settings)
{
    const char *servers = "";
    for (const char *member = members; *member; member++)
        servers = text("%s{address: \"%s\", name: %c, drained: %s}, ", servers,
                       farm->relays[*member - 'a']->address, *member, *member == drained ? "true" : "false");
    mcring_write_config(farm->mcring, pool_yaml("main", farm->address,
                                                text(QUICK_PROBES LONG_TIMEOUTS "%s", settings), servers));
}

START_TEST(the_config_drains_and_restores)
{
    struct farm farm = start("", "");
    unsigned share = farm_holding(&farm, 'b', "1");
    write_config(&farm, MEMBERS, 'b', "");
    expect_ctl(&farm, "reload --wait", 0, "reloaded");
    cache_restart(farm.caches[1]);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    expect_ctl(&farm, "restore b", 1, "the config marks");
    write_config(&farm, MEMBERS, 0, "");
    expect_ctl(&farm, "reload --wait", 0, "reloaded");
    ck_assert_uint_eq(farm_holding(&farm, 'b', "1"), share);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    write_config(&farm, "b", 'b', "");
    expect_ctl(&farm, "reload", 1, "every server is drained");
}
END_TEST

START_TEST(a_server_that_joins_drained_takes_no_keys)
{
    struct farm farm = drill_start(4, "abc", "", "1");
    write_config(&farm, MEMBERS, 'd', "");
    expect_ctl(&farm, "reload --wait", 0, "reloaded");
    ck_assert_uint_eq(drill_metric(&farm, "server_drained"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(a_reload_that_waits_reports_what_failed)
{
    struct farm farm = start("", "-X");
    write_config(&farm, MEMBERS, 'b', "");
    expect_ctl(&farm, "reload --wait", 1, "server b was not drained: server ");
    write_config(&farm, "abc", 0, "warm_up: true");
    expect_ctl(&farm, "reload --wait", 1, "some keys are cold: server ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("roll");
    TCase *tcase = harness_case(suite, "roll");
    tcase_add_loop_test(tcase, four_servers_roll_under_live_sessions, 0, COUNT_OF(copies));
    tcase_add_test(tcase, an_interrupted_roll_goes_on_where_it_was);
    tcase_add_test(tcase, it_stops_if_the_command_fails_or_restarts_nothing);
    tcase_add_test(tcase, a_server_that_cannot_take_its_keys_back_stays_drained);
    tcase_add_test(tcase, it_does_not_begin_if_keys_would_be_lost);
    tcase_add_loop_test(tcase, it_fails_if_a_stand_in_loses_the_keys_meanwhile, 0, 3);
    tcase_add_loop_test(tcase, a_restore_tells_of_a_stand_in_that_has_failed, 0, 2);
    tcase_add_loop_test(tcase, a_restore_calls_off_a_hand_over_through_any_proxy, 0, 2);
    tcase_add_test(tcase, no_shell_sees_a_name);

    tcase = harness_case(suite, "cluster");
    tcase_add_loop_test(tcase, four_servers_roll_through_a_cluster, 0, 2);

    tcase = harness_case(suite, "orders");
    tcase_add_test(tcase, a_drain_that_cannot_hand_over_fails_unless_it_is_cold);
    tcase_add_test(tcase, a_restore_refills_however_quick_the_restart_was);
    tcase_add_test(tcase, the_config_drains_and_restores);
    tcase_add_test(tcase, a_server_that_joins_drained_takes_no_keys);
    tcase_add_test(tcase, a_reload_that_waits_reports_what_failed);
    return suite;
}
