/* The binary protocol, against a real memcached's answers wherever one has them. */
#include "support/harness.h"
#include "support/packets.h"

#include <stdlib.h>

#define expect_bytes(got, wanted) ck_assert_msg(slice_equals(got, wanted), "got %s", text_shown(got))
#define expect_status(wire, wanted, ...) \
    ck_assert_uint_eq(message_ask(wire, MESSAGE(__VA_ARGS__)).status, wanted)

/* Whether a counter that shrinks is padded with spaces depends on what background threads hold. */
#define STEADY "-o no_lru_maintainer,no_lru_crawler"

enum { KEYS = 6, STEPS = 1500 };

/* CAS tokens differ between servers, so each side remembers its own. */
struct side {
    struct wire *wire;
    uint64_t tokens[KEYS];
};

/* Everything that comes back, up to the noop that follows the request. */
static const char *transcribe(struct side *side, struct message request, unsigned key, unsigned token_kind)
{
    const char *transcript = "";
    request.cas = token_kind == 0 ? side->tokens[key] : token_kind == 1 ? UINT64_MAX : 0;
    message_send(side->wire, request);
    message_send(side->wire, MESSAGE(OP_NOOP));
    for (struct message got; (got = message_receive(side->wire)).opcode != OP_NOOP;) {
        transcript = text("%s[%u %u %u %s|%s|%s %s]", transcript, got.opcode, got.status, got.opaque,
                          text_shown(got.extras), text_shown(got.key), text_shown(got.value),
                          got.cas == 0                   ? "no token"
                          : got.cas == side->tokens[key] ? "same token"
                                                         : "new token");
        side->tokens[key] = got.cas ? got.cas : side->tokens[key];
    }
    return transcript;
}

#define PICK(list) (list)[(unsigned)rand_r(seed) % COUNT_OF(list)]

static struct message random_request(unsigned *seed)
{
    const struct slice values[] = {SLICE(""), SLICE("7"), SLICE("18446744073709551615"), SLICE("a\r\n\0b")};
    const struct slice expiries[] = {SLICE("\0\0\0\0"), SLICE("\0\0\1\0"), SLICE("\xff\xff\xff\xff")};
    const struct slice items[] = {PLAIN_ITEM, SLICE("\xff\xff\xff\xfe\0\0\1\0"), SLICE("\0\0\0\1\x80\0\0\0")};
    const struct slice deltas[] = {SLICE("\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\x0b\0\0\0\0"),
                                   SLICE("\xff\0\0\0\0\0\0\1\xff\0\0\0\0\0\0\0\0\0\1\0"),
                                   SLICE("\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\xff\xff\xff\xff")};
    const uint8_t bare[] = {OP_GET, OP_GETQ, OP_GETK, OP_GETKQ, OP_DELETE, OP_DELETEQ};
    const uint8_t touches[] = {OP_TOUCH, OP_GAT, OP_GATQ, OP_GATK, OP_GATKQ};
    const uint8_t stores[] = {OP_SET, OP_SETQ, OP_ADD, OP_ADDQ, OP_REPLACE, OP_REPLACEQ};
    const uint8_t joins[] = {OP_APPEND, OP_APPENDQ, OP_PREPEND, OP_PREPENDQ, OP_AUTH};
    const uint8_t counts[] = {OP_INCR, OP_INCRQ, OP_DECR, OP_DECRQ};
    switch (rand_r(seed) % 6) {
    case 0:
        return MESSAGE(PICK(touches), .extras = PICK(expiries));
    case 1:
        return MESSAGE(PICK(stores), .extras = PICK(items), .value = PICK(values));
    case 2:
        return MESSAGE(PICK(joins), .value = PICK(values));
    case 3:
        return MESSAGE(PICK(counts), .extras = PICK(deltas));
    default:
        return MESSAGE(PICK(bare));
    }
}

