/* The admin port and twemproxy's stats port tell the truth, change nothing, and get in nobody's way. */
#include "admin/listener.h"
#include "support/drill.h"
#include "support/harness.h"
#include "support/watched.h"

#define ON_A "{pool=\"main\",server=\"a\""

static const struct {
    const char *series;
    double value;
} after_traffic[] = {
    {"mcring_pool_requests_total{pool=\"main\",command=\"get\"}", 3},
    {"mcring_pool_requests_total{pool=\"main\",command=\"set\"}", 1},
    {"mcring_pool_clients{", 1},
    {"mcring_pool_members_up{", 3},
    {"mcring_server_requests_total" ON_A, 4},
    {"mcring_server_hits_total" ON_A, 2},
    {"mcring_server_misses_total" ON_A, 1},
    {"mcring_server_queue_depth{", 0},
    {"mcring_server_latency_seconds_count" ON_A, 4},
    {"mcring_server_latency_seconds_bucket" ON_A ",le=\"+Inf\"}", 4},
    {"mcring_ready ", 1},
};

START_TEST(the_metrics_count_what_clients_did)
{
    struct watched watched = watched_start("");
    const char *key = cluster_key(&watched.cluster, 0, 0), *other = cluster_key(&watched.cluster, 0, 1);
    const char *gets = text("get %s %s %s\r\n", key, other, key), *hit = value_reply(key, "value");
    wire_set(watched.cluster.client, key, "value");
    wire_ask(watched.cluster.client, gets, text("%s%sEND\r\n", hit, hit));
    const char *scrape = web_ask(watched.admin, "GET /metrics").body;
    for (size_t i = 0; i < COUNT_OF(after_traffic); i++)
        ck_assert_msg(metric_in(scrape, after_traffic[i].series) == after_traffic[i].value, "%s is %g",
                      after_traffic[i].series, metric_in(scrape, after_traffic[i].series));
    ck_assert_double_eq(metric_in(scrape, "mcring_pool_received_bytes_total"),
                        strlen(set_command(key, "value")) + strlen(gets));
    ck_assert_double_eq_tol(metric_in(scrape, "mcring_server_share_ratio"), 1, 1e-5);
    ck_assert_double_gt(metric_in(scrape, "mcring_resident_memory_bytes"), 1 << 20);
    json_t *status = web_json(watched.admin, "/api/v1/status");
    ck_assert_double_eq(number_at(status, "pools/0/servers/0/metrics/hits"), 2);
    ck_assert_double_eq(number_at(status, "pools/0/metrics/requests/get"), 3);
}
END_TEST

START_TEST(each_key_of_a_long_multiget_is_counted_and_timed)
{
    enum { KEYS = 250 };
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    const char *key = cluster_key(cluster, 0, 0);
    wire_set(cluster->client, key, "value");
    wire_ask(cluster->client, text("get%s\r\n", text_repeat(text(" %s", key), KEYS)),
             text("%sEND\r\n", text_repeat(value_reply(key, "value"), KEYS)));
    ck_assert_double_eq(metric_now(&watched, "mcring_server_hits_total" ON_A), KEYS);
    ck_assert_double_eq(metric_now(&watched, "mcring_server_latency_seconds_count" ON_A), KEYS + 1);

    double before = metric_now(&watched, "mcring_server_latency_seconds_sum" ON_A);
    cache_freeze(cluster->caches[0]);
    wire_send(cluster->client, "get%s\r\n", text_repeat(text(" %s", key), 20));
    WAIT_UNTIL(metric_now(&watched, "mcring_server_queue_depth" ON_A) == 20);
    uint64_t all_queued_at = clock_now();
    WAIT_UNTIL(clock_now() > all_queued_at + 50 * MILLISECOND);
    cache_resume(cluster->caches[0]);
    wire_until(cluster->client, "END\r\n");
    ck_assert_double_ge(metric_now(&watched, "mcring_server_latency_seconds_sum" ON_A) - before, 20 * 0.05);
}
END_TEST

