/* Through outages of servers, no read returns a value older than an acknowledged write. */
#include "support/drill.h"
#include "support/harness.h"

#include <stdlib.h>

/* Every way to change an item, as sent while its home is away. The key stands at each %s. */
static const char *const changes[] = {
    "set %s 0 0 1\r\n2\r\n",
    "add %s 0 0 1\r\n2\r\n",
    "replace %s 0 0 1\r\n2\r\n",
    "append %s 0 0 1\r\n2\r\n",
    "prepend %s 0 0 1\r\n2\r\n",
    "cas %s 0 0 1 1\r\n2\r\n",
    "delete %s\r\n",
    "delete %s noreply\r\n",
    "incr %s 1\r\n",
    "decr %s 1\r\n",
    "touch %s -1\r\n",
    "gat -1 %s\r\n",
    "gats -1 %s\r\n",
    "ms %s 1\r\n2\r\n",
    "md %s q\r\n",
    "md %s I\r\n",
    "ma %s\r\n",
    "mg %s T-1\r\n",
    "mg %s N30\r\n",
};

START_TEST(every_kind_of_write_outdates_the_absent_home)
{
    struct farm farm = drill_start(3, "abc", "", DRILL_OLD);
    struct key_list keys = drill_keys_on(&farm, 'a', DRILL_OLD);
    farm_cut(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(changes); i++)
        drill_exchange(farm.client, changes[i], keys.list[i]);
    farm_mend(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(changes); i++)
        ck_assert_msg(!strstr(wire_get(farm.client, keys.list[i]) ?: "", DRILL_OLD), "stale after %s",
                      changes[i]);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), FARM_KEYS - COUNT_OF(changes));
}
END_TEST

/* Once by debts, and once by the mark that takes their place when they overflow. */
START_TEST(no_command_sees_the_old_value_on_a_home_that_returns)
{
    struct farm farm = drill_start(3, "abc", _i ? FEW_DEBTS : "", DRILL_OLD);
    struct key_list keys = drill_keys_on(&farm, 'a', DRILL_OLD);
    farm_cut(&farm, 'a');
    for (unsigned i = 0; i < keys.count; i++)
        drill_exchange(farm.client, "delete %s\r\n", keys.list[i]);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(farm_holding(&farm, 'a', DRILL_OLD), _i ? keys.count : 0);
    drill_expect_no_trace(farm.client, &keys);
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

START_TEST(no_command_sees_what_an_earlier_outage_left_on_a_stand_in)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    struct key_list keys = drill_keys_on(&farm, 'a', "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, DRILL_OLD);
    farm_mend(&farm, 'a');
    keys_store(farm.client, "3");
    farm_cut(&farm, 'a');
    drill_expect_no_trace(farm.client, &keys);
}
END_TEST

START_TEST(a_key_of_any_bytes_is_protected)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    const char *request = "mg AP8gCg== b v\r\n"; /* NUL, 0xFF, space, LF */
    wire_ask(farm.client, "ms AP8gCg== 3 b\r\nold\r\n", "HD\r\n");
    char home = strstr(drill_exchange(wire_open(farm.caches[0]->address), request, ""), "old") ? 'a' : 'b';
    farm_cut(&farm, home);
    wire_ask(farm.client, "ms AP8gCg== 3 b\r\nnew\r\n", "HD\r\n");
    farm_mend(&farm, home);
    wire_ask(farm.client, request, "VA 3\r\nnew\r\n");
}
END_TEST

START_TEST(a_brief_absence_loses_nothing)
{
    struct farm farm = drill_start(3, "abc", _i ? EXCLUSIVE : "", "old");
    struct key_list keys = drill_keys_on(&farm, 'b', "old");
    farm_cut(&farm, 'b');
    ck_assert_uint_eq(keys_holding(farm.client, "old"), FARM_KEYS - keys.count);
    wire_set(farm.client, keys.list[0], "new");
    ck_assert_uint_eq(drill_metric(&farm, "pool_trust_table_keys"), 1);
    farm_mend(&farm, 'b');
    ck_assert_uint_eq(keys_holding(farm.client, "old"), FARM_KEYS - 1);
    ck_assert_pstr_eq(wire_get(farm.client, keys.list[0]), "new");
    ck_assert_uint_eq(drill_metric(&farm, "pool_trust_table_keys"), 0);
    ck_assert_uint_eq(drill_metric(&farm, "server_marked"), 0);
}
END_TEST

