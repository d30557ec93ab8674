/* With --state-dir, the freshness promise outlives the process. */
#include "support/farm.h"
#include "support/harness.h"

#include <sys/stat.h>

#define SETTINGS LONG_TIMEOUTS EXCLUSIVE

static void serve(struct farm *farm, const char *members, const char *settings)
{
    farm_serve(farm, members, settings, text("--state-dir %s", scratch_path("state")));
}

static struct farm start(void)
{
    struct farm farm = farm_prepare(4, "");
    serve(&farm, "abc", SETTINGS);
    keys_store(farm.client, "1");
    return farm;
}

START_TEST(a_crash_or_a_stop_during_an_outage_leaves_no_stale_read)
{
    struct farm farm = start();
    unsigned moved = farm_holding(&farm, 'a', "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    (_i ? mcring_stop : mcring_kill)(farm.mcring);
    relay_mend(farm.relays[0]);

    serve(&farm, "abc", SETTINGS);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    mcring_await_up(farm.mcring, "a", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - moved);
    keys_store(farm.client, "3");
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    mcring_await(farm.mcring, "was swept", 2);
}
END_TEST

START_TEST(a_clean_fleet_stays_warm_across_a_crash)
{
    struct farm farm = start();
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    ck_assert_ptr_nonnull(strstr(file_read(scratch_path("state/state.json")), "\"restart\""));
    farm_mend(&farm, 'a');
    WAIT_UNTIL(!strstr(file_read(scratch_path("state/state.json")), "\"restart\"") &&
               !strstr(file_read(scratch_path("state/state.json")), "\"sweep\": true"));
    keys_store(farm.client, "3");
    mcring_kill(farm.mcring);
    serve(&farm, "abc", SETTINGS);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "is down"), 0);
}
END_TEST

START_TEST(a_clients_flush_is_still_owed_after_a_crash_on_shared_servers)
{
    struct farm farm = farm_prepare(3, "");
    serve(&farm, "abc", LONG_TIMEOUTS);
    keys_store(farm.client, "1");
    farm_cut(&farm, 'a');
    wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    mcring_kill(farm.mcring);
    relay_mend(farm.relays[0]);
    serve(&farm, "abc", LONG_TIMEOUTS);
    mcring_await_up(farm.mcring, "a", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(membership_is_remembered_across_restarts)
{
    struct farm farm = start();
    mcring_stop(farm.mcring);
    serve(&farm, "bcd", SETTINGS);
    keys_store(farm.client, "2");
    mcring_await(farm.mcring, "was swept", 2);
    mcring_stop(farm.mcring);
    serve(&farm, "abc", SETTINGS);
    mcring_await(farm.mcring, "server a was flushed: it was removed from the pool", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

static const char *const damage[] = {
    "",
    "{\"format\": 1, \"pools\": {\"main\": {\"placem",
    "\xff\xfe garbage",
    "[]",
    "{\"format\": 999, \"pools\": {}}",
    "{\"format\": 1, \"pools\": {\"main\": {\"placement\": \"x\", \"servers\": []}}}",
    "{\"format\": 1, \"pools\": {\"main\": {\"placement\": \"0000000000000001\", \"servers\": [{}]}}}",
};

START_TEST(a_damaged_file_is_named_and_no_server_is_believed)
{
    struct farm farm = start();
    mcring_stop(farm.mcring);
    for (unsigned i = 0; i < COUNT_OF(damage); i++) {
        scratch_write("state/state.json", damage[i]);
        serve(&farm, "abc", SETTINGS);
        ck_assert_msg(mcring_log_count(farm.mcring, "state.json is damaged") == 1, "accepted: %s", damage[i]);
        ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
        mcring_kill(farm.mcring);
    }
    serve(&farm, "abc", SETTINGS); /* the file is whole again, and still asks for the flushes */
    mcring_await(farm.mcring, "is up again", 3);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "damaged"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

/* Every later version must read this. */
START_TEST(format_1_is_read)
{
    struct farm farm = farm_prepare(2, "");
    wire_set(wire_open(farm.caches[0]->address), "old", "value");
    ck_assert_int_eq(mkdir(scratch_path("state"), 0700), 0);
    scratch_write(
        "state/state.json",
        text("{\"format\": 1, \"pools\": {\"main\": {\"placement\": \"0000000000000000\", \"servers\": ["
             "{\"address\": \"%s\", \"endpoint\": \"%s\", \"label\": \"0000000000000000\", "
             "\"departed\": true, \"drained\": false, \"absent\": false, \"flush\": \"overflow\", \"sweep\": "
             "false}]}}}",
             farm.relays[0]->address, farm.relays[0]->address));
    serve(&farm, "ab", SETTINGS);
    mcring_await(farm.mcring, "server a was flushed: the trust table overflowed", 1);
    ck_assert_ptr_null(cache_get(farm.caches[0], "old"));
    ck_assert_uint_eq(cache_stat(farm.caches[1], "cmd_flush"), 0);
}
END_TEST

START_TEST(a_directory_that_cannot_be_used_stops_the_start)
{
    struct farm farm = start();
    const char *command =
        text(MCRING " --listen %s --servers %s --state-dir", scratch_address(), farm.caches[0]->address);
    struct outcome shared = run("%s %s", command, scratch_path("state"));
    ck_assert(shared.status == 1 && strstr(shared.errors, "another mcring is using it"));
    struct outcome file = run("%s %s", command, scratch_write("file", ""));
    ck_assert(file.status == 1 && strstr(file.errors, "cannot use the state directory"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state");
    TCase *tcase = harness_case(suite, "restarts");
    tcase_add_loop_test(tcase, a_crash_or_a_stop_during_an_outage_leaves_no_stale_read, 0, 2);
    tcase_add_test(tcase, a_clean_fleet_stays_warm_across_a_crash);
    tcase_add_test(tcase, a_clients_flush_is_still_owed_after_a_crash_on_shared_servers);
    tcase_add_test(tcase, membership_is_remembered_across_restarts);
    tcase_add_test(tcase, a_damaged_file_is_named_and_no_server_is_believed);
    tcase_add_test(tcase, format_1_is_read);
    tcase_add_test(tcase, a_directory_that_cannot_be_used_stops_the_start);
    return suite;
}