START_TEST(an_outage_shows_everywhere)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    const char *key = cluster_key(cluster, 0, 0), *locate = text("/api/v1/locate?key=%s", key);
    expect_text(web_json(watched.admin, locate), "target", "a");
    cache_freeze(cluster->caches[0]);
    wire_send(cluster->client, "get %s\r\n", key);
    WAIT_UNTIL(metric_now(&watched, "mcring_server_queue_depth" ON_A) == 1);
    cache_kill(cluster->caches[0]);
    wire_line(cluster->client);
    mcring_await_down(cluster->mcring, "a", 1);
    wire_set(cluster->client, key, "elsewhere");

    const char *scrape = web_ask(watched.admin, "GET /metrics").body;
    ck_assert_double_eq(metric_in(scrape, "mcring_server_up" ON_A), 0);
    ck_assert_double_eq(metric_in(scrape, "mcring_server_ejections_total"), 1);
    ck_assert_double_eq(metric_in(scrape, "mcring_server_failed_requests_total" ON_A), 1);
    ck_assert_double_eq(metric_in(scrape, "mcring_server_queue_depth"), 0);
    ck_assert_double_eq(metric_in(scrape, "mcring_pool_trust_table_keys"), 1);
    ck_assert_double_eq(metric_in(scrape, "mcring_pool_stand_in_requests_total"), 1);
    json_t *status = web_json(watched.admin, "/api/v1/status"), *found = web_json(watched.admin, locate);
    expect_text(status, "pools/0/servers/0/state", "down");
    expect_text(status, "pools/0/events/0/server", "a");
    mcring_await(cluster->mcring, json_string_value(json_at(status, "pools/0/events/0/reason")), 1);
    expect_text(found, "home", "a");
    const char *target = json_string_value(json_at(found, "target"));
    ck_assert_pstr_eq(cache_get(cluster->caches[target[0] - 'a'], key), "elsewhere");
    ck_assert_double_eq(number_at(json_of(web_rest(wire_open(watched.stats))), "main/server_ejects"), 1);
}
END_TEST

START_TEST(a_server_and_its_replacement_are_told_apart)
{
    const char *settings = "warm_up: true, warm_up_rate: 1";
    struct watched watched = watched_start(settings);
    for (int i = 0; i < 300; i++)
        wire_set(watched.cluster.client, text("key%d", i), "value");
    watched.cluster.caches[0] = cache_start("");
    watched_rename(&watched, "a", settings);

    const char *successor = text("a (%s)", watched.cluster.caches[0]->address);
    const char *scrape = web_ask(watched.admin, "GET /metrics").body;
    ck_assert_uint_eq(text_count(scrape, "mcring_server_up{pool=\"a\",server=\"a\"}"), 1);
    ck_assert_uint_eq(text_count(scrape, text("mcring_server_up{pool=\"a\",server=\"%s\"}", successor)), 1);
    expect_text(web_json(watched.admin, "/api/v1/status"), "pools/0/servers/3/name", successor);
    json_at(json_of(web_rest(wire_open(watched.stats))), text("a/%s", successor));
}
END_TEST

START_TEST(ready_means_a_server_up_in_every_pool)
{
    struct watched watched = watched_start("");
    for (int i = 0; i < CLUSTER_SIZE; i++) {
        ck_assert_int_eq(web_ask(watched.admin, "GET /readyz").status, 200);
        cache_kill(watched.cluster.caches[i]);
        mcring_await_down(watched.cluster.mcring, text("%c", 'a' + i), 1);
    }
    struct page page = web_ask(watched.admin, "GET /readyz");
    ck_assert_int_eq(page.status, 503);
    ck_assert_str_eq(page.body, "pool \"main\": no server is up\n");
    ck_assert_int_eq(web_ask(watched.admin, "GET /healthz").status, 200);
    cache_restart(watched.cluster.caches[1]);
    WAIT_UNTIL(web_ask(watched.admin, "GET /readyz").status == 200);
}
END_TEST

START_TEST(a_stopping_proxy_is_not_ready)
{
    const char *admin = scratch_address();
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, text("--admin %s --shutdown-timeout 60s", admin));
    cache_freeze(cluster.caches[0]);
    wire_send(cluster.client, "get %s\r\n", cluster_key(&cluster, 0, 0));
    WAIT_UNTIL(number_at(web_json(admin, "/api/v1/status"), "pools/0/servers/0/metrics/queue_depth") == 1);
    mcring_signal(cluster.mcring, SIGTERM);
    mcring_await(cluster.mcring, "stopping", 1);
    ck_assert_str_eq(web_ask(admin, "GET /readyz").body, "the proxy is stopping\n");
    cache_resume(cluster.caches[0]);
    mcring_expect_exit(cluster.mcring);
}
END_TEST

