#include "suite.h"

#include "base/address.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/number.h"
#include "base/text.h"
#include "support/wait.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct {
    const char *text, *formatted; /* NULL if it is refused */
    bool literal;
} addresses[] = {
    {"cache-1.test:11211", "cache-1.test:11211", false},
    {"127.0.0.1:65535", "127.0.0.1:65535", true},
    {"[::1]:1", "[::1]:1", true},
    {"::1:11211", "[::1]:11211", true},
    {"/run/a:1", "/run/a:1", true},
    {"", NULL, false},
    {"cache", NULL, false},
    {"[::1]", NULL, false},
    {"[]:1", NULL, false},
    {":1", NULL, false},
    {"a:0", NULL, false},
    {"a:65536", NULL, false},
    {"a b:1", NULL, false},
    {"a:1:2", NULL, false},
};

START_TEST(addresses_parse_and_come_back)
{
    struct address address;
    struct endpoint endpoint;
    const char *wrong = address_parse(addresses[_i].text, &address);
    ck_assert_pstr_eq(wrong ? NULL : address_format(&address).text, addresses[_i].formatted);
    ck_assert((!wrong && address_literal(&address, &endpoint)) == addresses[_i].literal);
    if (!wrong && addresses[_i].literal) {
        struct address back = endpoint_address(&endpoint);
        ck_assert(address_equals(&address, &back));
    }
}

START_TEST(addresses_have_a_longest)
{
    char text[300];
    struct address address;
    snprintf(text, sizeof text, "/%0*d", 106 + _i, 0);
    ck_assert_int_eq(address_parse(text, &address) != NULL, _i);
    snprintf(text, sizeof text, "%0*d:1", 255 + _i, 0);
    ck_assert_int_eq(address_parse(text, &address) != NULL, _i);
}

START_TEST(ipv4_sorts_first)
{
    struct endpoint ipv4, ipv6;
    ck_assert_ptr_null(address_resolve(&(struct address){"255.0.0.1", 9}, &ipv4));
    ck_assert_ptr_null(address_resolve(&(struct address){"::1", 1}, &ipv6));
    ck_assert(endpoint_compare(&ipv4, &ipv6) < 0 && endpoint_compare(&ipv6, &ipv4) > 0);
    ck_assert_int_eq(endpoint_compare(&ipv6, &ipv6), 0);
}

START_TEST(a_buffer_is_a_queue_that_reuses_its_memory)
{
    struct buffer buffer = {0};
    size_t written = 0, read = 0, longest = 0;
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char piece[500];
        size_t length = (size_t)rand_r(&seed) % sizeof piece;
        for (size_t i = 0; i < length; i++)
            piece[i] = (char)(written++ % 251);
        buffer_append(&buffer, (struct slice){piece, length});
        longest = MAX(longest, written - read);

        struct slice held = buffer_bytes(&buffer);
        size_t count = (size_t)rand_r(&seed) % (held.length + 1), wrong = 0;
        for (size_t i = 0; i < count; i++)
            wrong += held.data[i] != (char)(read++ % 251);
        buffer_consume(&buffer, count);
        ck_assert(wrong == 0 && buffer_length(&buffer) == written - read);
    }
    ck_assert_uint_le(buffer.capacity, 4 * longest);
    buffer_free(&buffer);
}

START_TEST(a_buffer_formats_any_length)
{
    struct buffer buffer = {0};
    for (int width = 250; width < 260; width++) {
        buffer_format(&buffer, "%*d", width, 7);
        ck_assert(buffer_length(&buffer) == (size_t)width && slice_end(buffer_bytes(&buffer))[-1] == '7');
        buffer_free(&buffer);
    }
}

static const uint64_t intervals[] = {MILLISECOND, 7 * MILLISECOND, 500 * MILLISECOND, INT32_MAX *MILLISECOND};

START_TEST(timers_fall_into_step_and_keep_their_interval)
{
    uint64_t interval = intervals[_i], delay = interval / 10;
    for (uint64_t now = 0; now < 2 * interval; now += interval / 97) {
        uint64_t wait = clock_in_step(now, interval), first = now + wait;
        ck_assert(wait >= interval - interval / 8 && wait <= interval + interval / 8);
        ck_assert_uint_eq(first % (interval / 4), 0);
        ck_assert_uint_eq(delay + clock_in_step(first + delay, interval), interval);
    }
}
END_TEST

