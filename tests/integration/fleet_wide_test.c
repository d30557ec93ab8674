/* Requests that span servers: multigets, long pipelines and stats. */
#include "support/farm.h"
#include "support/harness.h"
#include "support/packets.h"

#include <stdlib.h>

/* For exact counts: the proxy then reads and writes no items of its own. */
#define ONLY_CLIENTS "stale_protection: false, "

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
    struct cluster cluster = cluster_start(LONG_TIMEOUTS ONLY_CLIENTS, "");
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

START_TEST(stats_gives_the_fleets_totals)
{
    struct cluster cluster = cluster_start(QUICK_PROBES LONG_TIMEOUTS ONLY_CLIENTS, "");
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

static const char *section_of(struct wire *wire, const char *name)
{
    wire_send(wire, "stats %s\r\n", name);
    return wire_until(wire, "END\r\n");
}

static uint64_t field_of(const char *stats, const char *name)
{
    const char *start = text("STAT %s ", name), *line = strstr(stats, start);
    ck_assert_msg(line, "no %s in %s", name, text_shown(slice_of(stats)));
    return strtoull(line + strlen(start), NULL, 10);
}

/* Two connections, and so both workers. */
static void expect_sets(struct farm *farm, uint64_t count)
{
    for (int i = 0; i < 2; i++) {
        struct wire *client = wire_open(farm->address);
        ck_assert_uint_eq(wire_stat(client, "cmd_set"), count);
        ck_assert_uint_eq(field_of(section_of(client, "slabs"), "1:cmd_set"), count);
        wire_close(client);
    }
}

START_TEST(counters_keep_the_share_of_a_server_that_restarts_or_leaves)
{
    struct farm farm = farm_start(3, ONLY_CLIENTS);
    keys_store(farm.client, "x");
    expect_sets(&farm, FARM_KEYS);
    farm_cut(&farm, 'a');
    expect_sets(&farm, FARM_KEYS);
    farm_mend(&farm, 'a');
    expect_sets(&farm, FARM_KEYS);
    farm_reload(&farm, "ab", LONG_TIMEOUTS ONLY_CLIENTS);
    expect_sets(&farm, FARM_KEYS);
    farm_reload(&farm, "abc", LONG_TIMEOUTS ONLY_CLIENTS);
    WAIT_UNTIL(wire_stat(farm.client, "mcring_servers_counted") == 3);
    expect_sets(&farm, FARM_KEYS);

    cache_restart(farm_cache(&farm, 'b'));
    wire_set(wire_open(farm_cache(&farm, 'b')->address), "k", "x");
    WAIT_UNTIL(wire_stat(farm.client, "cmd_set") > FARM_KEYS);
    expect_sets(&farm, FARM_KEYS + 1);
    wire_ask(wire_open(farm_cache(&farm, 'c')->address), "stats reset\r\n", "RESET\r\n");
    expect_sets(&farm, FARM_KEYS + 1);
}
END_TEST

START_TEST(counters_keep_the_share_of_a_server_that_stalls)
{
    struct cluster cluster = cluster_start(ONLY_CLIENTS "timeout: 500", "");
    wire_send(cluster.client, "get %s\r\n", cluster_key(&cluster, 0, 0));
    wire_expect(cluster.client, "END\r\n");
    WAIT_UNTIL(wire_stat(cluster.client, "cmd_get") == 1);
    cache_freeze(cluster.caches[0]);
    const char *stats = section_of(cluster.client, "");
    ck_assert_uint_eq(field_of(stats, "cmd_get"), 1);
    ck_assert_uint_lt(field_of(stats, "mcring_servers_counted"), CLUSTER_SIZE);
    cache_resume(cluster.caches[0]);
}
END_TEST

START_TEST(stats_items_and_slabs_describe_the_fleet)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS ONLY_CLIENTS, "");
    ck_assert_str_eq(section_of(cluster.client, "items"), "END\r\n");
    const char *keys[CLUSTER_SIZE];
    store_on_each(&cluster, keys);
    wire_set(cluster.client, "large", text_repeat("x", 5000));
    ck_assert_uint_eq(field_of(section_of(cluster.client, "items"), "items:1:number"), CLUSTER_SIZE);
    const char *slabs = section_of(cluster.client, "slabs"),
               *one = section_of(wire_open(cluster.caches[0]->address), "slabs");
    ck_assert_uint_eq(field_of(slabs, "1:used_chunks"), CLUSTER_SIZE);
    ck_assert_uint_eq(field_of(slabs, "1:chunk_size"), field_of(one, "1:chunk_size"));
    ck_assert_uint_eq(field_of(slabs, "1:chunks_per_page"), field_of(one, "1:chunks_per_page"));
    ck_assert_uint_eq(field_of(slabs, "active_slabs"), 2);
    ck_assert_uint_eq(field_of(slabs, "total_malloced"), (CLUSTER_SIZE + 1) << 20);

    struct message first = message_ask(wire_open(cluster.address), MESSAGE(OP_STAT, .key = SLICE("items")));
    ck_assert_str_eq(first.key.data, "items:1:number");
    ck_assert_str_eq(first.value.data, "3");
}
END_TEST