START_TEST(writes_that_span_a_return_can_be_read_back)
{
    struct farm farm = drill_start(3, "abc", "", "old");
    unsigned round = 0;
    farm_cut(&farm, 'a');
    keys_store(farm.client, "away");
    relay_mend(farm.relays[0]);
    for (bool is_back = false; !is_back; round++) {
        is_back = mcring_log_count(farm.mcring, "server a is up again") > 0;
        keys_store(farm.client, text("%u", round));
        ck_assert_uint_eq(keys_holding(wire_open(farm.address), text("%u", round)), FARM_KEYS);
    }
}
END_TEST

START_TEST(two_servers_down_at_once_and_back_in_either_order)
{
    struct farm farm = drill_start(4, "abcd", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_cut(&farm, 'b');
    keys_store(farm.client, "3");
    for (int step = 0; step < 2; step++) {
        farm_mend(&farm, (char)('a' + (step ^ _i)));
        ck_assert_uint_eq(keys_holding(farm.client, "1") + keys_holding(farm.client, "2"), 0);
    }
    keys_store(farm.client, "4");
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2") + keys_holding(farm.client, "3"), 0);
}
END_TEST

START_TEST(overflow_cools_only_the_server_that_was_away)
{
    struct farm farm = drill_start(3, "abc", FEW_DEBTS, "1");
    unsigned moved = farm_holding(&farm, 'a', "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    WAIT_UNTIL(drill_metric(&farm, "server_cold") == 1 && drill_metric(&farm, "pool_trust_table_keys") == 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "server a returns cold"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - moved);

    keys_store(farm.client, "3");
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, LAPSED), 0);
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

static const struct {
    const char *request, *reply, *left;
} in_flight[] = {
    {"set %s 0 0 1\r\n2\r\n", "STORED\r\n", "2"}, {"ms %s 1\r\n2\r\n", "HD\r\n", "2"},
    {"delete %s\r\n", "NOT_FOUND\r\n", NULL},     {"md %s\r\n", "NF\r\n", NULL},
    {"touch %s -1\r\n", "NOT_FOUND\r\n", NULL},
};

static void await_queued(const struct farm *farm, unsigned count)
{
    WAIT_UNTIL(drill_metric(farm, "server_queue_depth") == count);
}

/* The server is killed, or is cut off and comes back with what it held. */
START_TEST(a_set_delete_or_touch_in_flight_to_a_dying_server_succeeds_elsewhere)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    struct key_list keys = drill_keys_on(&farm, 'a', "1");
    _i ? relay_hold(farm.relays[0]) : cache_freeze(farm.caches[0]);
    for (size_t i = 0; i < COUNT_OF(in_flight); i++) {
        const char *request = in_flight[i].request, *gap = strstr(request, "%s");
        wire_send(farm.client, "%.*s%s%s", (int)(gap - request), request, keys.list[i], gap + 2);
    }
    await_queued(&farm, COUNT_OF(in_flight));
    _i ? relay_cut(farm.relays[0]) : cache_kill(farm.caches[0]);
    for (size_t i = 0; i < COUNT_OF(in_flight); i++)
        wire_expect(farm.client, "%s", in_flight[i].reply);
    for (size_t i = 0; i < COUNT_OF(in_flight); i++)
        ck_assert_pstr_eq(wire_get(farm.client, keys.list[i]), in_flight[i].left);

    _i ? relay_mend(farm.relays[0]) : cache_restart(farm.caches[0]);
    mcring_await_up(farm.mcring, "a", 1);
    for (size_t i = 0; i < COUNT_OF(in_flight); i++)
        ck_assert_pstr_eq(wire_get(farm.client, keys.list[i]), in_flight[i].left);
}
END_TEST

