/* The worker's alarm is set for each corked client in turn, and not left to its next tick. */
#include "suite.h"

#include "frontend/cork.h"

static struct workers workers = {.batch_wait = 100};
static struct frontend frontend = {.workers = &workers, .worker = {.alarm = -1, .alarm_at = UINT64_MAX}};
static struct client early = {.frontend = &frontend}, late = {.frontend = &frontend};

static void on_uncork(struct timer *uncork)
{
    cork_time_out(CONTAINER_OF(uncork, struct frontend, uncork));
}

static void ring_at(uint64_t time)
{
    frontend.worker.now = time;
    frontend.worker.alarm_at = UINT64_MAX;
    timers_run(&frontend.worker);
}

START_TEST(each_client_is_due_one_wait_after_it_was_first_corked)
{
    TAILQ_INIT(&frontend.corked);
    TAILQ_INIT(&frontend.worker.timers);
    frontend.uncork.on_time = on_uncork;
    cork_begin(&early);
    frontend.worker.now = 30;
    cork_begin(&early);
    cork_begin(&late);
    ck_assert_uint_eq(frontend.worker.alarm_at, 100);

    ring_at(100);
    ck_assert(early.output_is_due && early.dirty && !late.output_is_due);
    ck_assert_uint_eq(frontend.worker.alarm_at, 130);

    ring_at(130);
    ck_assert(late.output_is_due && late.dirty);
    ck_assert_uint_eq(frontend.worker.alarm_at, UINT64_MAX);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("cork");
    TCase *tests = tcase_create("cork");
    tcase_add_test(tests, each_client_is_due_one_wait_after_it_was_first_corked);
    suite_add_tcase(suite, tests);
    return suite;
}
