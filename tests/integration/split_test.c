/* Large values are stored in pieces, and clients cannot tell. */
#include "support/harness.h"
#include "support/packets.h"
#include "support/site.h"

#include <stdlib.h>

#define POOL "main:\n  listen: 127.0.0.1:11211\n  split_values_over: 1k\n"
#define ONE_SERVER POOL "  servers: [cache-1:11211]\n"
#define TWO_SERVERS POOL "  servers: [cache-1:11211 a, cache-2:11211 b]\n"
#define MARKER "1835234160"

static struct site *site;
static struct wire *client;
static const char *large; /* three pieces */

static void start(const char *config)
{
    site = site_start(config);
    client = site_client(site, 1);
    large = text_repeat("abcdefg", 400);
}

static const char *piece_key(const char *key, unsigned index)
{
    return text("mcring-piece:%.32s-%u", cache_get(site->caches[1], key) + strlen("mcring-split 1 "), index);
}

static void expect_value(const char *key, const char *value)
{
    const char *got = wire_get(client, key);
    ck_assert_msg(got && strcmp(got, value) == 0, "%s is %s", key,
                  got ? text_shown(slice_of(got)) : "missing");
}

START_TEST(the_recipe_stores_values_above_the_item_limit)
{
    start(site_recipe("Store values above the item limit"));
    const char *huge = text_repeat("abcdefg", 700000);
    wire_set(client, "huge", huge);
    expect_value("huge", huge);
    struct wire *binary = site_client(site, 1);
    struct message stored = message_ask(binary, MESSAGE(OP_ADD, .extras = SLICE("\0\0\0\7\0\0\0\0"),
                                                        .key = SLICE("a b"), .value = slice_of(huge)));
    struct message hit =
        message_ask(binary, MESSAGE(OP_GATK, .extras = SLICE("\0\0\1\0"), .key = SLICE("a b")));
    ck_assert(stored.status == 0 && hit.cas == stored.cas && slice_equals(hit.extras, SLICE("\0\0\0\7")));
    ck_assert(slice_equals(hit.value, slice_of(huge)));
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_DELETE, .key = SLICE("a b"))).status, 0);
    wire_ask(client, "delete huge\r\n", "DELETED\r\n");
    ck_assert_uint_eq(cache_items(site->caches[1]) + cache_items(site->caches[2]), 0);
}
END_TEST

START_TEST(the_setting_may_be_the_servers_item_limit)
{
    start("main:\n  listen: 127.0.0.1:11211\n  split_values_over: 1m\n  servers: [cache-1:11211]\n");
    const char *key = text_repeat("k", 250);
    for (size_t below = 0; below <= 1200; below += 100) {
        const char *value = text_repeat("v", (1 << 20) - below);
        wire_set(client, key, value);
        expect_value(key, value);
    }
}
END_TEST

START_TEST(a_command_that_expires_a_value_still_finds_it)
{
    const char *const commands[][2] = {{"gat -1 k", "VALUE k 0 2800\r\n%sEND\r\n"},
                                       {"gat 2592001 k", "VALUE k 0 2800\r\n%sEND\r\n"},
                                       {"mg k v T-1", "VA 2800\r\n%s"},
                                       {"mg k s f T-1", "HD s2800 f0\r\n"},
                                       {"touch k -1", "TOUCHED\r\n"}};
    start(ONE_SERVER);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *gap = strstr(commands[i][1], "%s");
        wire_set(client, "k", large);
        wire_ask(client, text("%s\r\n", commands[i][0]),
                 gap ? text("%.*s%s\r\n%s", (int)(gap - commands[i][1]), commands[i][1], large, gap + 2)
                     : commands[i][1]);
        ck_assert_ptr_null(wire_get(client, "k"));
    }
}
END_TEST

