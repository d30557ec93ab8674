/* A mark belongs to one life of its server, needs that server's CAS tokens, and ends once it hides nothing.
 */
#include "support/drill.h"
#include "support/harness.h"

#define MARKED_A "server_marked{pool=\"main\",server=\"a\""

/* Leaves server a in service, with old values on it. Returns their keys. */
static struct key_list hide_items(struct farm *farm, const char *settings)
{
    drill_serve(farm, "ab", text(FEW_DEBTS "%s", settings), "");
    keys_store(farm->client, DRILL_OLD);
    struct key_list keys = drill_keys_on(farm, 'a', DRILL_OLD);
    farm_cut(farm, 'a');
    keys_store(farm->client, "2");
    farm_mend(farm, 'a');
    return keys;
}

static void expect_working_cache(struct farm *farm, const struct key_list *keys)
{
    const char *lock = text("add %s 0 0 1\r\nx\r\n", keys->list[keys->count - 1]);
    wire_ask(farm->client, lock, "STORED\r\n");
    wire_ask(farm->client, lock, "NOT_STORED\r\n");
    keys_store(farm->client, "3");
    ck_assert_uint_eq(keys_holding(farm->client, "3"), FARM_KEYS);
}

START_TEST(a_client_cannot_tell_that_a_mark_applies)
{
    struct farm farm = drill_prepare(2, "");
    const char *key = hide_items(&farm, "").list[0];
    const char *reads = "get %s\r\ngets %s\r\ngat 0 %s\r\nmg %s v k\r\nmg %s s c f\r\nmg %s v q\r\n";
    wire_set(farm.client, key, "new");
    ck_assert_uint_eq(drill_metric(&farm, MARKED_A), 1);
    ck_assert_str_eq(drill_exchange(farm.client, reads, key),
                     drill_exchange(wire_open(farm.caches[0]->address), reads, key));
}
END_TEST

/* The proxy sees the server go down, or it has restarted by the time the proxy looks. */
START_TEST(after_a_cold_restart_the_mark_hides_no_new_item)
{
    struct farm farm = drill_prepare(2, "");
    struct key_list keys = hide_items(&farm, "");
    _i ? mcring_signal(farm.mcring, SIGSTOP) : farm_cut(&farm, 'a');
    cache_restart(farm.caches[0]);
    _i ? mcring_signal(farm.mcring, SIGCONT) : farm_mend(&farm, 'a');
    WAIT_UNTIL(!strstr(drill_exchange(farm.client, "mg %s v\r\ndelete %s\r\n", keys.list[0]), "ERROR"));
    drill_await_up(&farm, 2);
    expect_working_cache(&farm, &keys);
    WAIT_UNTIL(drill_metric(&farm, MARKED_A) == 0);
}
END_TEST

/* The requests are sent with the mark, which is found to be void before their replies come. */
START_TEST(a_restart_shows_no_token_that_was_not_asked_for)
{
    struct farm farm = drill_prepare(2, "");
    const char *key = hide_items(&farm, "").list[0];
    process_freeze(farm.mcring->process);
    cache_restart(farm.caches[0]);
    mcring_signal(farm.mcring, SIGCONT);
    const char *answers = drill_exchange(farm.client, "ms %s 1\r\nx\r\nmg %s v\r\nmg %s\r\n", key);
    ck_assert_msg(!strstr(answers, " c"), "%s", answers);
}
END_TEST

/* Once while the proxy runs, and once while it does not. */
START_TEST(after_a_warm_restart_the_mark_still_hides_the_old_items)
{
    struct farm farm = drill_prepare(2, "");
    struct cache *cache = farm.caches[0];
    cache->flags = text("-e %s", scratch_path("memory"));
    cache_restart(cache);
    struct key_list keys = hide_items(&farm, "");
    const char *current = keys.list[--keys.count];
    wire_set(farm.client, current, "new");

    _i ? mcring_stop(farm.mcring) : farm_cut(&farm, 'a');
    process_signal(cache->process, SIGUSR1);
    ck_assert_int_eq(process_wait(cache->process), 0);
    time_t stopped = time(NULL);
    WAIT_UNTIL(time(NULL) > stopped); /* memcached starts empty within the second in which it stopped */
    cache_restart(cache);
    ck_assert_uint_eq(farm_holding(&farm, 'a', DRILL_OLD), keys.count);
    _i ? drill_serve(&farm, "ab", "", "") : farm_mend(&farm, 'a');
    ck_assert_pstr_eq(wire_get(farm.client, current), "new");
    drill_expect_no_trace(farm.client, &keys);
}
END_TEST