START_TEST(a_get_behind_its_clients_set_follows_it_to_the_stand_in)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    const char *key = drill_keys_on(&farm, 'a', "1").list[0];
    cache_freeze(farm.caches[0]);
    wire_send(farm.client, "set %s 0 0 1\r\n2\r\nget %s\r\nset %s 0 0 1\r\n3\r\n", key, key, key);
    await_queued(&farm, 3);
    cache_kill(farm.caches[0]);
    wire_expect(farm.client, "STORED\r\nVALUE %s 0 1\r\n2\r\nEND\r\nSTORED\r\n", key);
}
END_TEST

START_TEST(a_set_in_flight_to_a_server_that_hangs_succeeds_elsewhere)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    const char *key = drill_keys_on(&farm, 'a', "1").list[0];
    farm_reload(&farm, "ab", "timeout: 1000, probe_timeout: 1000");
    cache_freeze(farm.caches[0]);
    wire_set(farm.client, key, "2");
    ck_assert_pstr_eq(cache_get(farm.caches[1], key), "2");
    cache_resume(farm.caches[0]);
    mcring_await_up(farm.mcring, "a", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 1);
}
END_TEST

START_TEST(a_write_that_depends_on_the_item_is_never_repeated)
{
    static const char *const requests[] = {"incr %s 1", "add %s 0 0 1\r\n2", "append %s 0 0 1\r\n2",
                                           "cas %s 0 0 1 1\r\n2", "ma %s N0"};
    struct farm farm = drill_start(2, "ab", "", "1");
    struct key_list keys = drill_keys_on(&farm, 'a', "1");
    relay_hold(farm.relays[0]);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        const char *gap = strstr(requests[i], "%s");
        wire_send(farm.client, "%.*s%s%s\r\n", (int)(gap - requests[i]), requests[i], keys.list[i], gap + 2);
    }
    await_queued(&farm, COUNT_OF(requests));
    farm_cut(&farm, 'a');
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        wire_expect_prefix(farm.client, "SERVER_ERROR ");
        ck_assert_ptr_null(cache_get(farm.caches[1], keys.list[i]));
    }
}
END_TEST

START_TEST(an_abandoned_write_cannot_land_on_a_later_one)
{
    struct farm farm = farm_prepare(1, "");
    const char *key = "key", *address = scratch_address();
    /* Probes are rare, since enough good ones would bring the fence down. */
    mcring_start(pool_yaml("main", address, "timeout: 300, probe_interval: 1h, server_failure_limit: 1000",
                           text("\"%s\"", farm.relays[0]->address)),
                 "--threads 1");
    farm.client = wire_open(address);
    WAIT_UNTIL(strstr(drill_exchange(farm.client, "set %s 0 0 5\r\nfirst\r\n", key), "STORED"));
    relay_hold(farm.relays[0]);
    wire_send(farm.client, "%s", set_command(key, "late"));
    wire_expect_prefix(farm.client, "SERVER_ERROR");
    ck_assert_ptr_null(wire_get(farm.client, key));
    /* New connections work, but no write can be vouched for while the old one may still deliver. */
    wire_send(farm.client, "%s", set_command(key, "overtaken"));
    wire_expect_prefix(farm.client, "SERVER_ERROR");
    relay_mend(farm.relays[0]);
    WAIT_UNTIL(strstr(drill_exchange(farm.client, "set %s 0 0 4\r\nlast\r\n", key), "STORED"));
    ck_assert_pstr_eq(cache_get(farm.caches[0], key), "last");
}
END_TEST

START_TEST(a_fence_that_never_closes_falls_after_good_probes)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "ab", "timeout: 200, probe_timeout: 200, server_failure_limit: 1", "--threads 1");
    const char *key = farm_key(&farm, 'a', 0);
    WAIT_UNTIL(drill_exchange(farm.client, "set %s 0 0 1\r\n1\r\n", key) && cache_get(farm.caches[0], key));
    relay_hold(farm.relays[0]);
    drill_exchange(farm.client, "set %s 0 0 4\r\nlost\r\n", key);
    WAIT_UNTIL(drill_exchange(farm.client, "set %s 0 0 1\r\n2\r\n", key) &&
               strcmp(text("%s", cache_get(farm.caches[0], key) ?: ""), "2") == 0);
}
END_TEST