/* One server gets each conversation as it is. A dollar stands for the large value. */
START_TEST(commands_keep_their_meaning)
{
    static const char *const conversation[] = {
        "replace k 1 0 2800\r\n$\r\n",
        "add k 5 0 2800\r\n$\r\n",
        "add k 6 0 2800\r\n$\r\n",
        "set s 0 0 1\r\n1\r\n",
        "get s k none k\r\n",
        "gat 100 k s\r\n",
        "touch k 0\r\n",
        "touch s 0\r\n",
        "touch none 0\r\n",
        "mg k s f t Oo k v\r\n",
        "mg k v\r\n",
        "mg k s\r\n",
        "mg k\r\n",
        "mg k f T0\r\n",
        "mg s v k\r\n",
        "mg s s\r\n",
        "mg none v\r\n",
        "incr k 1\r\n",
        "ma k\r\n",
        "append k 0 0 3\r\nend\r\n",
        "prepend k 0 0 5\r\nstart\r\n",
        "ms k 2800 MA\r\n$\r\n",
        "get k\r\n",
        "mg k s f\r\n",
        "cas k 0 0 2800 99999\r\n$\r\n",
        "ms k 2800 F9 MR k\r\n$\r\n",
        "ms k 2800 ME q\r\n$\r\n",
        "mg k f v\r\n",
        "set k 0 0 2800 noreply\r\n$\r\nget k\r\nset k 0 0 1\r\nx\r\nget k\r\n",
        "ms YSBi 2800 b\r\n$\r\n",
        "mg YSBi b v k s\r\n",
        "md YSBi b\r\n",
        "mg YSBi b v\r\n",
        "set k 0 -1 2800\r\n$\r\nget k\r\n",
        ("set f " MARKER " 0 2\r\nhi\r\nget f\r\n"),
        ("ms f 0 F" MARKER "\r\n\r\nmg f v f\r\n"),
    };
    start(_i ? TWO_SERVERS "  replicas: 2\n" : TWO_SERVERS);
    struct wire *direct = wire_open(cache_start("")->address);
    for (size_t i = 0; i < COUNT_OF(conversation); i++) {
        const char *line = conversation[i], *dollar = strchr(line, '$');
        line = dollar ? text("%.*s%s%smn\r\n", (int)(dollar - line), line, large, dollar + 1)
                      : text("%smn\r\n", line);
        wire_send(direct, "%s", line);
        const char *mismatch = wire_answer_mismatch(client, line, wire_until(direct, "MN\r\n"));
        ck_assert_msg(!mismatch, "%s: %s", text_shown(slice_of(conversation[i])), mismatch);
    }
    wire_ask(client, text("ms c 2800\r\n%s\r\nmg c c\r\n", large), "HD\r\n");
    const char *swap = text("cas c 0 0 2800 %s\r\n%s\r\n", wire_line(client) + strlen("HD c"), large);
    wire_ask(client, text("%s%s", swap, swap), "STORED\r\nEXISTS\r\n");
}
END_TEST

START_TEST(a_stale_value_keeps_its_one_winner)
{
    start(ONE_SERVER);
    wire_set(client, "k", large);
    wire_ask(client, "md k I T100\r\nmg k s v\r\n", "HD\r\n");
    ck_assert_ptr_nonnull(strchr(wire_line(client), 'W'));
    wire_expect(client, "%s\r\n", large);
}
END_TEST

START_TEST(the_stored_format_is_as_documented)
{
    static const char golden[] =
        "mcring-split 1 000102030405060708090a0b0c0d0e0f 7 1030 1024 bdd7aa4ab4f728ef 7c660a1adea13c66\n";
    start(ONE_SERVER);
    struct wire *direct = wire_open(site->caches[1]->address);
    const char *value = text("%stail!!", text_repeat("x", 1024));
    ck_assert_ptr_nonnull(strstr(file_read("docs/formats.md"), golden));
    wire_ask(direct, text("set big " MARKER " 0 %zu\r\n%s\r\n", strlen(golden), golden), "STORED\r\n");
    wire_set(direct, "mcring-piece:000102030405060708090a0b0c0d0e0f-0", text_repeat("x", 1024));
    wire_set(direct, "mcring-piece:000102030405060708090a0b0c0d0e0f-1", "tail!!");
    wire_ask(client, "get big\r\n", text("VALUE big 7 1030\r\n%s\r\nEND\r\n", value));

    wire_ask(client, text("set big 7 0 1030\r\n%s\r\n", value), "STORED\r\n");
    size_t after_id = strlen("mcring-split 1 ") + 32;
    ck_assert_str_eq(wire_get(direct, "big") + after_id, golden + after_id);
    wire_ask(direct, "mg big f\r\n", "HD f" MARKER "\r\n");
    ck_assert_pstr_eq(wire_get(direct, piece_key("big", 1)), "tail!!");
    ck_assert_uint_eq(cache_items(site->caches[1]), 3);
}
END_TEST

START_TEST(no_value_of_a_clients_passes_for_a_head)
{
    start(ONE_SERVER);
    wire_set(client, "k", large);
    const char *head = cache_get(site->caches[1], "k");
    wire_set(client, "other", large);
    wire_ask(client, text("append other 0 0 %zu\r\n%s\r\n", strlen(head), head), "STORED\r\n");
    expect_value("other", text("%s%s", large, head));
    wire_ask(client, text("delete %s\r\n", piece_key("k", 0)),
             "CLIENT_ERROR keys that start with mcring-piece: are the proxy's own\r\n");
    wire_set(client, "k", head);
    expect_value("k", head);
    wire_ask(client, text("set k " MARKER " 0 %zu\r\n%s\r\n", strlen(head), head), "STORED\r\n");
    expect_value("k", head);
    wire_ask(client, "ms new 1 MA N0 F" MARKER "\r\nx\r\nmd k x F" MARKER "\r\n",
             text_repeat("CLIENT_ERROR these flags mark a split value\r\n", 2));
}
END_TEST

START_TEST(a_lost_or_damaged_piece_makes_a_miss_and_frees_the_key)
{
    start(ONE_SERVER);
    struct wire *direct = wire_open(site->caches[1]->address);
    wire_set(client, "k", large);
    if (_i == 0)
        wire_ask(direct, text("delete %s\r\n", piece_key("k", 1)), "DELETED\r\n");
    else
        wire_set(direct, piece_key("k", 1), text_repeat("x", 1024));
    wire_ask(client, "get k\r\nadd k 0 0 1\r\nx\r\n", "END\r\nSTORED\r\n");
}
END_TEST

