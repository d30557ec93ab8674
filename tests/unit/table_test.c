/* The hash table finds what it holds, at every size that it grows through. */
#include "suite.h"

#include "base/table.h"

enum { COUNT = 3000 };

static struct table_entry entries[COUNT];

static uint64_t hash_of(size_t index)
{
    return table_hash((struct slice){(const char *)&index, sizeof index}, 0);
}

static bool holds(const struct table *table, size_t index)
{
    struct table_entry *entry = table_find(table, hash_of(index));
    while (entry && entry != &entries[index])
        entry = table_find_next(entry);
    return entry;
}

static size_t count_held(const struct table *table, size_t below)
{
    size_t count = 0;
    for (size_t i = 0; i < below; i++)
        count += holds(table, i);
    return count;
}

START_TEST(it_grows_one_bucket_at_a_time_and_loses_nothing)
{
    struct table table = {0};
    ck_assert(!holds(&table, 0));
    table_add(&table, &entries[0], hash_of(0));
    for (size_t i = 1; i < COUNT; i++) {
        size_t buckets = table.round + table.split;
        table_add(&table, &entries[i], hash_of(i));
        ck_assert(table.round + table.split <= buckets + 1 && table.round + table.split >= table.count);
        if (i < 300 || i == COUNT - 1)
            ck_assert_uint_eq(count_held(&table, COUNT), i + 1);
    }
    for (size_t i = 0; i < COUNT; i += 2)
        table_remove(&table, &entries[i]);
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(holds(&table, i) == i % 2);
    for (size_t i = 1; i < COUNT; i += 2)
        table_remove(&table, &entries[i]);
    ck_assert(table.count == 0 && !table.buckets);
}
END_TEST

START_TEST(a_walk_gives_exactly_the_entries_with_one_hash)
{
    struct table table = {0};
    for (uint64_t i = 0; i < 100; i++) /* two hashes, in one bucket */
        table_add(&table, &entries[i], 7 + (i % 2 << 40));
    table_remove(&table, &entries[50]);
    size_t count = 0;
    for (struct table_entry *entry = table_find(&table, 7); entry; entry = table_find_next(entry), count++)
        ck_assert((entry - entries) % 2 == 0 && entry != &entries[50]);
    ck_assert_uint_eq(count, 49);
    table_clear(&table);
    ck_assert_ptr_null(table_find(&table, 7));
}
END_TEST

START_TEST(the_salt_changes_the_hash)
{
    ck_assert_uint_eq(table_hash(SLICE("key"), 1), table_hash(SLICE("key"), 1));
    ck_assert_uint_ne(table_hash(SLICE("key"), 1), table_hash(SLICE("key"), 2));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("table");
    TCase *tests = tcase_create("table");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, it_grows_one_bucket_at_a_time_and_loses_nothing);
    tcase_add_test(tests, a_walk_gives_exactly_the_entries_with_one_hash);
    tcase_add_test(tests, the_salt_changes_the_hash);
    suite_add_tcase(suite, tests);
    return suite;
}
