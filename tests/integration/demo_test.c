/* Follows the instructions that `make demo` prints. */
#include "support/harness.h"

static const char *printed(const char *output, const char *start)
{
    const char *line = strstr(output, start);
    ck_assert_msg(line, "the demo does not print \"%s\"", start);
    return text_of((struct slice){line, strcspn(line, "\n")});
}

START_TEST(the_demo_does_what_it_says_and_cleans_up)
{
    int ports[5];
    const char *list = "";
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        list = text("%s %d", list, ports[i] = scratch_port());
    struct process *demo = process_start("demo", "exec tests/scripts/demo.sh " BUILD_DIRECTORY "%s", list);
    WAIT_UNTIL(strstr(file_read(demo->log), "Ctrl-C"));
    const char *output = file_read(demo->log), *try_a_key = printed(output, "printf ");
    const char *answer = text("STORED\r\n%sEND\r\n", value_reply("greeting", "hello"));

    ck_assert_str_eq(run("%s", try_a_key).output, answer);
    ck_assert_int_eq(run("%s", printed(output, "  kill ")).status, 0);
    WAIT_UNTIL(strstr(file_read(demo->log), " is down"));
    ck_assert_str_eq(run("%s", try_a_key).output, answer);

    process_signal(demo, SIGINT);
    ck_assert_int_eq(process_wait(demo), 0);
    expect_no_sanitizer_report(file_read(demo->log));
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        WAIT_UNTIL(!wire_try_open(text("127.0.0.1:%d", ports[i])));
    ck_assert_int_ne(access(printed(output, "/tmp/mcring-demo."), F_OK), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("demo");
    tcase_add_test(harness_case(suite, "demo"), the_demo_does_what_it_says_and_cleans_up);
    return suite;
}
