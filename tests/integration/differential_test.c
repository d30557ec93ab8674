/* Sends the same seeded stream of commands to plain memcached and, cut at random points, to the proxy
 * with three servers. The replies must be the same, but for CAS values, which each server counts itself.
 * Every time in the stream is 0, negative or at least 1000 s, so no reply depends on the clock.
 * memcached changes a counter in place or copies it, depending on who else holds the item. That shows in
 * padding and in marks that mg reports, so no counter loses a digit, and mg reads no counter.
 * Lines are damaged only if the server is 1.6.18, whose refusals the proxy follows. 1.6.45 also refuses
 * lines under four bytes, takes `delete noreply` for a quiet command, and lets a busy item survive a flush.
 * SEEDS=500 runs a longer search. */
#include "support/harness.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>

enum {
    DEFAULT_SEEDS = 6,
    BATCHES = 150,
    MAX_COMMANDS = 30,
    KEYS = 12,
    COUNTERS = 4,
    MAX_WORDS = 40,
    SHORT_VALUE = 64
};

#define LAST_COMMAND "ms last 0 Ofinished\r\n\r\n"
#define LAST_REPLY "HD Ofinished\r\n"
#define PICK(...) pick((const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

struct command {
    const char *words[MAX_WORDS];
    unsigned count;
    unsigned length_at; /* which word is the value's length; 0 if there is no value */
    const char *value;
};

static bool same_wording; /* the server refuses bad lines as the proxy does */

static unsigned below(unsigned bound)
{
    return (unsigned)lrand48() % bound;
}

static const char *pick(const char *const *choices, unsigned count)
{
    return choices[below(count)];
}

static void add(struct command *command, const char *word)
{
    command->words[command->count++] = word;
}

static void maybe_add(struct command *command, const char *word)
{
    if (below(4) == 0)
        add(command, word);
}

static const char *counter_key(void)
{
    return text("%u-counter", below(COUNTERS));
}

static const char *other_key(void)
{
    if (below(12) == 0)
        return PICK(same_wording ? "noreply" : "q", "q", "0", "\x01\xc3\xa9", text_repeat("k", 150));
    return text("%c-key", 'a' + below(KEYS));
}

static const char *any_key(void)
{
    return below(4) == 0 ? counter_key() : other_key();
}

static const char *any_time(void)
{
    return PICK("0", "0", "0", "1000", "86400", "-1");
}

static void add_value(struct command *command, bool plain)
{
    command->value = PICK("500000", "5000000000", "text", "");
    if (!plain && below(4) == 0)
        command->value =
            PICK("END\r\n", "x\r\nVALUE a-key 0 1\r\n", "x\n", text_repeat("large", below(8000)));
    command->length_at = command->count;
    add(command, text("%zu", strlen(command->value)));
}

static void make_retrieval(struct command *command)
{
    add(command, PICK("get", "get", "get", "gets", "gat", "gats"));
    if (command->words[0][1] == 'a')
        add(command, PICK("0", "1000"));
    for (unsigned keys = below(2) ? 1 : 1 + below(8); keys > 0; keys--)
        add(command, any_key());
}

static void make_storage(struct command *command, bool plain)
{
    add(command, PICK("set", "set", "set", "add", "replace", "append", "prepend", "cas"));
    add(command, any_key());
    add(command, PICK("0", "1000", "65536", "4294967297"));
    add(command, any_time());
    add_value(command, plain);
    if (command->words[0][0] == 'c')
        add(command, "2000000000");
    maybe_add(command, "noreply");
}

static void make_update(struct command *command)
{
    const char *name = PICK("delete", "incr", "decr", "touch");
    add(command, name);
    add(command, strstr(name, "cr") ? counter_key() : any_key());
    if (strcmp(name, "delete") == 0)
        maybe_add(command, "0");
    else
        add(command, name[0] == 't' ? any_time() : PICK("0", "1", "1000"));
    maybe_add(command, "noreply");
}

static void add_meta_flags(struct command *command, const char *choices)
{
    for (struct slice rest = slice_of(choices); rest.length > 0;)
        maybe_add(command, text_of(slice_take_word(&rest)));
}

static void make_meta(struct command *command, bool plain)
{
    const char *name = PICK("mg", "mg", "ms", "ms", "md", "ma");
    const char *key = name[1] == 'a' ? counter_key() : name[1] == 'g' ? other_key() : any_key();
    bool base64 = below(4) == 0;
    if (base64) {
        unsigned char *encoded = scratch_zeroed(2 * strlen(key) + 4);
        EVP_EncodeBlock(encoded, (const unsigned char *)key, (int)strlen(key));
        key = (const char *)encoded;
    }
    add(command, name);
    add(command, key);
    if (name[1] == 's')
        add_value(command, plain);
    if (base64)
        add(command, "b");
    add_meta_flags(command, "q k Oopaque");
    if (name[1] == 'g')
        add_meta_flags(command, text("v f s c u %s", PICK("T1000", "N1000", "R30")));
    else if (name[1] == 's')
        add_meta_flags(command, text("F9 c s N1000 T%s M%s", any_time(), PICK("S", "E", "A", "P", "R")));
    else if (name[1] == 'd')
        add_meta_flags(command, PICK("I", "C2000000000", "I T1000"));
    else
        add_meta_flags(command, text("v c D3 M%s", PICK("I", "D", "+", "-")));
    if (name[1] == 'a')
        maybe_add(command, "N0 J500000");
}