START_TEST(random_requests_get_the_answers_of_one_memcached)
{
    const struct slice keys[KEYS] = {SLICE("plain"),
                                     SLICE("two words"),
                                     SLICE("\0\r\n\xff"),
                                     SLICE("return\r"),
                                     slice_of(text_repeat("k", 250)),
                                     slice_of(text_repeat(" ", 186))};
    /* A probe could find one replica slow, and the next has other tokens. */
    const char *settings = text(LONG_TIMEOUTS "probe_interval: 10m, replicas: %d", _i);
    struct side proxy = {.wire = cluster_start_with(settings, "", STEADY).client};
    struct side real = {.wire = wire_open(cache_start(STEADY)->address)};
    unsigned seed = (unsigned)_i;
    for (unsigned step = 0; step < STEPS; step++) {
        struct message request = random_request(&seed);
        unsigned key = (unsigned)rand_r(&seed) % KEYS, token_kind = (unsigned)rand_r(&seed) % 6;
        request.key = keys[key];
        request.opaque = (uint32_t)rand_r(&seed);
        ck_assert_str_eq(transcribe(&proxy, request, key, token_kind),
                         transcribe(&real, request, key, token_kind));
    }
}
END_TEST

START_TEST(a_malformed_packet_is_answered_and_ends_the_connection)
{
    const struct message malformed[] = {
        MESSAGE(OP_GET),
        MESSAGE(OP_GETQ, .key = slice_of(text_repeat("k", 251))),
        MESSAGE(OP_GET, .key = SLICE("k"), .value = SLICE("v")),
        MESSAGE(OP_SETQ, .key = SLICE("k"), .value = SLICE("v")),
        MESSAGE(OP_INCR, .key = SLICE("k"), .extras = PLAIN_ITEM),
        MESSAGE(OP_NOOP, .key = SLICE("k")),
        MESSAGE(OP_FLUSH, .extras = PLAIN_ITEM),
    };
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    for (size_t i = 0; i < 2 * COUNT_OF(malformed); i++) {
        struct wire *wire = wire_open(i % 2 ? cluster.address : cluster.caches[0]->address);
        expect_bytes(message_ask(wire, malformed[i / 2]).value, SLICE("Invalid arguments"));
        wire_expect_end(wire);
    }
    message_send(cluster.client, MESSAGE(OP_GET, .key = SLICE("earlier")));
    wire_send(cluster.client, "get a line of text, and not a packet\r\n");
    ck_assert_uint_eq(message_receive(cluster.client).status, 1);
    ck_assert_uint_eq(message_receive(cluster.client).status, 0x81);
    wire_expect_end(cluster.client);
}
END_TEST

START_TEST(an_item_reads_the_same_in_every_protocol)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    struct wire *binary = wire_open(cluster.address), *text_client = cluster.client;
    for (int i = 0; i < 20; i++) {
        const char *key = text("%d-key", i);
        uint64_t token =
            message_ask(binary, MESSAGE(OP_SET, .key = slice_of(key), .extras = SLICE("\0\0\1\2\0\0\0\0"),
                                        .value = SLICE("one")))
                .cas;
        wire_ask(text_client, text("gets %s\r\n", key),
                 text("VALUE %s 258 3 %ju\r\none\r\nEND\r\n", key, (uintmax_t)token));
        wire_ask(text_client, text("cas %s 3 0 3 %ju\r\ntwo\r\n", key, (uintmax_t)token), "STORED\r\n");
        struct message item = message_ask(binary, MESSAGE(OP_GET, .key = slice_of(key)));
        expect_bytes(item.extras, SLICE("\0\0\0\3"));
        expect_bytes(item.value, SLICE("two"));
    }
    expect_status(binary, 0, OP_SET, .key = SLICE("a b"), .extras = PLAIN_ITEM, .value = SLICE("x"));
    wire_ask(text_client, "mg YSBi b v\r\n", "VA 1\r\nx\r\n");
}
END_TEST

START_TEST(a_key_that_no_meta_command_can_carry_is_refused)
{
    struct wire *client = cluster_start(LONG_TIMEOUTS, "").client;
    struct slice key = slice_of(text_repeat(" ", 187));
    expect_status(client, 4, OP_SETQ, .key = key, .extras = PLAIN_ITEM, .value = SLICE("skipped"));
    ck_assert_ptr_nonnull(strstr(message_ask(client, MESSAGE(OP_GET, .key = key)).value.data, "186 bytes"));
    message_send(client, MESSAGE(OP_GETKQ, .key = key));
    expect_status(client, 0x81, 0x7f, .key = key, .value = SLICE("an unknown opcode's is skipped too"));
    expect_status(client, 0, OP_NOOP);
}
END_TEST

