/* A tenant reads, changes and flushes only its own keys. */
#include "support/etcd.h"
#include "support/harness.h"
#include "support/packets.h"
#include "support/site.h"

#define NOT_ITS_KEY "CLIENT_ERROR this key is not allowed for this client\r\n"
#define NO_WRITES "CLIENT_ERROR writes are not allowed for this client\r\n"
#define SHOP                                                                                       \
    "shop:\n  listen: 127.0.0.1:11212\n  routes: [{prefix: '', pool: main}]\n  allowed_prefixes: " \
    "['shop:']\n"
#define MAIN \
    "main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211 a, cache-2:11211 b, cache-3:11211 c]\n"

enum { FORBIDDEN = 0x20, KEYS = 200 };

static struct site *site;
static struct wire *owner, *tenant;

static void start(const char *config)
{
    site = site_start(config);
    owner = site_client(site, 1);
    tenant = site_client(site, 2);
}

static void fill(struct wire *wire, const char *prefix)
{
    for (int i = 0; i < KEYS; i++)
        wire_send(wire, "%s", set_command(text("%s%d", prefix, i), "v"));
    wire_expect(wire, "%s", text_repeat("STORED\r\n", KEYS));
}

static unsigned count_hits(struct wire *wire, const char *prefix)
{
    wire_send(wire, "get");
    for (int i = 0; i < KEYS; i++)
        wire_send(wire, " %s%d", prefix, i);
    wire_send(wire, "\r\n");
    return text_count(wire_until(wire, "END\r\n"), "VALUE ");
}

static unsigned count_items(void)
{
    return cache_items(site->caches[1]) + cache_items(site->caches[2]) + cache_items(site->caches[3]);
}

static const char *const writes[] = {
    "set blog:1 0 0 1\r\n2\r\n",
    "add blog:1 0 0 1\r\n2\r\n",
    "replace blog:1 0 0 1\r\n2\r\n",
    "append blog:1 0 0 1\r\n2\r\n",
    "prepend blog:1 0 0 1\r\n2\r\n",
    "cas blog:1 0 0 1 1\r\n2\r\n",
    "incr blog:1 1\r\n",
    "decr blog:1 1\r\n",
    "touch blog:1 -1\r\n",
    "delete blog:1\r\n",
    "ms blog:1 1\r\n2\r\n",
    "md blog:1 q\r\n",
    "md YmxvZzox b\r\n",
    "ma blog:1\r\n",
    "mg blog:1 T-1\r\n",
    "mg blog:1 v N1\r\n",
    "mg blog:1 v R30\r\n",
};

static void expect_no_write(unsigned listener, const char *refusal)
{
    struct wire *wire = site_client(site, listener), *binary = site_client(site, listener);
    const struct slice expiry = SLICE("\0\0\0\1"), delta = SLICE("\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0");
    struct message packets[] = {MESSAGE(OP_SET, .extras = PLAIN_ITEM),   MESSAGE(OP_DELETEQ),
                                MESSAGE(OP_APPEND, .value = SLICE("2")), MESSAGE(OP_INCR, .extras = delta),
                                MESSAGE(OP_TOUCH, .extras = expiry),     MESSAGE(OP_GAT, .extras = expiry)};
    for (size_t i = 0; i < COUNT_OF(writes); i++)
        wire_ask(wire, writes[i], refusal);
    wire_ask(wire, "gat -1 blog:1\r\n", "END\r\n");
    for (size_t i = 0; i < COUNT_OF(packets); i++) {
        packets[i].key = SLICE("blog:1");
        ck_assert_uint_eq(message_ask(binary, packets[i]).status, FORBIDDEN);
    }
    wire_ask(owner, "mg blog:1 t v\r\n", "VA 1 t-1\r\n1\r\n");
}

START_TEST(the_recipe_confines_one_listener_and_lets_another_only_read)
{
    start(site_recipe("Share servers between applications"));
    wire_set(owner, "blog:1", "1");
    wire_set(tenant, "shop:1", "1");
    expect_no_write(2, NOT_ITS_KEY);
    wire_ask(tenant, "get blog:1 shop:1 shop\r\ngets blog:1\r\n",
             text("%sEND\r\nEND\r\n", value_reply("shop:1", "1")));
    wire_ask(tenant, "mg blog:1 v\r\nme blog:1\r\nmg YmxvZzox b v\r\nme YmxvZzox b\r\n",
             text_repeat(NOT_ITS_KEY, 4));
    ck_assert_uint_eq(message_ask(site_client(site, 2), MESSAGE(OP_GETK, .key = SLICE("blog:1"))).status,
                      FORBIDDEN);
    wire_send(tenant, "stats cachedump 1 0\r\nstats detail dump\r\nlru_crawler metadump all\r\n");
    for (int i = 0; i < 3; i++)
        wire_expect_prefix(tenant, "ERROR not supported");

    expect_no_write(3, NO_WRITES);
    struct wire *reports = site_client(site, 3);
    wire_ask(reports, "flush_all\r\n", "CLIENT_ERROR flush_all not allowed\r\n");
    ck_assert_pstr_eq(wire_get(reports, "blog:1"), "1");
    ck_assert_uint_eq(site_metric(site, "mcring_pool_forbidden_requests_total{pool=\"reports\"}"),
                      COUNT_OF(writes) + 7);
}
END_TEST

