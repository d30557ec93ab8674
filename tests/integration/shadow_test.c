/* A shadow gets the traffic of a share of the keys, and no client waits for it. */
#include "support/harness.h"
#include "support/packets.h"
#include "support/site.h"

#define MAIN "main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211]\n"
#define SHADOWED MAIN "  shadow: {pool: trial}\ntrial:\n  servers: [cache-2:11211]\n"

static struct site *site;
static struct wire *client;

static void start(const char *config)
{
    site = site_start(config);
    client = site_client(site, 1);
}

static uint64_t figure(const char *name)
{
    return site_metric(site, text("mcring_pool_shadow_%s{pool=\"main\"}", name));
}

static uint64_t on_side(const char *name, const char *side)
{
    return site_metric(site, text("mcring_pool_shadow_%s_total{pool=\"main\",side=\"%s\"}", name, side));
}

static void await_in_shadow(const char *key, const char *value)
{
    struct wire *direct = wire_open(site->caches[2]->address);
    const char *held;
    WAIT_UNTIL((held = wire_get(direct, key), value ? held && strcmp(held, value) == 0 : !held));
}

START_TEST(the_recipe_shadows_all_traffic_of_a_share)
{
    start(site_recipe("Try new servers with real traffic"));
    for (int i = 0; i < 1000; i++)
        wire_ask(client, text("get k%d\r\nms k%d 1\r\nv\r\nmg k%d v\r\n", i, i, i),
                 "END\r\nHD\r\nVA 1\r\nv\r\n");
    uint64_t share = on_side("hits", "real");
    ck_assert(share > 200 && share < 300);
    WAIT_UNTIL(figure("latency_seconds_count") == 3 * share);
    ck_assert_uint_eq(figure("real_latency_seconds_count"), 3 * share);
    ck_assert_uint_eq(on_side("misses", "real"), share);
    ck_assert_uint_eq(on_side("hits", "shadow") + on_side("misses", "shadow"), 2 * share);
    ck_assert_uint_ge(on_side("hits", "shadow"), share);
    ck_assert_uint_eq(cache_items(site->caches[3]), share);
}
END_TEST

START_TEST(the_real_pool_decides)
{
    start(text(SHADOWED "  replicas: %d\n", _i + 1));
    struct wire *real = wire_open(site->caches[1]->address);
    wire_set(real, "old", "1");
    wire_set(real, "swapped", "1");
    wire_set(real, "counter", "5");
    wire_ask(client, "add old 0 0 1\r\n2\r\nma counter N0 J1\r\n", "NOT_STORED\r\nHD\r\n");
    wire_send(client, "mg swapped c\r\n");
    wire_ask(client,
             text("cas swapped 0 0 1 %s\r\n2\r\nincr swapped 1\r\nappend swapped 0 0 1\r\n!\r\n",
                  wire_line(client) + strlen("HD c")),
             "STORED\r\n3\r\nSTORED\r\n");
    await_in_shadow("swapped", "3!");
    ck_assert_uint_eq(cache_items(site->caches[2]), 1);

    struct wire *binary = site_client(site, 1);
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_REPLACE, .extras = PLAIN_ITEM, .key = SLICE("old"),
                                                  .value = SLICE("3")))
                          .status,
                      0);
    await_in_shadow("old", "3");
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_DELETE, .key = SLICE("old"))).status, 0);
    await_in_shadow("old", NULL);
    wire_ask(client, "flush_all\r\n", "OK\r\n");
    await_in_shadow("swapped", NULL);
}
END_TEST

