#include "suite.h"

#include "protocol/answer.h"
#include "protocol/classic.h"
#include "protocol/item.h"
#include "protocol/login.h"
#include "protocol/reader.h"

#include <stdlib.h>

#define LIMITS ((struct reader_limits){300, 8})
#define expect_text(got, wanted) \
    ck_assert_msg(slice_equals(got, wanted), "got \"%.*s\"", (int)(got).length, (got).data)

/* A packet with an opaque of "abcd". The other fields are given as their lowest byte. */
#define PACKET(magic, opcode, key, extras, status, body, cas, rest) \
    magic opcode "\0" key extras "\0\0" status "\0\0\0" body "abcd\0\0\0\0\0\0\0" cas rest
#define REQUEST(opcode, key, extras, body, cas, rest) \
    PACKET("\x80", opcode, key, extras, "\0", body, cas, rest)
#define RESPONSE(...) PACKET("\x81", __VA_ARGS__)
#define BYTES(literal)               \
    {                                \
        literal, sizeof(literal) - 1 \
    }

static struct request request;

static void read_one(struct slice input)
{
    struct reader reader = {0};
    ck_assert(reader_next(&reader, &input, LIMITS, &request));
}

static struct slice command_for_server(void)
{
    static char out[2 * REQUEST_LINE_MAX];
    return slice_between(out, request_write(out, &request));
}

static const struct {
    struct slice input;
    const char *command;
    bool writes;
} translations[] = {
    {BYTES("get   k \n"), "get k\r\n", false},
    {BYTES("gat +5 k\r\n"), "gat 5 k\r\n", true},
    {BYTES("set k 007 -9 1 noreply\r\nv\r\n"), "set k 7 -1 1\r\nv\r\n", true},
    {BYTES("cas k 0 0 0 18446744073709551615\r\n\r\n"), "cas k 0 0 0 18446744073709551615\r\n\r\n", true},
    {BYTES("set k 4294967298 4294967295 4294967297\r\nv\r\n"), "set k 2 -1 1\r\nv\r\n", true},
    {BYTES("touch k 2500000000\r\n"), "touch k -1\r\n", true},
    {BYTES("gat -4294967291 k\r\n"), "gat 5 k\r\n", true},
    {BYTES("incr k -18446744073709551615\r\n"), "incr k 1\r\n", true},
    {BYTES("ms k 0 F4294967298 T4294967301\r\n\r\n"), "ms k 0 F2 T5\r\n\r\n", true},
    {BYTES("ms k 0 MA N60 s E7\r\n\r\n"), "ms k 0 MA N60 s E7\r\n\r\n", true},
    {BYTES("md k x F1 E7\r\n"), "md k x F1 E7\r\n", true},
    {BYTES("mg k v C7\r\n"), "mg k v C7\r\n", false},
    {BYTES("delete k 0 noreply\r\n"), "delete k\r\n", true},
    {BYTES("delete noreply\r\n"), "delete noreply 0\r\n", true},
    {BYTES("set k 0 0 9\r\n"), "delete k\r\n", true},
    {BYTES("mg k q v Oxy Pproxy\r\n"), "mg k v Oxy\r\n", false},
    {BYTES("mg k N30\r\n"), "mg k N30\r\n", true},
    {BYTES("ms YSBi 9 b\r\n"), "md YSBi b\r\n", true},
    {BYTES(REQUEST("\x0d", "\1", "\0", "\1", "\7", "k")), "mg k f c v\r\n", false},
    {BYTES(REQUEST("\x1c", "\3", "\4", "\7", "\0",
                   "\xff\xff\xff\xff"
                   "a b")),
     "mg YSBi b T2147483647 f c\r\n", true},
    {BYTES(REQUEST("\2", "\1", "\x08", "\x0a", "\0", "\0\0\1\0\0\0\0\x09kv")), "ms k 1 F256 T9 ME c\r\nv\r\n",
     true},
    {BYTES(REQUEST("\2", "\1", "\x08", "\x09", "\7", "\0\0\0\0\0\0\0\0k")), "ms k 0 F0 T0 C7 c\r\n\r\n",
     true},
    {BYTES(REQUEST("\x0f", "\1", "\0", "\2", "\7", "kv")), "ms k 1 MP C7 c\r\nv\r\n", true},
    {BYTES(REQUEST("\x14", "\1", "\0", "\1", "\7", "k")), "md k C7\r\n", true},
    {BYTES(REQUEST("\6", "\1", "\x14", "\x15", "\0", "\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\2\0\0\0\3k")),
     "ma k D1 J2 N3 MD c v\r\n", true},
    {BYTES(REQUEST("\1", "\1", "\x08", "\x12", "\0", "\0\0\0\0\0\0\0\0k")), "delete k\r\n", true},
};

