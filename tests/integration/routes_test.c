/* Routes pick a pool by a key's prefix, and clients always see their own keys. */
#include "support/harness.h"
#include "support/packets.h"
#include "support/site.h"

#define MAIN "main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211]\n"
#define OTHER "other:\n  servers: [cache-2:11211]\n"
#define TO_OTHER "  routes: [{prefix: 'o:', pool: other, strip_prefix: true}]\n"

static struct site *site;
static struct wire *client;

static void start(const char *config)
{
    site = site_start(config);
    client = site_client(site, 1);
}

static void expect_stored(const char *key, unsigned cache, const char *stored)
{
    wire_set(client, key, key);
    ck_assert_pstr_eq(cache_get(site->caches[cache], stored), key);
    ck_assert_pstr_eq(wire_get(client, key), key);
}

START_TEST(the_recipe_routes_by_the_longest_prefix)
{
    start(site_recipe("Send keys to pools by prefix"));
    expect_stored("page", 1, "page");
    expect_stored("s", 1, "s");
    expect_stored("s:1", 2, "s:1");
    expect_stored("s:admin:1", 3, "1");
    wire_ask(client, "get s:admin:1 none page s:admin:none s:1 s:admin:\r\n",
             text("%s%s%sEND\r\n", value_reply("s:admin:1", "s:admin:1"), value_reply("page", "page"),
                  value_reply("s:1", "s:1")));
    wire_ask(client, set_command("s:admin:", "v"), "SERVER_ERROR no route takes this key\r\n");
}
END_TEST

/* One server gets each conversation as it is, and the other through a route that strips. */
START_TEST(a_stripped_key_is_answered_as_memcached_would)
{
    static const char *const conversation[] = {
        "set o:k 5 0 1\r\n7\r\n",
        "get o:k o:none o:k\r\n",
        "gat 100 o:k\r\n",
        "incr o:k 1\r\n",
        "append o:k 0 0 1\r\n0\r\n",
        "touch o:k 0\r\n",
        "add o:k 0 0 1\r\nx\r\n",
        "mg o:k k v f Oab s\r\n",
        "mg o:none Oab k\r\n",
        "mg o:none k q\r\n",
        "ms o:k 1 k Oab\r\n1\r\n",
        "ms o:k 1 ME k\r\n2\r\n",
        "ma o:k k v\r\n",
        "md o:k k\r\n",
        "md o:k k\r\n",
        "ms bzphIGI= 1 b k\r\nx\r\n",
        "mg bzphIGI= b k v\r\n",
        "ms bzphCmI= 1 b\r\ny\r\n",
        "mg bzphCmI= b v k\r\n",
        "md bzphIGI= b k\r\n",
        "delete o:k noreply\r\n",
    };
    start(text(MAIN TO_OTHER OTHER "  replicas: %d\n", _i + 1));
    struct wire *direct = wire_open(cache_start("")->address);
    for (size_t i = 0; i < COUNT_OF(conversation); i++) {
        wire_send(direct, "%smn\r\n", conversation[i]);
        wire_ask(client, text("%smn\r\n", conversation[i]), wire_until(direct, "MN\r\n"));
    }
    const char *large = text_repeat("0123456789", 50000);
    wire_set(client, "o:k", large);
    ck_assert(strcmp(wire_get(client, "o:k"), large) == 0);
    wire_send(client, "me o:k\r\ngets o:k\r\n");
    wire_expect_prefix(client, "ME o:k exp=");
    wire_expect_prefix(client, "VALUE o:k 0 500000 ");
    ck_assert_uint_eq(cache_items(site->caches[1]), 0);
}
END_TEST

START_TEST(binary_clients_are_routed)
{
    start(MAIN TO_OTHER OTHER);
    static const char *const keys[] = {"o:k", "k", "o:a b"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        ck_assert_uint_eq(message_ask(client, MESSAGE(OP_SET, .extras = PLAIN_ITEM, .key = slice_of(keys[i]),
                                                      .value = slice_of(keys[i])))
                              .status,
                          0);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        message_send(client, MESSAGE(OP_GETKQ, .key = slice_of(keys[i])));
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct message hit = message_receive(client);
        ck_assert_str_eq(text_of(hit.key), keys[i]);
        ck_assert_str_eq(text_of(hit.value), keys[i]);
    }
    ck_assert_str_eq(text_of(message_ask(client, MESSAGE(OP_GETK, .key = SLICE("o:none"))).key), "o:none");
    ck_assert_pstr_eq(cache_get(site->caches[2], "k"), "o:k");
}
END_TEST

