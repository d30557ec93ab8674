/* docs/metrics.md, the alert rules and the dashboard keep in step with the table of metrics. */
#include "admin/metrics.h"
#include "support/harness.h"
#include "support/watched.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz_"

static const char *row_of(const struct metric *metric)
{
    const char *help = metric->help;
    for (size_t i = 0; metric->by && strcmp(metric->by->label, "version") != 0 && i < metric->by->count; i++)
        help = text("%s%s`%s`", help, i ? ", " : text(" `%s`: ", metric->by->label),
                    metric->by->values[i].label);
    return text("| `%s` | %s | %s |\n", metric->name, metric_type_names[metric->type], help);
}

START_TEST(the_reference_has_each_metric_and_no_other)
{
    const char *page = file_read("docs/metrics.md");
    unsigned count = 0;
    for (const struct metric *metric = metrics; metric->name; metric++, count++)
        ck_assert_msg(strstr(page, row_of(metric)), "docs/metrics.md lacks the row:\n%s", row_of(metric));
    ck_assert_uint_eq(text_count(page, "\n| `mcring_"), count);
}
END_TEST

START_TEST(every_metric_that_a_file_names_is_served)
{
    static const char *const paths[] = {"conf/monitoring/alerts.yml",
                                        "conf/monitoring/grafana-dashboard.json", "docs/metrics.md",
                                        "docs/operations.md"};
    const char *scrape = web_ask(watched_start("").admin, "GET /metrics").body;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *name = strstr(file_read(paths[i]), "mcring_");
        ck_assert_msg(name, "%s names no metric", paths[i]);
        for (; name; name = strstr(name + 1, "mcring_")) {
            int length = (int)strspn(name, NAME_LETTERS);
            ck_assert_msg(name[length - 1] == '_' || strstr(scrape, text("TYPE %.*s ", length, name)) ||
                              strstr(scrape, text("\n%.*s{", length, name)),
                          "%s names %.*s", paths[i], length, name);
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("metrics reference");
    TCase *tcase = harness_case(suite, "names");
    tcase_add_test(tcase, the_reference_has_each_metric_and_no_other);
    tcase_add_test(tcase, every_metric_that_a_file_names_is_served);
    return suite;
}
