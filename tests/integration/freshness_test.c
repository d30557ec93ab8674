/* Once a write is acknowledged, no later read returns an older value. */
#include "support/farm.h"
#include "support/harness.h"

#include <stdlib.h>

/* So slow that a test sees what the table does, rather than what cleaning has already removed. */
#define SLOW_CLEANING "clean_rate: 1, "
#define TINY_TABLE "trust_table_size: 5, "
#define LAPSED "stale protection has lapsed"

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

/* Every way to learn something of an item that holds 41, and what would give the old value away. */
static const struct {
    const char *request, *stale;
} looks[] = {
    {"get %s\r\n", "VALUE"},
    {"gets %s\r\n", "VALUE"},
    {"gat 0 %s\r\n", "VALUE"},
    {"mg %s v\r\n", "VA"},
    {"mg %s T0 v\r\n", "VA"},
    {"me %s\r\n", "ME"},
    {"incr %s 1\r\n", "42"},
    {"ma %s v\r\n", "VA"},
    {"touch %s 0\r\n", "TOUCHED"},
    {"delete %s\r\n", "DELETED"},
    {"add %s 0 0 1\r\nx\r\n", "NOT_STORED"},
    {"append %s 0 0 1\r\nx\r\nget %s\r\n", "41x"},
};

static char *exchange(struct wire *wire, const char *pattern, const char *key)
{
    for (const char *mark; (mark = strstr(pattern, "%s")); pattern = mark + 2)
        wire_send(wire, "%.*s%s", (int)(mark - pattern), pattern, key);
    wire_send(wire, "%smn\r\n", pattern);
    return wire_until(wire, "MN\r\n");
}

/* Leaves the cleaner asleep for minutes, having had one full batch. */
static void tire_the_cleaner(struct farm *farm)
{
    farm_cut(farm, 'c');
    keys_store(farm->client, "filler");
    farm_mend(farm, 'c');
    WAIT_UNTIL(farm_holding(farm, 'a', "filler") + farm_holding(farm, 'b', "filler") < FARM_KEYS);
}

START_TEST(every_kind_of_write_outdates_the_absent_home)
{
    struct farm farm = farm_start(3, SLOW_CLEANING);
    const char *keys[COUNT_OF(changes)];
    tire_the_cleaner(&farm);
    for (unsigned i = 0; i < COUNT_OF(changes); i++)
        wire_set(farm.client, keys[i] = farm_key(&farm, 'a', i), "41");
    farm_cut(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(changes); i++)
        exchange(farm.client, changes[i], keys[i]);
    farm_mend(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(changes); i++) {
        ck_assert_pstr_eq(cache_get(farm_cache(&farm, 'a'), keys[i]), "41");
        ck_assert_msg(!wire_get(farm.client, keys[i]), "stale after %s", changes[i]);
    }
}
END_TEST

START_TEST(no_kind_of_read_sees_the_old_value)
{
    struct farm farm = farm_start(3, SLOW_CLEANING);
    const char *keys[COUNT_OF(looks)];
    tire_the_cleaner(&farm);
    for (unsigned i = 0; i < COUNT_OF(looks); i++)
        wire_set(farm.client, keys[i] = farm_key(&farm, 'a', i), "41");
    farm_cut(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(looks); i++)
        exchange(farm.client, "delete %s\r\n", keys[i]);
    farm_mend(&farm, 'a');
    for (unsigned i = 0; i < COUNT_OF(looks); i++) {
        ck_assert_pstr_eq(cache_get(farm_cache(&farm, 'a'), keys[i]), "41");
        const char *answer = exchange(farm.client, looks[i].request, keys[i]);
        ck_assert_msg(!strstr(answer, looks[i].stale), "%s gave %s", looks[i].request, answer);
    }
}
END_TEST

START_TEST(a_key_of_any_bytes_is_protected_and_cleaned)
{
    struct farm farm = farm_start(2, "");
    const char *request = "mg AP8gCg== b v\r\n"; /* NUL, 0xFF, space, LF */
    wire_ask(farm.client, "ms AP8gCg== 3 b\r\nold\r\n", "HD\r\n");
    char home = cache_stat(farm_cache(&farm, 'a'), "curr_items") == 1 ? 'a' : 'b';
    farm_cut(&farm, home);
    wire_ask(farm.client, "ms AP8gCg== 3 b\r\nnew\r\n", "HD\r\n");
    farm_mend(&farm, home);
    wire_ask(farm.client, request, "EN\r\n");
    WAIT_UNTIL(cache_stat(farm.caches[0], "curr_items") + cache_stat(farm.caches[1], "curr_items") == 0);
}
END_TEST

START_TEST(a_write_to_a_distrusted_key_can_be_read_back_at_once)
{
    struct farm farm = farm_start(3, SLOW_CLEANING);
    tire_the_cleaner(&farm);
    const char *key = farm_key(&farm, 'a', 0);
    farm_cut(&farm, 'a');
    wire_set(farm.client, key, "away");
    farm_mend(&farm, 'a');
    wire_ask(farm.client, text("%sget %s\r\n", set_command(key, "back"), key),
             text("STORED\r\n%sEND\r\n", value_reply(key, "back")));
    ck_assert_pstr_eq(wire_get(wire_open(farm.address), key), "back");
}
END_TEST

