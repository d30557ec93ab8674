/* Runs each real client's script against plain memcached and against the proxy. Both must print the same. */
#include "support/harness.h"

#define SPYMEMCACHED \
    "java -XX:TieredStopAtLevel=1 -cp /usr/share/java/spymemcached.jar tests/clients/UseSpymemcached.java"

/* Debian's Python packages belong to its own interpreter, which need not be the first on PATH. */
static const char *const scripts[] = {
    "/usr/bin/python3 tests/clients/use_pymemcache.py",
    "/usr/bin/python3 tests/clients/use_pylibmc.py",
    "BINARY=1 /usr/bin/python3 tests/clients/use_pylibmc.py",
    "php tests/clients/use_memcached.php",
    "BINARY=1 php tests/clients/use_memcached.php",
    "php tests/clients/use_sessions.php",
    "ruby tests/clients/use_dalli.rb",
    "ruby tests/clients/use_rails.rb",
    "BACKEND=PyLibMCCache /usr/bin/python3 tests/clients/use_django.py",
    "BACKEND=PyMemcacheCache /usr/bin/python3 tests/clients/use_django.py",
    "php tests/clients/use_memcache.php",
    "perl tests/clients/use_fast.pl",
    SPYMEMCACHED,
    ("BINARY=1 " SPYMEMCACHED),
};

/* Returns what it printed, of which the last line is "done". */
static const char *run_script(const char *script, const char *address)
{
    struct outcome outcome = run("%s 127.0.0.1 %s", script, strchr(address, ':') + 1);
    const char *end = outcome.output + strlen(outcome.output);
    const char *tail = end - MIN(end - outcome.output, 900), *last = end - MIN(end - outcome.output, 5);
    ck_assert_msg(outcome.status == 0 && strcmp(last, "done\n") == 0, "%s: %s", script, tail);
    return outcome.output;
}

START_TEST(a_client_sees_what_it_sees_of_memcached)
{
    char *expected = text("%s", run_script(scripts[_i], cache_start("")->address));
    char *actual = text("%s", run_script(scripts[_i], cluster_start(LONG_TIMEOUTS, "").address));
    while (expected || actual) {
        const char *plain = strsep(&expected, "\n"), *proxied = strsep(&actual, "\n");
        ck_assert_msg(plain && proxied && strcmp(plain, proxied) == 0,
                      "%s: memcached gave \"%.200s\", the proxy \"%.200s\"", scripts[_i], plain ? plain : "",
                      proxied ? proxied : "");
    }
}
END_TEST

/* ---- Tools that look over the whole cache. The proxy must tell them the truth, or refuse at once. */

/* A tool that waits for an END which never comes is ended by `timeout`, and fails. */
#define TOOL "timeout 20 /usr/share/memcached/scripts/memcached-tool"

enum { KEYS = 60 };

/* Without stale protection the proxy keeps no items of its own, so counts are exact. */
#define ONLY_CLIENTS_ITEMS "stale_protection: false"

static const char *filled_pool(const char *settings)
{
    struct cluster cluster = cluster_start(text(LONG_TIMEOUTS "%s", settings), "");
    for (int i = 0; i < KEYS; i++)
        wire_set(cluster.client, text("%d-key", i), "x");
    return cluster.address;
}

static const char *run_tool(const char *address, const char *mode)
{
    struct outcome outcome = run(TOOL " %s %s", address, mode);
    ck_assert_msg(outcome.status == 0, "memcached-tool %s ended with %d", mode, outcome.status);
    return outcome.output;
}

