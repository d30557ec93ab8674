/* Requests that span servers: multigets, long pipelines, flush_all and stats. */
#include "support/harness.h"

/* Stores every `step`th of `count` keys. Gives the keys as a get lists them, and that get's reply. */
static void fill(struct wire *client, unsigned count, unsigned step, const char **keys, const char **reply)
{
    struct buffer sets = {0}, list = {0}, values = {0};
    for (unsigned i = 0; i < count; i++) {
        buffer_format(&list, " %u-some-key", i);
        if (i % step == 0) {
            buffer_format(&sets, "set %u-some-key 0 0 8 noreply\r\n%08u\r\n", i, i);
            buffer_format(&values, "VALUE %u-some-key 0 8\r\n%08u\r\n", i, i);
        }
    }
    wire_send_bytes(client, buffer_bytes(&sets));
    wire_ask(client, "mn\r\n", "MN\r\n");
    *keys = text_of(buffer_bytes(&list));
    *reply = text("%sEND\r\n", text_of(buffer_bytes(&values)));
    buffer_free(&sets);
    buffer_free(&list);
    buffer_free(&values);
}

START_TEST(a_multiget_of_100000_keys_is_split_and_merged_in_order)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    const char *keys, *reply;
    fill(cluster.client, 100000, 3, &keys, &reply);
    wire_ask(cluster.client, text("get%s\r\nmn\r\n", keys), text("%sMN\r\n", reply));
    uint64_t total = 0;
    for (int i = 0; i < CLUSTER_SIZE; i++) {
        uint64_t asked = cache_stat(cluster.caches[i], "cmd_get");
        ck_assert_uint_gt(asked, 20000);
        total += asked;
    }
    ck_assert_uint_eq(total, 100000);
}
END_TEST

/* memcached hangs up on 2,048 bytes without a newline, unless they are a get. */
START_TEST(a_long_gat_works)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "server_failure_limit: 1", "");
    const char *keys, *reply;
    fill(cluster.client, 20000, 2, &keys, &reply);
    wire_ask(cluster.client, text("gat -1%s\r\n", keys), reply);
    wire_ask(cluster.client, text("get%s\r\n", keys), "END\r\n");
}
END_TEST

/* memcached reports a miss for an item with over 60,000 replies under way. */
START_TEST(one_key_asked_for_70000_times_always_hits)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    wire_set(cluster.client, "k", "x");
    wire_ask(cluster.client, text("get%s\r\n", text_repeat(" k", 70000)),
             text("%sEND\r\n", text_repeat(value_reply("k", "x"), 70000)));
}
END_TEST

START_TEST(clients_that_share_links_get_their_own_replies_in_order)
{
    enum { CLIENTS = 16, ROUNDS = 8, DEPTH = 40 };
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    struct wire *clients[CLIENTS], *vandal = cluster.client;
    struct buffer requests = {0}, replies[CLIENTS] = {0};
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = wire_open(cluster.address);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CLIENTS; i++) {
            for (int n = 0; n < DEPTH; n++) {
                const char *key = text("%d-of-%d", n, i);
                const char *value = text_repeat(text("%s@%d", key, round), n == round ? 4000 : 1);
                buffer_format(&requests, "%sget none %s\r\nget %s\r\n", set_command(key, value), key, key);
                buffer_format(&replies[i], "STORED\r\n%s",
                              text_repeat(text("%sEND\r\n", value_reply(key, value)), 2));
            }
            wire_send_bytes(clients[i], buffer_bytes(&requests));
            buffer_free(&requests);
            wire_send_bytes(vandal,
                            SLICE("set a\0b 0 0 1\r\nx\r\nset k 0 99999999999999999999999 1\r\nx\r\n"));
        }
        for (int i = 0; i < CLIENTS; i++) {
            wire_expect_bytes(clients[i], buffer_bytes(&replies[i]));
            buffer_free(&replies[i]);
        }
    }
}
END_TEST

START_TEST(a_client_that_half_closes_gets_every_reply)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    const char *keys, *reply;
    fill(cluster.client, 5000, 1, &keys, &reply);
    wire_send(cluster.client, "get%s\r\nget unfinished", keys);
    wire_half_close(cluster.client);
    wire_expect(cluster.client, "%s", reply);
    wire_expect_end(cluster.client);
}
END_TEST

START_TEST(noreply_writes_outlive_their_client)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    struct wire *writer = wire_open(cluster.address);
    wire_set(cluster.client, "n", "0");
    wire_send(writer, "%s", text_repeat("incr n 1 noreply\r\n", 9000));
    wire_close(writer);
    WAIT_UNTIL(strcmp(wire_get(cluster.client, "n"), "9000") == 0);
}
END_TEST

static void store_on_each(struct cluster *cluster, const char *keys[CLUSTER_SIZE])
{
    for (unsigned i = 0; i < CLUSTER_SIZE; i++)
        keys[i] = cluster_key(cluster, i, 0);
    for (unsigned i = 0; i < CLUSTER_SIZE; i++)
        wire_set(cluster->client, keys[i], "x");
}