START_TEST(a_brief_absence_loses_only_the_keys_written_meanwhile)
{
    struct farm farm = farm_start(3, _i ? EXCLUSIVE : "");
    keys_store(farm.client, "old");
    farm_cut(&farm, 'b');
    const char *key = farm_key(&farm, 'b', 0);
    wire_set(farm.client, key, "new");
    farm_mend(&farm, 'b');
    ck_assert_uint_eq(keys_holding(farm.client, "old"), FARM_KEYS - 1);
    WAIT_UNTIL(!cache_get(farm.caches[0], key) && !cache_get(farm.caches[1], key) &&
               !cache_get(farm.caches[2], key));
    ck_assert_uint_eq(keys_holding(farm.client, "old"), FARM_KEYS - 1);
}
END_TEST

START_TEST(two_servers_down_at_once_and_back_in_either_order)
{
    struct farm farm = farm_start(4, SLOW_CLEANING);
    keys_store(farm.client, "1");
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

START_TEST(an_abandoned_write_cannot_land_on_a_later_one)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "ab", "timeout: 300, probe_timeout: 60000, server_failure_limit: 1000", "--threads 1");
    const char *key = farm_key(&farm, 'a', 0);
    WAIT_UNTIL(strstr(exchange(farm.client, "set %s 0 0 5\r\nfirst\r\n", key), "STORED"));
    relay_hold(farm.relays[0]);
    wire_ask(farm.client, set_command(key, "late"), "SERVER_ERROR the server timed out\r\n");
    ck_assert_ptr_null(wire_get(farm.client, key));
    /* New connections work, but no write can be vouched for while the old one may still deliver. */
    wire_send(farm.client, "%s", set_command(key, "overtaken"));
    wire_expect_prefix(farm.client, "SERVER_ERROR");
    relay_mend(farm.relays[0]);
    WAIT_UNTIL(cache_stat(farm.caches[0], "cmd_set") >= 2);
    WAIT_UNTIL(strstr(exchange(farm.client, "set %s 0 0 4\r\nlast\r\n", key), "STORED"));
    const char *value = wire_get(farm.client, key);
    ck_assert(!value || strcmp(value, "last") == 0);
}
END_TEST

START_TEST(a_fence_that_never_closes_falls_after_good_probes)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "ab", "timeout: 200, probe_timeout: 200, server_failure_limit: 1", "--threads 1");
    const char *key = farm_key(&farm, 'a', 0);
    WAIT_UNTIL(exchange(farm.client, "set %s 0 0 1\r\n1\r\n", key) && cache_get(farm.caches[0], key));
    relay_hold(farm.relays[0]);
    exchange(farm.client, "set %s 0 0 4\r\nlost\r\n", key);
    WAIT_UNTIL(exchange(farm.client, "set %s 0 0 1\r\n2\r\n", key) &&
               strcmp(text("%s", cache_get(farm.caches[0], key) ?: ""), "2") == 0);
}
END_TEST

START_TEST(flush_all_reaches_a_server_that_was_away)
{
    struct farm farm = farm_start(3, SLOW_CLEANING); /* which must not hold up the flush */
    tire_the_cleaner(&farm);
    keys_store(farm.client, "old");
    farm_cut(&farm, 'a');
    wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "old") + farm_holding(&farm, 'a', "old"), 0);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "server a was flushed: a client sent flush_all"), 1);
}
END_TEST

START_TEST(overflow_on_exclusive_servers_flushes_the_home_and_sweeps_the_rest)
{
    struct farm farm = farm_start(3, EXCLUSIVE TINY_TABLE);
    keys_store(farm.client, "1");
    unsigned moved = farm_holding(&farm, 'a', "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - moved);
    mcring_await(farm.mcring, "server a was flushed: the trust table overflowed", 1);
    WAIT_UNTIL(farm_holding(&farm, 'b', "2") + farm_holding(&farm, 'c', "2") == FARM_KEYS - moved);
    mcring_await(farm.mcring, "was swept of", 2);

    keys_store(farm.client, "3");
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "was flushed"), 1);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, LAPSED), 0);
}
END_TEST

START_TEST(a_server_that_restarted_empty_is_not_flushed)
{
    struct farm farm = farm_start(3, EXCLUSIVE TINY_TABLE);
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    cache_restart(farm.caches[0]);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(cache_stat(farm.caches[0], "cmd_flush"), 0);
}
END_TEST

START_TEST(servers_that_refuse_flushes_and_listings_are_reported)
{
    struct farm farm = farm_prepare(3, "-F -X");
    farm_serve(&farm, "abc", LONG_TIMEOUTS EXCLUSIVE TINY_TABLE, "");
    keys_store(farm.client, "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(mcring_log_count(farm.mcring, LAPSED ", so old values may be read: a server refused"),
                      1);
    mcring_await(farm.mcring, "server b could not be swept", 1);
    keys_store(farm.client, "3");
    farm_cut(&farm, 'a'); /* the unswept stand-ins are still not believed */
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
}
END_TEST

