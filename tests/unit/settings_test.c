#include "suite.h"

#include "base/buffer.h"
#include "config/config.h"
#include "config/flags.h"
#include "config/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define REFUSED UINT64_MAX

static const struct {
    const char *setting, *text;
    uint64_t value;
} values[] = {
    {"max_value_size", "1024", 1024},
    {"max_value_size", "64m", 64 * MIB},
    {"max_value_size", "64MB", 64 * MIB},
    {"max_value_size", "64 MiB", 64 * MIB},
    {"max_value_size", "1.5k", 1536},
    {"max_value_size", "1G", GIB},
    {"max_value_size", "1073741825", REFUSED},
    {"max_value_size", "17179869185g", REFUSED},
    {"max_value_size", "64ms", REFUSED},
    {"timeout", "0400", 400},
    {"timeout", "250ms", 250},
    {"timeout", "2S", 2000},
    {"timeout", "1m", 60000},
    {"timeout", "0.0001s", 1},
    {"timeout", "1.000", REFUSED},
    {"timeout", "1,000", REFUSED},
    {"timeout", "-1", REFUSED},
    {"timeout", "", REFUSED},
    {"timeout", "18446744073709551617", REFUSED},
    {"max_ttl", "90", 90},
    {"max_ttl", "30d", 2592000},
    {"max_ttl", "500ms", REFUSED},
    {"clean_rate", "1_000", 1000},
    {"clean_rate", "1k", REFUSED},
    {"preconnect", "ON", true},
    {"preconnect", "no", false},
    {"preconnect", "maybe", REFUSED},
    {"hash", "FNV1A-64", KEY_HASH_FNV1A_64},
    {"compatible_with", "python_memcached", PROFILE_PYTHON_MEMCACHED},
};

START_TEST(values_parse)
{
    struct setting setting = *settings_find(pool_settings, values[_i].setting);
    setting.offset = 0;
    setting.size = sizeof(uint64_t);
    uint64_t value = REFUSED;
    struct setting_text problem;
    ck_assert(setting_parse(&setting, values[_i].text, &value, &problem) == (values[_i].value != REFUSED));
    ck_assert_uint_eq(value, values[_i].value);
}

static void expect_fit(const struct setting *setting)
{
    if (setting->type == SETTING_TEXT)
        ck_assert_uint_eq(setting->size, sizeof(char *));
    else if (setting->type == SETTING_ADDRESS)
        ck_assert_uint_eq(setting->size, sizeof(struct address));
    else if (setting->size > 0 && setting->size < sizeof(uint64_t))
        ck_assert_msg(setting->max >> (8 * setting->size) == 0, "%s overflows its field", setting->name);
}

START_TEST(every_row_fits_its_field)
{
    for (const struct setting *setting = pool_settings; setting->name; setting++)
        expect_fit(setting);
    for (const struct setting *setting = server_settings; setting->name; setting++)
        expect_fit(setting);
    for (const struct flag *flag = flags; flag->setting.name; flag++)
        expect_fit(&flag->setting);
}

static const struct setting *const tables[] = {pool_settings,    server_settings, route_settings,
                                               shadow_settings,  user_settings,   key_groups_settings,
                                               slow_log_settings};

static void write_columns(struct buffer *table, const struct setting *setting, bool takes_value)
{
    buffer_format(table, " %s | %s | %s |\n", setting->preset ? setting->preset : "",
                  takes_value ? setting_describe(setting).text : "", setting->manual);
}

static void write_flags(struct buffer *table)
{
    for (const struct flag *flag = flags; flag->setting.name; flag++) {
        buffer_format(table, "| ");
        if (flag->letter)
            buffer_format(table, "`-%c`, ", flag->letter);
        buffer_format(table, "`--%s%s%s` |", flag->setting.name, flag->argument ? " " : "",
                      flag->argument ? flag->argument : "");
        write_columns(table, &flag->setting, flag->argument && flag->setting.type != SETTING_TEXT);
    }
}

static void write_settings(struct buffer *table, const struct setting *setting)
{
    for (; setting->name; setting++) {
        buffer_format(table, "| `%s` |", setting->name);
        write_columns(table, setting, true);
    }
}

/* The whole table must match, so a row that the code has lost fails too. */
START_TEST(the_manual_holds_each_table)
{
    static char manual[64 * KIB];
    FILE *file = fopen("docs/settings.md", "r");
    ck_assert_ptr_nonnull(file);
    size_t length = fread(manual, 1, sizeof manual, file);
    fclose(file);

    struct buffer table = {0};
    buffer_format(&table, "|---|---|---|---|\n");
    if (_i == 0)
        write_flags(&table);
    else
        write_settings(&table, tables[_i - 1]);
    buffer_format(&table, "\n");
    struct slice wanted = buffer_bytes(&table);
    bool found = memmem(manual, length, wanted.data, wanted.length);
    if (!found)
        fwrite(wanted.data, 1, wanted.length, stderr);
    buffer_free(&table);
    ck_assert_msg(found, "docs/settings.md should hold the table printed above");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("settings");
    TCase *tests = tcase_create("settings");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, values_parse, 0, COUNT_OF(values));
    tcase_add_test(tests, every_row_fits_its_field);
    tcase_add_loop_test(tests, the_manual_holds_each_table, 0, 1 + COUNT_OF(tables));
    suite_add_tcase(suite, tests);
    return suite;
}