/* The first is past the proxy's limit, and the second past only the servers'. */
START_TEST(a_large_set_is_refused_and_the_old_value_removed)
{
    struct wire *client = cluster_start(text(LONG_TIMEOUTS "max_value_size: %dMiB", _i ? 4 : 1), "").client;
    struct slice large = slice_of(text_repeat("x", 2 << 20));
    expect_status(client, 0, OP_SET, .key = SLICE("a b"), .extras = PLAIN_ITEM, .value = SLICE("old"));
    expect_status(client, 3, OP_SETQ, .key = SLICE("a b"), .extras = PLAIN_ITEM, .value = large);
    expect_status(client, 1, OP_GET, .key = SLICE("a b"));
    expect_status(client, 3, OP_APPEND, .key = SLICE("a b"), .value = large);
}
END_TEST

/* The value is past the proxy's limit, past the servers' usual one, and past the least that they take. */
START_TEST(a_refused_conditional_store_leaves_the_item)
{
    const char *const settings[] = {"max_value_size: 1MiB", "replicas: 1", "replicas: 2"};
    struct cluster cluster =
        cluster_start_with(text(LONG_TIMEOUTS "%s", settings[_i]), "", _i == 2 ? "-I 512k" : "");
    struct wire *binary = wire_open(cluster.address);
    struct slice key = SLICE("k"), large = slice_of(text_repeat("x", _i == 2 ? 512 << 10 : 2 << 20));
    const struct message stores[] = {
        MESSAGE(OP_ADD, .key = key, .extras = PLAIN_ITEM, .value = large),
        MESSAGE(OP_REPLACEQ, .key = key, .extras = PLAIN_ITEM, .value = large),
        MESSAGE(OP_REPLACE, .key = key, .extras = PLAIN_ITEM, .value = large, .cas = 1),
        MESSAGE(OP_APPEND, .key = key, .value = large),
        MESSAGE(OP_PREPEND, .key = key, .value = large),
    };
    wire_set(cluster.client, "k", "old");
    for (size_t i = 0; i < COUNT_OF(stores); i++) {
        bool is_never_sent = _i == 2 && i == 0; /* replicas first look for the item, which ends an add */
        ck_assert_uint_eq(message_ask(binary, stores[i]).status, is_never_sent ? 2 : 3);
        ck_assert_pstr_eq(wire_get(cluster.client, "k"), "old");
    }
    for (const char *mode = "ERAP"; *mode; mode++) {
        wire_ask(cluster.client, text("ms k %zu M%c c q\r\n%s\r\n", large.length, *mode, large.data),
                 _i == 2 && *mode == 'E' ? "NS c0\r\n" : "SERVER_ERROR object too large for cache\r\n");
        ck_assert_pstr_eq(wire_get(cluster.client, "k"), "old");
    }
}
END_TEST

START_TEST(the_token_of_a_large_add_overwrites_nothing)
{
    struct wire *client = cluster_start(LONG_TIMEOUTS, "").client;
    struct slice key = SLICE("k"), large = slice_of(text_repeat("x", 600000));
    struct message added =
        message_ask(client, MESSAGE(OP_ADD, .key = key, .extras = PLAIN_ITEM, .value = large));
    ck_assert_uint_eq(added.status, 0);
    expect_status(client, 2, OP_ADD, .key = key, .extras = PLAIN_ITEM, .value = large);
    expect_status(client, 1, OP_REPLACE, .key = SLICE("none"), .extras = PLAIN_ITEM, .value = large);
    expect_status(client, 2, OP_SET, .key = key, .extras = PLAIN_ITEM, .cas = added.cas);
    struct message item = message_ask(client, MESSAGE(OP_GET, .key = key));
    expect_bytes(item.value, large);
    expect_status(client, 0, OP_REPLACE, .key = key, .extras = PLAIN_ITEM, .value = large, .cas = item.cas);
}
END_TEST

