/* With --state-dir, a file keeps one more copy of each pool's record. */
#include "support/drill.h"
#include "support/harness.h"

#include <sys/stat.h>

#define STATE_FILE "state/state.json"

static void serve(struct farm *farm, const char *members)
{
    drill_serve(farm, members, "", text("--state-dir %s", scratch_path("state")));
}

static struct farm start(void)
{
    struct farm farm = drill_prepare(4, "");
    serve(&farm, "abc");
    keys_store(farm.client, "1");
    return farm;
}

static bool has_saved(const char *phrase)
{
    return access(scratch_path(STATE_FILE), F_OK) == 0 && strstr(file_read(scratch_path(STATE_FILE)), phrase);
}

/* Only the file knows that server a has missed writes. */
static void expect_the_file_to_protect(struct farm *farm)
{
    relay_mend(farm->relays[0]);
    cache_restart(farm->caches[1]);
    cache_restart(farm->caches[2]);
    serve(farm, "abc");
    ck_assert_uint_eq(keys_holding(farm->client, "1"), 0);
    drill_await_up(farm, 3);
    ck_assert_uint_eq(keys_holding(farm->client, "1"), 0);
    drill_expect_foreign_keys(farm, "a");
}

START_TEST(the_file_protects_when_no_server_has_the_newest_record)
{
    struct farm farm = start();
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    WAIT_UNTIL(has_saved("\\nserver "));
    (_i ? mcring_kill : mcring_stop)(farm.mcring);
    expect_the_file_to_protect(&farm);
}
END_TEST

START_TEST(a_healthy_pool_stays_warm_across_a_crash)
{
    struct farm farm = start();
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    mcring_kill(farm.mcring);
    serve(&farm, "abc");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "is down"), 0);
}
END_TEST