START_TEST(without_protection_old_values_return)
{
    struct farm farm = farm_start(3, "stale_protection: false");
    keys_store(farm.client, "old");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "new");
    farm_mend(&farm, 'a');
    ck_assert_uint_gt(keys_holding(farm.client, "old"), 0);
}
END_TEST

START_TEST(max_ttl_caps_every_expiry)
{
    long later = (long)time(NULL) + 100000;
    const struct {
        const char *request;
        int least, most;
    } cases[] = {
        {"set %s 0 0 1\r\n1\r\n", 990, 1000},
        {"set %s 0 5000 1\r\n1\r\n", 990, 1000},
        {"set %s 0 500 1\r\n1\r\n", 490, 500},
        {text("set %%s 0 %ld 1\r\n1\r\n", later), 990, 1000},
        {text("set %%s 0 %ld 1\r\n1\r\n", later - 99500), 480, 502},
        {"set %s 0 9 1\r\n1\r\ntouch %s 0\r\n", 990, 1000},
        {"set %s 0 9 1\r\n1\r\ngat 5000 %s\r\n", 990, 1000},
        {"set %s 0 9 1\r\n1\r\nmg %s T0\r\n", 990, 1000},
        {"set %s 0 9 1\r\n1\r\nma %s T5000\r\n", 990, 1000},
        {"set %s 0 9 1\r\n1\r\nmd %s I T0\r\n", 990, 1000},
        {"add %s 0 0 1\r\n1\r\n", 990, 1000},
        {"ms %s 1\r\n1\r\n", 990, 1000},
        {"ms %s 1 T500\r\n1\r\n", 490, 500},
        {"mg %s N0\r\n", 990, 1000},
        {"ma %s N5000\r\n", 990, 1000},
    };
    struct farm farm = farm_start(2, "max_ttl: 1000");
    for (unsigned i = 0; i < COUNT_OF(cases); i++) {
        drill_exchange(farm.client, cases[i].request, text("k%u", i));
        const char *answer = drill_exchange(farm.client, "mg %s t\r\n", text("k%u", i));
        long left = strtol(answer + strlen("HD t"), NULL, 10);
        ck_assert_msg(left >= cases[i].least && left <= cases[i].most, "%s left %s", cases[i].request,
                      answer);
    }
    wire_ask(farm.client, "set gone 0 -1 1\r\n1\r\nms gone2 1 T-1\r\n1\r\nget gone gone2\r\n",
             "STORED\r\nHD\r\nEND\r\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("freshness");
    TCase *tcase = harness_case(suite, "outages");
    tcase_add_test(tcase, every_kind_of_write_outdates_the_absent_home);
    tcase_add_loop_test(tcase, no_command_sees_the_old_value_on_a_home_that_returns, 0, 2);
    tcase_add_test(tcase, no_command_sees_what_an_earlier_outage_left_on_a_stand_in);
    tcase_add_test(tcase, a_key_of_any_bytes_is_protected);
    tcase_add_loop_test(tcase, a_brief_absence_loses_nothing, 0, 2);
    tcase_add_test(tcase, writes_that_span_a_return_can_be_read_back);
    tcase_add_loop_test(tcase, two_servers_down_at_once_and_back_in_either_order, 0, 2);
    tcase_add_test(tcase, overflow_cools_only_the_server_that_was_away);
    tcase_add_test(tcase, without_protection_old_values_return);
    tcase_add_test(tcase, max_ttl_caps_every_expiry);

    tcase = harness_case(suite, "in-flight");
    tcase_add_loop_test(tcase, a_set_delete_or_touch_in_flight_to_a_dying_server_succeeds_elsewhere, 0, 2);
    tcase_add_test(tcase, a_get_behind_its_clients_set_follows_it_to_the_stand_in);
    tcase_add_test(tcase, a_set_in_flight_to_a_server_that_hangs_succeeds_elsewhere);
    tcase_add_test(tcase, a_write_that_depends_on_the_item_is_never_repeated);
    tcase_add_test(tcase, an_abandoned_write_cannot_land_on_a_later_one);
    tcase_add_test(tcase, a_fence_that_never_closes_falls_after_good_probes);
    return suite;
}
