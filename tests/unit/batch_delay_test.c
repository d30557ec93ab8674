/* When a worker sleeps after a turn, and for how long. */
#include "suite.h"

#include "frontend/batch_delay.h"
#include "frontend/workers.h"

static struct workers workers;
static struct frontend frontend = {.workers = &workers};

/* A client is heard each microsecond, from the turn's start. */
static uint64_t delay_after(uint32_t clients, uint64_t length)
{
    uint64_t start = frontend.worker.now + SECOND;
    for (uint32_t i = 0; i < clients; i++) {
        frontend.worker.now = start + i;
        batch_delay_note_client(&frontend);
    }
    return batch_delay_earned(&frontend, start + length);
}

START_TEST(a_delay_is_no_longer_than_its_turn_and_both_fit_in_200_microseconds)
{
    static const uint64_t turns_and_delays[][2] = {{10, 10}, {60, 60}, {100, 100}, {150, 50},
                                                   {199, 1}, {200, 0}, {201, 0},   {SECOND, 0}};
    workers.batch_wait = 2 * MILLISECOND;
    for (size_t i = 0; i < COUNT_OF(turns_and_delays); i++)
        ck_assert_uint_eq(delay_after(8, turns_and_delays[i][0]), turns_and_delays[i][1]);
}

START_TEST(turns_for_few_clients_earn_none_however_many_there_are)
{
    workers.batch_wait = 2 * MILLISECOND;
    ck_assert_uint_eq(delay_after(8, 60), 60);
    for (uint32_t clients = 0; clients < 8; clients++)
        ck_assert_uint_eq(delay_after(clients, 60), 0);
}

START_TEST(a_batch_wait_of_zero_forbids_it)
{
    workers.batch_wait = 0;
    ck_assert_uint_eq(delay_after(50, 60), 0);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("batch delay");
    TCase *tests = tcase_create("batch delay");
    tcase_add_test(tests, a_delay_is_no_longer_than_its_turn_and_both_fit_in_200_microseconds);
    tcase_add_test(tests, turns_for_few_clients_earn_none_however_many_there_are);
    tcase_add_test(tests, a_batch_wait_of_zero_forbids_it);
    suite_add_tcase(suite, tests);
    return suite;
}
