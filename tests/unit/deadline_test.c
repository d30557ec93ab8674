/* What puts off a connection's timeout, and what cannot. */
#include "backend/deadline.h"
#include "unit/suite.h"

#define QUEUED (100 * SECOND)

START_TEST(replies_and_large_parts_of_them_are_progress_and_a_trickle_is_not)
{
    struct deadline deadline = {0};
    deadline_note_input(&deadline, PROGRESS_BYTES - 1, false, QUEUED + 10);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, SECOND), QUEUED + SECOND);
    deadline_note_input(&deadline, 1, false, QUEUED + 20);
    deadline_note_input(&deadline, 1, false, QUEUED + 30);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, SECOND), QUEUED + 20 + SECOND);
    deadline_note_input(&deadline, 1, true, QUEUED + 40);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, SECOND), QUEUED + 40 + SECOND);
}
END_TEST

START_TEST(steady_progress_keeps_no_request_waiting_for_ever)
{
    struct deadline deadline = {0};
    deadline_note_progress(&deadline, QUEUED + 60 * SECOND);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, 100 * MILLISECOND), QUEUED + 10 * SECOND);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, 3 * SECOND), QUEUED + 30 * SECOND);
}
END_TEST

START_TEST(a_pause_gives_back_its_own_length_and_no_more)
{
    struct deadline deadline = {0};
    deadline_note_pause(&deadline, QUEUED, 60 * SECOND, QUEUED + 60 * SECOND + 300);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED, SECOND), QUEUED + 61 * SECOND);
    deadline_note_pause(&deadline, QUEUED + 90 * SECOND, 20 * SECOND, QUEUED + 90 * SECOND);
    ck_assert_uint_eq(deadline_time(&deadline, QUEUED + 90 * SECOND, SECOND), QUEUED + 91 * SECOND);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("deadline");
    TCase *tcase = tcase_create("deadline");
    suite_add_tcase(suite, tcase);
    tcase_add_test(tcase, replies_and_large_parts_of_them_are_progress_and_a_trickle_is_not);
    tcase_add_test(tcase, steady_progress_keeps_no_request_waiting_for_ever);
    tcase_add_test(tcase, a_pause_gives_back_its_own_length_and_no_more);
    return suite;
}
