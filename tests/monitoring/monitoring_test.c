/* What the daemon serves, as Prometheus's own tool and a real browser see it. */
#include "support/harness.h"
#include "support/watched.h"

static void expect_success(struct outcome outcome)
{
    ck_assert_msg(outcome.status == 0, "%.1500s%.1500s", outcome.output, outcome.errors);
}

START_TEST(promtool_finds_no_fault_in_the_metrics)
{
    struct watched watched = watched_start("");
    wire_set(watched.cluster.client, "key", "value");
    watched_rename(&watched, HOSTILE_YAML, "");
    const char *scrape = web_ask(watched.admin, "GET /metrics").body;
    ck_assert_double_eq(metric_in(scrape, "mcring_server_latency_seconds_count"), 1);
    expect_success(run("promtool check metrics <%s", scratch_write("metrics", scrape)));
}
END_TEST

START_TEST(the_alerts_fire_when_they_should)
{
    expect_success(run("promtool test rules tests/monitoring/alerts_test.yml"));
}
END_TEST

START_TEST(the_dashboard_has_only_valid_queries)
{
    json_t *dashboard = json_of(file_read("conf/monitoring/grafana-dashboard.json")), *panel, *target;
    const char *rules = "groups:\n- name: dashboard\n  rules:\n";
    size_t i, j;
    json_array_foreach (json_at(dashboard, "panels"), i, panel)
        json_array_foreach (json_at(panel, "targets"), j, target)
            rules = text("%s  - {record: panel%zu_%zu, expr: '%s'}\n", rules, i, j,
                         json_string_value(json_at(target, "expr")));
    const char *path = scratch_write("rules.yml", rules);
    expect_success(run("sed -i 's/$__rate_interval/1m/g' %s && promtool check rules %s", path, path));
}
END_TEST

/* Debian's Selenium belongs to its own interpreter, which need not be the first on PATH. */
#define WATCH_PAGE "/usr/bin/python3 tests/monitoring/watch_page.py"

START_TEST(the_open_page_shows_an_ejection_by_itself)
{
    struct watched watched = watched_start("");
    watched_rename(&watched, HOSTILE_YAML, "track_hot_keys: true");
    struct cluster *cluster = &watched.cluster;
    expect_success(run(WATCH_PAGE " outage %s %s '%s' %d %s %d", watched.admin, cluster->address,
                       HOSTILE_SHOWN, cluster->caches[0]->process->pid, cluster_key(cluster, 0, 0),
                       cluster->mcring->process->pid));
    mcring_expect_exit(cluster->mcring);
}
END_TEST

START_TEST(the_open_page_shows_a_warm_up)
{
    const char *settings = "warm_up: true, warm_up_rate: 2";
    struct watched watched = watched_start(settings);
    struct mcring *mcring = watched.cluster.mcring;
    for (int i = 0; i < 1000; i++)
        wire_set(watched.cluster.client, text("key%d", i), "value");
    watched.cluster.caches[0] = cache_start("");
    watched_rename(&watched, "a", settings);
    char *config = file_read(mcring->config_path);
    strstr(config, "warm_up_rate: 2")[strlen("warm_up_rate: ")] = '0';
    mcring_write_config(mcring, config);
    expect_success(run(WATCH_PAGE " warm-up %s %d", watched.admin, mcring->process->pid));
}
END_TEST

START_TEST(the_open_page_shows_that_the_ring_is_held_still)
{
    struct watched watched = watched_start("");
    struct cache **caches = watched.cluster.caches;
    const char *servers = text("\"%s:1 a\", \"%s:1 b\", \"%s:1 c\"", caches[0]->address, caches[1]->address,
                               caches[2]->address);
    struct mcring *other = mcring_start(pool_yaml("main", scratch_address(), LONG_TIMEOUTS, servers),
                                        text("--control-socket %s", scratch_path("other")));
    expect_success(run(WATCH_PAGE " held-still %s %d", watched.admin, other->process->pid));
    mcring_expect_exit(other);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("monitoring");
    TCase *tcase = harness_case(suite, "tools");
    tcase_add_test(tcase, promtool_finds_no_fault_in_the_metrics);
    tcase_add_test(tcase, the_alerts_fire_when_they_should);
    tcase_add_test(tcase, the_dashboard_has_only_valid_queries);
    tcase_add_test(tcase, the_open_page_shows_an_ejection_by_itself);
    tcase_add_test(tcase, the_open_page_shows_a_warm_up);
    tcase_add_test(tcase, the_open_page_shows_that_the_ring_is_held_still);
    return suite;
}
