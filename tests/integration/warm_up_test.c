/* With warm_up, a server is filled before it takes its keys. */
#include "support/crowd.h"
#include "support/farm.h"
#include "support/harness.h"

#include <stdio.h>
#include <stdlib.h>

#define WARM LONG_TIMEOUTS "warm_up: true, "
#define CRAWLING WARM "warm_up_rate: 1, "
#define COMPLETE "the warm-up is complete"
#define COLD "the warm-up has ended early, so some keys are cold: "

static struct farm start(const char *settings, const char *cache_flags)
{
    struct farm farm = farm_prepare(5, cache_flags);
    farm_serve(&farm, "abc", settings, text("--control-socket %s", scratch_path("control")));
    keys_store(farm.client, "1");
    return farm;
}

static const char *order(const char *words)
{
    struct outcome outcome = run(MCRINGCTL " %s --control-socket %s", words, scratch_path("control"));
    ck_assert_msg(outcome.status == 0, "%s: %s", words, outcome.errors);
    return outcome.output;
}

static void await_first_copy(const struct farm *farm, char member)
{
    WAIT_UNTIL(farm_holding(farm, member, "1") > 0);
}

static const char *const placements[] = {"", "distribution: modula", "distribution: rendezvous, replicas: 2"};

START_TEST(three_servers_grow_to_four_under_load_without_a_miss)
{
    const char *settings = text(WARM "warm_up_rate: 3000, %s", placements[_i]);
    struct farm farm = start(settings, "");
    struct crowd *crowd = crowd_start(farm.address, 2000, false);
    crowd_await(crowd, 500);
    farm_reload(&farm, "abcd", settings);
    mcring_await(farm.mcring, COMPLETE, 1);
    crowd_await(crowd, 3000);
    crowd_stop(crowd);
    printf("growing {%s}: %lu hits, %lu misses\n", placements[_i], crowd->hits, crowd->misses);
    fflush(stdout);
    ck_assert_uint_eq(crowd->stale + crowd->errors, 0);
    ck_assert_uint_eq(crowd->misses, 0);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    ck_assert_uint_gt(farm_holding(&farm, 'd', "1"), FARM_KEYS / 8);
}
END_TEST

START_TEST(flags_time_left_and_any_key_or_size_are_kept)
{
    struct farm farm = farm_prepare(2, "");
    farm_serve(&farm, "a", WARM, "");
    const char *large = text_repeat("0123456789", 70000);
    wire_ask(farm.client, "set short 42 500 1\r\ns\r\nms AP8gCg== 1 b F9\r\nb\r\nset 100%+é 0 0 0\r\n\r\n",
             "STORED\r\nHD\r\nSTORED\r\n");
    for (int i = 0; i < 5; i++)
        wire_set(farm.client, text("large%d", i), large);
    farm_reload(&farm, "b", WARM);
    mcring_await(farm.mcring, "server a has left", 1);
    cache_kill(farm.caches[0]);
    wire_ask(farm.client, "mg AP8gCg== b f t v\r\nmg 100%+é s\r\n", "VA 1 f9 t-1\r\nb\r\nHD s0\r\n");
    wire_send(farm.client, "mg short f t\r\n");
    long left = strtol(strstr(wire_line(farm.client), "HD f42 t") + strlen("HD f42 t"), NULL, 10);
    ck_assert(left > 400 && left <= 501);
    for (int i = 0; i < 5; i++)
        ck_assert_pstr_eq(wire_get(farm.client, text("large%d", i)), large);
}
END_TEST

START_TEST(what_is_written_or_deleted_meanwhile_never_reappears)
{
    struct farm farm = start(CRAWLING, "");
    farm_reload(&farm, "abcd", CRAWLING);
    await_first_copy(&farm, 'd');
    for (unsigned key = 0; key < FARM_KEYS; key++)
        wire_send(farm.client,
                  key % 3 == 0   ? "delete %u-key noreply\r\n"
                  : key % 3 == 1 ? "incr %u-key 1 noreply\r\n"
                                 : "set %u-key 0 0 1 noreply\r\n2\r\n",
                  key);
    wire_ask(farm.client, "mn\r\n", "MN\r\n");
    farm_reload(&farm, "abcd", WARM); /* only the rate changes, so the same warm-up goes on */
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "has begun"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS / 3 * 2);
}
END_TEST

START_TEST(a_change_of_mind_leaves_no_old_copy)
{
    struct farm farm = start(CRAWLING "distribution: modula", "");
    farm_reload(&farm, "abcd", CRAWLING "distribution: modula");
    keys_store(farm.client, "2");
    farm_reload(&farm, "abc", CRAWLING "distribution: modula");
    keys_store(farm.client, "3");
    farm_reload(&farm, "abcd", WARM "distribution: modula");
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
}
END_TEST

