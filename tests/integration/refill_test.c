/* With replicas, the proxy keeps every copy alive, and makes again those that are lost. */
#include "support/drill.h"
#include "support/etcd.h"
#include "support/harness.h"
#include "support/site.h"

#define TWO "replicas: 2, "
#define COMPLETE "the warm-up is complete"

static struct farm start(const char *members, const char *settings)
{
    struct farm farm = farm_prepare((unsigned)strlen(members), "");
    drill_serve(&farm, members, settings, "");
    keys_store(farm.client, "1");
    return farm;
}

static unsigned copies_on(const struct farm *farm, const char *members, const char *value)
{
    unsigned count = 0;
    for (const char *member = members; *member; member++)
        count += farm_holding(farm, *member, value);
    return count;
}

static void restart(struct farm *farm, char member)
{
    cache_restart(farm_cache(farm, member));
    mcring_await_up(farm->mcring, text("%c", member), 1);
}

START_TEST(restarts_one_by_one_lose_nothing)
{
    struct farm farm = start("abc", TWO);
    const unsigned shares[] = {copies_on(&farm, "a", "1"), copies_on(&farm, "b", "1"),
                               copies_on(&farm, "c", "1")};
    ck_assert_uint_eq(shares[0] + shares[1] + shares[2], 2 * FARM_KEYS);
    for (int i = 0; i < 3; i++) { /* the others may have copies from standing in, too */
        restart(&farm, "abc"[i]);
        ck_assert_uint_eq(farm_holding(&farm, "abc"[i], "1"), shares[i]);
    }
}
END_TEST

START_TEST(a_replica_that_restarts_while_no_proxy_runs_is_refilled)
{
    struct farm farm = start("abc", TWO);
    unsigned share = farm_holding(&farm, 'a', "1");
    mcring_stop(farm.mcring);
    cache_restart(farm.caches[0]);
    drill_serve(&farm, "abc", TWO, _i ? etcd_start((struct etcd_setup){0})->flags : "");
    WAIT_UNTIL(farm_holding(&farm, 'a', "1") == share);
}
END_TEST

START_TEST(a_start_with_another_placement_takes_no_replica_for_empty)
{
    struct farm farm = start("abc", "");
    mcring_stop(farm.mcring);
    drill_serve(&farm, "abc", TWO, "");
    keys_store(farm.client, "2");
    ck_assert_uint_eq(drill_metric(&farm, "pool_missing_copies") + mcring_log_count(farm.mcring, "is down"),
                      0);
}
END_TEST

START_TEST(what_is_written_in_a_stall_gains_its_second_copy)
{
    struct farm farm = start("abc", TWO);
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    farm_mend(&farm, 'a');
    cache_kill(farm.caches[1]);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
}
END_TEST

