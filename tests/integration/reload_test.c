/* A reload changes anything, and drops no client and fails no request. */
#include "support/crowd.h"
#include "support/farm.h"
#include "support/harness.h"
#include "support/watched.h"

#define SETTINGS LONG_TIMEOUTS EXCLUSIVE

static void reload_with(struct mcring *mcring, const char *config, const char *outcome)
{
    unsigned before = mcring_log_count(mcring, outcome);
    mcring_write_config(mcring, config);
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, outcome, before + 1);
}

static void reload_many_times(struct farm *farm, struct crowd *crowd, unsigned count)
{
    static const char *const members[] = {"abcd", "abd", "abd", "dba", "abc"};
    for (unsigned i = 0; i < count; i++) {
        farm_reload(farm, members[i % COUNT_OF(members)], text(LONG_TIMEOUTS "max_ttl: %u", 1000 + i));
        /* The log admits only so many lines of a kind in a second, and each reload is awaited there. */
        for (uint64_t until = clock_now() + 12 * MILLISECOND; clock_now() < until;)
            crowd_await(crowd, 20);
    }
}

START_TEST(a_hundred_reloads_under_load_fail_nothing_and_keep_nothing)
{
    struct farm farm = farm_prepare(4, "");
    farm_serve(&farm, "abc", LONG_TIMEOUTS, "");
    struct crowd *crowd = crowd_start(farm.address, 200, true);
    reload_many_times(&farm, crowd, 25);
    uint64_t memory = process_resident_bytes(farm.mcring->process);
    unsigned descriptors = process_descriptors(farm.mcring->process);
    reload_many_times(&farm, crowd, 100);
    WAIT_UNTIL(process_descriptors(farm.mcring->process) <= descriptors);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* these hold on to what is freed */
    ck_assert_uint_le(process_resident_bytes(farm.mcring->process), memory + (256 << 10));
#endif
    (void)memory;
    crowd_stop(crowd);
    ck_assert_uint_eq(crowd->errors, 0);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "is down"), 0);
}
END_TEST

START_TEST(unchanged_servers_keep_their_connections_and_health)
{
    struct farm farm = farm_start(3, "");
    farm_cut(&farm, 'c');
    keys_store(farm.client, "1");
    struct wire *direct = wire_open(farm.caches[0]->address);
    uint64_t connections = wire_stat(direct, "total_connections");
    farm_reload(&farm, "cba", "timeout: 50000, probe_timeout: 50000");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_uint_eq(wire_stat(direct, "total_connections"), connections);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "is down"), 1);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "lapsed"), 0);
}
END_TEST

START_TEST(a_request_in_flight_to_a_removed_server_is_answered)
{
    struct farm farm = farm_start(3, "");
    const char *key = farm_key(&farm, 'c', 0);
    wire_set(farm.client, key, "value");
    relay_hold(farm.relays[2]);
    wire_send(farm.client, "mn\r\nget %s\r\n", key);
    wire_expect(farm.client, "MN\r\n");
    farm_reload(&farm, "ab", LONG_TIMEOUTS);
    relay_mend(farm.relays[2]);
    wire_expect(farm.client, "%sEND\r\n", value_reply(key, "value"));
}
END_TEST

START_TEST(a_bad_file_leaves_the_running_config)
{
    struct farm farm = farm_start(2, "");
    const char *good = file_read(farm.mcring->config_path);
    const char *servers = text("\"%s\"", farm.caches[0]->address), *fresh = scratch_address();
    keys_store(farm.client, "1");
    reload_with(farm.mcring, pool_yaml("main", farm.address, "timout: 5", servers), "the reload failed");
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "unknown setting \"timout\""), 1);
    /* The second new pool's port is taken, so the first must not stay open either. */
    reload_with(farm.mcring,
                text("%s%s%s", good, pool_yaml("x", fresh, "", servers),
                     pool_yaml("y", farm.caches[1]->address, "", servers)),
                "the reload failed");
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "cannot listen on"), 1);
    ck_assert_ptr_null(wire_try_open(fresh));
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    reload_with(farm.mcring, good, "reloaded the config");
}
END_TEST

