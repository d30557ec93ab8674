#include "base/clock.h"
#include "routing/hot_keys.h"
#include "suite.h"

START_TEST(a_key_has_its_rate_and_drops_out_when_quiet)
{
    struct hot_keys hot;
    struct hot_key keys[2];
    uint64_t now = 1000 * SECOND;
    hot_keys_init(&hot);
    for (int i = 0; i < 1050; i++)
        hot_keys_sample(&hot, SLICE("busy"), 10, now += 10 * MILLISECOND);
    ck_assert_uint_eq(hot_keys_list(&hot, HOT_BY_REQUESTS, keys, COUNT_OF(keys), now), 1);
    ck_assert_double_eq_tol((double)keys[0].rate, 100.0 * HOT_KEYS_SAMPLE_EVERY, 100);
    ck_assert_uint_eq(hot_keys_list(&hot, HOT_BY_BYTES, keys, COUNT_OF(keys), now), 1);
    ck_assert_double_eq_tol((double)keys[0].rate, 1000.0 * HOT_KEYS_SAMPLE_EVERY, 1000);
    ck_assert_uint_eq(hot_keys_list(&hot, HOT_BY_BYTES, keys, COUNT_OF(keys), now + 5 * SECOND), 0);
    hot_keys_free(&hot);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("hot keys");
    TCase *tcase = tcase_create("rates");
    tcase_add_test(tcase, a_key_has_its_rate_and_drops_out_when_quiet);
    suite_add_tcase(suite, tcase);
    return suite;
}