START_TEST(flush_all_reaches_every_server)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    const char *keys[CLUSTER_SIZE];
    store_on_each(&cluster, keys);
    wire_ask(cluster.client, "flush_all\r\n", "OK\r\n");
    for (int i = 0; i < CLUSTER_SIZE; i++)
        ck_assert_ptr_null(cache_get(cluster.caches[i], keys[i]));
}
END_TEST

START_TEST(a_delayed_flush_all_comes_later)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    const char *keys[CLUSTER_SIZE];
    store_on_each(&cluster, keys);
    uint64_t start = clock_now();
    wire_ask(cluster.client, "flush_all 2\r\n", "OK\r\n");
    wire_close(cluster.client);
    for (int i = 0; i < CLUSTER_SIZE; i++) {
        struct wire *direct = wire_open(cluster.caches[i]->address);
        WAIT_UNTIL(!wire_get(direct, keys[i]));
        ck_assert_uint_ge(clock_now() - start, SECOND);
    }
}
END_TEST

START_TEST(flush_all_can_be_refused)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "allow_flush_all: false", "");
    wire_set(cluster.client, "k", "kept");
    wire_send(cluster.client, "flush_all noreply\r\nflush_all\r\nflush_all 1\r\n");
    wire_expect(cluster.client, "%s", text_repeat("CLIENT_ERROR flush_all not allowed\r\n", 2));
    ck_assert_pstr_eq(wire_get(cluster.client, "k"), "kept");
}
END_TEST

START_TEST(flush_all_is_not_ok_if_a_server_refuses)
{
    struct cluster cluster = cluster_start_with(LONG_TIMEOUTS, "", "-F");
    wire_send(cluster.client, "flush_all\r\n");
    ck_assert_ptr_nonnull(strstr(wire_line(cluster.client), "_ERROR "));
    wire_set(cluster.client, "k", "fine");
}
END_TEST

START_TEST(stats_gives_the_fleets_totals)
{
    struct cluster cluster = cluster_start(QUICK_PROBES LONG_TIMEOUTS, "");
    const char *keys, *reply;
    fill(cluster.client, 300, 3, &keys, &reply);
    wire_ask(cluster.client, text("get%s\r\n", keys), reply);
    ck_assert_uint_eq(wire_stat(cluster.client, "curr_items"), 100);
    ck_assert_uint_eq(wire_stat(cluster.client, "get_hits"), 100);
    ck_assert_uint_eq(wire_stat(cluster.client, "get_misses"), 200);
    ck_assert_uint_eq(wire_stat(cluster.client, "limit_maxbytes"),
                      CLUSTER_SIZE * cache_stat(cluster.caches[0], "limit_maxbytes"));
    ck_assert_uint_eq(wire_stat(cluster.client, "pid"), cluster.mcring->process->pid);
    ck_assert_uint_le(wire_stat(cluster.client, "time"), (uint64_t)time(NULL) + 5);

    uint64_t lost = cache_stat(cluster.caches[0], "curr_items");
    cache_kill(cluster.caches[0]);
    ck_assert_uint_eq(wire_stat(cluster.client, "curr_items"), 100 - lost);
}
END_TEST

START_TEST(stats_sub_commands_get_a_well_formed_answer)
{
    const char *forms[] = {"",      "settings", "items",         "slabs",
                           "sizes", "conns",    "cachedump 1 0", "detail dump"};
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    wire_set(cluster.client, "k", "x");
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        wire_send(cluster.client, "stats %s\r\n", forms[i]);
        for (const char *line; strcmp(line = wire_line(cluster.client), "END") != 0;)
            ck_assert_msg((strstr(line, "STAT ") == line || strstr(line, "ITEM ") == line) &&
                              text_count(line, " ") >= 2,
                          "stats %s: %s", forms[i], line);
    }
    wire_ask(cluster.client, "stats reset\r\nstats bogus\r\nmn\r\n", "RESET\r\nERROR\r\nMN\r\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fleet-wide");
    TCase *tcase = harness_case(suite, "order");
    tcase_add_test(tcase, a_multiget_of_100000_keys_is_split_and_merged_in_order);
    tcase_add_test(tcase, a_long_gat_works);
    tcase_add_test(tcase, one_key_asked_for_70000_times_always_hits);
    tcase_add_test(tcase, clients_that_share_links_get_their_own_replies_in_order);
    tcase_add_test(tcase, a_client_that_half_closes_gets_every_reply);
    tcase_add_test(tcase, noreply_writes_outlive_their_client);

    tcase = harness_case(suite, "broadcasts");
    tcase_add_test(tcase, flush_all_reaches_every_server);
    tcase_add_test(tcase, a_delayed_flush_all_comes_later);
    tcase_add_test(tcase, flush_all_can_be_refused);
    tcase_add_test(tcase, flush_all_is_not_ok_if_a_server_refuses);
    tcase_add_test(tcase, stats_gives_the_fleets_totals);
    tcase_add_test(tcase, stats_sub_commands_get_a_well_formed_answer);
    return suite;
}
