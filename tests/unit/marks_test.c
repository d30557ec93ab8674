/* Which mark applies to an epoch, and which go when a server has too many. */
#include "suite.h"

#include "ring/marks.h"
#include "ring/ring_edit.h"

enum { SERVER = 7 };

static const struct ring no_history;

/* At epochs 10, 20 and 30, added out of order. */
static struct marks three_marks(void)
{
    struct marks marks = {0};
    ck_assert(marks_add(&marks, (struct mark){30, 300}, &no_history, SERVER));
    ck_assert(marks_add(&marks, (struct mark){10, 100}, &no_history, SERVER));
    ck_assert(marks_add(&marks, (struct mark){20, 200}, &no_history, SERVER));
    return marks;
}

START_TEST(the_first_mark_from_an_epoch_on_applies)
{
    static const uint64_t cases[][3] = {
        /* since, clean through, token */
        {0, 0, MARK_NONE},     {1, 0, 100},         {10, 0, 100},  {11, 0, 200},        {30, 0, 300},
        {31, 0, MARK_PENDING}, {20, 20, MARK_NONE}, {21, 20, 300}, {31, 31, MARK_NONE},
    };
    struct marks marks = three_marks();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_uint_eq(marks_token(&marks, cases[i][0], cases[i][1]), cases[i][2]);
    ck_assert_uint_eq(marks_latest(&marks).epoch, 30);
    ck_assert_uint_eq(marks_token(&(struct marks){0}, 1, 0), MARK_PENDING);
}
END_TEST

START_TEST(of_two_marks_for_one_epoch_the_earlier_stands)
{
    struct marks marks = three_marks();
    ck_assert(!marks_add(&marks, (struct mark){20, 250}, &no_history, SERVER));
    ck_assert_uint_eq(marks_token(&marks, 20, 0), 200);
    ck_assert(marks_add(&marks, (struct mark){20, 150}, &no_history, SERVER));
    ck_assert_uint_eq(marks_token(&marks, 20, 0), 150);
    ck_assert_uint_eq(marks.count, 3);
}
END_TEST

START_TEST(a_token_that_has_not_risen_shows_a_restart)
{
    struct marks marks = three_marks();
    ck_assert_uint_eq(marks_voided_by(&marks, 301), 0);
    ck_assert_uint_eq(marks_voided_by(&marks, 300), 30);
    ck_assert_uint_eq(marks_voided_by(&marks, 1), 30);
    marks_drop_through(&marks, 29);
    ck_assert(marks.count == 1 && marks.list[0].epoch == 30);
    marks_drop_through(&marks, 30);
    ck_assert_uint_eq(marks_latest(&marks).epoch, 0);
}
END_TEST

/* Each epoch has a mark. The first ones are those of a floor and a full history of layouts. */
START_TEST(endless_outages_push_out_no_mark_that_guards_a_home)
{
    enum { GUARDING = RING_PAST_MAX + 1, EPOCHS = 5 * MARKS_MAX };
    struct ring *ring = ring_create(NULL, EPOCHS);
    struct marks marks = {0};
    ring_edit_standing(ring, SERVER)->floor = 1;
    for (uint64_t epoch = 2; epoch <= GUARDING; epoch++)
        ring_add_past(ring, epoch, NULL, epoch);
    for (uint64_t epoch = 1; epoch <= EPOCHS; epoch++)
        ck_assert(marks_add(&marks, (struct mark){epoch, 10 * epoch}, ring, SERVER));
    ck_assert_uint_eq(marks.count, MARKS_MAX);
    for (uint64_t epoch = 1; epoch <= EPOCHS; epoch++) {
        uint64_t token = marks_token(&marks, epoch, 0);
        ck_assert(epoch <= GUARDING ? token == 10 * epoch : token >= 10 * epoch && token != MARK_PENDING);
    }
    ring_release(ring);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("marks");
    TCase *tests = tcase_create("marks");
    tcase_add_test(tests, the_first_mark_from_an_epoch_on_applies);
    tcase_add_test(tests, of_two_marks_for_one_epoch_the_earlier_stands);
    tcase_add_test(tests, a_token_that_has_not_risen_shows_a_restart);
    tcase_add_test(tests, endless_outages_push_out_no_mark_that_guards_a_home);
    suite_add_tcase(suite, tests);
    return suite;
}