static void expect_piece_to_live(long seconds)
{
    struct wire *direct = wire_open(site->caches[1]->address);
    wire_send(direct, "mg %s t\r\n", piece_key("k", 2));
    long left = strtol(wire_line(direct) + strlen("HD t"), NULL, 10);
    ck_assert_msg(left > seconds - 100 && left <= seconds + 2, "%ld seconds are left of %ld", left, seconds);
}

START_TEST(pieces_expire_and_are_touched_with_their_head)
{
    start(ONE_SERVER "  max_ttl: 9000\n");
    wire_set(client, "k", large);
    expect_piece_to_live(9000);
    static const char *const touches[] = {"touch k %d", "gat %d k", "mg k T%d", "mg k v T%d", "md k I T%d"};
    for (int i = 0; i < (int)COUNT_OF(touches); i++) {
        const char *place = strchr(touches[i], '%');
        wire_send(client, "%.*s%d%s\r\nmn\r\n", (int)(place - touches[i]), touches[i], 1000 * (i + 1),
                  place + 2);
        wire_until(client, "MN\r\n");
        expect_piece_to_live(1000L * (i + 1));
    }
}
END_TEST

START_TEST(pieces_are_replicated_and_moved)
{
    start(_i ? ONE_SERVER "  warm_up: true\n" : TWO_SERVERS "  replicas: 2\n");
    for (int i = 0; i < 20; i++)
        wire_set(client, text("k%d", i), large);
    if (_i) {
        site_reload(site, POOL "  servers: [cache-2:11211]\n  warm_up: true\n");
        WAIT_UNTIL(site_metric(site, "mcring_pool_warm_ups_total{pool=\"main\"}") == 1);
    }
    relay_cut(site->relays[1]);
    for (int i = 0; i < 20; i++)
        expect_value(text("k%d", i), large);
}
END_TEST

START_TEST(racing_writers_are_never_mixed)
{
    start(TWO_SERVERS);
    struct wire *writers[] = {site_client(site, 1), site_client(site, 1)};
    const char *values[] = {text_repeat("a", 9000), text_repeat("b", 9000)};
    unsigned hits = 0;
    for (int round = 0; round < 100; round++) {
        for (int i = 0; i < 2; i++)
            wire_send(writers[i], "%s", set_command("k", values[i]));
        const char *got = wire_get(client, "k");
        ck_assert(!got || strcmp(got, values[0]) == 0 || strcmp(got, values[1]) == 0);
        for (int i = 0; i < 2; i++)
            wire_expect(writers[i], "STORED\r\n");
        hits += wire_get(client, "k") != NULL;
    }
    ck_assert_uint_eq(hits, 100);
}
END_TEST

START_TEST(a_multiget_of_huge_values_holds_one_at_a_time)
{
    start("door:\n  listen: 127.0.0.1:11211\n  max_value_size: 4m\n  max_line_length: 1m\n  "
          "max_client_buffer: 8m\n"
          "  routes: [{prefix: 'x:', pool: main, strip_prefix: true}]\n"
          "main:\n  servers: [cache-1:11211]\n  split_values_over: 512k\n  shadow: {pool: trial}\n"
          "trial:\n  servers: [cache-2:11211]\n  split_values_over: 512k\n");
    const char *huge = text_repeat("abcdefg", 300000), *get = text("get%s\r\n", text_repeat(" x:k", 20));
    wire_set(client, "x:k", huge);
    struct wire *leaver = site_client(site, 1);
    wire_send(leaver, "%s", get);
    wire_receive(leaver);
    wire_reset(leaver);
    wire_send(client, "%s", get);
    const char *hit = value_reply("x:k", huge);
    for (int i = 0; i < 20; i++)
        wire_expect_bytes(client, slice_of(hit));
    wire_expect(client, "END\r\n");
    WAIT_UNTIL(site_metric(site, "mcring_pool_shadow_hits_total{pool=\"main\",side=\"shadow\"}") > 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("split values");
    TCase *tcase = harness_case(suite, "split values");
    tcase_add_test(tcase, the_recipe_stores_values_above_the_item_limit);
    tcase_add_loop_test(tcase, commands_keep_their_meaning, 0, 2);
    tcase_add_test(tcase, the_setting_may_be_the_servers_item_limit);
    tcase_add_test(tcase, a_command_that_expires_a_value_still_finds_it);
    tcase_add_test(tcase, a_stale_value_keeps_its_one_winner);
    tcase_add_test(tcase, the_stored_format_is_as_documented);
    tcase_add_test(tcase, no_value_of_a_clients_passes_for_a_head);
    tcase_add_loop_test(tcase, a_lost_or_damaged_piece_makes_a_miss_and_frees_the_key, 0, 2);
    tcase_add_test(tcase, pieces_expire_and_are_touched_with_their_head);
    tcase_add_loop_test(tcase, pieces_are_replicated_and_moved, 0, 2);
    tcase_add_test(tcase, racing_writers_are_never_mixed);
    tcase_add_test(tcase, a_multiget_of_huge_values_holds_one_at_a_time);
    return suite;
}
