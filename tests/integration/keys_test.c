/* mcringctl keys and purge, against real servers. */
#include "support/harness.h"
#include "support/site.h"
#include "support/watched.h"

#include <stdlib.h>

static void fill(struct wire *wire, const char *prefix, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        wire_send(wire, "set %s%05u 0 0 1\r\nx\r\n", prefix, i);
    wire_expect_bytes(wire, slice_of(text_repeat("STORED\r\n", count)));
}

static unsigned copies_in(const struct cluster *cluster)
{
    unsigned count = 0;
    for (int i = 0; i < CLUSTER_SIZE; i++)
        count += cache_items(cluster->caches[i]);
    return count;
}

static const char *succeed(const char *arguments)
{
    struct outcome ran = run(MCRINGCTL " %s", arguments);
    ck_assert_msg(ran.status == 0, "%s: status %d: %s", arguments, ran.status, ran.errors);
    return ran.output;
}

static void fail_with(int status, const char *phrase, const char *arguments)
{
    struct outcome ran = run(MCRINGCTL " %s </dev/null", arguments);
    ck_assert_msg(ran.status == status && strstr(ran.errors, phrase), "status %d: %s", ran.status,
                  ran.errors);
}

/* More copies than a page or a sorted run holds. */
START_TEST(each_key_is_listed_once_and_in_order)
{
    enum { COUNT = 9000 };
    struct watched watched = watched_start("replicas: 2");
    fill(watched.cluster.client, "a:", COUNT);
    fill(watched.cluster.client, "b:", 5);
    /* A key that one replica has lost is still read from the other. */
    struct wire *server = wire_open(watched.cluster.caches[0]->address);
    for (unsigned i = 0; i < 100; i++)
        wire_send(server, "delete a:%05u noreply\r\n", i);
    wire_ask(server, "get none\r\n", "END\r\n");
    json_t *keys = json_of(succeed("keys --prefix a: --json"));
    ck_assert_uint_eq(json_array_size(keys), COUNT);
    for (unsigned i = 0; i < COUNT; i++)
        expect_text(json_array_get(keys, i), "key", text("a:%05u", i));
    ck_assert_uint_eq(text_count(succeed("keys"), "\t-1\n"), COUNT + 5);
    ck_assert_uint_eq(json_array_size(json_of(succeed("keys --prefix mcring: --json"))), 0);
    setenv("TMPDIR", scratch_path("absent"), 1);
    fail_with(1, "cannot spool keys in", "keys");
}
END_TEST

START_TEST(the_summary_sums_by_prefix)
{
    struct watched watched = watched_start("replicas: 2");
    struct wire *client = watched.cluster.client;
    fill(client, "user:eu:", 30);
    fill(client, "user:us:", 20);
    fill(client, "tiny:", 1);
    wire_set(client, "plain", "x");
    wire_ask(client, text("set page:1 0 1800 50000\r\n%s\r\n", text_repeat("x", 50000)), "STORED\r\n");
    json_t *sums = json_of(succeed("keys --summary --top 2 --json"));
    expect_text(sums, "prefixes/0/prefix", "page:");
    ck_assert_double_eq(number_at(sums, "prefixes/0/expiring/within_hour"), 1);
    ck_assert_double_eq_tol(number_at(sums, "prefixes/0/bytes"), 50100, 100);
    ck_assert_double_eq(number_at(sums, "prefixes/1/expiring/never"), 50);
    ck_assert_double_eq(number_at(sums, "other/items"), 2);
    ck_assert_double_eq(number_at(sums, "total/items"), 53);
    expect_text(sums, "largest/0/key", "page:1");
    ck_assert_ptr_nonnull(strstr(succeed("keys --summary --prefix user:"), "\nuser:eu:     30 "));
}
END_TEST

