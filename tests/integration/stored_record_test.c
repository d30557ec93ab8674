/* The proxy's own items on the servers get lost, and are untrusted input. */
#include "support/drill.h"
#include "support/harness.h"

#define RECORDS "mcring:ring:"

/* A NULL value deletes them. */
static void replace_items(const struct farm *farm, const char *members, const char *prefix, const char *value)
{
    for (const char *member = members; *member; member++) {
        struct key_list names = drill_listing(farm, *member, prefix);
        struct wire *direct = wire_open(farm_cache(farm, *member)->address);
        ck_assert_uint_gt(names.count, 0);
        for (unsigned i = 0; i < names.count; i++)
            wire_ask(direct, value ? set_command(names.list[i], value) : text("delete %s\r\n", names.list[i]),
                     value ? "STORED\r\n" : "DELETED\r\n");
    }
}

static const struct {
    const char *text;
    unsigned repeats;
    const char *fault;
} damage[] = {
    {"", 1, "it does not start with a format number"},
    {"\xff\x1b[2J", 1, "it does not start with a format number"},
    {"mcring 2\nclean 0\n", 1, "its format is not one that this version knows"},
    {"mcring 1\nclean 0\nring 5 1 2\nfloor 0", 1, "it is malformed"},
    {"mcring 1\nclean 0\nring 18446744073709551615 1 2\nfloor 0 0\nflush 0 0\nend\n", 1, "it is malformed"},
    {"mcring 1\nclean 4611686018427387904\nring 5 1 2\nfloor 0 0\nflush 0 0\nend\n", 1,
     "more than a century ahead"},
    {"mcring 1\n", 150000, "it is larger than 1 MiB"},
};

START_TEST(a_start_with_a_damaged_record_says_so_and_believes_nothing)
{
    struct farm farm = drill_prepare(2, "-I 2m");
    drill_serve(&farm, "ab", "", "");
    keys_store(farm.client, "1");
    mcring_stop(farm.mcring);
    replace_items(&farm, "b", RECORDS, text_repeat(damage[_i].text, damage[_i].repeats));
    drill_serve(&farm, "ab", "", "");
    mcring_await(farm.mcring, "cannot use the record from b", 1);
    ck_assert_uint_gt(mcring_log_count(farm.mcring, damage[_i].fault), 0);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
    keys_store(farm.client, "2");

    mcring_stop(farm.mcring);
    drill_serve(&farm, "ab", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(farm.mcring, "cannot use"), 0);
    drill_expect_foreign_keys(&farm, "ab");
}
END_TEST

static bool has_sound_records(const struct farm *farm, char member)
{
    struct key_list names = drill_listing(farm, member, RECORDS);
    for (unsigned i = 0; i < names.count; i++)
        if (!strstr(cache_get(farm_cache(farm, member), names.list[i]) ?: "", "\nend\n"))
            return false;
    return names.count == 2; /* one under the pool's name, and one under its layout */
}

START_TEST(a_record_that_is_lost_or_damaged_in_service_is_written_again)
{
    struct farm farm = drill_start(3, "abc", "", "1");
    farm_cut(&farm, 'a');
    keys_store(farm.client, "2");
    replace_items(&farm, "bc", RECORDS, _i ? "garbage" : NULL);
    WAIT_UNTIL(has_sound_records(&farm, 'b') && has_sound_records(&farm, 'c'));
    ck_assert_uint_eq(keys_holding(farm.client, "2"), FARM_KEYS);
    mcring_stop(farm.mcring);
    relay_mend(farm.relays[0]);
    drill_serve(&farm, "abc", "", "");
    drill_await_up(&farm, 3);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), 0);
}
END_TEST

START_TEST(without_its_former_layout_any_key_may_have_moved)
{
    struct farm farm = drill_start(3, "ab", "", "1");
    drill_reload(&farm, "abc", "");
    keys_store(farm.client, "2");
    mcring_stop(farm.mcring);
    replace_items(&farm, "abc", "mcring:layout:", _i ? "{\"format\": 2}" : NULL);
    drill_serve(&farm, "ab", "", "");
    ck_assert_uint_eq(keys_holding(farm.client, "1") + keys_holding(farm.client, "2"), 0);
    keys_store(farm.client, "3");
    ck_assert_uint_eq(keys_holding(farm.client, "3"), FARM_KEYS);
}
END_TEST

START_TEST(an_announcement_that_makes_no_sense_is_taken_for_another_proxy)
{
    struct farm farm = drill_start(2, "ab", "", "1");
    mcring_stop(farm.mcring);
    replace_items(&farm, "ab", "mcring:proxies:", "mcring 2\n");
    drill_serve(&farm, "ab", "", "");
    ck_assert_int_eq(drill_order(&farm, "drain?server=a"), 409);
    ck_assert_uint_eq(keys_holding(farm.client, "1"), FARM_KEYS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stored_record");
    TCase *tcase = harness_case(suite, "records");
    tcase_add_loop_test(tcase, a_start_with_a_damaged_record_says_so_and_believes_nothing, 0,
                        COUNT_OF(damage));
    tcase_add_loop_test(tcase, a_record_that_is_lost_or_damaged_in_service_is_written_again, 0, 2);
    tcase_add_loop_test(tcase, without_its_former_layout_any_key_may_have_moved, 0, 2);
    tcase_add_test(tcase, an_announcement_that_makes_no_sense_is_taken_for_another_proxy);
    return suite;
}
