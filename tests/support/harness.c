#include "support/harness.h"

enum { TEST_TIMEOUT_SECONDS = 120 };

TCase *harness_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, TEST_TIMEOUT_SECONDS);
    tcase_add_unchecked_fixture(tcase, scratch_begin_case, scratch_end_case);
    tcase_add_checked_fixture(tcase, scratch_begin_test, scratch_end_test);
    suite_add_tcase(suite, tcase);
    return tcase;
}