START_TEST(a_dead_servers_copies_are_made_again_elsewhere)
{
    struct farm farm = start("abcd", TWO);
    cache_kill(farm.caches[0]);
    mcring_await(farm.mcring, COMPLETE, 1);
    ck_assert_uint_eq(copies_on(&farm, "bcd", "1"), 2 * FARM_KEYS);
    cache_kill(farm.caches[1]);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(each_key_is_copied_once_from_whichever_replica_has_it)
{
    struct farm farm = start("abc", "replicas: 3");
    wire_ask(wire_open(farm.caches[1]->address), "delete 0-key\r\n", "DELETED\r\n");
    wire_ask(wire_open(farm.caches[2]->address), "delete 1-key\r\n", "DELETED\r\n");
    restart(&farm, 'a');
    ck_assert_uint_lt(cache_stat(farm.caches[0], "cmd_set"), 3 * FARM_KEYS / 2);
    ck_assert_uint_eq(farm_holding(&farm, 'a', "1"), FARM_KEYS);
}
END_TEST

static const char *line_from(struct wire *wire, const char *command)
{
    wire_send(wire, "%s\r\n", command);
    return wire_line(wire);
}

START_TEST(a_copy_keeps_its_key_its_staleness_and_the_right_to_refill)
{
    struct farm farm = start("ab", TWO);
    wire_ask(farm.client, "ms YWJj 1 b F7 T1000\r\nx\r\nms IAoA 1 b\r\nx\r\n", "HD\r\nHD\r\n");
    wire_ask(farm.client, "md 0-key I\r\nmd 1-key I\r\n", "HD\r\nHD\r\n");
    ck_assert_ptr_nonnull(strstr(line_from(farm.client, "mg 1-key s"), " W"));
    ck_assert_ptr_nonnull(strstr(line_from(farm.client, "mg placeholder s N1000"), " W"));
    restart(&farm, 'a');
    struct wire *direct = wire_open(farm.caches[0]->address);
    ck_assert_str_eq(line_from(direct, "mg YWJj b f k"), "HD f7 kYWJj b");
    ck_assert_str_eq(line_from(direct, "mg IAoA b s"), "HD s1");
    ck_assert_str_ne(line_from(direct, "mg abc t"), "HD t-1");
    const char *unclaimed = line_from(direct, "mg 0-key s"), *claimed = line_from(direct, "mg 1-key s");
    ck_assert_msg(strstr(unclaimed, " X") && strstr(unclaimed, " W"), "%s", unclaimed);
    ck_assert_msg(strstr(claimed, " X") && strstr(claimed, " Z"), "%s", claimed);
    ck_assert_str_eq(line_from(direct, "mg placeholder s"), "HD s0 Z");
}
END_TEST

START_TEST(every_replica_keeps_an_item_that_a_client_is_refilling)
{
    struct farm farm = start("ab", TWO);
    wire_ask(farm.client, "ms soon 1 T100\r\n1\r\nmd 0-key I\r\nmd 1-key I\r\nincr 1-key 1\r\n",
             "HD\r\nHD\r\nHD\r\n2\r\n");
    ck_assert_ptr_nonnull(strstr(line_from(farm.client, "mg soon N100 R200"), " W"));
    ck_assert_ptr_nonnull(strstr(line_from(farm.client, "mg 0-key N100"), " W"));
    wire_ask(farm.client, "incr soon 1\r\n", "2\r\n");
    for (int i = 0; i < 2; i++) {
        struct wire *direct = wire_open(farm.caches[i]->address);
        wire_ask(direct, "mg soon v\r\n", "VA 1 Z\r\n2\r\n");
        const char *claimed = line_from(direct, "mg 0-key s"), *unclaimed = line_from(direct, "mg 1-key s");
        ck_assert_msg(strstr(claimed, " X") && strstr(claimed, " Z"), "%s", claimed);
        ck_assert_msg(strstr(unclaimed, " X") && strstr(unclaimed, " W"), "%s", unclaimed);
    }
}
END_TEST

#define SAME_SERVERS "  servers: [cache-1:11211 a, cache-2:11211 b, cache-3:11211 c]\n"

static void restart_and_await_warm_ups(struct site *site, unsigned number, unsigned count)
{
    cache_restart(site->caches[number]);
    WAIT_UNTIL(site_metric(site, "mcring_pool_warm_ups_total{pool=\"two\"}") +
                   site_metric(site, "mcring_pool_cold_joins_total{pool=\"two\"}") >=
               count);
}

START_TEST(a_refill_brings_back_no_old_value_of_another_pool)
{
    struct site *site = site_start("main:\n  listen: 127.0.0.1:11211\n" SAME_SERVERS
                                   "two:\n  listen: 127.0.0.1:11212\n  replicas: 2\n" SAME_SERVERS);
    struct wire *client = site_client(site, 1);
    wire_set(site_client(site, 2), "ready", "1");
    keys_store(client, "old");
    restart_and_await_warm_ups(site, 2, 1);
    for (unsigned key = 0; key < FARM_KEYS; key++)
        drill_exchange(client, "delete %s\r\n", text("%u-key", key));
    restart_and_await_warm_ups(site, 1, 2);
    mcring_await(site->mcring, "another pool may have the same keys", 1);
    ck_assert_uint_eq(keys_holding(client, "old"), 0);
}
END_TEST

START_TEST(pools_that_routes_keep_apart_may_share_servers)
{
    struct site *site =
        site_start("main:\n  listen: 127.0.0.1:11211\n  routes: [{prefix: '1', pool: two}]\n" SAME_SERVERS
                   "two:\n  replicas: 2\n" SAME_SERVERS);
    struct wire *client = site_client(site, 1);
    keys_store(client, "1");
    restart_and_await_warm_ups(site, 2, 1);
    restart_and_await_warm_ups(site, 1, 2);
    ck_assert_uint_eq(mcring_log_count(site->mcring, "ended early"), 0);
    for (unsigned key = 100; key < 200; key++)
        ck_assert_pstr_eq(wire_get(client, text("%u-key", key)), "1");
}
END_TEST

static bool was_fetched_on(const struct cache *cache, const char *key)
{
    struct wire *direct = wire_open(cache->address);
    bool was_fetched = strstr(line_from(direct, text("me %s", key)), "fetch=yes");
    wire_close(direct);
    return was_fetched;
}

START_TEST(reads_count_as_use_on_every_replica)
{
    struct farm farm = start("ab", TWO);
    ck_assert(!was_fetched_on(farm.caches[0], "0-key") && !was_fetched_on(farm.caches[1], "0-key"));
    WAIT_UNTIL(wire_get(farm.client, "0-key") && was_fetched_on(farm.caches[0], "0-key") &&
               was_fetched_on(farm.caches[1], "0-key"));
}
END_TEST

/* The replicas are made to differ behind the proxy's back, so that an answer tells where it came from. */
static void label_replicas(const struct farm *farm)
{
    keys_store(wire_open(farm->caches[0]->address), "a");
    keys_store(wire_open(farm->caches[1]->address), "b");
}

/* Stalls server a, and reads before it goes on. Returns whether b gave every answer. */
static bool is_passed_over_in_a_stall(struct farm *farm)
{
    cache_freeze(farm->caches[0]);
    usleep(100 * MILLISECOND);
    wire_send(farm->client, "get");
    for (unsigned key = 0; key < 40; key++)
        wire_send(farm->client, " %u-key", key);
    wire_send(farm->client, "\r\n");
    usleep(100 * MILLISECOND);
    cache_resume(farm->caches[0]);
    const char *answer = wire_until(farm->client, "END\r\n");
    ck_assert_uint_eq(text_count(answer, "VALUE "), 40);
    return text_count(answer, "\r\nb\r\n") == 40;
}

START_TEST(reads_go_round_a_slow_replica)
{
    struct farm farm = start("ab", TWO);
    label_replicas(&farm);
    WAIT_UNTIL(is_passed_over_in_a_stall(&farm));
    mcring_await(farm.mcring, "server a answers slowly", 1);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "is down"), 0);
}
END_TEST

