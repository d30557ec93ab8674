/* With replicas, losing a server loses no item, and the copies agree. */
#include "support/farm.h"
#include "support/harness.h"

#include <inttypes.h>
#include <stdlib.h>

#define THREE "replicas: 3, "

/* What the server holds under the key: flags, value and whether it expires. */
static char *held(const struct cache *cache, const char *key)
{
    struct wire *direct = wire_open(cache->address);
    wire_send(direct, "mg %s f v\r\nmg %s t\r\nmn\r\n", key, key);
    char *all = wire_until(direct, "MN\r\n"), *ttl = strstr(all, "HD t");
    wire_close(direct);
    if (ttl) /* to the nearest hundred seconds, since clocks tick between copies */
        return text("%.*sTTL %ld", (int)(ttl - all), all, (strtol(ttl + 4, NULL, 10) + 50) / 100 * 100);
    return text("nothing");
}

static uint64_t token_of(struct wire *client, const char *key)
{
    wire_send(client, "mg %s c\r\n", key);
    return strtoull(wire_line(client) + strlen("HD c"), NULL, 10);
}

START_TEST(two_of_five_are_killed_and_the_very_next_reads_all_hit)
{
    struct cache *caches[5];
    const char *servers = "", *address = scratch_address();
    for (int i = 0; i < 5; i++)
        servers = text("%s\"%s\", ", servers, (caches[i] = cache_start(""))->address);
    /* In the second run nothing is ever ejected. */
    mcring_start(pool_yaml("main", address,
                           text(THREE LONG_TIMEOUTS "server_failure_limit: %d", _i ? 1000000 : 2), servers),
                 "");
    struct wire *client = wire_open(address);
    keys_store(client, "1");
    unsigned copies = 0;
    for (int i = 0; i < 5; i++)
        copies += keys_holding(wire_open(caches[i]->address), "1");
    ck_assert_uint_eq(copies, 3 * FARM_KEYS);

    cache_kill(caches[1]);
    cache_kill(caches[3]);
    ck_assert_uint_eq(keys_holding(client, "1"), FARM_KEYS);
    if (_i) /* writes need an answer from every target, and so wait for the ejections */
        return;
    for (unsigned key = 0; key < 30; key++) {
        wire_ask(client, text("mg %u-key v\r\nincr %u-key 1\r\n", key, key), "VA 1\r\n1\r\n2\r\n");
        ck_assert_pstr_eq(wire_get(wire_open(address), text("%u-key", key)), "2");
    }
    keys_store(client, "3");
    ck_assert_uint_eq(keys_holding(client, "3"), FARM_KEYS);
}
END_TEST

START_TEST(a_read_that_times_out_goes_to_the_next_replica)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "ab", "replicas: 2, timeout: 1000, probe_timeout: 60000, server_failure_limit: 100",
               "");
    keys_store(farm.client, "1");
    cache_freeze(farm.caches[0]);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(every_write_leaves_the_same_item_on_all)
{
    static const char *const steps[][3] = {
        {"add k 7 1000 2\r\n10\r\n", "STORED\r\n", "VA 2 f7\r\n10\r\nTTL 1000"},
        {"add k 1 0 1\r\nx\r\n", "NOT_STORED\r\n", "VA 2 f7\r\n10\r\nTTL 1000"},
        {"incr k 5\r\n", "15\r\n", "VA 2 f7\r\n15\r\nTTL 1000"},
        {"decr k 1 noreply\r\nma k v D2\r\n", "VA 2\r\n16\r\n", "VA 2 f7\r\n16\r\nTTL 1000"},
        {"append k 0 0 1\r\na\r\n", "STORED\r\n", "VA 3 f7\r\n16a\r\nTTL 1000"},
        {"ms k 1 MP\r\np\r\n", "HD\r\n", "VA 4 f7\r\np16a\r\nTTL 1000"},
        {"incr k 1\r\n", "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
         "VA 4 f7\r\np16a\r\nTTL 1000"},
        {"touch k 2000\r\n", "TOUCHED\r\n", "VA 4 f7\r\np16a\r\nTTL 2000"},
        {"gat 3000 none k\r\n", "VALUE k 7 4\r\np16a\r\nEND\r\n", "VA 4 f7\r\np16a\r\nTTL 3000"},
        {"mg k T4000 s\r\n", "HD s4\r\n", "VA 4 f7\r\np16a\r\nTTL 4000"},
        {"replace k 4294967295 0 1\r\nr\r\n", "STORED\r\n", "VA 1 f4294967295\r\nr\r\nTTL 0"},
        {"md k q\r\nmn\r\n", "MN\r\n", "nothing"},
        {"ma k N500 J3 v\r\n", "VA 1\r\n3\r\n", "VA 1 f0\r\n3\r\nTTL 500"},
        {"delete k\r\n", "DELETED\r\n", "nothing"},
        {"replace k 0 0 1\r\nr\r\n", "NOT_STORED\r\n", "nothing"},
        {"set k 1 0 1\r\ns\r\n", "STORED\r\n", "VA 1 f1\r\ns\r\nTTL 0"},
        {"flush_all\r\n", "OK\r\n", "nothing"},
    };
    struct farm farm = farm_start(3, THREE);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        wire_ask(farm.client, steps[i][0], steps[i][1]);
        for (int server = 0; server < 3; server++)
            ck_assert_str_eq(held(farm.caches[server], "k"), steps[i][2]);
    }
    /* More than 30 days can be given only as a date. */
    wire_ask(farm.client, text("add far 0 %ld 1\r\nx\r\n", (long)time(NULL) + 5000000), "STORED\r\n");
    for (int server = 0; server < 3; server++)
        ck_assert_str_eq(held(farm.caches[server], "far"), "VA 1 f0\r\nx\r\nTTL 5000000");
}
END_TEST

