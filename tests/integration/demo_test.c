/* Follows the instructions that `make demo` and `make demo-cluster` print. */
#include "support/harness.h"

static const char *printed(const char *output, const char *start)
{
    const char *line = strstr(output, start);
    ck_assert_msg(line, "the demo does not print \"%s\"", start);
    return text_of((struct slice){line, strcspn(line, "\n")});
}

START_TEST(the_demo_does_what_it_says_and_cleans_up)
{
    bool is_cluster = _i;
    int ports[9];
    const char *list = "";
    for (size_t i = 0; i < COUNT_OF(ports); i++)
        list = text("%s %d", list, ports[i] = scratch_port());
    struct process *demo = process_start("demo", "exec tests/scripts/demo.sh %s " BUILD_DIRECTORY "%s",
                                         is_cluster ? "--cluster" : "", list);
    WAIT_UNTIL(strstr(file_read(demo->log), "Ctrl-C"));
    const char *output = file_read(demo->log), *try_a_key = printed(output, "printf ");
    const char *answer = text("STORED\r\n%sEND\r\n", value_reply("greeting", "hello"));

    ck_assert_str_eq(run("%s", try_a_key).output, answer);
    ck_assert_int_eq(run("%s", printed(output, "  kill ")).status, 0);
    WAIT_UNTIL(strstr(file_read(demo->log), " is down"));
    ck_assert_str_eq(run("%s", try_a_key).output, answer);
    if (is_cluster)
        ck_assert_str_eq(run("%s", printed(output, "printf 'get ")).output, answer + strlen("STORED\r\n"));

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
    tcase_add_loop_test(harness_case(suite, "demo"), the_demo_does_what_it_says_and_cleans_up, 0, 2);
    return suite;
}