START_TEST(every_number_of_a_server_is_in_the_pools_stats)
{
    static const char *const sections[] = {"", "items", "slabs"};
    struct cluster cluster = cluster_start(LONG_TIMEOUTS ONLY_CLIENTS, "");
    wire_set(cluster.client, cluster_key(&cluster, 0, 0), "x");
    struct wire *direct = wire_open(cluster.caches[0]->address);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const char *pooled = section_of(cluster.client, sections[i]);
        wire_send(direct, "stats %s\r\n", sections[i]);
        for (char *line; strcmp(line = wire_line(direct), "END") != 0;) {
            char *value = strrchr(line, ' ') + 1;
            bool is_summed = value[0] >= '0' && value[0] <= '9' && !strstr(line, "hash_power_level");
            *value = '\0';
            ck_assert_msg(!is_summed || strstr(pooled, line), "%s is missing", line);
        }
    }
    ck_assert_ptr_nonnull(
        strstr(section_of(cluster.client, ""), "STAT mcring_version " MCRING_VERSION "\r\n"));
}
END_TEST

START_TEST(stats_settings_are_true_of_every_server)
{
    struct cluster cluster = cluster_start_with(QUICK_PROBES LONG_TIMEOUTS, "", "-I 4m -m 32");
    const char *settings = section_of(cluster.client, "settings");
    ck_assert_uint_eq(field_of(settings, "item_size_max"), 4 << 20);
    ck_assert_uint_eq(field_of(settings, "maxbytes"), CLUSTER_SIZE * (32 << 20));
    ck_assert(strstr(settings, "cas_enabled yes") && strstr(settings, "flush_enabled yes") &&
              strstr(settings, "evictions on"));

    cluster.caches[1]->flags = "-I 2m -m 32 -C -F -M";
    cache_restart(cluster.caches[1]);
    WAIT_UNTIL(strstr(settings = section_of(cluster.client, "settings"), "cas_enabled no"));
    ck_assert_uint_eq(field_of(settings, "item_size_max"), 2 << 20);
    ck_assert(strstr(settings, "flush_enabled no") && !strstr(settings, "evictions"));
}
END_TEST

START_TEST(what_has_no_answer_gets_an_error)
{
    const char *forms[] = {"cachedump 1 0", "conns", "detail on",   "detail dump",
                           "extstore",      "reset", "sizes_enable"};
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    struct wire *binary = wire_open(cluster.address);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        wire_send(cluster.client, "stats %s\r\n", forms[i]);
        wire_expect_prefix(cluster.client, "ERROR ");
        ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_STAT, .key = slice_of(forms[i]))).status, 1);
    }
    wire_ask(cluster.client, "stats sizes\r\nstats bogus\r\n",
             "STAT sizes_status disabled\r\nEND\r\nERROR\r\n");

    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_kill(cluster.caches[i]);
    const char *listings[] = {"lru_crawler metadump all", "stats items", "stats slabs"};
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        struct wire *client = wire_open(cluster.address);
        wire_send(client, "%s\r\n", listings[i]);
        wire_expect_prefix(client, "ERROR ");
        wire_expect_end(client);
    }
    message_send(binary, MESSAGE(OP_STAT, .key = SLICE("items")));
    wire_expect_end(binary);
}
END_TEST

static const char *start_twemproxy(void)
{
    const char *address = scratch_address();
    const char *config = scratch_write(
        "leaf.yml", text("leaf:\n  listen: %s\n  servers:\n    - %s:1\n", address, cache_start("")->address));
    process_start("twemproxy", "exec nutcracker -c %s -a 127.0.0.1 -s %s", config,
                  strchr(scratch_address(), ':') + 1);
    WAIT_UNTIL(wire_try_open(address));
    return address;
}

START_TEST(commands_that_twemproxy_lacks_fail_alone)
{
    enum { ROUNDS = 100 };
    const char *lacking[] = {"flush_all\r\n", "mg k v\r\n", "ms k 8\r\ndelete k\r\n", "md k\r\n", "me k\r\n"};
    const char *address = scratch_address(), *servers = text("\"%s:1\"", start_twemproxy());
    struct mcring *mcring = mcring_start(
        pool_yaml("main", address, LONG_TIMEOUTS "server_failure_limit: 1", servers), "--threads 1");
    struct wire *client = wire_open(address), *other = wire_open(address);
    wire_set(client, "k", "kept");
    wire_set(other, "n", "0");
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        wire_send(client, "%s", text_repeat(text("%sget k\r\n", lacking[i]), ROUNDS));
        wire_send(other, "%s", text_repeat("incr n 1\r\n", ROUNDS));
        for (size_t round = 1; round <= ROUNDS; round++) {
            wire_expect(client,
                        "SERVER_ERROR a server in this pool does not support this command\r\n%sEND\r\n",
                        value_reply("k", "kept"));
            wire_expect(other, "%zu\r\n", i * ROUNDS + round);
        }
        ck_assert_uint_eq(wire_stat(client, "mcring_servers_counted"), 0);
    }
    ck_assert_uint_eq(mcring_log_count(mcring, "is down"), 0);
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

    tcase = harness_case(suite, "stats");
    tcase_add_test(tcase, stats_gives_the_fleets_totals);
    tcase_add_test(tcase, counters_keep_the_share_of_a_server_that_restarts_or_leaves);
    tcase_add_test(tcase, counters_keep_the_share_of_a_server_that_stalls);
    tcase_add_test(tcase, stats_items_and_slabs_describe_the_fleet);
    tcase_add_test(tcase, every_number_of_a_server_is_in_the_pools_stats);
    tcase_add_test(tcase, stats_settings_are_true_of_every_server);
    tcase_add_test(tcase, what_has_no_answer_gets_an_error);
    tcase_add_test(tcase, commands_that_twemproxy_lacks_fail_alone);
    return suite;
}
