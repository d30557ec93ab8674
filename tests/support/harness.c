#include "support/harness.h"

#include "config/flags.h"

#include <stdlib.h>

enum { TEST_TIMEOUT_SECONDS = 120 };

/* The proxies must take no settings from the user's shell, nor talk to a systemd that runs the tests. */
static void clear_environment(void)
{
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    for (const struct flag *flag = flags; flag->setting.name; flag++)
        unsetenv(flag_variable(flag).name);
}

TCase *harness_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, TEST_TIMEOUT_SECONDS);
    tcase_add_unchecked_fixture(tcase, clear_environment, NULL);
    tcase_add_unchecked_fixture(tcase, scratch_begin_case, scratch_end_case);
    tcase_add_checked_fixture(tcase, scratch_begin_test, scratch_end_test);
    suite_add_tcase(suite, tcase);
    return tcase;
}