START_TEST(any_bytes_stay_text_and_can_be_purged)
{
    struct watched watched = watched_start("");
    wire_set(watched.cluster.client, "k\033[2J\xff\"", "x");
    wire_ask(watched.cluster.client, "ms awAKIHo= 1 b\r\nx\r\n", "HD\r\n");
    const char *lines = succeed("keys");
    ck_assert(strstr(lines, "k\\x00\\x0a z\t") && strstr(lines, "\nk\\x1b[2J\\xff\"\t"));
    expect_text(json_of(succeed("keys --json")), "1/key", "k\\x1b[2J\\xff\"");
    ck_assert_ptr_nonnull(strstr(succeed("keys --summary"), "k\\x1b[2J"));
    succeed("purge --prefix k --yes");
    ck_assert_uint_eq(copies_in(&watched.cluster), 0);
}
END_TEST

START_TEST(keys_leave_only_by_the_control_socket)
{
    struct watched watched = watched_start("");
    ck_assert_int_eq(web_ask(watched.admin, "POST /api/v1/keys").status, 403);
    ck_assert_int_eq(web_ask(watched.admin, "POST /api/v1/purge?copies=61.1").status, 403);
    ck_assert_int_eq(web_ask(watched.control, "POST /api/v1/keys?listing=0").status, 404);
    const char *bad[] = {
        "", "61", "6.1", "zz.1", "61.1-", "6d6372696e673a61.1", text("%s.1", text_repeat("61", 251))};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_int_eq(web_ask(watched.control, text("POST /api/v1/purge?copies=%s", bad[i])).status, 400);
    /* Listings that nobody reads are bounded, and do not keep the proxy from stopping. */
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(web_ask(watched.control, "POST /api/v1/keys").status, 200);
    fail_with(1, "4 listings are under way", "keys");
}
END_TEST

START_TEST(purge_asks_and_takes_only_its_prefix)
{
    struct watched watched = watched_start("replicas: 2");
    fill(watched.cluster.client, "v1:", 700);
    fill(watched.cluster.client, "v10:", 10);
    fail_with(2, "give --yes", "purge --prefix v1:");
    fail_with(2, "not empty", "purge --prefix '' --yes");
    ck_assert_ptr_nonnull(strstr(succeed("purge --prefix v1: --dry-run --yes"), "would delete 700 keys"));
    const char *on_terminal = "script -qec '" MCRINGCTL " purge --prefix v1:' /dev/null";
    struct outcome declined = run("echo n | %s", on_terminal);
    ck_assert(declined.status == 1 && strstr(declined.output, "nothing was deleted"));
    ck_assert_uint_eq(copies_in(&watched.cluster), 1420);
    struct outcome agreed = run("echo y | %s", on_terminal);
    ck_assert(agreed.status == 0 && strstr(agreed.output, "deleting [") &&
              strstr(agreed.output, "1400 copies"));
    ck_assert_uint_eq(copies_in(&watched.cluster), 20);
}
END_TEST

static const char *key_on(const struct cluster *cluster, unsigned server, unsigned index)
{
    return run("seq -f v:%%g 1000 | " MCRINGCTL
               " locate -c %s | awk '$2 == \"%s\" && n++ == %u { printf $1 }'",
               cluster->mcring->config_path, cluster->caches[server]->address, index)
        .output;
}

START_TEST(copies_that_are_not_read_are_not_listed_but_are_purged)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    const char *hidden = key_on(cluster, 0, 0), *drained = key_on(cluster, 0, 1),
               *misplaced = key_on(cluster, 1, 0), *live = key_on(cluster, 1, 1);
    wire_set(cluster->client, drained, "old");
    wire_set(cluster->client, live, "new");
    wire_set(wire_open(cluster->caches[2]->address), misplaced, "old");
    for (int stand_in = 1; stand_in < CLUSTER_SIZE; stand_in++)
        wire_set(wire_open(cluster->caches[stand_in]->address), hidden, "old");
    succeed("drain a --cold");
    json_t *keys = json_of(succeed("keys --json"));
    ck_assert_uint_eq(json_array_size(keys), 1);
    expect_text(keys, "0/key", live);
    json_t *purged = json_of(succeed("purge --prefix v: --yes --json"));
    ck_assert_double_eq(number_at(purged, "keys"), 1);
    ck_assert_double_eq(number_at(purged, "unread_copies"), 4);
    ck_assert_uint_eq(copies_in(cluster), 0);
}
END_TEST

