/* A debt stands until a delete that began after its last write has succeeded. */
#include "suite.h"

#include "protocol/key.h"
#include "ring/debts.h"

static struct debts debts;

static void begin(void)
{
    debts_init(&debts);
}

static void end(void)
{
    debts_clear(&debts);
}

static struct debt *expect_next(struct slice key)
{
    struct debt *debt = debts_take(&debts);
    ck_assert(debt && slice_equals(debt_key(debt), key));
    return debt;
}

START_TEST(each_key_is_owed_once_and_the_oldest_is_paid_first)
{
    ck_assert(debts_note(&debts, SLICE("a")) && debts_note(&debts, SLICE("b")) &&
              !debts_note(&debts, SLICE("a")));
    ck_assert_uint_eq(debts.count, 2);
    struct debt *first = expect_next(SLICE("a")), *second = expect_next(SLICE("b"));
    ck_assert(!debts_take(&debts) && debts_has(&debts, SLICE("a")));
    ck_assert(debts_settle(&debts, first, true));
    ck_assert(!debts_has(&debts, SLICE("a")) && debts_has(&debts, SLICE("b")));
    ck_assert(debts_settle(&debts, second, true));
    ck_assert(debts.count == 0 && debts.bytes == 0);
}
END_TEST

START_TEST(an_older_delete_does_not_pay_a_newer_debt)
{
    debts_note(&debts, SLICE("a"));
    struct debt *debt = expect_next(SLICE("a"));
    ck_assert(!debts_note(&debts, SLICE("a")));
    ck_assert(!debts_settle(&debts, debt, true) && debts_has(&debts, SLICE("a")));
    ck_assert(debts_settle(&debts, expect_next(SLICE("a")), true));
}
END_TEST

START_TEST(a_failed_payment_goes_to_the_back)
{
    debts_note(&debts, SLICE("a"));
    debts_note(&debts, SLICE("b"));
    ck_assert(!debts_settle(&debts, expect_next(SLICE("a")), false));
    ck_assert(debts_settle(&debts, expect_next(SLICE("b")), true));
    ck_assert(debts_settle(&debts, expect_next(SLICE("a")), true));
}
END_TEST

START_TEST(keys_of_every_length_are_told_apart_and_cleared)
{
    static const char zeros[KEY_MAX];
    for (size_t length = 1; length <= KEY_MAX; length++)
        ck_assert(debts_note(&debts, (struct slice){zeros, length}));
    ck_assert_uint_gt(debts.bytes, KEY_MAX * KEY_MAX / 2);
    ck_assert_uint_eq(debts_clear(&debts), KEY_MAX);
    ck_assert(debts.bytes == 0 && !debts_look_up(&debts, (struct slice){zeros, 1}) && !debts_take(&debts));
    ck_assert(debts_note(&debts, (struct slice){zeros, 1}));
}
END_TEST

enum { WRITERS = 3, KEYS = 50, WRITES = 20000 };

static atomic_uint versions[KEYS], writers_done;

static void *write_keys(void *unused)
{
    for (unsigned i = 0; i < WRITES; i++) {
        char key = (char)(i % KEYS);
        versions[i % KEYS]++;
        debts_note(&debts, (struct slice){&key, 1});
    }
    writers_done++;
    return unused;
}

START_TEST(no_write_goes_unpaid_while_threads_race_the_payer)
{
    pthread_t threads[WRITERS];
    unsigned paid[KEYS] = {0};
    for (int i = 0; i < WRITERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, write_keys, NULL), 0);
    while (writers_done < WRITERS || debts.count > 0) {
        struct debt *debt = debts_take(&debts);
        if (!debt)
            continue;
        paid[(int)debt->key[0]] = versions[(int)debt->key[0]];
        debts_settle(&debts, debt, true);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    for (int key = 0; key < KEYS; key++)
        ck_assert_uint_eq(paid[key], WRITERS * WRITES / KEYS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("debts");
    TCase *tests = tcase_create("debts");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, each_key_is_owed_once_and_the_oldest_is_paid_first);
    tcase_add_test(tests, an_older_delete_does_not_pay_a_newer_debt);
    tcase_add_test(tests, a_failed_payment_goes_to_the_back);
    tcase_add_test(tests, keys_of_every_length_are_told_apart_and_cleared);
    tcase_add_test(tests, no_write_goes_unpaid_while_threads_race_the_payer);
    suite_add_tcase(suite, tests);
    return suite;
}