START_TEST(pools_come_go_move_and_change_names)
{
    struct cache *cache = cache_start("");
    const char *servers = text("\"%s\"", cache->address), *socket = scratch_path("pool.sock");
    const char *first = scratch_address(), *second = scratch_address();
    struct mcring *mcring = mcring_start(pool_yaml("one", first, LONG_TIMEOUTS, servers), "");
    struct wire *client = wire_open(first);
    wire_set(client, "k", "v");

    reload_with(mcring,
                text("%s%s", pool_yaml("renamed", first, LONG_TIMEOUTS, servers),
                     pool_yaml("two", socket, LONG_TIMEOUTS, servers)),
                "reloaded the config");
    struct wire *other = wire_open(socket);
    ck_assert_pstr_eq(wire_get(client, "k"), "v");
    ck_assert_pstr_eq(wire_get(other, "k"), "v");

    reload_with(mcring, pool_yaml("renamed", second, LONG_TIMEOUTS "allow_flush_all: false", servers),
                "reloaded the config");
    wire_ask(client, "flush_all\r\n", "CLIENT_ERROR flush_all not allowed\r\n");
    ck_assert_pstr_eq(wire_get(wire_open(second), "k"), "v");
    ck_assert_ptr_null(wire_try_open(first));
    wire_expect_end(other);
    ck_assert_int_ne(access(socket, F_OK), 0);
}
END_TEST

START_TEST(a_listener_can_be_opened_to_a_second_process)
{
    const char *address = scratch_address(), *servers = text("\"%s\"", cache_start("")->address);
    const char *sharing = pool_yaml("main", address, "reuseport: true", servers);
    struct mcring *first = mcring_start(pool_yaml("main", address, "reuseport: false", servers), "");
    reload_with(first, sharing, "reloaded the config");
    mcring_start(sharing, "");
}
END_TEST

/* The second run's servers cannot list their keys, so it scales in before any sweep has ended. */
START_TEST(scaling_out_and_in_reads_no_old_value_and_keeps_what_never_moved)
{
    struct farm farm = farm_prepare(4, _i ? "-X" : "");
    farm_serve(&farm, "abc", SETTINGS, "");
    keys_store(farm.client, "1");
    farm_reload(&farm, "abcd", SETTINGS);
    unsigned stayed = keys_holding(farm.client, "1");
    ck_assert(stayed > FARM_KEYS / 2 && stayed < FARM_KEYS);
    keys_store(farm.client, "2");
    if (!_i)
        mcring_await(farm.mcring, "was swept of", 3);
    farm_reload(&farm, "abc", SETTINGS);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), stayed);
    keys_store(farm.client, "3");
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);

    farm_reload(&farm, "abcd", SETTINGS);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), stayed);
    mcring_await(farm.mcring, _i ? "server d could not be swept" : "server d was swept of", 1);
    WAIT_UNTIL(farm_holding(&farm, 'd', "2") == (_i ? FARM_KEYS - stayed : 0)); /* it may be swept twice */
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), stayed);
}
END_TEST

START_TEST(an_item_that_is_hidden_is_no_hit)
{
    const char *admin = scratch_address();
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "a", LONG_TIMEOUTS, text("--admin %s", admin));
    keys_store(farm.client, "1");
    farm_reload(&farm, "ab", LONG_TIMEOUTS);
    const char *moved = farm_key(&farm, 'b', 0);
    farm_reload(&farm, "a", LONG_TIMEOUTS);
    unsigned stayed = keys_holding(farm.client, "1");
    ck_assert_uint_lt(stayed, FARM_KEYS);
    ck_assert_pstr_eq(cache_get(farm.caches[0], moved), "1");
    wire_ask(farm.client, text("mg %s v\r\n", moved), "EN\r\n");
    ck_assert_double_eq(metric_in(web_ask(admin, "GET /metrics").body, "mcring_server_hits_total"), stayed);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reload");
    TCase *tcase = harness_case(suite, "reload");
    tcase_add_test(tcase, a_hundred_reloads_under_load_fail_nothing_and_keep_nothing);
    tcase_add_test(tcase, unchanged_servers_keep_their_connections_and_health);
    tcase_add_test(tcase, a_request_in_flight_to_a_removed_server_is_answered);
    tcase_add_test(tcase, a_bad_file_leaves_the_running_config);
    tcase_add_test(tcase, pools_come_go_move_and_change_names);
    tcase_add_test(tcase, a_listener_can_be_opened_to_a_second_process);
    tcase_add_loop_test(tcase, scaling_out_and_in_reads_no_old_value_and_keeps_what_never_moved, 0, 2);
    tcase_add_test(tcase, an_item_that_is_hidden_is_no_hit);
    return suite;
}