START_TEST(requests_become_plain_commands)
{
    read_one(translations[_i].input);
    expect_text(command_for_server(), slice_of(translations[_i].command));
    ck_assert(request.form.writes == translations[_i].writes);
}

START_TEST(nothing_is_read_before_its_last_byte)
{
    struct slice whole = translations[_i].input;
    struct reader reader = {0};
    for (size_t length = 0; length <= whole.length; length++) {
        struct slice input = {whole.data, length};
        ck_assert(reader_next(&reader, &input, LIMITS, &request) == (length == whole.length));
        ck_assert_uint_eq(input.length, length % whole.length);
    }
}

static const struct {
    struct slice input;
    const char *reply; /* NULL for a miss that the proxy makes up */
    struct slice answer;
} answers[] = {
    {BYTES("get k\r\n"), "VALUE k 0 1\r\nv\r\n", BYTES("VALUE k 0 1\r\nv\r\nEND\r\n")},
    {BYTES("get k more\r\n"), "SERVER_ERROR why\r\n", BYTES("")},
    {BYTES("incr k 1 noreply\r\n"), "CLIENT_ERROR why\r\n", BYTES("")},
    {BYTES("md k q\r\n"), "HD\r\n", BYTES("")},
    {BYTES("md k q\r\n"), "NF\r\n", BYTES("NF\r\n")},
    {BYTES("mg YSBi b O1 k\r\n"), NULL, BYTES("EN O1 kYSBi b\r\n")},
    {BYTES(REQUEST("\x0d", "\1", "\0", "\1", "\0", "k")), "VA 1 f2 c3 Z X\r\nv\r\n",
     BYTES(RESPONSE("\x0d", "\1", "\4", "\0", "\6", "\3", "\0\0\0\2kv"))},
    {BYTES(REQUEST("\x0d", "\1", "\0", "\1", "\0", "k")), "SERVER_ERROR why\r\n", BYTES("")},
    {BYTES(REQUEST("\x0c", "\1", "\0", "\1", "\0", "k")), NULL,
     BYTES(RESPONSE("\x0c", "\1", "\0", "\1", "\1", "\0", "k"))},
    {BYTES(REQUEST("\x14", "\1", "\0", "\1", "\0", "k")), "HD\r\n", BYTES("")},
    {BYTES(REQUEST("\x14", "\1", "\0", "\1", "\0", "k")), "SERVER_ERROR why\r\n",
     BYTES(RESPONSE("\x14", "\0", "\0", "\x86", "\3", "\0", "why"))},
    {BYTES(REQUEST("\x0e", "\1", "\0", "\1", "\0", "k")), "SERVER_ERROR out of memory storing object\r\n",
     BYTES(RESPONSE("\x0e", "\0", "\0", "\x82", "\x0d", "\0", "Out of memory"))},
};

START_TEST(replies_are_worded_for_their_request)
{
    struct reply reply = reply_made(REPLY_MISS, SLICE(""));
    char scratch[ANSWER_SCRATCH_SIZE], out[ANSWER_SCRATCH_SIZE];
    read_one(answers[_i].input);
    if (answers[_i].reply)
        ck_assert_int_eq(reply_read(slice_of(answers[_i].reply), &reply), REPLY_WHOLE);
    struct answer answer = answer_make(&request.form, request.key, &reply, scratch);
    expect_text(slice_between(out, slice_write(slice_write(out, answer.first), answer.second)),
                answers[_i].answer);
}