START_TEST(the_file_remembers_a_run_on_wholly_other_servers)
{
    struct farm farm = start();
    mcring_stop(farm.mcring);
    serve(&farm, "d");
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    serve(&farm, "abc");
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(a_failed_save_holds_nothing_up_and_is_tried_again)
{
    struct farm farm = start();
    const char *obstacle = scratch_path(STATE_FILE ".new");
    WAIT_UNTIL(has_saved("record") && mkdir(obstacle, 0700) == 0);
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    mcring_await(farm.mcring, "cannot write the state file", 1);
    WAIT_UNTIL(drill_metric(&farm, "state_save_failures_total") > 0);
    ck_assert(!has_saved("\\nserver "));
    ck_assert_int_eq(rmdir(obstacle), 0);
    WAIT_UNTIL(has_saved("\\nserver "));
    mcring_kill(farm.mcring);
    expect_the_file_to_protect(&farm);
}
END_TEST

static const struct {
    const char *text, *fault;
    off_t size;
} damage[] = {
    {"", "expected", 0},
    {"{\"format\": 2, \"pools\": {\"main\": {\"rec", "premature end", 0},
    {"\xff\xfe garbage", "unable to decode", 0},
    {"[]", "its format is not one that this version knows", 0},
    {"{\"format\": 3, \"pools\": {}}", "its format is not one that this version knows", 0},
    {"{\"format\": 2, \"pools\": {\"main\": {\"record\": 5}}}", "malformed", 0},
    {"{\"format\": 2, \"pools\": {\"main\": {\"record\": \"mcring 1\\nclean\"}}}", "malformed", 0},
    {"{\"format\": 2, \"pools\": {\"main\": {\"record\": \"mcring 2\\n\"}}}", "its format is not", 0},
    {"{\"format\": 1, \"pools\": {\"main\": {\"placement\": \"x\", \"servers\": []}}}", "malformed", 0},
    {"{\"format\": 1, \"pools\": {\"main\": {\"placement\": \"0000000000000001\", \"servers\": [{}]}}}",
     "malformed", 0},
    {"{}", "it is larger than 256 MiB", (off_t)1 << 30},
};

START_TEST(a_damaged_file_is_named_and_nothing_is_believed)
{
    struct farm farm = start();
    for (unsigned i = 0; i < COUNT_OF(damage); i++) {
        keys_store(farm.client, "1");
        ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
        mcring_stop(farm.mcring);
        const char *path = scratch_write(STATE_FILE, damage[i].text);
        ck_assert(damage[i].size == 0 || truncate(path, damage[i].size) == 0);
        serve(&farm, "abc");
        mcring_await(farm.mcring, text("cannot use the record from %s", path), 1);
        ck_assert_msg(mcring_log_count(farm.mcring, damage[i].fault) > 0, "%s", damage[i].text);
        ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    }
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    serve(&farm, "abc");
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "state.json"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

/* Release 1.0.0 wrote these files, for servers a, b and c at ports 21301 to 21303. Server a was out, and all
 * keys had been written before and since. This leaves the servers as that run did, and returns a's keys. */
static struct key_list inherit(struct farm *farm, const char *fixture)
{
    drill_serve(farm, "abc", "stale_protection: false", "");
    keys_store(farm->client, DRILL_OLD);
    struct key_list keys = drill_keys_on(farm, 'a', DRILL_OLD);
    farm_cut(farm, 'a');
    keys_store(farm->client, "2");
    mcring_stop(farm->mcring);
    relay_mend(farm->relays[0]);

    ck_assert_int_eq(mkdir(scratch_path("state"), 0700), 0);
    scratch_write(STATE_FILE,
                  run("sed 's/\"127.0.0.1:21301\"/\"%s\"/; t; s/\"127.0.0.1:21302\"/\"%s\"/; t; "
                      "s/\"127.0.0.1:21303\"/\"%s\"/' tests/fuzz/seeds/state/%s",
                      farm->relays[0]->address, farm->relays[1]->address, farm->relays[2]->address, fixture)
                      .output);
    return keys;
}

START_TEST(an_outage_in_a_file_of_format_1_is_honoured_once)
{
    struct farm farm = drill_prepare(3, "");
    struct key_list keys = inherit(&farm, "1.0.0-outage.json");
    serve(&farm, "abc");
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - keys.count);
    drill_expect_no_trace(farm.client, &keys);
    keys_store(farm.client, "3");
    mcring_stop(farm.mcring);
    ck_assert(has_saved("\"format\": 2"));

    serve(&farm, "abc");
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "2"), 0);
    drill_expect_foreign_keys(&farm, "abc");
}
END_TEST

START_TEST(a_drain_in_a_file_of_format_1_is_honoured)
{
    struct farm farm = drill_prepare(3, "");
    inherit(&farm, "1.0.0-drain.json");
    serve(&farm, "abc");
    ck_assert_uint_eq(drill_metric(&farm, "server_drained{pool=\"main\",server=\"a\""), 1);
    if (_i)
        keys_store(farm.client, "new");
    ck_assert_int_eq(drill_order(&farm, "restore?server=a"), 200);
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    ck_assert(!_i || keys_holding(farm.client, "new") == FARM_KEYS);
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
    TCase *tcase = harness_case(suite, "state");
    tcase_add_loop_test(tcase, the_file_protects_when_no_server_has_the_newest_record, 0, 2);
    tcase_add_test(tcase, a_healthy_pool_stays_warm_across_a_crash);
    tcase_add_test(tcase, the_file_remembers_a_run_on_wholly_other_servers);
    tcase_add_test(tcase, a_failed_save_holds_nothing_up_and_is_tried_again);
    tcase_add_test(tcase, a_damaged_file_is_named_and_nothing_is_believed);
    tcase_add_test(tcase, a_directory_that_cannot_be_used_stops_the_start);

    tcase = harness_case(suite, "format-1");
    tcase_add_test(tcase, an_outage_in_a_file_of_format_1_is_honoured_once);
    tcase_add_loop_test(tcase, a_drain_in_a_file_of_format_1_is_honoured, 0, 2);
    return suite;
}