static const struct {
    const char *request;
    int status;
} requests[] = {
    {"POST /api/v1/drain?server=a", 403},
    {"GET /api/v1/drain?server=a", 403},
    {"POST /api/v1/restore?server=a", 403},
    {"POST /api/v1/reload", 403},
    {"POST /api/v1/trust", 403},
    {"POST /metrics", 405},
    {"GET /../etc/passwd", 404},
    {"GET /api/v1/locate", 400},
    {"GET /api/v1/locate?key&&=", 400},
    {"GET /api/v1/locate?key=%ff%00%", 200},
    {"GET /api/v1/ring?pool=other", 404},
    {"GET /api/v1/ring?pool=main", 200},
    {"HEAD /", 200},
    {"NONSENSE", 400},
};

static const char *ask_as(const char *address, const char *path, const char *host)
{
    struct wire *wire = wire_open(address);
    wire_send(wire, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host);
    return text("%.3s", web_rest(wire) + strlen("HTTP/1.1 "));
}

START_TEST(the_port_only_reads_and_refuses_the_rest)
{
    struct watched watched = watched_start("");
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        int status = web_ask(watched.admin, requests[i].request).status;
        ck_assert_msg(status == requests[i].status, "%s: %d", requests[i].request, status);
    }
    ck_assert_int_eq(web_ask(watched.admin, text("GET /api/v1/locate?key=%s", text_repeat("k", 251))).status,
                     400);
    struct wire *endless = wire_open(watched.admin);
    wire_offer(endless, slice_of(text("GET /%s", text_repeat("x", 20000))));
    wire_expect_prefix(endless, "HTTP/1.1 4");
    ck_assert_double_eq(metric_now(&watched, "mcring_server_drained"), 0);
    ck_assert_double_eq(metric_now(&watched, "mcring_reloads_total"), 0);

    ck_assert_str_eq(ask_as(watched.admin, "/api/v1/status", "rebound.example"), "403");
    ck_assert_str_eq(ask_as(watched.admin, "/api/v1/status", watched.admin), "200");
    ck_assert_str_eq(ask_as(watched.admin, "/metrics", "sidecar.example"), "200");
    ck_assert(strstr(web_ask(watched.admin, "GET /").head, "Content-Security-Policy: default-src 'none'"));
}
END_TEST

START_TEST(hot_keys_are_secret_unless_asked_for_and_stay_text)
{
    struct watched watched = watched_start("");
    struct wire *client = watched.cluster.client;
    const char *busy = text_repeat("get \"<b>\x1b\xff\\\r\n", 3000), *misses = text_repeat("END\r\n", 3000);
    wire_ask(client, busy, misses);
    ck_assert_uint_eq(json_array_size(json_at(web_json(watched.admin, "/api/v1/hot-keys"), "by_requests")),
                      0);

    watched_rename(&watched, "a", "track_hot_keys: true");
    wire_ask(client, text_repeat(set_command("large", text_repeat("v", 10000)), 600),
             text_repeat("STORED\r\n", 600));
    wire_ask(client, busy, misses); /* last, since counts fade with time */
    json_t *hot = web_json(watched.admin, "/api/v1/hot-keys");
    expect_text(hot, "by_requests/0/key", "\"<b>\\x1b\\xff\\");
    expect_text(hot, "by_bytes/0/key", "large");
    const char *top = run(MCRINGCTL " top -n 1 --interval 10").output;
    ck_assert_msg(strstr(top, "\"<b>\\x1b\\xff\\") && !strchr(top, '\x1b'), "%s", top);
}
END_TEST

START_TEST(names_stay_text)
{
    struct watched watched = watched_start("");
    watched_rename(&watched, HOSTILE_YAML, "");
    json_t *status = web_json(watched.admin, "/api/v1/status");
    expect_text(status, "pools/0/name", HOSTILE_SHOWN);
    expect_text(status, "pools/0/servers/0/name", HOSTILE_SHOWN);
    json_t *stats = json_of(web_rest(wire_open(watched.stats)));
    ck_assert(json_object_get(json_object_get(stats, HOSTILE_SHOWN), HOSTILE_SHOWN));
    ck_assert(strstr(web_ask(watched.admin, "GET /metrics").body,
                     "=1>\\\"\\\\\\\\x1b[2J\\\\xe2\\\\x80\\\\xae\"} 1\n"));
    static const char *const orders[] = {"status", "check", "top -n 1 --interval 10",
                                         "drain '" HOSTILE_SHOWN "'"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        const char *output = run(MCRINGCTL " %s", orders[i]).output;
        ck_assert_msg(strstr(output, HOSTILE_SHOWN) && !strchr(output, '\x1b'), "%s: %s", orders[i], output);
    }
    mcring_await_down(watched.cluster.mcring, HOSTILE_SHOWN, 1);
}
END_TEST

