/* Each distribution under live traffic: keys go where `mcringctl locate` says, before and after an ejection.
 */
#include "support/harness.h"

static const char *const settings[] = {
    "distribution: ring, hash: fnv1a_32",
    "distribution: rendezvous",
    "distribution: chord",
    "distribution: kademlia",
    "distribution: modula",
    "compatible_with: mcrouter",
};

/* Stores each key through the proxy, and expects it on the server that locate names. */
static void expect_located(struct cluster *cluster, const char *flags, const char *value)
{
    struct outcome located =
        run("seq -f 'key%%g:x' 60 | " MCRINGCTL " locate -c %s %s", cluster->mcring->config_path, flags);
    ck_assert_uint_eq(text_count(located.output, "\n"), 60);
    char *rest = text("%s", located.output);
    for (char *key; (key = strsep(&rest, "\t")) && rest;) {
        const char *address = strsep(&rest, "\n");
        wire_set(cluster->client, key, value);
        ck_assert_pstr_eq(wire_get(cluster->client, key), value);
        struct wire *direct = wire_open(address);
        ck_assert_pstr_eq(wire_get(direct, key), value);
        wire_close(direct);
    }
}

START_TEST(keys_live_where_locate_says)
{
    struct cluster cluster = cluster_start(text(QUICK_PROBES LONG_TIMEOUTS "%s", settings[_i]), "");
    expect_located(&cluster, "", "first");
    ck_assert_uint_gt(cache_items(cluster.caches[1]), 0);
    cache_kill(cluster.caches[1]);
    mcring_await_down(cluster.mcring, "b", 1);
    expect_located(&cluster, "--down b", "second");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("distributions");
    tcase_add_loop_test(harness_case(suite, "live"), keys_live_where_locate_says, 0, COUNT_OF(settings));
    return suite;
}