/* Drops, replaces or inserts one word after the command's name. An opaque that is too long is left out:
 * memcached carries the command out before it complains, and the proxy only complains. */
static void damage(struct command *command)
{
    const char *junk = PICK("junk", "-1", "0", "+1000", "01000", "1000x", "99999999999999999999999",
                            "noreply", "q", "b", "v", "T", "Tx", "Mx", "Dx", "Fx", "!", text_repeat("O", 30));
    if (command->words[0][0] != 'g' && below(8) == 0)
        junk = text_repeat("k", 251);
    unsigned at = 1 + below(command->count), kind = at == command->count ? 0 : below(3);
    const char **word = &command->words[at];
    if (kind == 0)
        memmove(word + 1, word, (command->count++ - at) * sizeof *word);
    if (kind == 1)
        memmove(word, word + 1, (--command->count - at) * sizeof *word);
    else
        *word = junk;
}

/* Whether damage has left a length that would swallow the commands that follow. */
static bool swallows(const struct command *command)
{
    for (unsigned i = command->length_at; i > 0 && i < command->count; i++)
        if (strtol(command->words[i], NULL, 10) > SHORT_VALUE)
            return true;
    return false;
}

/* 1.6.18 answers a quiet ma that creates its item. Later versions hide that success, as the proxy does. */
static bool creates_quietly(const struct command *command)
{
    bool quiet = false, creates = false;
    for (unsigned i = 2; i < command->count; i++) {
        quiet |= command->words[i][0] == 'q';
        creates |= command->words[i][0] == 'N';
    }
    return quiet && creates && strcmp(command->words[0], "ma") == 0;
}

static void write_command(struct buffer *out)
{
    struct command command = {0};
    bool damaged = below(6) == 0 && same_wording;
    unsigned kind = below(100);
    if (kind < 25)
        make_retrieval(&command);
    else if (kind < 48)
        make_storage(&command, damaged);
    else if (kind < 62)
        make_update(&command);
    else if (kind < 97)
        make_meta(&command, damaged);
    else if (!same_wording)
        add(&command, PICK("mn", "bogus", "verbosity 0"));
    else
        add(&command, PICK("mn", "mn", "bogus", "", "verbosity 0", "flush_all", "flush_all noreply"));
    if (damaged && command.count > 1)
        damage(&command);
    if ((damaged && swallows(&command)) || creates_quietly(&command))
        return;

    for (unsigned i = 0; i < command.count; i++)
        buffer_format(out, "%s%s", i == 0 ? "" : below(30) ? " " : "   ", command.words[i]);
    bool too_short = !same_wording && command.count == 1;
    buffer_format(out, "%s", below(10) || too_short ? "\r\n" : PICK("\n", " \r\n"));
    if (command.value)
        buffer_format(out, "%s%s\r\n", command.value, damaged && below(4) == 0 ? "extra" : "");
    if (command.value && damaged)
        buffer_format(out, "%s\r\n", text_repeat("p", SHORT_VALUE + 2));
}

static bool is_cas(struct slice line, unsigned index, struct slice word)
{
    if (slice_starts_with(line, SLICE("VALUE ")))
        return index == 4;
    return word.length > 1 && word.data[0] == 'c' && isdigit(word.data[1]);
}

/* memcached answers ERROR to the value of a refused store, which the proxy skips. The padding after a damaged
 * store gets an ERROR from both, so a run of them counts as one. */
static const char *comparable(const char *replies)
{
    char *result = scratch_zeroed(strlen(replies) + 1), *out = result;
    for (const char *end; (end = strstr(replies, "\r\n")); replies = end + 2) {
        struct slice line = slice_between(replies, end), rest = line;
        if (slice_starts_with(slice_of(replies), SLICE("ERROR\r\nERROR\r\n")))
            continue;
        for (unsigned index = 0; rest.length > 0; index++) {
            const char *start = rest.data;
            struct slice word = slice_take_word(&rest);
            out = slice_write(out, is_cas(line, index, word) ? SLICE(" #") : slice_between(start, rest.data));
        }
        out = slice_write(out, SLICE("\r\n"));
    }
    return result;
}

static void send_in_pieces(struct wire *wire, struct slice bytes)
{
    while (bytes.length > 0) {
        size_t length = 1 + below(below(2) ? 20 : (unsigned)bytes.length);
        length = MIN(length, bytes.length);
        wire_send_bytes(wire, (struct slice){bytes.data, length});
        bytes = slice_skip(bytes, length);
        usleep(1);
    }
}

