/* Several proxies on the same servers, with no coordinator. */
#include "support/drill.h"
#include "support/harness.h"

#define FORCED "auto_eject_hosts: true, "

static struct farm join(const struct farm *first, const char *settings)
{
    struct farm second = *first;
    drill_serve(&second, "abc", settings, "");
    WAIT_UNTIL(drill_metric(first, "pool_other_proxies") == 1 &&
               drill_metric(&second, "pool_other_proxies") == 1);
    return second;
}

static void expect_refused_write(struct wire *client, const char *key)
{
    wire_send(client, "%s", set_command(key, "refused"));
    wire_expect_prefix(client, "SERVER_ERROR ");
}

START_TEST(they_hold_the_ring_still_until_one_is_left)
{
    struct farm first = drill_start(3, "abc", "", "1"), second = join(&first, "");
    struct key_list keys = drill_keys_on(&first, 'a', "1");
    mcring_await(first.mcring, "other proxies use these servers, so the ring is held still", 1);
    ck_assert_uint_eq(drill_metric(&first, "pool_held_still"), 1);
    ck_assert_int_eq(drill_order(&first, "drain?server=b"), 409);

    farm_cut(&first, 'a');
    mcring_await_down(second.mcring, "a", 1);
    expect_refused_write(first.client, keys.list[0]);
    expect_refused_write(second.client, keys.list[0]);
    ck_assert_uint_eq(keys_holding(second.client, "1"), FARM_KEYS - keys.count);
    ck_assert_uint_eq(farm_holding(&first, 'b', "refused") + farm_holding(&first, 'c', "refused"), 0);
    farm_mend(&first, 'a');
    ck_assert_uint_eq(keys_holding(first.client, "1"), FARM_KEYS);

    mcring_stop(second.mcring);
    mcring_await(first.mcring, "no other proxy uses these servers any more", 1);
    farm_cut(&first, 'a');
    keys_store(first.client, "2");
    ck_assert_uint_eq(mcring_log_count(first.mcring, LAPSED), 0);
}
END_TEST

START_TEST(a_newcomer_in_an_outage_reads_nothing_old)
{
    struct farm first = drill_start(3, "abc", "", "1"), second = first;
    struct key_list keys = drill_keys_on(&first, 'a', "1");
    ck_assert_int_eq(drill_order(&first, "drain?server=c"), 200);
    WAIT_UNTIL(drill_metric(&first, "server_drained") == 1);
    farm_cut(&first, 'a');
    keys_store(first.client, "2");
    drill_serve(&second, "abc", "", "");
    ck_assert_uint_eq(keys_holding(second.client, "1"), 0);
    bool is_stored = strstr(drill_exchange(second.client, "set %s 0 0 1\r\n3\r\n", keys.list[0]), "STORED");

    relay_mend(first.relays[0]);
    drill_await_up(&first, 2);
    drill_await_up(&second, 2);
    ck_assert_uint_eq(keys_holding(first.client, "1") + keys_holding(second.client, "1"), 0);
    ck_assert(!is_stored || strcmp(wire_get(first.client, keys.list[0]) ?: "3", "3") == 0);
    keys_store(second.client, "4");
    ck_assert_uint_eq(keys_holding(first.client, "4"), FARM_KEYS);
}
END_TEST

START_TEST(a_proxy_that_was_frozen_catches_up_before_it_serves)
{
    struct farm first = drill_start(3, "abc", "", "1"), second = first;
    process_freeze(first.mcring->process);
    drill_serve(&second, "abc", "", "");
    WAIT_UNTIL(drill_order(&second, "drain?server=a") == 200);
    WAIT_UNTIL(drill_metric(&second, "server_drained") == 1);
    keys_store(second.client, "2");
    wire_send(first.client, "get %s\r\n", drill_keys_on(&first, 'a', "1").list[0]);
    mcring_signal(first.mcring, SIGCONT);
    ck_assert_ptr_null(strstr(wire_until(first.client, "END\r\n"), "\r\n1\r\n"));
    ck_assert_uint_eq(keys_holding(first.client, "1"), 0);
}
END_TEST