START_TEST(a_stalled_shadow_delays_nobody_and_holds_little)
{
    start(SHADOWED);
    wire_set(client, "k", "v");
    await_in_shadow("k", "v");
    relay_hold(site->relays[2]);
    const char *set = set_command("large", text_repeat("x", 500000));
    for (int i = 0; i < 100; i++)
        wire_ask(client, set, "STORED\r\n");
    wire_ask(client, "get k\r\n", text("%sEND\r\n", value_reply("k", "v")));
    ck_assert_uint_gt(figure("dropped_requests_total"), 80);
    ck_assert_uint_eq(figure("missed_writes_total"), 0);
    wire_ask(client, "delete large\r\n", "DELETED\r\n");
    for (int i = 0; i < 10; i++) /* those of another key would pass on another lane */
        wire_ask(client, text_repeat("delete large\r\n", 1000), text_repeat("NOT_FOUND\r\n", 1000));
    ck_assert_uint_gt(figure("missed_writes_total"), 0);
    if (_i == 0) /* so the proxy stops with all that under way */
        return;
    site_reload(site, MAIN);
    relay_mend(site->relays[2]);
    wire_set(client, "k", "w");
}
END_TEST

START_TEST(a_write_that_waits_for_the_shadow_does_not_outlast_a_flush)
{
    start(SHADOWED);
    wire_set(client, "k", "1");
    await_in_shadow("k", "1");
    cache_freeze(site->caches[2]);
    wire_set(client, "k", "2");
    wire_set(client, "k", "3");
    wire_ask(client, "flush_all\r\n", "OK\r\n");
    cache_resume(site->caches[2]);
    WAIT_UNTIL(figure("latency_seconds_count") == 3);
    ck_assert_ptr_null(cache_get(site->caches[2], "k"));
}
END_TEST

START_TEST(purge_takes_the_keys_from_the_shadow_too)
{
    start(SHADOWED);
    wire_set(client, "page:1", "v");
    wire_set(client, "page:evicted", "v");
    wire_set(client, "user:1", "v");
    WAIT_UNTIL(cache_items(site->caches[2]) == 3);
    wire_ask(wire_open(site->caches[1]->address), "delete page:evicted\r\n", "DELETED\r\n");
    struct outcome ran =
        run(MCRINGCTL " purge --pool main --prefix page: --yes --control-socket %s", scratch_path("control"));
    ck_assert_msg(ran.status == 0 && strstr(ran.output, "deleted 1 keys") && strstr(ran.output, "3 copies"),
                  "%s%s", ran.output, ran.errors);
    ck_assert(cache_items(site->caches[1]) == 1 && cache_items(site->caches[2]) == 1);
}
END_TEST

START_TEST(a_warmed_shadow_takes_over)
{
    start(SHADOWED "shop:\n  listen: 127.0.0.1:11212\n  allowed_prefixes: ['shop:']\n  routes: [{prefix: '', "
                   "pool: main}]\n");
    wire_set(client, "k", "v");
    wire_set(client, "shop:1", "v");
    await_in_shadow("shop:1", "v");
    WAIT_UNTIL(figure("latency_seconds_count") == 2); /* a flush takes back the writes that have not ended */
    wire_ask(site_client(site, 2), "flush_all\r\n", "OK\r\n");
    await_in_shadow("shop:1", NULL);
    cache_freeze(site->caches[1]);
    struct wire *writer = site_client(site, 1);
    wire_ask(writer, text("mn\r\n%s", set_command("late", "v")), "MN\r\n");
    site_reload(site, "main:\n  listen: 127.0.0.1:11211\n  routes: [{prefix: '', pool: trial}]\ntrial:\n  "
                      "servers: [cache-2:11211]\n");
    ck_assert_pstr_eq(wire_get(client, "k"), "v");
    cache_resume(site->caches[1]);
    wire_expect(writer, "STORED\r\n");
    await_in_shadow("late", "v");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shadow");
    TCase *tcase = harness_case(suite, "shadow");
    tcase_add_test(tcase, the_recipe_shadows_all_traffic_of_a_share);
    tcase_add_loop_test(tcase, the_real_pool_decides, 0, 2);
    tcase_add_loop_test(tcase, a_stalled_shadow_delays_nobody_and_holds_little, 0, 2);
    tcase_add_test(tcase, a_write_that_waits_for_the_shadow_does_not_outlast_a_flush);
    tcase_add_test(tcase, purge_takes_the_keys_from_the_shadow_too);
    tcase_add_test(tcase, a_warmed_shadow_takes_over);
    return suite;
}
