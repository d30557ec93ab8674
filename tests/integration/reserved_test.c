/* Keys that start with `mcring:` are the proxy's own, and no client can make, change or remove one. */
#include "protocol/key.h"
#include "support/harness.h"
#include "support/packets.h"

#define PRESENT "mcring:present"
#define ABSENT "mcring:absent"
#define REFUSAL "CLIENT_ERROR keys that start with mcring: are the proxy's own\r\n"

static const char *const settings[] = {"", "replicas: 2", "stale_protection: false"};
static const char *const keys[] = {PRESENT, ABSENT};

static struct cluster cluster;
static const char *before[CLUSTER_SIZE];

/* The value, flags, token and lifetime of both keys. */
static const char *describe(const struct cache *cache)
{
    struct wire *direct = wire_open(cache->address);
    wire_send(direct, "mg " PRESENT " v f c t\r\nmg " ABSENT " v f c t\r\nmn\r\n");
    return wire_until(direct, "MN\r\n");
}

static void start(const char *pool_settings)
{
    cluster = cluster_start(text(LONG_TIMEOUTS "%s", pool_settings), "");
    for (int i = 0; i < CLUSTER_SIZE; i++) {
        wire_set(wire_open(cluster.caches[i]->address), PRESENT, "5");
        before[i] = describe(cluster.caches[i]);
    }
}

static void expect_no_change(void)
{
    for (int i = 0; i < CLUSTER_SIZE; i++)
        ck_assert_pstr_eq(describe(cluster.caches[i]), before[i]);
}

static void expect_answer(const char *command, const char *answer)
{
    const char *mismatch =
        wire_answer_mismatch(cluster.client, text("%smn\r\n", command), text("%sMN\r\n", answer));
    ck_assert_msg(!mismatch, "%s: %s", text_shown(slice_of(command)), mismatch);
}

START_TEST(text_commands_are_refused)
{
    static const struct {
        const char *name, *arguments, *value;
    } writes[] = {
        {"set", " 0 0 1", "7\r\n"},
        {"add", " 0 0 1", "7\r\n"},
        {"replace", " 0 0 1", "7\r\n"},
        {"append", " 0 0 1", "7\r\n"},
        {"prepend", " 0 0 1", "7\r\n"},
        {"cas", " 0 0 1 1", "7\r\n"},
        {"incr", " 1", ""},
        {"decr", " 1", ""},
        {"touch", " 100", ""},
        {"delete", "", ""},
    };
    start(settings[_i]);
    for (const char *const *key = keys; key < keys + COUNT_OF(keys); key++) {
        for (size_t i = 0; i < COUNT_OF(writes); i++) {
            const char *line = text("%s  %s%s", writes[i].name, *key, writes[i].arguments);
            expect_answer(text("%s\r\n%s", line, writes[i].value), REFUSAL);
            expect_answer(text("%s noreply\r\n%s", line, writes[i].value), "");
        }
    }
    expect_no_change();
}
END_TEST

START_TEST(a_retrieval_that_touches_misses_only_those_keys)
{
    start(settings[_i]);
    wire_set(cluster.client, "k", "v");
    expect_answer("gats 100 " PRESENT "\r\n", "END\r\n");
    expect_answer("gat 100 " PRESENT " k " ABSENT "\r\n", text("%sEND\r\n", value_reply("k", "v")));
    expect_no_change();
}
END_TEST

START_TEST(meta_commands_are_refused_however_the_key_is_written)
{
    static const struct {
        const char *name, *arguments, *value;
    } writes[] = {
        {"ms", "1", "7\r\n"},   {"ms", "1 ME", "7\r\n"}, {"ms", "1 MA N100", "7\r\n"},
        {"ms", "1 q", "7\r\n"}, {"md", "", ""},          {"md", "I T100", ""},
        {"ma", "", ""},         {"ma", "N100 J1", ""},   {"mg", "T100", ""},
        {"mg", "v N100", ""},
    };
    start(settings[_i]);
    for (const char *const *key = keys; key < keys + COUNT_OF(keys); key++) {
        char room[KEY_MAX];
        const char *base64 = text_of(slice_between(room, key_encode(room, slice_of(*key))));
        /* memcached passes over bytes that are not of the alphabet. */
        const char *spellings[] = {*key, base64, text("-%.2s.%s", base64, base64 + 2)};
        for (size_t i = 0; i < COUNT_OF(writes); i++)
            for (size_t way = 0; way < COUNT_OF(spellings); way++)
                expect_answer(text("%s %s %s%s\r\n%s", writes[i].name, spellings[way], writes[i].arguments,
                                   way > 0 ? " b" : "", writes[i].value),
                              REFUSAL);
    }
    expect_no_change();
}
END_TEST

START_TEST(binary_commands_are_refused)
{
    const struct slice seven = SLICE("7"), expiry = SLICE("\0\0\0\x64"),
                       delta = SLICE("\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\x64");
    const struct message writes[] = {
        MESSAGE(OP_SET, .extras = PLAIN_ITEM, .value = seven),
        MESSAGE(OP_SETQ, .extras = PLAIN_ITEM, .value = seven),
        MESSAGE(OP_SET, .extras = PLAIN_ITEM, .value = seven, .cas = 1),
        MESSAGE(OP_ADD, .extras = PLAIN_ITEM, .value = seven),
        MESSAGE(OP_REPLACE, .extras = PLAIN_ITEM, .value = seven),
        MESSAGE(OP_APPEND, .value = seven),
        MESSAGE(OP_PREPEND, .value = seven),
        MESSAGE(OP_DELETE),
        MESSAGE(OP_DELETEQ),
        MESSAGE(OP_INCR, .extras = delta),
        MESSAGE(OP_DECR, .extras = delta),
        MESSAGE(OP_TOUCH, .extras = expiry),
        MESSAGE(OP_GAT, .extras = expiry),
        MESSAGE(OP_GATK, .extras = expiry),
    };
    start(settings[_i]);
    for (const char *const *key = keys; key < keys + COUNT_OF(keys); key++) {
        for (size_t i = 0; i < COUNT_OF(writes); i++) {
            struct message request = writes[i];
            request.key = slice_of(*key);
            ck_assert_msg(message_ask(cluster.client, request).status != 0, "opcode %u succeeded on %s",
                          request.opcode, *key);
        }
    }
    expect_no_change();
}
END_TEST

START_TEST(keys_that_only_look_alike_are_the_clients)
{
    static const char *const alike[] = {"mcring", "mcring-ring", "Mcring:ring", "my:mcring:ring"};
    start("");
    for (size_t i = 0; i < COUNT_OF(alike); i++) {
        wire_set(cluster.client, alike[i], "v");
        ck_assert_pstr_eq(wire_get(cluster.client, alike[i]), "v");
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reserved keys");
    TCase *tcase = harness_case(suite, "reserved keys");
    tcase_add_loop_test(tcase, text_commands_are_refused, 0, COUNT_OF(settings));
    tcase_add_loop_test(tcase, a_retrieval_that_touches_misses_only_those_keys, 0, COUNT_OF(settings));
    tcase_add_loop_test(tcase, meta_commands_are_refused_however_the_key_is_written, 0, COUNT_OF(settings));
    tcase_add_loop_test(tcase, binary_commands_are_refused, 0, COUNT_OF(settings));
    tcase_add_test(tcase, keys_that_only_look_alike_are_the_clients);
    return suite;
}
