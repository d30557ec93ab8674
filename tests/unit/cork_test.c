/* The worker's alarm is set for each corked client in turn, and not left to its next tick. */
#include "suite.h"

#include "frontend/cork.h"

static struct workers workers = {.batch_wait = 100};
static struct worker worker = {.workers = &workers, .alarm = -1, .alarm_at = UINT64_MAX};
static struct client early = {.worker = &worker}, late = {.worker = &worker};

static void ring_at(uint64_t time)
{
    worker.now = time;
    worker.alarm_at = UINT64_MAX;
    cork_time_out(&worker);
}

START_TEST(each_client_is_due_one_wait_after_it_first_lingered)
{
    TAILQ_INIT(&worker.corked);
    cork_begin(&early);
    worker.now = 30;
    cork_begin(&early);
    cork_begin(&late);
    ck_assert_uint_eq(worker.alarm_at, 100);

    ring_at(100);
    ck_assert(early.output_is_due && early.dirty && !late.output_is_due);
    ck_assert_uint_eq(worker.alarm_at, 130);

    ring_at(130);
    ck_assert(late.output_is_due && late.dirty);
    ck_assert_uint_eq(worker.alarm_at, UINT64_MAX);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("linger");
    TCase *tests = tcase_create("linger");
    tcase_add_test(tests, each_client_is_due_one_wait_after_it_first_lingered);
    suite_add_tcase(suite, tests);
    return suite;
}