START_TEST(two_names_of_one_key_keep_their_order)
{
    start("main:\n  listen: 127.0.0.1:11211\n"
          "  routes: [{prefix: 'o:', pool: other, strip_prefix: true}, {prefix: '', pool: other}]\n"
          "other:\n  servers: [cache-1:11211, cache-2:11211]\n  replicas: 2\n");
    for (int i = 0; i < 100; i++)
        wire_send(client, "%sappend k 0 0 1\r\n!\r\nget o:k\r\n", set_command("o:k", text("%d", i)));
    for (int i = 0; i < 100; i++)
        wire_expect(client, "STORED\r\nSTORED\r\n%sEND\r\n", value_reply("o:k", text("%d!", i)));
}
END_TEST

START_TEST(adjacent_keys_that_start_alike_may_part_ways)
{
    static const char *const keys[] = {"o:a-long-key", "o:b-long-key", "o:b-long-key2",
                                       "o:",           "o-not-routed", "o:a-long-key2"};
    start(MAIN TO_OTHER OTHER
          "  routes: [{prefix: b, pool: third, strip_prefix: true}]\nthird:\n  servers: [cache-3:11211]\n");
    const char *get = "get", *hits = "";
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        get = text("%s %s", get, keys[i]);
        if (strcmp(keys[i], "o:") != 0) {
            wire_set(client, keys[i], keys[i]);
            hits = text("%s%s", hits, value_reply(keys[i], keys[i]));
        }
    }
    wire_ask(client, text("%s\r\n", get), text("%sEND\r\n", hits));
    ck_assert_uint_eq(cache_items(site->caches[3]), 2);
}
END_TEST

START_TEST(a_thousand_prefixes_each_find_their_pool)
{
    const char *routes = "";
    for (int i = 0; i < 1000; i++)
        routes = text("%s  - {prefix: 'p%d', pool: %s}\n", routes, i, i % 2 ? "odd" : "even");
    start(text("main:\n  listen: 127.0.0.1:11211\n  routes:\n%s"
               "even:\n  servers: [cache-2:11211]\nodd:\n  servers: [cache-3:11211]\n",
               routes));
    struct wire *direct[] = {wire_open(site->caches[2]->address), wire_open(site->caches[3]->address)};
    for (int i = 0; i < 1000; i++) {
        wire_set(client, text("p%dx", i), "v");
        ck_assert_pstr_eq(wire_get(direct[i % 2], text("p%dx", i)), "v");
    }
    wire_ask(client, "get p q\r\ndelete q\r\n", "END\r\nSERVER_ERROR no route takes this key\r\n");
}
END_TEST

START_TEST(flush_all_and_stats_cover_what_the_listener_reaches)
{
    static const char config[] =
        MAIN "  routes: [{prefix: 'o:', pool: hop}, {prefix: 't:', pool: twin}]\n"
             "hop:\n  routes: [{prefix: 'o:', pool: other}]\ntwin:\n  servers: [cache-1:11211]\n"
             "apart:\n  listen: 127.0.0.1:11212\n  servers: [cache-3:11211]\n" OTHER;
    start(config);
    wire_set(site_client(site, 2), "k", "v");
    expect_stored("o:k", 2, "o:k");
    expect_stored("k", 1, "k");
    ck_assert_uint_eq(wire_stat(client, "mcring_servers_counted"), 2);
    ck_assert_uint_eq(wire_stat(client, "mcring_servers"), 2);
    ck_assert_uint_eq(wire_stat(client, "limit_maxbytes"), 2 * cache_stat(site->caches[1], "limit_maxbytes"));
    wire_ask(client, "flush_all\r\nget k o:k\r\n", "OK\r\nEND\r\n");
    ck_assert_pstr_eq(wire_get(site_client(site, 2), "k"), "v");

    site_reload(site, text("%s  allow_flush_all: false\n", config));
    wire_set(client, "k", "v");
    wire_ask(client, "flush_all\r\n", "CLIENT_ERROR flush_all not allowed\r\n");
    ck_assert_pstr_eq(wire_get(client, "k"), "v");
}
END_TEST

START_TEST(a_reload_changes_the_routes_of_connected_clients)
{
    start(MAIN);
    expect_stored("o:1", 1, "o:1");
    site_reload(site, MAIN TO_OTHER OTHER);
    expect_stored("o:2", 2, "2");
    site_reload(site, "main:\n  listen: 127.0.0.1:11211\n  routes: [{prefix: '', pool: other}]\n" OTHER);
    expect_stored("3", 2, "3");
    site_reload(site, MAIN);
    expect_stored("o:4", 1, "o:4");
    site_reload(site, "main:\n  servers: [cache-1:11211]\ndoor:\n  listen: 127.0.0.1:11212\n  routes: "
                      "[{prefix: '', pool: main}]\n");
    wire_expect_end(client);
    ck_assert_pstr_eq(wire_get(site_client(site, 2), "o:4"), "o:4");
}
END_TEST