START_TEST(a_server_that_returns_empty_needs_no_mark)
{
    struct farm farm = drill_start(2, "ab", FEW_DEBTS, "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    cache_restart(farm.caches[0]);
    farm_mend(&farm, 'a');
    WAIT_UNTIL(drill_metric(&farm, MARKED_A) == 0);
    ck_assert_uint_eq(cache_stat(farm.caches[0], "cmd_flush"), 0);
}
END_TEST

START_TEST(a_mark_is_retired_once_its_items_are_overwritten)
{
    struct farm farm = farm_prepare(2, "");
    struct key_list keys = hide_items(&farm, "");
    ck_assert_uint_eq(drill_metric(&farm, MARKED_A), 1);
    keys_store(farm.client, "3");
    WAIT_UNTIL(drill_metric(&farm, MARKED_A) == 0);
    ck_assert_uint_eq(drill_metric(&farm, "pool_swept_keys_total"), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
    farm_cut(&farm, 'a'); /* the stand-in's leftovers are hidden all the same */
    ck_assert_ptr_null(wire_get(farm.client, keys.list[0]));
}
END_TEST

START_TEST(by_default_a_sweep_deletes_nothing_and_the_mark_stays)
{
    struct farm farm = drill_prepare(2, "-o no_lru_maintainer"); /* so that the crawler runs only to list */
    struct key_list keys = hide_items(&farm, "");
    WAIT_UNTIL(cache_stat(farm.caches[0], "lru_crawler_starts") >= 2);
    ck_assert_uint_eq(drill_metric(&farm, MARKED_A), 1);
    ck_assert_uint_eq(farm_holding(&farm, 'a', DRILL_OLD), keys.count);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    drill_expect_foreign_keys(&farm, "ab");
}
END_TEST

/* One memcached is listed as both a and b. The only old item is under a, so a sweep finds b clean. */
START_TEST(a_sweep_under_one_address_clears_no_mark_under_another)
{
    struct farm farm = farm_prepare(3, "");
    farm.relays[1] = relay_start(farm.caches[0]->address);
    drill_serve(&farm, "ab", "", "");
    keys_store(farm.client, "1");
    drill_reload(&farm, "abc", "");
    keys_store(farm.client, "2");
    struct key_list moved = drill_keys_on(&farm, 'c', "2");
    drill_reload(&farm, "ab", "");
    const char *key = NULL;
    for (unsigned i = 0; i < moved.count; i++) {
        if (!key && strstr(run(MCRINGCTL " locate -c %s %s", farm.mcring->config_path, moved.list[i]).output,
                           farm.relays[0]->address))
            key = moved.list[i];
        else
            wire_set(farm.client, moved.list[i], "3");
    }
    WAIT_UNTIL(drill_metric(&farm, "server_marked{pool=\"main\",server=\"b\"") == 0);
    uint64_t reads = cache_stat(farm.caches[0], "cmd_get");
    WAIT_UNTIL(cache_stat(farm.caches[0], "cmd_get") > reads + 40); /* both have read the record since */
    ck_assert_ptr_null(wire_get(farm.client, key));
}
END_TEST

START_TEST(on_exclusive_servers_a_sweep_deletes_what_is_hidden)
{
    struct farm farm = farm_prepare(2, "");
    struct key_list keys = hide_items(&farm, EXCLUSIVE);
    wire_set(farm.client, keys.list[0], "new");
    mcring_await(farm.mcring, "server a was swept of", 1);
    WAIT_UNTIL(drill_metric(&farm, MARKED_A) == 0);
    ck_assert_uint_eq(farm_holding(&farm, 'a', DRILL_OLD), 0);
    ck_assert_pstr_eq(wire_get(farm.client, keys.list[0]), "new");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - keys.count);
    ck_assert_uint_eq(cache_stat(farm.caches[0], "cmd_flush"), 0);
}
END_TEST

START_TEST(a_server_that_refuses_flushes_and_listings_keeps_its_mark)
{
    struct farm farm = drill_prepare(2, "-F -X");
    struct key_list keys = hide_items(&farm, EXCLUSIVE);
    mcring_await(farm.mcring, "server a could not be swept", 1);
    drill_expect_no_trace(farm.client, &keys);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, LAPSED), 0);
}
END_TEST

