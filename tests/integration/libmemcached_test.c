/* libmemcached, and the tools that come with it, as the proxy's clients. */
#include "support/harness.h"

#include <libmemcached/memcached.h>
#include <stdlib.h>

#define expect_result(call, result) \
    ck_assert_str_eq(memcached_strerror(NULL, call), memcached_strerror(NULL, result))
#define expect_success(call) expect_result(call, MEMCACHED_SUCCESS)
#define SIZED(string) string, strlen(string)

static struct cluster cluster;
static memcached_st *client;

static void free_client(void *subject)
{
    memcached_free(subject);
}

static void connect_client(void)
{
    cluster = cluster_start(LONG_TIMEOUTS, "");
    const char *options = text("--SERVER=%s --SUPPORT-CAS --POLL-TIMEOUT=20000", cluster.address);
    client = memcached(SIZED(options));
    ck_assert_ptr_nonnull(client);
    scratch_defer(free_client, client);
}

static const char *fetch(const char *key)
{
    size_t length;
    memcached_return_t result;
    char *value = memcached_get(client, SIZED(key), &length, NULL, &result);
    expect_result(result, value ? MEMCACHED_SUCCESS : MEMCACHED_NOTFOUND);
    scratch_defer(free, value);
    return value;
}

START_TEST(stores_and_deletes)
{
    expect_result(memcached_replace(client, SIZED("key"), SIZED("b"), 0, 0), MEMCACHED_NOTSTORED);
    expect_success(memcached_add(client, SIZED("key"), SIZED("b"), 0, 0));
    expect_result(memcached_add(client, SIZED("key"), SIZED("x"), 0, 0), MEMCACHED_NOTSTORED);
    expect_success(memcached_append(client, SIZED("key"), SIZED("c"), 0, 0));
    expect_success(memcached_prepend(client, SIZED("key"), SIZED("a"), 0, 0));
    expect_success(memcached_touch(client, SIZED("key"), 1000));
    ck_assert_pstr_eq(fetch("key"), "abc");
    expect_success(memcached_delete(client, SIZED("key"), 0));
    ck_assert_ptr_null(fetch("key"));
}
END_TEST

START_TEST(counts)
{
    uint64_t count;
    expect_success(memcached_set(client, SIZED("n"), SIZED("40"), 0, 0));
    expect_success(memcached_increment(client, SIZED("n"), 3, &count));
    expect_success(memcached_decrement(client, SIZED("n"), 1, &count));
    ck_assert_uint_eq(count, 42);
}
END_TEST

START_TEST(compares_and_swaps)
{
    memcached_return_t result;
    expect_success(memcached_set(client, SIZED("key"), SIZED("old"), 0, 0));
    expect_success(memcached_mget(client, (const char *[]){"key"}, (size_t[]){3}, 1));
    memcached_result_st *item = memcached_fetch_result(client, NULL, &result);
    expect_success(result);
    uint64_t cas = memcached_result_cas(item);
    memcached_result_free(item);
    ck_assert_ptr_null(memcached_fetch_result(client, NULL, &result));

    expect_success(memcached_cas(client, SIZED("key"), SIZED("new"), 0, 0, cas));
    expect_result(memcached_cas(client, SIZED("key"), SIZED("late"), 0, 0, cas), MEMCACHED_DATA_EXISTS);
    ck_assert_pstr_eq(fetch("key"), "new");
}
END_TEST

START_TEST(fetches_many_after_buffered_writes)
{
    enum { KEYS = 2000 };
    const char *keys[KEYS];
    size_t lengths[KEYS];
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_NOREPLY, 1);
    for (unsigned i = 0; i < KEYS; i++) {
        keys[i] = text("%u-key", i);
        lengths[i] = strlen(keys[i]);
        ck_assert(memcached_success(memcached_set(client, SIZED(keys[i]), SIZED(keys[i]), 0, i)));
    }
    expect_success(memcached_mget(client, keys, lengths, KEYS));
    unsigned count = 0;
    memcached_return_t result;
    for (memcached_result_st *item; (item = memcached_fetch_result(client, NULL, &result)); count++) {
        ck_assert_uint_eq(memcached_result_flags(item), count);
        ck_assert_mem_eq(memcached_result_value(item), keys[count], lengths[count]);
        memcached_result_free(item);
    }
    ck_assert_uint_eq(count, KEYS);
}
END_TEST

START_TEST(reads_version_and_stats)
{
    expect_success(memcached_version(client));
    ck_assert_uint_ge(memcached_server_major_version(memcached_server_instance_by_position(client, 0)), 1);
    for (unsigned i = 0; i < CLUSTER_SIZE; i++) {
        const char *key = cluster_key(&cluster, i, 0);
        expect_success(memcached_set(client, SIZED(key), SIZED("x"), 0, 0));
    }
    memcached_return_t result;
    memcached_stat_st *stats = memcached_stat(client, NULL, &result);
    expect_success(result);
    ck_assert_uint_ge(stats->curr_items, CLUSTER_SIZE); /* with the proxy's own */
    ck_assert_uint_eq(stats->limit_maxbytes, CLUSTER_SIZE * cache_stat(cluster.caches[0], "limit_maxbytes"));
    memcached_stat_free(client, stats);
}
END_TEST

static const char *run_memccapable(const char *address)
{
    return run("memccapable -a -t 20 -h 127.0.0.1 -p %s", strchr(address, ':') + 1).output;
}

static bool ignores_surplus_words(void)
{
    wire_send(cluster.client, "delete a b c d e\r\n");
    return strcmp(wire_line(cluster.client), "NOT_FOUND") == 0;
}

/* Two checks want an error for surplus words after `delete`. From 1.6.40 memcached gives none, and nor does a
 * pool once its probes have found such servers. */
START_TEST(passes_memccapable)
{
    bool lenient = cache_is_at_least(1, 6, 40);
    WAIT_UNTIL(ignores_surplus_words() == lenient);
    const char *output = run_memccapable(cluster.address);
    ck_assert_msg(text_count(output, "[pass]") == (lenient ? 25 : 27), "%s", output);
    if (lenient)
        ck_assert_pstr_eq(output, run_memccapable(cache_start("")->address));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("libmemcached");
    TCase *tcase = harness_case(suite, "client");
    tcase_add_checked_fixture(tcase, connect_client, NULL);
    tcase_add_test(tcase, stores_and_deletes);
    tcase_add_test(tcase, counts);
    tcase_add_test(tcase, compares_and_swaps);
    tcase_add_test(tcase, fetches_many_after_buffered_writes);
    tcase_add_test(tcase, reads_version_and_stats);
    tcase_add_test(tcase, passes_memccapable);
    return suite;
}