/* The harness prints logs when a test fails. */
static void log_lines(const char *name, const char *lines)
{
    const char *shown = "";
    for (char *rest = text("%s", lines); rest;) {
        const char *line = strsep(&rest, "\n");
        shown = text("%s%s\n", shown, text_shown((struct slice){line, strcspn(line, "\r")}));
    }
    scratch_write(name, shown);
}

static const char *replies_to(struct wire *wire, const char *lines)
{
    wire_send(wire, "%smn\r\n", lines);
    return wire_until(wire, "MN\r\n");
}

/* A server that knows them obeys, and an older one ignores or refuses them. */
START_TEST(newer_flags_and_lines_get_the_answers_of_the_server)
{
    static const char *const requests[] = {
        "ms a 1 MA N1000 s\r\nx\r\nms a 2 MP N1000 s\r\nyz\r\nmg a v\r\n",
        "ms b 1\r\nx\r\nmd b x F7\r\nmg b s f\r\n",
        "ms c 4 E77\r\nquit\r\nmg c c v C77\r\nmg c v C78\r\n",
        "ma d N0 E5\r\nmg d c\r\nmd d I E6\r\nmg d c\r\nmg e N1000 E7 c\r\n",
        "ms f 1\r\nx\r\ndelete f 5\r\ntouch f 0 two more\r\nms f 1 MSet\r\ny\r\nget f\r\n",
    };
    struct wire *plain = wire_open(cache_start("")->address);
    struct cluster cluster =
        cluster_start(LONG_TIMEOUTS "stale_protection: false, server_failure_limit: 1", "");
    const char *lax = "delete none 5\r\n", *verdict = replies_to(plain, lax);
    WAIT_UNTIL(strcmp(replies_to(cluster.client, lax), verdict) == 0); /* for the first probe */
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        ck_assert_str_eq(replies_to(cluster.client, requests[i]), replies_to(plain, requests[i]));
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
}
END_TEST

START_TEST(a_conditional_read_takes_a_tagged_token)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "stale_protection: false, replicas: 2", "");
    bool obeys = cache_is_at_least(1, 6, 40);
    wire_set(cluster.client, "k", "v");
    wire_send(cluster.client, "mg k c\r\n");
    const char *token = wire_line(cluster.client) + strlen("HD c");
    wire_ask(cluster.client, text("mg k v C%s\r\n", token), obeys ? "HD\r\n" : "VA 1\r\nv\r\n");
    wire_ask(cluster.client, text("mg k v T0 C%s\r\n", token), obeys ? "HD\r\n" : "VA 1\r\nv\r\n");
    wire_ask(cluster.client, "mg k v C1\r\n", "VA 1\r\nv\r\n");
    wire_ask(cluster.client, "ms k 1 E7\r\nv\r\n",
             "CLIENT_ERROR the E flag needs a pool without replicas or warm_up\r\n");
}
END_TEST

START_TEST(replies_match_memcached)
{
    struct wire *plain = wire_open(cache_start("")->address);
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "server_failure_limit: 1", "");
    same_wording = cache_is_at_least(1, 6, 18) && !cache_is_at_least(1, 6, 19);
    srand48(_i);
    for (unsigned batch = 0; batch < BATCHES; batch++) {
        struct buffer stream = {0};
        for (unsigned commands = 1 + below(MAX_COMMANDS); commands > 0; commands--)
            write_command(&stream);
        buffer_append(&stream, SLICE(LAST_COMMAND));
        wire_send_bytes(plain, buffer_bytes(&stream));
        send_in_pieces(cluster.client, buffer_bytes(&stream));

        const char *expected = comparable(wire_until(plain, LAST_REPLY));
        const char *actual = comparable(wire_until(cluster.client, LAST_REPLY));
        if (strcmp(expected, actual) != 0) {
            log_lines("sent.log", text_of(buffer_bytes(&stream)));
            log_lines("from-memcached.log", expected);
            log_lines("from-proxy.log", actual);
            size_t same = 0;
            for (size_t i = 0; expected[i] == actual[i]; i++)
                same = expected[i] == '\n' ? i + 1 : same;
            ck_abort_msg("seed %d, batch %u: memcached said \"%.90s\", the proxy \"%.90s\"", _i, batch,
                         text_shown(slice_of(expected + same)), text_shown(slice_of(actual + same)));
        }
        buffer_free(&stream);
    }
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
    for (int i = 0; i < CLUSTER_SIZE; i++)
        ck_assert_uint_gt(cache_stat(cluster.caches[i], "delete_hits"), 0);
}
END_TEST

Suite *test_suite(void)
{
    const char *seeds = getenv("SEEDS");
    Suite *suite = suite_create("differential");
    tcase_add_loop_test(harness_case(suite, "random streams"), replies_match_memcached, 0,
                        seeds ? atoi(seeds) : DEFAULT_SEEDS);
    TCase *newer = harness_case(suite, "newer servers");
    tcase_add_test(newer, newer_flags_and_lines_get_the_answers_of_the_server);
    tcase_add_test(newer, a_conditional_read_takes_a_tagged_token);
    return suite;
}
