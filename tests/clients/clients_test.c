/* Runs each real client's script against plain memcached, which proves the script, and against the proxy. */
#include "support/harness.h"

#define JAVA "java -XX:TieredStopAtLevel=1 -cp /usr/share/java/spymemcached.jar"

/* Debian's Python packages belong to its own interpreter, which need not be the first on PATH. */
static const char *const scripts[] = {
    "/usr/bin/python3 tests/clients/use_pymemcache.py",
    "/usr/bin/python3 tests/clients/use_pylibmc.py",
    "BINARY=1 /usr/bin/python3 tests/clients/use_pylibmc.py",
    "php tests/clients/use_memcached.php",
    "BINARY=1 php tests/clients/use_memcached.php",
    "php tests/clients/use_sessions.php",
    "ruby tests/clients/use_dalli.rb",
    JAVA " tests/clients/UseSpymemcached.java",
    "BINARY=1 " JAVA " tests/clients/UseSpymemcached.java",
};

static void run_script(const char *script, const char *address)
{
    struct outcome outcome = run("%s 127.0.0.1 %s", script, strchr(address, ':') + 1);
    ck_assert_msg(outcome.status == 0 && strcmp(outcome.output, "done\n") == 0, "%s: %.900s", script,
                  outcome.output);
}

START_TEST(memcached)
{
    run_script(scripts[_i], cache_start("")->address);
}
END_TEST

START_TEST(proxy)
{
    run_script(scripts[_i], cluster_start(LONG_TIMEOUTS, "").address);
}
END_TEST

START_TEST(sasl)
{
    scratch_write("users", "user:secret\n");
    run_script("php tests/clients/use_login.php",
               cluster_start(LONG_TIMEOUTS "auth_file: users", "").address);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("clients");
    TCase *tcase = harness_case(suite, "clients");
    tcase_add_loop_test(tcase, memcached, 0, COUNT_OF(scripts));
    tcase_add_loop_test(tcase, proxy, 0, COUNT_OF(scripts));
    tcase_add_test(tcase, sasl);
    return suite;
}