START_TEST(a_value_that_is_too_large_deletes_nothing_of_others)
{
    start(MAIN SHOP "  max_value_size: 4\n");
    wire_set(owner, "blog:1", "1");
    wire_ask(tenant, set_command("blog:1", "12345"), "SERVER_ERROR object too large for cache\r\n");
    ck_assert_pstr_eq(wire_get(owner, "blog:1"), "1");
}
END_TEST

START_TEST(a_flush_removes_every_copy_of_its_own_keys_only)
{
    start(text(MAIN "  replicas: %d\n" SHOP, _i + 1));
    fill(owner, "blog:");
    fill(tenant, "shop:");
    wire_ask(tenant, "ms c2hvcDphIGI= 1 b\r\nx\r\n", "HD\r\n");
    wire_ask(tenant, "flush_all 10\r\n",
             "CLIENT_ERROR flush_all with a delay is not allowed for this client\r\n");
    if (_i == 0)
        wire_ask(tenant, "flush_all\r\nget shop:1\r\n", "OK\r\nEND\r\n");
    else
        ck_assert_uint_eq(message_ask(site_client(site, 2), MESSAGE(OP_FLUSH)).status, 0);
    ck_assert_uint_eq(count_items(), KEYS * (_i + 1U));
    ck_assert_uint_eq(count_hits(owner, "blog:"), KEYS);
}
END_TEST