START_TEST(max_ttl_caps_binary_writes)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "max_ttl: 99", "");
    struct wire *binary = wire_open(cluster.address);
    expect_status(binary, 0, OP_SET, .key = SLICE("a"), .extras = PLAIN_ITEM);
    expect_status(binary, 0, OP_TOUCH, .key = SLICE("a"), .extras = SLICE("\xff\xff\xff\xff"));
    expect_status(binary, 0, OP_INCR, .key = SLICE("n"), .extras = {scratch_zeroed(20), 20});
    wire_send(cluster.client, "mg a t\r\nmg n t\r\n");
    for (int i = 0; i < 2; i++) {
        long left = strtol(wire_line(cluster.client) + strlen("HD t"), NULL, 10);
        ck_assert(left > 0 && left <= 99);
    }
}
END_TEST

START_TEST(a_dead_server_costs_a_multiget_only_its_own_keys)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "auto_eject_hosts: false", "");
    struct slice lost = slice_of(cluster_key(&cluster, 0, 0)), kept = slice_of(cluster_key(&cluster, 1, 0));
    expect_status(cluster.client, 0, OP_SET, .key = kept, .extras = PLAIN_ITEM);
    cache_kill(cluster.caches[0]);
    message_send(cluster.client, MESSAGE(OP_GETKQ, .key = lost));
    expect_status(cluster.client, 0, OP_GETKQ, .key = kept, .opaque = 1);
    expect_status(cluster.client, 0x86, OP_SETQ, .key = lost, .extras = PLAIN_ITEM);
}
END_TEST

static const char *stat_named(struct wire *wire, const char *section, const char *name)
{
    const char *value = NULL;
    struct message stat = message_ask(wire, MESSAGE(OP_STAT, .key = slice_of(section)));
    for (; stat.key.length > 0; stat = message_receive(wire))
        value = strcmp(stat.key.data, name) == 0 ? stat.value.data : value;
    return value;
}

START_TEST(stat_flush_and_quit_cover_the_pool)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "");
    struct wire *client = cluster.client;
    for (unsigned i = 0; i < CLUSTER_SIZE; i++) {
        struct slice key = slice_of(cluster_key(&cluster, i, 0));
        message_send(client, MESSAGE(OP_SETQ, .key = key, .extras = PLAIN_ITEM));
        message_send(client, MESSAGE(OP_DELETEQ, .key = key));
        message_send(client, MESSAGE(OP_SETQ, .key = key, .extras = PLAIN_ITEM));
    }
    ck_assert_pstr_eq(stat_named(client, "", "delete_hits"), "3");
    ck_assert_pstr_eq(stat_named(client, "settings", "cas_enabled"), "yes");
    expect_status(client, 1, OP_STAT, .key = SLICE("bogus"));
    message_send(client, MESSAGE(OP_FLUSHQ));
    for (unsigned i = 0; i < CLUSTER_SIZE; i++)
        expect_status(client, 1, OP_GET, .key = slice_of(cluster_key(&cluster, i, 0)));
    expect_status(client, 0, OP_QUIT);
    wire_expect_end(client);
    expect_status(cluster_start("allow_flush_all: false", "").client, 0x20, OP_FLUSHQ);
}
END_TEST

START_TEST(passes_memccapable)
{
    const char *port = strchr(cluster_start(LONG_TIMEOUTS, "").address, ':') + 1;
    struct outcome outcome = run("memccapable -b -t 20 -h 127.0.0.1 -p %s", port);
    ck_assert_msg(outcome.status == 0 && text_count(outcome.output, "[pass]") == 27, "%s", outcome.output);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("binary");
    TCase *tcase = harness_case(suite, "binary");
    tcase_add_loop_test(tcase, random_requests_get_the_answers_of_one_memcached, 1, 3);
    tcase_add_test(tcase, a_malformed_packet_is_answered_and_ends_the_connection);
    tcase_add_test(tcase, an_item_reads_the_same_in_every_protocol);
    tcase_add_test(tcase, a_key_that_no_meta_command_can_carry_is_refused);
    tcase_add_loop_test(tcase, a_large_set_is_refused_and_the_old_value_removed, 0, 2);
    tcase_add_loop_test(tcase, a_refused_conditional_store_leaves_the_item, 0, 3);
    tcase_add_test(tcase, the_token_of_a_large_add_overwrites_nothing);
    tcase_add_test(tcase, max_ttl_caps_binary_writes);
    tcase_add_test(tcase, a_dead_server_costs_a_multiget_only_its_own_keys);
    tcase_add_test(tcase, stat_flush_and_quit_cover_the_pool);
    tcase_add_test(tcase, passes_memccapable);
    return suite;
}