START_TEST(a_request_outlasts_the_pool_that_it_was_routed_to)
{
    start(MAIN TO_OTHER OTHER);
    expect_stored("o:k", 2, "k");
    relay_hold(site->relays[2]);
    wire_send(client, "get o:k\r\n");
    WAIT_UNTIL(site_metric(site, "mcring_pool_requests_total{pool=\"main\",command=\"get\"}") == 2);
    site_reload(site, MAIN);
    relay_mend(site->relays[2]);
    wire_expect(client, "%sEND\r\n", value_reply("o:k", "o:k"));
    expect_stored("o:k", 1, "o:k");
}
END_TEST

START_TEST(mcrouters_routing_prefixes_are_stripped)
{
    const char *recipe = site_recipe("Keep mcrouter's routing prefixes");
    start(recipe);
    expect_stored("/eu/a/foo", 1, "foo");
    expect_stored("/eu/foo", 1, "/eu/foo");
    expect_stored("/eu/a/s:1", 2, "s:1");
    expect_stored("/us/a/s:1", 3, "s:1");
    wire_ask(client, "delete /*/*/foo\r\nget foo\r\n", "DELETED\r\nEND\r\n");
    site_reload(site, MAIN "  compatible_with: mcrouter\n  keep_routing_prefix: true\n");
    expect_stored("/eu/a/foo", 1, "/eu/a/foo");
}
END_TEST

START_TEST(mistakes_are_named)
{
    static const char *const mistakes[][2] = {
        {MAIN "  routes: [{prefix: a, pool: othr}]\n" OTHER,
         ":4: pool \"main\": there is no pool \"othr\" (did you mean \"other\"?)"},
        {MAIN "  routes: [{prefix: a, pool: main}]\n", "makes a cycle"},
        {MAIN TO_OTHER OTHER "  routes: [{prefix: a, pool: main}]\n",
         ":7: pool \"other\": the route to pool \"main\" makes a cycle"},
        {MAIN "  routes: [{prefix: a, pool: other}, {prefix: a, pool: other}]\n" OTHER,
         "already has a route"},
        {MAIN "  routes: [{pool: other}]\n" OTHER, "needs a prefix and a pool"},
        {MAIN "  routes: [{prefix: a b, pool: other}]\n" OTHER, "no space"},
        {MAIN "  routes: other\n" OTHER, "must be a list"},
        {MAIN "  shadow: {pool: other, share: 25}\n" OTHER, "a fraction from 0 to 1"},
        {MAIN "  shadow: {pool: other}\nother: {servers: [cache-1:11211]}\n", "would get writes twice"},
        {MAIN "  shadow: {pool: main}\n", "cannot be a shadow"},
        {MAIN "  allowed_prefixes: []\n", "is empty"},
        {MAIN "  users: {a: {read_only: true}}\n", "unless auth_file is set"},
        {MAIN TO_OTHER OTHER "  read_only: true\n", "read_only does nothing in a pool without listen"},
        {MAIN TO_OTHER "  allowed_prefixes: ['o:']\n" OTHER "  listen: 127.0.0.1:11212\n",
         "would not confine"},
        {MAIN TO_OTHER "  allowed_prefixes: ['o:x']\nother: {servers: [cache-1:11211]}\n",
         "would not confine"},
        {MAIN TO_OTHER "  allowed_prefixes: ['o:']\n  spare_servers: [cache-3:11211]\n" OTHER
                       "  spare_servers: [cache-3:11211]\n",
         "would not confine"},
        {MAIN "  spare_servers: [cache-3:11211]\nother: {servers: [cache-1:11211]}\n",
         "the same spare_servers"},
        {MAIN "  split_values_over: 1m\n  distribution: random\n", "keys have no home"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct outcome outcome = run(MCRING " -t -c %s", scratch_write("bad.yml", mistakes[i][0]));
        ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, mistakes[i][1]), "%s: %s", mistakes[i][1],
                      outcome.errors);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("routes");
    TCase *tcase = harness_case(suite, "routes");
    tcase_add_test(tcase, the_recipe_routes_by_the_longest_prefix);
    tcase_add_loop_test(tcase, a_stripped_key_is_answered_as_memcached_would, 0, 2);
    tcase_add_test(tcase, binary_clients_are_routed);
    tcase_add_test(tcase, two_names_of_one_key_keep_their_order);
    tcase_add_test(tcase, adjacent_keys_that_start_alike_may_part_ways);
    tcase_add_test(tcase, a_thousand_prefixes_each_find_their_pool);
    tcase_add_test(tcase, flush_all_and_stats_cover_what_the_listener_reaches);
    tcase_add_test(tcase, a_reload_changes_the_routes_of_connected_clients);
    tcase_add_test(tcase, a_request_outlasts_the_pool_that_it_was_routed_to);
    tcase_add_test(tcase, mcrouters_routing_prefixes_are_stripped);
    tcase_add_test(tcase, mistakes_are_named);
    return suite;
}