enum { BY_TRUST, BY_FLUSH, BY_SWEEP, WAYS_OUT };

START_TEST(without_tokens_what_a_mark_would_cover_is_not_cached)
{
    struct farm farm = farm_prepare(2, "");
    farm.caches[0]->flags = "-C";
    cache_restart(farm.caches[0]);
    struct key_list keys = hide_items(&farm, "");
    mcring_await(farm.mcring, "server a has no usable CAS tokens", 1);
    ck_assert_uint_eq(drill_metric(&farm, "server_lacks_tokens"), 1);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS - keys.count);
    wire_send(farm.client, "incr %s 1\r\n", keys.list[0]);
    wire_expect_prefix(farm.client, "SERVER_ERROR ");
    wire_ask(farm.client, text("delete %s\r\n", keys.list[--keys.count]), "DELETED\r\n");

    if (_i == BY_TRUST)
        ck_assert_int_eq(drill_order(&farm, "trust?pool=main"), 200);
    else if (_i == BY_FLUSH)
        wire_ask(farm.client, "flush_all\r\n", "OK\r\n");
    else
        farm_reload(&farm, "ab", LONG_TIMEOUTS EXCLUSIVE);
    WAIT_UNTIL(drill_metric(&farm, "server_lacks_tokens") + drill_metric(&farm, MARKED_A) == 0);
    ck_assert_uint_eq(keys_holding(farm.client, DRILL_OLD), _i == BY_TRUST ? keys.count : 0);
    /* Under -C, memcached's flush also takes what is stored in the rest of that second. */
    WAIT_UNTIL((keys_store(farm.client, "3"), keys_holding(farm.client, "3") == FARM_KEYS));
}
END_TEST

START_TEST(without_tokens_a_brief_absence_still_ends_warm)
{
    struct farm farm = drill_prepare(2, "-C");
    drill_serve(&farm, "ab", "", "");
    keys_store(farm.client, "1");
    const char *key = drill_keys_on(&farm, 'a', "1").list[0];
    farm_cut(&farm, 'a');
    wire_set(farm.client, key, "2");
    farm_mend(&farm, 'a');
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS - 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("marked_server");
    TCase *tcase = harness_case(suite, "lives");
    tcase_add_test(tcase, a_client_cannot_tell_that_a_mark_applies);
    tcase_add_loop_test(tcase, after_a_cold_restart_the_mark_hides_no_new_item, 0, 2);
    tcase_add_test(tcase, a_restart_shows_no_token_that_was_not_asked_for);
    tcase_add_loop_test(tcase, after_a_warm_restart_the_mark_still_hides_the_old_items, 0, 2);

    tcase = harness_case(suite, "retiring");
    tcase_add_test(tcase, a_server_that_returns_empty_needs_no_mark);
    tcase_add_test(tcase, a_mark_is_retired_once_its_items_are_overwritten);
    tcase_add_test(tcase, by_default_a_sweep_deletes_nothing_and_the_mark_stays);
    tcase_add_test(tcase, a_sweep_under_one_address_clears_no_mark_under_another);
    tcase_add_test(tcase, on_exclusive_servers_a_sweep_deletes_what_is_hidden);
    tcase_add_test(tcase, a_server_that_refuses_flushes_and_listings_keeps_its_mark);

    tcase = harness_case(suite, "no-tokens");
    tcase_add_loop_test(tcase, without_tokens_what_a_mark_would_cover_is_not_cached, 0, WAYS_OUT);
    tcase_add_test(tcase, without_tokens_a_brief_absence_still_ends_warm);
    return suite;
}