static bool give_same_token(struct wire *first, struct wire *second, const char *key)
{
    uint64_t one = token_of(first, key), other = token_of(second, key);
    if (one != other)
        wire_set(one < other ? first : second, key, one < other ? "a" : "b");
    return one == other;
}

START_TEST(a_token_works_only_on_the_server_that_gave_it)
{
    struct farm farm = farm_start(2, "replicas: 2");
    const char *key = farm_key(&farm, 'a', 0);
    wire_set(farm.client, key, "1");
    wire_ask(farm.client, text("cas %s 0 0 1 %" PRIu64 "\r\n2\r\n", key, token_of(farm.client, key)),
             "STORED\r\n");
    ck_assert_pstr_eq(cache_get(farm.caches[1], key), "2");
    uint64_t token = token_of(farm.client, key);
    wire_ask(farm.client, text("gets %s\r\n", key),
             text("VALUE %s 0 1 %" PRIu64 "\r\n2\r\nEND\r\n", key, token));

    /* The other server is brought to give its copy the same number. */
    struct wire *first = wire_open(farm.caches[0]->address), *second = wire_open(farm.caches[1]->address);
    wire_set(first, key, "a");
    wire_set(second, key, "b");
    WAIT_UNTIL(give_same_token(first, second, key));
    wire_send(farm.client, "mg %s c v\r\n", key);
    token = strtoull(wire_line(farm.client) + strlen("VA 1 c"), NULL, 10);
    farm_cut(&farm, wire_line(farm.client)[0]); /* the one that answered, which is b if a seems slow */
    wire_ask(farm.client,
             text("cas %s 0 0 1 %" PRIu64 "\r\n3\r\nmd %s C%" PRIu64 "\r\n", key, token, key, token),
             "EXISTS\r\nEX\r\n");
    wire_ask(farm.client, text("ms %s 1 C%" PRIu64 "\r\n4\r\n", key, token_of(farm.client, key)), "HD\r\n");
}
END_TEST

START_TEST(a_server_that_comes_back_empty_hides_nothing)
{
    struct farm farm = farm_start(3, THREE);
    keys_store(farm.client, "1");
    const char *keys[] = {farm_key(&farm, 'a', 0), farm_key(&farm, 'a', 1), farm_key(&farm, 'a', 2)};
    farm_cut(&farm, 'a');
    cache_restart(farm.caches[0]);
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    wire_ask(farm.client, text("add %s 0 0 1\r\nx\r\nincr %s 1\r\n", keys[0], keys[0]),
             "NOT_STORED\r\n2\r\n");
    ck_assert_pstr_eq(cache_get(farm.caches[0], keys[0]), "2");
    wire_ask(farm.client, text("cas %s 0 0 1 %" PRIu64 "\r\n2\r\n", keys[1], token_of(farm.client, keys[1])),
             "STORED\r\n");
    wire_ask(farm.client, text("touch %s 0\r\ndelete %s\r\nget %s\r\n", keys[2], keys[2], keys[2]),
             "TOUCHED\r\nDELETED\r\nEND\r\n");
}
END_TEST