START_TEST(reads_stay_in_the_zone_and_cas_still_succeeds)
{
    struct farm farm = farm_prepare(2, "");
    const char *address = scratch_address();
    mcring_start(pool_yaml("main", address, TWO LONG_TIMEOUTS,
                           text("{address: \"%s\", zone: far}, {address: \"%s\", zone: near}",
                                farm.caches[0]->address, farm.caches[1]->address)),
                 "--zone near");
    struct wire *client = wire_open(address);
    keys_store(client, "1");
    for (unsigned key = 0; key < 40; key++) {
        const char *token = strrchr(line_from(client, text("gets %u-key", key)), ' ') + 1;
        wire_expect(client, "1\r\nEND\r\n");
        const char *cas = text("cas %u-key 0 0 1 %s\r\n2\r\n", key, token);
        wire_ask(client, text("%s%s", cas, cas), "STORED\r\nEXISTS\r\n");
    }
    ck_assert_uint_eq(copies_on(&farm, "ab", "2"), 80);
    label_replicas(&farm);
    WAIT_UNTIL(keys_holding(client, "b") == FARM_KEYS);
}
END_TEST

START_TEST(one_pools_warm_up_holds_up_no_other)
{
    struct farm slow = farm_prepare(2, ""), quick = farm_prepare(2, "");
    slow.address = scratch_address();
    quick.address = scratch_address();
    quick.pool = "quick";
    struct mcring *mcring =
        mcring_start(text("%s%s", farm_config(&slow, "ab", TWO LONG_TIMEOUTS "warm_up_rate: 1"),
                          farm_config(&quick, "ab", TWO LONG_TIMEOUTS)),
                     "");
    keys_store(wire_open(slow.address), "1");
    keys_store(wire_open(quick.address), "1");
    cache_restart(slow.caches[0]);
    WAIT_UNTIL(farm_holding(&slow, 'a', "1") > 0);
    cache_restart(quick.caches[0]);
    mcring_await(mcring, "pool \"quick\": " COMPLETE, 1);
    ck_assert_uint_eq(farm_holding(&quick, 'a', "1"), FARM_KEYS);
    ck_assert_uint_lt(farm_holding(&slow, 'a', "1"), FARM_KEYS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("refill");
    TCase *tcase = harness_case(suite, "copies");
    tcase_add_test(tcase, restarts_one_by_one_lose_nothing);
    tcase_add_test(tcase, a_start_with_another_placement_takes_no_replica_for_empty);
    tcase_add_loop_test(tcase, a_replica_that_restarts_while_no_proxy_runs_is_refilled, 0, 2);
    tcase_add_test(tcase, every_replica_keeps_an_item_that_a_client_is_refilling);
    tcase_add_test(tcase, a_refill_brings_back_no_old_value_of_another_pool);
    tcase_add_test(tcase, pools_that_routes_keep_apart_may_share_servers);
    tcase_add_test(tcase, what_is_written_in_a_stall_gains_its_second_copy);
    tcase_add_test(tcase, a_dead_servers_copies_are_made_again_elsewhere);
    tcase_add_test(tcase, each_key_is_copied_once_from_whichever_replica_has_it);
    tcase_add_test(tcase, a_copy_keeps_its_key_its_staleness_and_the_right_to_refill);
    tcase_add_test(tcase, one_pools_warm_up_holds_up_no_other);

    tcase = harness_case(suite, "reads");
    tcase_add_test(tcase, reads_count_as_use_on_every_replica);
    tcase_add_test(tcase, reads_go_round_a_slow_replica);
    tcase_add_test(tcase, reads_stay_in_the_zone_and_cas_still_succeeds);
    return suite;
}