/* Its scrape is far larger than a socket's buffers. None of its servers exists. */
static void add_large_pool(struct watched *watched)
{
    const char *servers = "", *config = file_read(watched->cluster.mcring->config_path);
    for (int i = 0; i < 400; i++)
        servers = text("%s\"%s-%d:1 %s%d\", ", servers, scratch_path("absent"), i, text_repeat("n", 240), i);
    const char *large = pool_yaml(text_repeat("p", 240), scratch_address(), "", servers);
    mcring_write_config(watched->cluster.mcring, text("%s%s", config, large));
    ck_assert_int_eq(run(MCRINGCTL " reload").status, 0);
}

START_TEST(stuck_scrapers_delay_nothing_and_are_disconnected)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    add_large_pool(&watched);
    struct wire *stuck = wire_open(watched.admin), *trickling = wire_open(watched.admin);
    wire_send(stuck, "GET /metrics HTTP/1.1\r\n\r\n");
    wire_send(trickling, "GET /metrics HTTP/1.1\r\nHost: ");

    wire_set(cluster->client, "key", "value");
    cache_kill(cluster->caches[0]);
    WAIT_UNTIL(strstr(run(MCRINGCTL " status --pool main").output, "2 of 3 servers up"));
    ck_assert_int_eq(web_ask(watched.admin, "GET /healthz").status, 200);

    for (; !wire_has_news(trickling); usleep(100 * MILLISECOND))
        wire_offer(trickling, SLICE("x"));
    wire_expect_end(trickling);
    const char *cut_short = web_rest(stuck);
    ck_assert(strstr(cut_short, "mcring_build_info"));
    ck_assert_uint_lt(strlen(cut_short), strlen(web_ask(watched.admin, "GET /metrics").body));
}
END_TEST

START_TEST(idle_connections_keep_nobody_out)
{
    struct watched watched = watched_start("");
    unsigned descriptors = process_descriptors(watched.cluster.mcring->process);
    for (int i = 0; i < 3 * ADMIN_CLIENTS_MAX; i++) {
        wire_open(watched.admin);
        wire_open(watched.stats);
    }
    ck_assert_int_eq(web_ask(watched.admin, "GET /readyz").status, 200);
    expect_text(json_of(web_rest(wire_open(watched.stats))), "service", "nutcracker");
    ck_assert_uint_le(process_descriptors(watched.cluster.mcring->process),
                      descriptors + 2 * ADMIN_CLIENTS_MAX + 16);
}
END_TEST

/* The earlier client shows that it was not the time limit. */
START_TEST(a_chunk_size_that_never_ends_is_cut_off)
{
    struct watched watched = watched_start("");
    struct wire *earlier = wire_open(watched.admin), *flooding = wire_open(watched.admin);
    wire_send(flooding, "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%s",
              text_repeat("1", ADMIN_CLIENT_UNREAD_MAX + 1));
    wire_expect_end(flooding);
    wire_send(earlier, "GET /healthz HTTP/1.1\r\n\r\n");
    wire_expect_prefix(earlier, "HTTP/1.1 200");
}
END_TEST

static void expect_same_fields(json_t *theirs, json_t *ours, const char *described)
{
    const char *name;
    json_t *value;
    ck_assert_uint_eq(json_object_size(ours), json_object_size(theirs));
    json_object_foreach (theirs, name, value) {
        json_t *own = json_at(ours, name);
        ck_assert_msg(json_typeof(own) == json_typeof(value), "%s has another type", name);
        if (json_is_object(value))
            expect_same_fields(value, own, run(MCRING " -D").errors);
        else if (described)
            ck_assert_msg(strstr(described, text("  %s ", name)), "-D lacks %s", name);
    }
}