START_TEST(a_replica_that_missed_a_write_is_passed_over)
{
    struct farm farm = farm_start(4, "replicas: 2");
    keys_store(farm.client, "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    farm_cut(&farm, 'b');
    farm_cut(&farm, 'c');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(pipelined_commands_on_one_key_keep_their_order)
{
    enum { ROUNDS = 150 };
    struct farm farm = farm_start(3, THREE);
    const char *round =
        "get k\r\nadd k 0 0 1\r\n1\r\nincr k 1\r\nget k\r\nappend k 0 0 1 noreply\r\n0\r\nmg k v\r\n"
        "set k 0 0 1\r\n7\r\ndecr k 1\r\nget k\r\nflush_all noreply\r\nget k\r\nadd k 0 0 1\r\n9\r\n"
        "get k\r\ndelete k\r\n";
    const char *answers = "END\r\nSTORED\r\n2\r\nVALUE k 0 1\r\n2\r\nEND\r\nVA 2\r\n20\r\n"
                          "STORED\r\n6\r\nVALUE k 0 1\r\n6\r\nEND\r\nEND\r\nSTORED\r\n"
                          "VALUE k 0 1\r\n9\r\nEND\r\nDELETED\r\n";
    wire_ask(farm.client, text_repeat(round, ROUNDS), text_repeat(answers, ROUNDS));
}
END_TEST

START_TEST(writers_on_several_threads_leave_the_replicas_alike)
{
    enum { CLIENTS = 6, EACH = 80 };
    struct farm farm = farm_prepare(3, "");
    farm_serve(&farm, "abc", THREE LONG_TIMEOUTS, "--threads 3");
    wire_set(farm.client, "n", "0");
    struct wire *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        wire_send(clients[i] = wire_open(farm.address), "%smn\r\n",
                  text_repeat(text("incr n 1 noreply\r\nset last 0 0 1 noreply\r\n%d\r\n", i), EACH));
    for (int i = 0; i < CLIENTS; i++)
        wire_expect(clients[i], "MN\r\n");
    for (int server = 0; server < 3; server++) {
        ck_assert_pstr_eq(cache_get(farm.caches[server], "n"), text("%d", CLIENTS * EACH));
        ck_assert_pstr_eq(cache_get(farm.caches[server], "last"), wire_get(farm.client, "last"));
    }
}
END_TEST

START_TEST(copies_go_to_different_zones)
{
    struct cache *caches[5];
    const char *servers = "", *address = scratch_address();
    for (int i = 0; i < 5; i++)
        servers = text("%s{address: \"%s\", zone: %s}, ", servers, (caches[i] = cache_start(""))->address,
                       i < 4 ? "east" : "west");
    mcring_start(pool_yaml("main", address, text(LONG_TIMEOUTS "replicas: %d", 2 + _i), servers), "");
    keys_store(wire_open(address), "1");
    unsigned east = 0;
    for (int i = 0; i < 4; i++)
        east += keys_holding(wire_open(caches[i]->address), "1");
    ck_assert_uint_eq(east, (1 + _i) * FARM_KEYS);
    ck_assert_uint_eq(keys_holding(wire_open(caches[4]->address), "1"), FARM_KEYS);
}
END_TEST

/* Giving up on a write lets the read behind it go, to a link that may or may not have been closed already. */
START_TEST(it_stops_cleanly_with_writes_waiting_for_their_turn)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "ab", "replicas: 2, " LONG_TIMEOUTS,
               text("--threads %d --shutdown-timeout 50", _i < 2 ? 1 : 3));
    wire_set(farm.client, "k", "1");
    cache_freeze(farm.caches[_i % 2]);
    for (int i = 0; i < 6; i++)
        wire_ask(wire_open(farm.address), "mn\r\nincr k 1\r\nget k\r\n", "MN\r\n");
    mcring_stop(farm.mcring);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("replicas");
    TCase *tcase = harness_case(suite, "replicas");
    tcase_add_loop_test(tcase, two_of_five_are_killed_and_the_very_next_reads_all_hit, 0, 2);
    tcase_add_test(tcase, a_read_that_times_out_goes_to_the_next_replica);
    tcase_add_test(tcase, every_write_leaves_the_same_item_on_all);
    tcase_add_test(tcase, a_token_works_only_on_the_server_that_gave_it);
    tcase_add_test(tcase, a_server_that_comes_back_empty_hides_nothing);
    tcase_add_test(tcase, a_replica_that_missed_a_write_is_passed_over);
    tcase_add_test(tcase, pipelined_commands_on_one_key_keep_their_order);
    tcase_add_test(tcase, writers_on_several_threads_leave_the_replicas_alike);
    tcase_add_loop_test(tcase, copies_go_to_different_zones, 0, 2);
    tcase_add_loop_test(tcase, it_stops_cleanly_with_writes_waiting_for_their_turn, 0, 4);
    return suite;
}