START_TEST(numbers_come_back)
{
    static const char *const texts[] = {"0", "9", "10", "4294967296", "18446744073709551615"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t number;
        char out[NUMBER_TEXT_MAX];
        ck_assert(number_parse(slice_of(texts[i]), UINT64_MAX, &number));
        ck_assert_uint_eq(number, strtoull(texts[i], NULL, 10));
        ck_assert(slice_equals(slice_between(out, number_write(out, number)), slice_of(texts[i])));
    }
}

START_TEST(numbers_are_digits_within_a_bound)
{
    static const char *const texts[] = {"", "-1", "+1", " 1", "1x", "1:", "101", "18446744073709551616"};
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!number_parse(slice_of(texts[i]), 100, &number), "%s", texts[i]);
    ck_assert(number_parse(SLICE("100"), 100, &number));
}

static const char *const escapes[][2] = {
    {"caf\xC3\xA9 \xF0\x9F\x94\x91", "caf\xC3\xA9 \xF0\x9F\x94\x91"},
    {"\033[2J\r\n\x7F", "\\x1b[2J\\x0d\\x0a\\x7f"},
    {"\xC2\x9B", "\\xc2\\x9b"},                   /* a control above ASCII */
    {"\xE2\x80\xA8", "\\xe2\\x80\\xa8"},          /* a line separator */
    {"\xC0\xAF", "\\xc0\\xaf"},                   /* overlong */
    {"\xED\xA0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
    {"\xF4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* beyond Unicode */
    {"\xE2\x82", "\\xe2\\x82"},                   /* cut short */
};

START_TEST(text_is_escaped)
{
    char out[TEXT_ESCAPED_SIZE(16)];
    ck_assert_str_eq(text_escape(out, slice_of(escapes[_i][0])), escapes[_i][1]);
}

static char log_path[] = "/tmp/mcring-log-XXXXXX";

static void open_log(void)
{
    close(mkstemp(log_path));
    ck_assert(log_open(log_path));
}

static void remove_log(void)
{
    unlink(log_path);
}

static const char *logged(void)
{
    static char text[1 << 17];
    FILE *file = fopen(log_path, "r");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

START_TEST(an_event_is_one_line_if_its_level_shows)
{
    log_info("hidden");
    log_notice("key %s", "a\nb");
    ck_assert_str_eq(strchr(logged(), 'Z'), "Z notice: key a\\x0ab\n");
    log_set_verbosity(99);
    ck_assert_int_eq(log_verbosity(), LOG_LEVEL_MAX);
    log_info("shown");
    ck_assert_ptr_nonnull(strstr(logged(), "info: shown\n"));
}

START_TEST(json_lines_are_json)
{
    log_set_format(LOG_FORMAT_JSON);
    log_error("%s", "\"\xFF");
    json_t *line = json_loads(logged(), 0, NULL);
    ck_assert_pstr_eq(json_string_value(json_object_get(line, "level")), "error");
    ck_assert_pstr_eq(json_string_value(json_object_get(line, "message")), "\"\\xff");
    json_decref(line);
}

START_TEST(a_flood_hides_no_other_kind)
{
    time_t start = time(NULL);
    for (int i = 0; i < 50 * LOG_LINES_PER_SECOND; i++)
        log_warning("flood %d", i);
    log_warning("rare");
    long lines = 0, seconds = time(NULL) - start + 2;
    for (const char *at = logged(); (at = strstr(at, "flood")); at++)
        lines++;
    ck_assert(lines >= LOG_LINES_PER_SECOND && lines <= seconds * LOG_LINES_PER_SECOND);
    ck_assert_ptr_nonnull(strstr(logged(), "rare"));
}

START_TEST(the_log_reopens_after_rotation)
{
    log_start();
    log_error("before");
    WAIT_UNTIL(strstr(logged(), "before"));
    remove_log();
    log_reopen();
    log_error("after");
    WAIT_UNTIL(access(log_path, F_OK) == 0 && strstr(logged(), "after"));
    ck_assert_str_eq(strchr(logged(), 'Z'), "Z error: after\n");
}

/* A format's address is its kind, so this stays within the limit of each kind. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void log_numbers(int count)
{
    static char formats[LOG_QUEUE_LINES][sizeof "#%d"];
    for (int i = 0; i < count; i++)
        log_error(memcpy(formats[i / LOG_LINES_PER_SECOND], "#%d", sizeof formats[0]), i);
}
#pragma GCC diagnostic pop

/* Once blocking, and once as a parent that set O_NONBLOCK would leave it. */
START_TEST(a_stalled_pipe_holds_up_no_caller_and_its_losses_are_told)
{
    static char text[1 << 17];
    int ends[2];
    ck_assert_int_eq(pipe2(ends, _i ? O_NONBLOCK : 0), 0);
    int room = fcntl(ends[1], F_SETPIPE_SZ, 1);
    ck_assert_int_eq(write(ends[1], text, (size_t)room), room);
    dup2(ends[1], STDERR_FILENO);
    log_start();
    log_numbers(LOG_QUEUE_LINES + 7);
    ck_assert_uint_eq(log_dropped_lines(), 7);
    log_flush();

    ck_assert_int_eq(read(ends[0], text, (size_t)room), room);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    size_t length = 0;
    WAIT_UNTIL((length += (size_t)MAX(read(ends[0], text + length, sizeof text - 1 - length), 0)) > 0 &&
               strstr(text, "could not take\n"));
    char *at = text;
    for (int i = 0; i < LOG_QUEUE_LINES; i++)
        ck_assert_int_eq(strtol(strchr(at, '#') + 1, &at, 10), i);
    ck_assert_str_eq(strchr(at, 'Z'), "Z error: dropped 7 lines that the log could not take\n");
}

START_TEST(failed_writes_are_counted_and_told)
{
    int full = open("/dev/full", O_WRONLY);
    ck_assert_int_eq(dup2(full, STDERR_FILENO), STDERR_FILENO);
    log_start();
    log_error("lost");
    log_error("lost too");
    WAIT_UNTIL(log_dropped_lines() == 2);
    log_reopen();
    log_error("kept");
    WAIT_UNTIL(strstr(logged(), "kept"));
    ck_assert_ptr_nonnull(strstr(logged(), "error: dropped 2 lines"));
}

START_TEST(last_words_get_out)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        log_start();
        for (int i = 1; i <= LOG_LINES_PER_SECOND; i++)
            log_error("word %d", i);
        INVARIANT(_i == 0);
        exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(WTERMSIG(status), _i ? SIGABRT : 0);
    ck_assert_ptr_nonnull(strstr(logged(), _i ? "broken invariant: _i == 0\n" : "word 100\n"));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("base");
    TCase *values = tcase_create("values"), *log = tcase_create("log");
    tcase_set_timeout(values, 60);
    tcase_add_loop_test(values, addresses_parse_and_come_back, 0, COUNT_OF(addresses));
    tcase_add_loop_test(values, addresses_have_a_longest, 0, 2);
    tcase_add_test(values, ipv4_sorts_first);
    tcase_add_test(values, a_buffer_is_a_queue_that_reuses_its_memory);
    tcase_add_test(values, a_buffer_formats_any_length);
    tcase_add_test(values, numbers_come_back);
    tcase_add_test(values, numbers_are_digits_within_a_bound);
    tcase_add_loop_test(values, text_is_escaped, 0, COUNT_OF(escapes));
    tcase_add_loop_test(values, timers_fall_into_step_and_keep_their_interval, 0, COUNT_OF(intervals));
    suite_add_tcase(suite, values);

    tcase_set_timeout(log, 60);
    tcase_add_checked_fixture(log, open_log, remove_log);
    tcase_add_test(log, an_event_is_one_line_if_its_level_shows);
    tcase_add_test(log, json_lines_are_json);
    tcase_add_test(log, a_flood_hides_no_other_kind);
    tcase_add_test(log, the_log_reopens_after_rotation);
    tcase_add_loop_test(log, a_stalled_pipe_holds_up_no_caller_and_its_losses_are_told, 0, 2);
    tcase_add_test(log, failed_writes_are_counted_and_told);
    tcase_add_loop_test(log, last_words_get_out, 0, 2);
    suite_add_tcase(suite, log);
    return suite;
}