START_TEST(a_flush_through_one_is_a_flush_for_all)
{
    struct farm first = drill_start(3, "abc", "", "1"), second = join(&first, "");
    wire_ask(first.client, "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(keys_holding(second.client, "1"), 0);
    keys_store(second.client, "2");
    farm_cut(&first, 'a');
    wire_send(first.client, "flush_all\r\n");
    wire_expect_prefix(first.client, "SERVER_ERROR ");
}
END_TEST

START_TEST(with_auto_eject_hosts_they_share_writes_and_locks_on_the_stand_in)
{
    struct farm first = drill_start(3, "abc", FORCED, "1"), second = join(&first, FORCED);
    struct key_list keys = drill_keys_on(&first, 'a', "1");
    const char *key = keys.list[0], *lock = text("add %s 0 0 1\r\nx\r\n", keys.list[1]);
    mcring_await(first.mcring, "auto_eject_hosts: true will move keys regardless", 1);
    ck_assert_uint_eq(drill_metric(&first, "pool_held_still"), 0);
    farm_cut(&first, 'a');
    mcring_await(first.mcring, LAPSED, 1);
    mcring_await(second.mcring, LAPSED, 1);
    ck_assert_uint_eq(drill_metric(&first, "pool_protection_lapses_total"), 1);
    wire_set(first.client, key, "one");
    ck_assert_pstr_eq(wire_get(second.client, key), "one");
    wire_set(second.client, key, "two");
    ck_assert_pstr_eq(wire_get(first.client, key), "two");
    wire_ask(first.client, lock, "STORED\r\n");
    wire_ask(second.client, lock, "NOT_STORED\r\n");
    wire_ask(first.client, lock, "NOT_STORED\r\n");
}
END_TEST

START_TEST(no_old_value_outlasts_a_rollout_of_other_servers)
{
    struct farm old = drill_start(4, "abc", "", "1"), new = old;
    drill_serve(&new, "abcd", "", "");
    mcring_await(new.mcring, "another proxy runs a pool of this name with other servers", 1);
    keys_store(new.client, "2");
    unsigned moved = farm_holding(&new, 'd', "2");
    keys_store(old.client, "3");
    mcring_stop(old.mcring);
    WAIT_UNTIL(keys_holding(new.client, "2") == 0);
    ck_assert_uint_eq(keys_holding(new.client, "3"), FARM_KEYS - moved);
}
END_TEST

/* They share some servers, and in the second run also the pool's name. */
START_TEST(unrelated_applications_do_not_cool_each_other)
{
    struct farm ours = drill_start(4, "abc", "", "ours"), theirs = ours;
    theirs.pool = _i ? "main" : "theirs";
    drill_serve(&theirs, "bcd", "hash: md5", "");
    for (int key = 0; key < 60; key++)
        wire_set(theirs.client, text("%d-other", key), "theirs");
    if (_i)
        mcring_await(ours.mcring, "another proxy runs a pool of this name", 1);
    farm_cut(&ours, 'a');
    keys_store(ours.client, "still ours");
    farm_mend(&ours, 'a');
    ck_assert_uint_eq(keys_holding(ours.client, "still ours"), FARM_KEYS);
    for (int key = 0; key < 60; key++)
        ck_assert_pstr_eq(wire_get(theirs.client, text("%d-other", key)), "theirs");
    ck_assert_uint_eq(drill_metric(&ours, "pool_held_still") + drill_metric(&theirs, "pool_held_still"), 0);
    drill_expect_foreign_keys(&ours, "abcd");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("proxies");
    TCase *tcase = harness_case(suite, "one-layout");
    tcase_add_test(tcase, they_hold_the_ring_still_until_one_is_left);
    tcase_add_test(tcase, a_newcomer_in_an_outage_reads_nothing_old);
    tcase_add_test(tcase, a_proxy_that_was_frozen_catches_up_before_it_serves);
    tcase_add_test(tcase, a_flush_through_one_is_a_flush_for_all);
    tcase_add_test(tcase, with_auto_eject_hosts_they_share_writes_and_locks_on_the_stand_in);

    tcase = harness_case(suite, "two-layouts");
    tcase_add_test(tcase, no_old_value_outlasts_a_rollout_of_other_servers);
    tcase_add_loop_test(tcase, unrelated_applications_do_not_cool_each_other, 0, 2);
    return suite;
}