START_TEST(a_server_that_is_out_fails_the_purge_and_gets_its_debts)
{
    setenv("MCRING_CONTROL_SOCKET", scratch_path("control"), 1);
    struct cluster started = cluster_start(QUICK_PROBES "replicas: 2", ""), *cluster = &started;
    fill(cluster->client, "v:", 200);
    cache_freeze(cluster->caches[0]);
    mcring_await_down(cluster->mcring, "a", 1);
    ck_assert_uint_eq(text_count(succeed("keys"), "\n"), 200);
    fail_with(1, "server a could not be listed: it is down", "purge --prefix v: --yes");
    cache_resume(cluster->caches[0]);
    mcring_await_up(cluster->mcring, "a", 1);
    ck_assert_uint_eq(copies_in(cluster), 0);
    succeed("purge --prefix v: --yes");
}
END_TEST

START_TEST(a_server_that_cannot_list_is_a_failure)
{
    const char *control = scratch_path("control");
    cluster_start_with(LONG_TIMEOUTS, text("--control-socket %s", control), "-o no_lru_crawler");
    fail_with(1, "with its LRU crawler on", text("keys --control-socket %s", control));
    fail_with(1, "not complete", text("purge --prefix v --yes --control-socket %s", control));
}
END_TEST

START_TEST(keys_that_a_route_takes_elsewhere_are_pointed_out)
{
    struct site *site =
        site_start("main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211]\n"
                   "  routes: [{prefix: 's:', pool: sessions}]\nsessions:\n  servers: [cache-2:11211]\n"
                   "front:\n  listen: 127.0.0.1:11212\n  routes: [{prefix: '', pool: main}]\n");
    const char *flags = text("--control-socket %s --prefix", scratch_path("control"));
    wire_set(site_client(site, 1), "s:1", "v");
    fail_with(0, "to pool sessions", text("keys --pool main %s s", flags));
    fail_with(1, "to pool sessions", text("purge --yes --pool main %s s:1", flags));
    fail_with(1, "has only routes", text("purge --yes --pool front %s s:", flags));
    succeed(text("purge --yes --pool main %s other:", flags));
    ck_assert(strstr(succeed(text("purge --yes --pool sessions %s s:", flags)), "deleted 1 keys"));
}
END_TEST

/* The servers may freeze when only the control thread has deletes under way, which no metric shows. */
static bool freezes_a_routed_delete(struct watched *watched)
{
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_freeze(watched->cluster.caches[i]);
    for (uint64_t give_up = clock_now() + SECOND; clock_now() < give_up; usleep(MILLISECOND))
        if (metric_now(watched, "mcring_server_queue_depth") > 0)
            return true;
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_resume(watched->cluster.caches[i]);
    return false;
}

START_TEST(the_proxy_stops_with_deletes_under_way)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    fill(cluster->client, "v:", 1000);
    struct process *purge = process_start("purge", "exec " MCRINGCTL " purge --prefix v: --yes --rate 50");
    WAIT_UNTIL(!wire_get(cluster->client, "v:00000"));
    wire_close(cluster->client);
    WAIT_UNTIL(freezes_a_routed_delete(&watched));
    mcring_stop(cluster->mcring);
    ck_assert_int_eq(process_wait(purge), 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("keys");
    TCase *tcase = harness_case(suite, "keys");
    tcase_add_test(tcase, each_key_is_listed_once_and_in_order);
    tcase_add_test(tcase, the_summary_sums_by_prefix);
    tcase_add_test(tcase, any_bytes_stay_text_and_can_be_purged);
    tcase_add_test(tcase, keys_leave_only_by_the_control_socket);
    tcase_add_test(tcase, purge_asks_and_takes_only_its_prefix);
    tcase_add_test(tcase, copies_that_are_not_read_are_not_listed_but_are_purged);
    tcase_add_test(tcase, a_server_that_is_out_fails_the_purge_and_gets_its_debts);
    tcase_add_test(tcase, a_server_that_cannot_list_is_a_failure);
    tcase_add_test(tcase, keys_that_a_route_takes_elsewhere_are_pointed_out);
    tcase_add_test(tcase, the_proxy_stops_with_deletes_under_way);
    return suite;
}