START_TEST(a_server_that_returns_empty_is_filled_first)
{
    struct farm farm = start(_i ? WARM "replicas: 2" : WARM, "");
    unsigned share = farm_holding(&farm, 'a', "1");
    farm_cut(&farm, 'a');
    cache_restart(farm.caches[0]);
    if (!_i) /* with one replica, only what was written in its absence is anywhere */
        keys_store(farm.client, "1");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(farm_holding(&farm, 'a', "1"), share);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    keys_store(farm.client, "2");
    farm_cut(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(a_drained_server_hands_its_keys_over_and_takes_them_back)
{
    struct farm farm = start(WARM, "");
    unsigned share = farm_holding(&farm, 'b', "1");
    ck_assert_str_eq(order("drain b"), "pool main: server b is drained\n");
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, COMPLETE), 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    keys_store(farm.client, "2");
    ck_assert_uint_eq(farm_holding(&farm, 'b', "2"), 0);
    order("restore b");
    mcring_await_up(farm.mcring, "b", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_uint_eq(farm_holding(&farm, 'b', "2"), share);
}
END_TEST

START_TEST(on_shared_servers_a_join_is_warm_and_overwrites_nothing)
{
    struct farm farm = start(WARM, "");
    struct wire *newcomer = wire_open(farm.caches[3]->address), *source = wire_open(farm.caches[0]->address);
    for (int i = 0; i < 50; i++) {
        wire_set(source, text("%d-foreign", i), "one tenant's");
        wire_set(newcomer, text("%d-foreign", i), "another's");
    }
    farm_reload(&farm, "abcd", WARM);
    mcring_await(farm.mcring, COLD "server d could not be filled: it has items of its own", 1);
    mcring_await(farm.mcring, "server d has joined", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
    for (int i = 0; i < 50; i++)
        ck_assert_pstr_eq(wire_get(newcomer, text("%d-foreign", i)), "another's");
}
END_TEST

START_TEST(progress_shows_in_the_status)
{
    struct farm farm = start(CRAWLING, "");
    ck_assert_ptr_null(strstr(order("status"), "warming"));
    farm_reload(&farm, "abcd", CRAWLING);
    WAIT_UNTIL(strstr(order("status"), "warming up [#"));
    ck_assert_ptr_nonnull(strstr(order("status"), "being filled"));
    ck_assert_ptr_nonnull(strstr(order("status --json"), "\"warm_up_progress_ratio\": 0."));
    ck_assert_str_eq(order("drain --no-wait a"), "pool main: server a is handing its keys over\n");
    farm_reload(&farm, "abcd", WARM);
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_ptr_null(strstr(order("status"), "warming"));
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

static void expect_cold_join(struct farm *farm, const char *why)
{
    mcring_await(farm->mcring, text(COLD "%s", why), 1);
    keys_store(farm->client, "2");
    ck_assert_uint_gt(farm_holding(farm, 'd', "2"), 0);
    ck_assert_uint_eq(keys_holding(farm->client, "1") + mcring_log_count(farm->mcring, COMPLETE), 0);
}

START_TEST(without_a_crawler_it_joins_cold)
{
    struct farm farm = start(WARM, "-X");
    farm_reload(&farm, "abcd", WARM);
    expect_cold_join(&farm, "server ");
    mcring_await(farm.mcring, "could not list its keys: ERROR metadump not allowed", 1);
}
END_TEST

START_TEST(out_of_time_it_joins_cold)
{
    struct farm farm = start(WARM, "");
    farm_reload(&farm, "abcd", CRAWLING "warm_up_timeout: 300");
    expect_cold_join(&farm, "warm_up_timeout has passed");
}
END_TEST

START_TEST(when_the_source_dies_it_joins_cold)
{
    struct farm farm = start(WARM, "");
    farm_reload(&farm, "abcd", CRAWLING);
    await_first_copy(&farm, 'd');
    farm_cut(&farm, 'a');
    farm_reload(&farm, "abcd", WARM);
    expect_cold_join(&farm, "server a ");
}
END_TEST

START_TEST(with_replicas_it_is_complete_although_a_source_is_down)
{
    struct farm farm = start(WARM "replicas: 2", "");
    farm_cut(&farm, 'a');
    farm_reload(&farm, "abcd", WARM "replicas: 2");
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

/* The other proxy is there from the start, or comes in the middle. */
START_TEST(beside_another_proxy_no_copy_is_believed)
{
    struct farm farm = start(WARM, ""), other = farm;
    if (_i) {
        farm_reload(&farm, "abcd", CRAWLING);
        await_first_copy(&farm, 'd');
    }
    farm_serve(&other, "abc", WARM, "");
    keys_store(other.client, "other");
    if (!_i) {
        mcring_await(farm.mcring, "other proxies use these servers", 1);
        farm_reload(&farm, "abcd", CRAWLING);
    }
    mcring_await(farm.mcring, COLD "another proxy uses these servers", 1);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("warm_up");
    TCase *tcase = harness_case(suite, "warm");
    tcase_add_loop_test(tcase, three_servers_grow_to_four_under_load_without_a_miss, 0, COUNT_OF(placements));
    tcase_add_test(tcase, flags_time_left_and_any_key_or_size_are_kept);
    tcase_add_test(tcase, what_is_written_or_deleted_meanwhile_never_reappears);
    tcase_add_test(tcase, a_change_of_mind_leaves_no_old_copy);
    tcase_add_loop_test(tcase, a_server_that_returns_empty_is_filled_first, 0, 2);
    tcase_add_test(tcase, a_drained_server_hands_its_keys_over_and_takes_them_back);
    tcase_add_test(tcase, on_shared_servers_a_join_is_warm_and_overwrites_nothing);
    tcase_add_test(tcase, progress_shows_in_the_status);

    tcase = harness_case(suite, "cold");
    tcase_add_test(tcase, without_a_crawler_it_joins_cold);
    tcase_add_test(tcase, out_of_time_it_joins_cold);
    tcase_add_test(tcase, when_the_source_dies_it_joins_cold);
    tcase_add_test(tcase, with_replicas_it_is_complete_although_a_source_is_down);
    tcase_add_loop_test(tcase, beside_another_proxy_no_copy_is_believed, 0, 2);
    return suite;
}