START_TEST(other_peoples_keys_survive_and_the_lapse_is_told)
{
    const char *flags = text("--state-dir %s", scratch_path("state"));
    struct farm farm = farm_prepare(4, "");
    for (int i = 0; i < 4; i++)
        wire_set(wire_open(farm.caches[i]->address), "foreign", "theirs");
    farm_serve(&farm, "abc", LONG_TIMEOUTS TINY_TABLE, flags);
    keys_store(farm.client, "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    mcring_await(farm.mcring, LAPSED ", so old values may be read: the trust table overflowed", 1);
    mcring_kill(farm.mcring);
    relay_mend(farm.relays[0]);
    farm_serve(&farm, "abc", LONG_TIMEOUTS, flags);
    mcring_await(farm.mcring, LAPSED ", so old values may be read: the proxy restarted", 1);
    farm_reload(&farm, "bcd", LONG_TIMEOUTS);
    farm_reload(&farm, "abcd", LONG_TIMEOUTS);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "may be read: the pool's servers changed"), 2);
    farm_cut(&farm, 'b');
    keys_store(farm.client, "3");
    farm_mend(&farm, 'b');
    WAIT_UNTIL(farm_holding(&farm, 'a', "3") + farm_holding(&farm, 'c', "3") +
                   farm_holding(&farm, 'd', "3") ==
               keys_holding(farm.client, "3"));
    for (int i = 0; i < 4; i++) {
        ck_assert_pstr_eq(cache_get(farm.caches[i], "foreign"), "theirs");
        ck_assert_uint_eq(cache_stat(farm.caches[i], "cmd_flush"), 0);
    }
}
END_TEST

static bool rewrite_and_read_back(struct farm *farm)
{
    keys_store(farm->client, "back");
    ck_assert_uint_eq(keys_holding(farm->client, "back"), FARM_KEYS);
    return true;
}

START_TEST(cleaning_ends_under_steady_writes_and_loses_none)
{
    struct farm farm = farm_start(3, "");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "away");
    farm_mend(&farm, 'a');
    WAIT_UNTIL(rewrite_and_read_back(&farm) &&
               farm_holding(&farm, 'b', "away") + farm_holding(&farm, 'c', "away") == 0);
    ck_assert_uint_eq(keys_holding(farm.client, "back"), FARM_KEYS);
}
END_TEST

START_TEST(two_proxies_share_writes_and_locks_on_the_stand_in)
{
    struct farm first = farm_start(3, _i ? EXCLUSIVE : ""), second = first;
    farm_serve(&second, "abc", text(LONG_TIMEOUTS "%s", _i ? EXCLUSIVE : ""), "");
    const char *key = farm_key(&first, 'a', 0),
               *lock = text("add %s 0 0 1\r\nx\r\n", farm_key(&first, 'a', 1));
    farm_cut(&first, 'a');
    mcring_await_down(second.mcring, "a", 1);
    wire_set(first.client, key, "one");
    ck_assert_pstr_eq(wire_get(second.client, key), "one");
    wire_set(second.client, key, "two");
    ck_assert_pstr_eq(wire_get(first.client, key), "two");
    wire_ask(first.client, lock, "STORED\r\n");
    wire_ask(second.client, lock, "NOT_STORED\r\n");
    wire_ask(first.client, lock, "NOT_STORED\r\n");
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
        exchange(farm.client, cases[i].request, text("k%u", i));
        const char *answer = exchange(farm.client, "mg %s t\r\n", text("k%u", i));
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
    tcase_add_test(tcase, no_kind_of_read_sees_the_old_value);
    tcase_add_test(tcase, a_key_of_any_bytes_is_protected_and_cleaned);
    tcase_add_test(tcase, a_write_to_a_distrusted_key_can_be_read_back_at_once);
    tcase_add_loop_test(tcase, a_brief_absence_loses_only_the_keys_written_meanwhile, 0, 2);
    tcase_add_loop_test(tcase, two_servers_down_at_once_and_back_in_either_order, 0, 2);
    tcase_add_test(tcase, an_abandoned_write_cannot_land_on_a_later_one);
    tcase_add_test(tcase, a_fence_that_never_closes_falls_after_good_probes);
    tcase_add_test(tcase, flush_all_reaches_a_server_that_was_away);
    tcase_add_test(tcase, cleaning_ends_under_steady_writes_and_loses_none);
    tcase_add_loop_test(tcase, two_proxies_share_writes_and_locks_on_the_stand_in, 0, 2);
    tcase_add_test(tcase, without_protection_old_values_return);
    tcase_add_test(tcase, max_ttl_caps_every_expiry);

    tcase = harness_case(suite, "overflow");
    tcase_add_test(tcase, overflow_on_exclusive_servers_flushes_the_home_and_sweeps_the_rest);
    tcase_add_test(tcase, a_server_that_restarted_empty_is_not_flushed);
    tcase_add_test(tcase, servers_that_refuse_flushes_and_listings_are_reported);
    tcase_add_test(tcase, other_peoples_keys_survive_and_the_lapse_is_told);
    return suite;
}