START_TEST(the_stats_port_has_the_fields_of_a_real_twemproxy)
{
    struct watched watched = watched_start("");
    const char *config = text("main:\n  listen: %s\n  servers:\n", scratch_address()),
               *port = scratch_address();
    for (int i = 0; i < CLUSTER_SIZE; i++)
        config = text("%s    - %s:1 %c\n", config, watched.cluster.caches[i]->address, 'a' + i);
    process_start("nutcracker", "PATH=$PATH:/usr/sbin exec nutcracker -c %s -a 127.0.0.1 -s %s",
                  scratch_write("nutcracker.yml", config), strchr(port, ':') + 1);
    struct wire *theirs;
    WAIT_UNTIL((theirs = wire_try_open(port)));

    const char *key = cluster_key(&watched.cluster, 1, 0);
    wire_set(watched.cluster.client, key, "value");
    struct wire *talkative = wire_open(watched.stats);
    wire_send(talkative, "GET / HTTP/1.0\r\n\r\n");
    json_t *ours = json_of(web_rest(talkative));
    expect_same_fields(json_of(web_rest(theirs)), ours, NULL);
    ck_assert_double_eq(number_at(ours, "main/client_connections"), 1);
    ck_assert_double_eq(number_at(ours, "main/b/responses"), 1);
    ck_assert_double_eq(number_at(ours, "main/b/request_bytes"), strlen(set_command(key, "value")));
}
END_TEST

/* The last reload gives the pool a new coordinator. */
START_TEST(totals_do_not_fall_at_a_reload)
{
    const char *port = scratch_address();
    struct farm farm = drill_prepare(3, "");
    drill_serve(&farm, "abc", "", text("-a 127.0.0.1 -s %s", strchr(port, ':') + 1));
    keys_store(farm.client, "1");
    double connections = number_at(json_of(web_rest(wire_open(port))), "total_connections");
    ck_assert_double_ge(connections, 4);
    drill_reload(&farm, "ab", "");
    ck_assert_double_ge(number_at(json_of(web_rest(wire_open(port))), "total_connections"), connections);

    drill_reload(&farm, "abc", "");
    unsigned changes = drill_metric(&farm, "pool_ring_changes_total");
    ck_assert_uint_ge(changes, 3);
    farm_reload(&farm, "abc", LONG_TIMEOUTS "stale_protection: false, ");
    ck_assert_uint_ge(drill_metric(&farm, "pool_ring_changes_total"), changes);
}
END_TEST

START_TEST(a_port_in_use_stops_the_start)
{
    struct watched watched = watched_start("");
    const char *flags[] = {text("--admin %s", watched.admin), text("--control-socket %s", watched.control),
                           text("--control-socket %s", scratch_path(text_repeat("x", 200)))};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct outcome outcome = run(MCRING " --listen %s --servers %s %s", scratch_address(),
                                     watched.cluster.caches[0]->address, flags[i]);
        ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, "cannot listen on"), "%s",
                      outcome.errors);
    }
    ck_assert_int_eq(run(MCRINGCTL " status").status, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("admin");
    TCase *truth = harness_case(suite, "truth");
    tcase_add_test(truth, the_metrics_count_what_clients_did);
    tcase_add_test(truth, each_key_of_a_long_multiget_is_counted_and_timed);
    tcase_add_test(truth, an_outage_shows_everywhere);
    tcase_add_test(truth, a_server_and_its_replacement_are_told_apart);
    tcase_add_test(truth, ready_means_a_server_up_in_every_pool);
    tcase_add_test(truth, a_stopping_proxy_is_not_ready);
    tcase_add_test(truth, the_stats_port_has_the_fields_of_a_real_twemproxy);
    tcase_add_test(truth, totals_do_not_fall_at_a_reload);
    TCase *safety = harness_case(suite, "safety");
    tcase_add_test(safety, the_port_only_reads_and_refuses_the_rest);
    tcase_add_test(safety, hot_keys_are_secret_unless_asked_for_and_stay_text);
    tcase_add_test(safety, names_stay_text);
    tcase_add_test(safety, stuck_scrapers_delay_nothing_and_are_disconnected);
    tcase_add_test(safety, idle_connections_keep_nobody_out);
    tcase_add_test(safety, a_chunk_size_that_never_ends_is_cut_off);
    tcase_add_test(safety, a_port_in_use_stops_the_start);
    return suite;
}