START_TEST(a_damaged_reply_is_malformed)
{
    static const char *const damaged[] = {
        "\r\n",   "STORED\n",          "STORED twice\r\n",      "BOGUS\r\n",
        "-1\r\n", "VALUE k 0\r\n",     "VALUE k 0 1\r\nvv\r\n", "VALUE k 0 1 x\r\nv\r\n",
        "VA\r\n", "VA 1073741825\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(damaged); i++)
        ck_assert_msg(reply_read(slice_of(damaged[i]), &(struct reply){0}) == REPLY_MALFORMED, "%s",
                      damaged[i]);
}

START_TEST(the_short_cut_measures_hits_with_numbers_of_up_to_eight_digits)
{
    static const struct {
        const char *numbers;
        bool taken;
    } cases[] = {
        {" 0 3", true},          {" 99999999 3", true}, {" 7 00000003", true}, {" 4294967295 3", false},
        {" 0 000000003", false}, {" 0 3 9", false},     {" 0  3", false},      {" 3", false},
        {"0 3", false},          {"x0 3", false},       {" 0x3", false},       {" 0 2", false},
        {" 0 99999999", false},  {" / 3", false},       {" : 3", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer input = {0};
        buffer_format(&input, "VALUE key%s\r\nabc\r\n", cases[i].numbers);
        size_t length = buffer_length(&input);
        buffer_append(&input, SLICE("VALUE other 0 0\r\n\r\nEND\r\n"));
        ck_assert_msg(reply_measure_hit(buffer_bytes(&input), SLICE("key")) == (cases[i].taken ? length : 0),
                      "%s", cases[i].numbers);
        buffer_free(&input);
    }
}

START_TEST(a_key_ends_at_the_first_space_or_control_character)
{
    char bytes[45]; /* enough for each width that key_span() reads at */
    for (size_t place = 0; place < sizeof bytes; place++) {
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            memset(bytes, byte % 2 ? '!' : '\xa0', sizeof bytes);
            bytes[place] = (char)byte;
            ck_assert_uint_eq(key_span((struct slice){bytes, sizeof bytes}),
                              byte <= ' ' ? place : sizeof bytes);
        }
        bytes[place] = 'k';
        ck_assert_uint_eq(key_span((struct slice){bytes, place}), place);
    }
}

/* The keys that the short cut takes, with a full stop after each that ends its request. */
static const struct {
    const char *first, *input; /* reader_next() reads `first` */
    size_t room;
    const char *taken, *left;
} short_cuts[] = {
    {"mn\r\n", "get a\r\nget b\r\nget c\r\n", 9, "a. b. c. ", ""},
    {"mn\r\n", "get a\r\nget b\r\n", 1, "a. ", "get b\r\n"},
    {"mn\r\n", "get a\r\nget b c\r\n", 9, "a. ", "get b c\r\n"},
    {"mn\r\n", "get a\r\nget b\r", 9, "a. ", "get b\r"},
    {"get a", " b c \r\nget d\r\n", 9, "b c. ", "get d\r\n"},
    {"get a", " b c\n", 9, "b c. ", ""},
    {"get a", " b c\r\n", 1, "b ", " c\r\n"},
    {"get a", " b c\r\n", 0, "", " b c\r\n"},
    {"get a", " b  c\r\n", 9, "b ", "  c\r\n"},
    {"get a", " b c\td\r\n", 9, "b ", " c\td\r\n"},
    {"get a", " b c\r\r\n", 9, "b ", " c\r\r\n"},
    {"gets a", " b\r\n", 9, "", " b\r\n"},
};

START_TEST(the_short_cut_takes_tidy_gets_and_leaves_the_rest)
{
    struct buffer bytes = {0}, taken = {0};
    buffer_format(&bytes, "%s%s", short_cuts[_i].first, short_cuts[_i].input);
    struct slice input = buffer_bytes(&bytes);
    struct reader reader = {0};
    struct gets gets;
    ck_assert(reader_next(&reader, &input, LIMITS, &request));
    reader_take_gets(&reader, &input, LIMITS, short_cuts[_i].room, &gets);
    for (size_t i = 0; i < gets.count; i++) {
        buffer_append(&taken, gets.keys[i]);
        buffer_append(&taken, gets.last_keys >> i & 1 ? SLICE(". ") : SLICE(" "));
    }
    expect_text(buffer_bytes(&taken), slice_of(short_cuts[_i].taken));
    expect_text(input, slice_of(short_cuts[_i].left));
    buffer_free(&bytes);
    buffer_free(&taken);
}

START_TEST(versions_compare_by_their_numbers)
{
    ck_assert_uint_eq(reply_version(&(struct reply){.arguments = SLICE(" 1.6.9-beta")}),
                      MEMCACHED_VERSION(1, 6, 9));
    ck_assert_uint_lt(MEMCACHED_VERSION(1, 6, 9), commands[COMMAND_MG].since);
    ck_assert_uint_eq(reply_version(&(struct reply){.arguments = SLICE(" 1.6")}), 0);
}

START_TEST(keys_of_every_length_survive_base64)
{
    char key[KEY_BASE64_MAX], encoded[KEY_MAX], decoded[KEY_MAX];
    unsigned seed = 1;
    for (size_t length = 1; length <= sizeof key; length++) {
        key[length - 1] = (char)rand_r(&seed);
        struct slice text = slice_between(encoded, key_encode(encoded, (struct slice){key, length}));
        ck_assert(key_is_text(text));
        ck_assert(slice_equals(key_decode(text, decoded), (struct slice){key, length}));
    }
}

START_TEST(a_cap_shortens_only_what_would_outlive_it)
{
    static const char *const cases[][2] = {
        {"touch k 0\r\n", "touch k 60\r\n"},
        {"touch k 59\r\n", "touch k 59\r\n"},
        {"touch k -1\r\n", "touch k -1\r\n"},
        {"touch k 1000000059\r\n", "touch k 59\r\n"},
        {"touch k 1000000000\r\n", "touch k -1\r\n"},
        {"mg k N1000000001 T999999999\r\n", "mg k N1 T-1\r\n"},
        {"md k x\r\n", "md k x T60\r\n"},
        {"touch k 1000000061\r\n", "touch k 60\r\n"},
        {"ms k 0\r\n\r\n", "ms k 0 T60\r\n\r\n"},
        {"ma k N0 T-1\r\n", "ma k N60 T-1\r\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        read_one(slice_of(cases[i][0]));
        request_cap_ttl(&request, 60, 1000000000);
        expect_text(command_for_server(), slice_of(cases[i][1]));
    }
}

START_TEST(a_refused_store_takes_its_value_with_it)
{
    static const char *const lines[][2] = {
        {"set ", " 0 0 4\r\n"},
        {"cas ", " 0 0 4 1 noreply\n"},
        {"ms ", " 4\r\n"},
        {"add k x", " 0 4 noreply\r\n"},
    };
    /* The filling makes a key that is too long, and then a line that is. */
    static const int fillings[] = {KEY_MAX + 1, 2 * LOGIN_MAX};
    for (size_t i = 0; i < 2 * COUNT_OF(lines); i++) {
        bool locked = _i;
        struct buffer bytes = {0};
        buffer_format(&bytes, "%s%0*d%squit\r\n", lines[i / 2][0], fillings[i % 2], 0, lines[i / 2][1]);
        struct slice input = buffer_bytes(&bytes);
        struct reader reader = {.locked = locked};
        ck_assert(reader_next(&reader, &input, LIMITS, &request));
        ck_assert_int_eq(request.form.command, COMMAND_INVALID);
        ck_assert(request.form.quiet == (!locked && strstr(lines[i / 2][1], "noreply")));
        ck_assert(!reader_next(&reader, &input, LIMITS, &request));
        ck_assert(input.length == 0 && reader_is_idle(&reader));
        buffer_free(&bytes);
    }
}

START_TEST(lines_that_only_newer_servers_take_need_such_servers)
{
    static const char *const cases[][2] = {
        {"delete k 5\r\n", "delete k\r\n"},
        {"incr k 1 a b\r\n", "incr k 1\r\n"},
        {"set k 0 0 1 a b\r\nv\r\n", "set k 0 0 1\r\nv\r\n"},
        {"ma k Mincr\r\n", NULL},
        {"ma k MDecr\r\n", "ma k MD\r\n"},
        {"mg k c f h k l q s t u v x D1 F1 I J1 L P R1\r\n", "mg k c f h k l s t u v R1\r\n"},
    };
    static const uint32_t versions[] = {MEMCACHED_VERSION(1, 6, 40), MEMCACHED_VERSION(1, 6, 39), UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        read_one(slice_of(cases[i][0]));
        request_vet(&request, (struct request_terms){.oldest_version = versions[_i]});
        if (_i == 0 && cases[i][1])
            expect_text(command_for_server(), slice_of(cases[i][1]));
        else
            ck_assert_int_eq(request.form.command, COMMAND_INVALID);
    }
}

START_TEST(conditional_stores_become_classic_where_nothing_is_lost)
{
    static const char *const cases[][2] = {
        {"ms k 1 ME F3 T-5 k\r\nv\r\n", "add k 3 -1 1\r\nv\r\n"},
        {"ms k 1 MR C7\r\nv\r\n", "cas k 0 0 1 7\r\nv\r\n"},
        {"ms k 1 MP q\r\nv\r\n", "prepend k 0 0 1\r\nv\r\n"},
        {"ms k 1 C7\r\nv\r\n", NULL},
        {"ms k 1 ME c\r\nv\r\n", NULL},
        {"ms k 1 MA N9\r\nv\r\n", NULL},
        {"ms k 1 MA C7\r\nv\r\n", NULL},
        {"ms k 1 MA s\r\nv\r\n", NULL},
        {"ms k 1 MR C7 I\r\nv\r\n", NULL},
        {"ms YSBi 1 b ME\r\nv\r\n", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        read_one(slice_of(cases[i][0]));
        classic_translate(&request);
        expect_text(command_for_server(), slice_of(cases[i][cases[i][1] != NULL]));
        ck_assert(item_decides(&request));
    }
}

START_TEST(the_login_that_is_written_is_read_back)
{
    struct buffer login = {0};
    login_write(&login, SLICE("user"), SLICE("pass:word"));
    struct slice input = buffer_bytes(&login);
    ck_assert(reader_next(&(struct reader){.locked = true}, &input, LIMITS, &request));
    ck_assert(request.form.command == COMMAND_LOGIN && input.length == 0);
    expect_text(request.key, SLICE("user"));
    expect_text(request.value, SLICE("pass:word"));
    buffer_free(&login);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("protocol");
    TCase *tests = tcase_create("protocol");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, requests_become_plain_commands, 0, COUNT_OF(translations));
    tcase_add_loop_test(tests, nothing_is_read_before_its_last_byte, 0, COUNT_OF(translations));
    tcase_add_loop_test(tests, replies_are_worded_for_their_request, 0, COUNT_OF(answers));
    tcase_add_test(tests, a_damaged_reply_is_malformed);
    tcase_add_test(tests, the_short_cut_measures_hits_with_numbers_of_up_to_eight_digits);
    tcase_add_test(tests, a_key_ends_at_the_first_space_or_control_character);
    tcase_add_loop_test(tests, the_short_cut_takes_tidy_gets_and_leaves_the_rest, 0, COUNT_OF(short_cuts));
    tcase_add_test(tests, versions_compare_by_their_numbers);
    tcase_add_test(tests, keys_of_every_length_survive_base64);
    tcase_add_test(tests, a_cap_shortens_only_what_would_outlive_it);
    tcase_add_loop_test(tests, a_refused_store_takes_its_value_with_it, 0, 2);
    tcase_add_loop_test(tests, lines_that_only_newer_servers_take_need_such_servers, 0, 3);
    tcase_add_test(tests, conditional_stores_become_classic_where_nothing_is_lost);
    tcase_add_test(tests, the_login_that_is_written_is_read_back);
    suite_add_tcase(suite, tests);
    return suite;
}