START_TEST(a_flush_fails_while_a_server_is_down)
{
    start(MAIN SHOP);
    fill(tenant, "shop:");
    relay_cut(site->relays[2]);
    mcring_await_down(site->mcring, "b", 1);
    wire_ask(tenant, "flush_all\r\n",
             "SERVER_ERROR a server could not be listed, so some keys may be left\r\n");
    ck_assert_uint_eq(cache_items(site->caches[1]) + cache_items(site->caches[3]), 0);
    relay_mend(site->relays[2]);
    mcring_await_up(site->mcring, "b", 1);
    wire_ask(tenant, "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(count_hits(tenant, "shop:"), 0);
}
END_TEST

START_TEST(a_flush_finds_keys_that_have_no_home)
{
    start(MAIN "  distribution: random\n" SHOP);
    fill(owner, "blog:");
    fill(tenant, "shop:");
    wire_ask(tenant, "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(count_items(), KEYS);
}
END_TEST

START_TEST(a_drained_server_returns_without_the_flushed_keys)
{
    start(text(MAIN "  stale_protection: %s\n" SHOP, _i ? "false" : "true"));
    fill(tenant, "shop:");
    fill(owner, "blog:");
    ck_assert_int_eq(run(MCRINGCTL " drain --control-socket %s b", scratch_path("control")).status, 0);
    wire_ask(tenant, "flush_all\r\n", "OK\r\n");
    ck_assert_int_eq(run(MCRINGCTL " restore --control-socket %s b", scratch_path("control")).status, 0);
    WAIT_UNTIL(count_hits(owner, "blog:") == KEYS);
    ck_assert_uint_eq(count_hits(tenant, "shop:"), 0);
}
END_TEST

/* The flush goes through one proxy, and the reads through another. */
START_TEST(a_flush_holds_through_other_proxies)
{
    const char *flags = _i ? etcd_start((struct etcd_setup){0})->flags : "";
    const char *servers = text("'%s', '%s'", cache_start("")->address, cache_start("")->address);
    struct wire *tenants[2];
    for (int i = 0; i < 2; i++) {
        const char *address = scratch_address();
        mcring_start(
            text("main: {" LONG_TIMEOUTS "servers: [%s], split_values_over: 1k}\n"
                 "shop: {listen: '%s', routes: [{prefix: '', pool: main}], allowed_prefixes: ['shop:']}\n",
                 servers, address),
            flags);
        tenants[i] = wire_open(address);
    }
    const char *large = text_repeat("x", 5000);
    fill(tenants[0], "shop:");
    wire_set(tenants[0], "shop:0", large);
    ck_assert_uint_eq(count_hits(tenants[1], "shop:"), KEYS);
    wire_ask(tenants[0], "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(count_hits(tenants[1], "shop:"), 0);
}
END_TEST

START_TEST(a_flush_follows_routes_and_stripped_prefixes)
{
    start(
        "main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211]\n"
        "  routes: [{prefix: 'shop:s:', pool: shared}, {prefix: 'shop:eu:', pool: eu, strip_prefix: true}]\n"
        "shared:\n  listen: 127.0.0.1:11213\n  servers: [cache-2:11211]\neu:\n  servers: "
        "[cache-3:11211]\n" SHOP);
    fill(tenant, "shop:");
    fill(tenant, "shop:s:");
    fill(tenant, "shop:eu:");
    fill(site_client(site, 3), "shop:"); /* which the tenant has no way to name */
    wire_ask(tenant, "flush_all\r\n", "OK\r\n");
    ck_assert_uint_eq(count_items(), KEYS);
    ck_assert_uint_eq(count_hits(site_client(site, 3), "shop:"), KEYS);
}
END_TEST

START_TEST(no_prefix_leads_to_others_keys_or_the_proxys_own)
{
    start(MAIN "  compatible_with: mcrouter\n"
               "shop:\n  listen: 127.0.0.1:11212\n  routes: [{prefix: '', pool: main}]\n  allowed_prefixes: "
               "['shop:', '/eu/', m]\n");
    wire_set(owner, "blog:1", "1");
    wire_set(tenant, "/*/*/shop:1", "1");
    ck_assert_pstr_eq(wire_get(owner, "shop:1"), "1");
    wire_ask(tenant, "get /eu/a/blog:1\r\nmd /eu/a/blog:1\r\nmg mcring:mark\r\nmg mcring-piece:1\r\n",
             text("END\r\n%s", text_repeat(NOT_ITS_KEY, 3)));
    wire_ask(tenant, "flush_all\r\n", "OK\r\n");
    wire_ask(owner, "get shop:1 blog:1\r\n", text("%sEND\r\n", value_reply("blog:1", "1")));
}
END_TEST

static struct wire *log_in(const char *account)
{
    struct wire *wire = site_client(site, 1);
    wire_set(wire, "login", account);
    return wire;
}

START_TEST(accounts_have_rights_of_their_own)
{
    scratch_write("users", "admin:a\nshop:s\nreports:r\n");
    site = site_start(site_recipe("Give each account its own keys"));
    struct wire *admin = log_in("admin a"), *shop = log_in("shop s"), *reports = log_in("reports r");
    wire_set(admin, "blog:1", "1");
    wire_set(shop, "shop:1", "1");
    wire_ask(shop, "delete blog:1\r\nflush_all\r\n", NOT_ITS_KEY "OK\r\n");
    wire_ask(reports, "delete blog:1\r\nget shop:1 blog:1\r\n",
             text(NO_WRITES "%sEND\r\n", value_reply("blog:1", "1")));

    struct wire *binary = site_client(site, 1);
    ck_assert_uint_eq(
        message_ask(binary, MESSAGE(OP_AUTH, .key = SLICE("PLAIN"), .value = SLICE("admin\0shop\0s"))).status,
        0);
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_GET, .key = SLICE("blog:1"))).status, FORBIDDEN);

    scratch_write("users", "admin:a\nreports:r\n");
    struct outcome outcome = run(MCRING " -t -c %s", site->mcring->config_path);
    ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, "users names \"shop\""), "%s",
                  outcome.errors);
    site_reload(site, MAIN "  auth_file: users\n  users: {admin: {read_only: true}}\n");
    wire_expect_end(shop);
    wire_ask(admin, "delete k\r\n", NO_WRITES);
    wire_set(reports, "k", "v");
}
END_TEST

START_TEST(a_reload_confines_connected_clients)
{
    site = site_start(MAIN);
    owner = site_client(site, 1);
    wire_set(owner, "blog:1", "1");
    site_reload(site, MAIN "  allowed_prefixes: ['shop:']\n");
    wire_ask(owner, "get blog:1\r\nflush_all\r\n", "END\r\nOK\r\n");
    site_reload(site, MAIN);
    ck_assert_pstr_eq(wire_get(owner, "blog:1"), "1");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tenants");
    TCase *tcase = harness_case(suite, "tenants");
    tcase_add_test(tcase, the_recipe_confines_one_listener_and_lets_another_only_read);
    tcase_add_test(tcase, a_value_that_is_too_large_deletes_nothing_of_others);
    tcase_add_loop_test(tcase, a_flush_removes_every_copy_of_its_own_keys_only, 0, 2);
    tcase_add_test(tcase, a_flush_fails_while_a_server_is_down);
    tcase_add_test(tcase, a_flush_finds_keys_that_have_no_home);
    tcase_add_loop_test(tcase, a_drained_server_returns_without_the_flushed_keys, 0, 2);
    tcase_add_loop_test(tcase, a_flush_holds_through_other_proxies, 0, 2);
    tcase_add_test(tcase, a_flush_follows_routes_and_stripped_prefixes);
    tcase_add_test(tcase, no_prefix_leads_to_others_keys_or_the_proxys_own);
    tcase_add_test(tcase, accounts_have_rights_of_their_own);
    tcase_add_test(tcase, a_reload_confines_connected_clients);
    return suite;
}
