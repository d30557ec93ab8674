/* What the daemon serves, as Prometheus's own tool and a real browser see it. */
#include "support/etcd.h"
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
    watched_rename(&watched, HOSTILE_YAML, "key_groups: {}");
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
    const char *settings = "warm_up: true, warm_up_rate: 2, warm_up_timeout: 99m";
    struct watched watched = watched_start(settings);
    struct mcring *mcring = watched.cluster.mcring;
    for (int i = 0; i < 6000; i++) /* so that it lasts for minutes, however slowly the browser starts */
        wire_set(watched.cluster.client, text("key%d", i), "value");
    watched.cluster.caches[0] = cache_start("");
    watched_rename(&watched, "a", settings);
    char *config = file_read(mcring->config_path);
    memcpy(strstr(config, "99m"), "1s ", strlen("99m"));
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

START_TEST(the_page_shows_every_pool_and_can_be_read_on_a_phone)
{
    const char *admin = scratch_address(), *listen = scratch_address(), *control = scratch_path("control");
    const char *name = "memcached-1.memcached.production-eu-west-1.svc.cluster.local";
    const char *real =
        pool_yaml("main", listen, LONG_TIMEOUTS "shadow: {pool: trial}",
                  text("\"%s:1 a\", \"%s:1 b\"", cache_start("")->address, cache_start("")->address));
    const char *trial = pool_yaml("trial", scratch_address(), LONG_TIMEOUTS QUICK_PROBES,
                                  text("\"%s:1 x9\", \"%s:1 x10\", \"%s:1 %s\"", cache_start("")->address,
                                       cache_start("")->address, scratch_address(), name));
    struct mcring *mcring =
        mcring_start(text("%s%s", real, trial), text("--admin %s --control-socket %s", admin, control));
    expect_success(run(MCRINGCTL " drain b --control-socket %s", control));
    expect_success(
        run(WATCH_PAGE " pools %s %s %s %d", admin, listen, mcring->config_path, mcring->process->pid));
}
END_TEST

START_TEST(the_page_lists_the_proxies_and_a_pending_config)
{
    const char *flags = etcd_start((struct etcd_setup){0})->flags, *admin = scratch_address();
    const char *server = text("\"%s:1 a\"", cache_start("")->address), *listen = scratch_address();
    mcring_start(pool_yaml("main", scratch_address(), LONG_TIMEOUTS, server),
                 text("%s --proxy-name one --admin %s", flags, admin));
    WAIT_UNTIL(web_ask(admin, "GET /readyz").status == 200);
    struct mcring *other = mcring_start(pool_yaml("main", listen, LONG_TIMEOUTS, server),
                                        text("%s --proxy-name '<img>'", flags));
    mcring_write_config(other, pool_yaml("main", listen, LONG_TIMEOUTS,
                                         text("%s, \"%s:1 b\"", server, cache_start("")->address)));
    expect_success(run(WATCH_PAGE " cluster %s %d", admin, other->process->pid));
}
END_TEST

START_TEST(the_page_agrees_with_a_client_under_replicas_and_in_an_outage)
{
    struct watched watched = watched_start("replicas: 2, auto_eject_hosts: false, key_groups: {}");
    struct cache **caches = watched.cluster.caches;
    expect_success(run(WATCH_PAGE " figures %s %s %d %d", watched.admin, watched.cluster.address,
                       caches[0]->process->pid, caches[1]->process->pid));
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
    tcase = harness_case(suite, "overview");
    tcase_add_test(tcase, the_page_shows_every_pool_and_can_be_read_on_a_phone);
    tcase_add_test(tcase, the_page_lists_the_proxies_and_a_pending_config);
    tcase = harness_case(suite, "figures");
    tcase_add_test(tcase, the_page_agrees_with_a_client_under_replicas_and_in_an_outage);
    return suite;
}