START_TEST(memcached_tool_describes_the_fleet)
{
    const char *address = filled_pool(ONLY_CLIENTS_ITEMS);
    /* Of the one slab class in use: the size of a chunk, and the counts of pages and of items. */
    struct outcome row = run(TOOL " %s display | awk 'NR > 1 { print $2, $4, $5 }'", address);
    ck_assert_pstr_eq(row.output, text("96B %d %d\n", CLUSTER_SIZE, KEYS));
    row = run(TOOL " %s stats | awk '$1 == \"curr_items\" { print $2 + 0 }'", address);
    ck_assert_pstr_eq(row.output, text("%d\n", KEYS));
    ck_assert_ptr_nonnull(strstr(run_tool(address, "settings"), "item_size_max"));
}
END_TEST

static const char *const listing_modes[] = {"keys", "dump", "sizes"};

/* It shows no error, so the most that a refusal can do is to end it. */
START_TEST(memcached_tool_is_not_left_waiting)
{
    unsigned listed = text_count(run_tool(filled_pool(""), listing_modes[_i]), "-key ");
    ck_assert_msg(listed == 0 || listed == KEYS, "%u keys were listed", listed);
}
END_TEST

START_TEST(php_gets_all_keys_or_an_error)
{
    const char *output = run_script("timeout 20 php tests/clients/list_keys.php", filled_pool(""));
    ck_assert_msg(strcmp(output, "refused\ndone\n") == 0 ||
                      strcmp(output, text("%d keys\ndone\n", KEYS)) == 0,
                  "%s", output);
}
END_TEST

START_TEST(dalli_counts_the_fleets_items)
{
    ck_assert_pstr_eq(run_script("ruby tests/clients/count_items.rb", filled_pool(ONLY_CLIENTS_ITEMS)),
                      text("%d items in %d chunks\ndone\n", KEYS, KEYS));
}
END_TEST

START_TEST(sasl)
{
    scratch_write("users", "user:secret\n");
    run_script("php tests/clients/use_login.php",
               cluster_start(LONG_TIMEOUTS "auth_file: users", "").address);
}
END_TEST

static const struct {
    const char *flags, *placement;
} strategies[] = {
    {"", "php-memcache, consistent, crc32a"},
    {"-d memcache.hash_function=fnv", "php-memcache, consistent, fnv1a_32"},
    {"-d memcache.hash_strategy=standard", "python-memcached, modula, crc32"},
};

START_TEST(a_fleet_that_phps_memcache_filled_is_detected)
{
    const char *first = scratch_address(), *second = scratch_address(), *path = scratch_path("cache");
    cache_start_at(first, "");
    cache_start_at(second, "");
    cache_start_at(path, "");
    struct outcome outcome =
        run("php %s tests/clients/fill_memcache.php 3000 127.0.0.1 %s 1 127.0.0.1 %s 3 unix://%s 0 2",
            strategies[_i].flags, strchr(first, ':') + 1, strchr(second, ':') + 1, path);
    ck_assert_msg(outcome.status == 0, "%s%s", outcome.output, outcome.errors);
    outcome = run(MCRINGCTL " detect --servers %s:1,%s:3,%s:2", first, second, path);
    /* The status is not checked: with the standard strategy, twemproxy's modula can match as well. */
    ck_assert_msg(strstr(outcome.output, text("100.00%%  %s ", strategies[_i].placement)), "%s%s",
                  outcome.output, outcome.errors);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("clients");
    TCase *tcase = harness_case(suite, "clients");
    tcase_add_loop_test(tcase, a_client_sees_what_it_sees_of_memcached, 0, COUNT_OF(scripts));
    tcase_add_test(tcase, sasl);
    tcase = harness_case(suite, "fleets");
    tcase_add_loop_test(tcase, a_fleet_that_phps_memcache_filled_is_detected, 0, COUNT_OF(strategies));
    tcase = harness_case(suite, "tools");
    tcase_add_test(tcase, memcached_tool_describes_the_fleet);
    tcase_add_loop_test(tcase, memcached_tool_is_not_left_waiting, 0, COUNT_OF(listing_modes));
    tcase_add_test(tcase, php_gets_all_keys_or_an_error);
    tcase_add_test(tcase, dalli_counts_the_fleets_items);
    return suite;
}
