/* What an operator sees is what the clients got: pool figures, key groups, top --by, tail and the slow log.
 */
#include "support/harness.h"
#include "support/packets.h"
#include "support/site.h"
#include "support/watched.h"

#define POOL "{pool=\"main\"}"
#define GROUP(name) "{pool=\"main\",group=\"" name "\"}"

static void expect_figures(const struct watched *watched, double hits, double misses, double errors)
{
    WAIT_UNTIL(metric_now(watched, "mcring_pool_hits_total" POOL) >= hits);
    ck_assert_double_eq(metric_now(watched, "mcring_pool_hits_total" POOL), hits);
    ck_assert_double_eq(metric_now(watched, "mcring_pool_misses_total" POOL), misses);
    ck_assert_double_eq(metric_now(watched, "mcring_pool_errors_total" POOL), errors);
}

static void miss_each(struct wire *wire, const char *before, const char *after, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        wire_send(wire, "get %s%u%s\r\n", before, i, after);
    wire_expect_bytes(wire, slice_of(text_repeat("END\r\n", count)));
}

static const char *const layouts[] = {"", "replicas: 3", "split_values_over: 1k", "track_hot_keys: true",
                                      "key_groups: {}"};

START_TEST(each_answer_counts_once_in_every_protocol)
{
    struct watched watched = watched_start(layouts[_i]);
    struct wire *client = watched.cluster.client, *binary = wire_open(watched.cluster.address);
    wire_set(client, "k", text_repeat("v", 5000));
    wire_send(client,
              "get k none k\r\ngets k none\r\ngat 0 k none\r\nmg k v\r\nmg k\r\nmg none v q\r\nmn\r\n");
    wire_until(client, "MN\r\n");
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_GET, .key = SLICE("k"))).status, 0);
    ck_assert_uint_eq(message_ask(binary, MESSAGE(OP_GET, .key = SLICE("none"))).status, 1);
    expect_figures(&watched, 7, 5, 0);
    ck_assert_double_eq(metric_now(&watched, "mcring_pool_latency_seconds_count"), 13);

    wire_send(client,
              "incr k 1\r\nnonsense\r\nset mcring:own 0 0 1 noreply\r\nx\r\nadd k 0 0 1\r\nx\r\nmn\r\n");
    wire_until(client, "MN\r\n");
    expect_figures(&watched, 7, 5, 3);
}
END_TEST

START_TEST(a_timeout_is_a_miss_an_error_and_slow)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    mcring_write_config(cluster->mcring,
                        pool_yaml("main", cluster->address,
                                  "timeout: 150, auto_eject_hosts: false, slow_log: {slower_than: 100ms}",
                                  text("\"%s frozen\"", cluster->caches[0]->address)));
    ck_assert_int_eq(run(MCRINGCTL " reload").status, 0);
    WAIT_UNTIL(metric_now(&watched, "mcring_pool_members{") == 1);
    cache_freeze(cluster->caches[0]);
    ck_assert_ptr_null(wire_get(cluster->client, "k"));
    expect_figures(&watched, 0, 1, 1);
    ck_assert_double_ge(metric_now(&watched, "mcring_pool_latency_seconds_sum"), 0.15);
    mcring_await(cluster->mcring, "slow log: 127.0.0.1:", 1);
    cache_resume(cluster->caches[0]);
}
END_TEST

START_TEST(a_route_counts_in_its_pool_under_the_clients_key)
{
    struct site *site =
        site_start("main:\n  listen: 127.0.0.1:11211\n  servers: [cache-1:11211]\n  key_groups: {}\n"
                   "  routes: [{prefix: \"s:\", pool: sessions, strip_prefix: true}]\n"
                   "sessions:\n  servers: [cache-2:11211]\n");
    struct wire *client = site_client(site, 1);
    wire_set(client, "s:1", "four");
    wire_send(client, "get s:1 s:1 s:2 t:1\r\n");
    wire_until(client, "END\r\n");
    ck_assert_uint_eq(site_metric(site, "mcring_pool_hits_total{pool=\"sessions\"}"), 2);
    ck_assert_uint_eq(site_metric(site, "mcring_pool_misses_total{pool=\"sessions\"}"), 1);
    ck_assert_uint_eq(site_metric(site, "mcring_pool_hits_total" POOL), 0);
    ck_assert_uint_eq(site_metric(site, "mcring_pool_misses_total" POOL), 1);
    ck_assert_uint_eq(site_metric(site, "mcring_group_requests_total" GROUP("s:")), 4);
    ck_assert_uint_eq(site_metric(site, "mcring_group_read_bytes_total" GROUP("s:")), 8);
    ck_assert_uint_eq(site_metric(site, "mcring_group_written_bytes_total" GROUP("s:")), 4);
}
END_TEST

static bool serves(const struct watched *watched, const char *series)
{
    return strstr(web_ask(watched->admin, "GET /metrics").body, series) != NULL;
}

START_TEST(servers_usage_is_gathered_and_unknown_when_they_are_gone)
{
    const char *items = "mcring_server_items{pool=\"main\",server=\"a\"}";
    struct watched watched = watched_start("");
    struct cache *cache = watched.cluster.caches[0];
    wire_set(watched.cluster.client, cluster_key(&watched.cluster, 0, 0), text_repeat("v", 100000));
    WAIT_UNTIL(serves(&watched, items) &&
               metric_now(&watched, "mcring_server_memory_bytes{pool=\"main\",server=\"a\"}") > 100000);
    ck_assert_double_ge(metric_now(&watched, items), 1);
    json_t *figures = json_at(web_json(watched.admin, "/api/v1/status"), "pools/0/servers/0/metrics");
    ck_assert_double_eq(number_at(figures, "memory_limit_bytes"),
                        (double)cache_stat(cache, "limit_maxbytes"));
    ck_assert(json_is_integer(json_at(figures, "evictions")));
    cache_kill(cache);
    WAIT_UNTIL(!serves(&watched, items));
    ck_assert(
        json_is_null(json_at(web_json(watched.admin, "/api/v1/status"), "pools/0/servers/0/metrics/items")));
}
END_TEST

START_TEST(key_groups_are_bounded_and_a_busy_prefix_gets_in)
{
    const char *settings = "key_groups: {max: 5}";
    struct watched watched = watched_start(settings);
    struct wire *client = watched.cluster.client;
    miss_each(client, "secret", "", 10);
    miss_each(client, "\x1b\"<b>:", "", 200);
    miss_each(client, "\\x1b\"<b>:", "", 1);
    miss_each(client, "", ":x", 1000);
    miss_each(client, "search:", "", 1000);
    const char *scrape = web_ask(watched.admin, "GET /metrics").body;
    ck_assert_uint_eq(text_count(scrape, "\nmcring_group_misses_total{"), 6);
    ck_assert_double_eq(metric_in(scrape, "mcring_group_misses_total{"), 2211);
    ck_assert_double_ge(metric_in(scrape, "mcring_group_misses_total" GROUP("search:")), 890);
    ck_assert_double_eq(metric_in(scrape, "mcring_group_misses_total" GROUP("\\\\x1b\\\"<b>:")), 200);
    ck_assert(!strstr(scrape, "secret"));
    ck_assert_int_eq(run(MCRINGCTL " reload").status, 0);
    ck_assert_double_eq(metric_now(&watched, "mcring_group_misses_total{"), 2211);
    watched_rename(&watched, "a", "");
    ck_assert(!serves(&watched, "group=\""));
}
END_TEST

/* Repeats the requests, which get an `mn`, until the command has printed the phrase. */
static const char *watch_until(struct wire *client, const char *arguments, const char *requests,
                               const char *phrase)
{
    static unsigned count;
    struct process *watcher = process_start(text("watcher%u", count++), "exec " MCRINGCTL " %s", arguments);
    WAIT_UNTIL_MSG((wire_send(client, "%smn\r\n", requests), wire_until(client, "MN\r\n"),
                    strstr(file_read(watcher->log), phrase)),
                   "%s printed: %.500s", arguments, file_read(watcher->log));
    process_kill(watcher);
    return file_read(watcher->log);
}

static struct wire *log_in(const struct watched *watched)
{
    struct wire *wire = wire_open(watched->cluster.address);
    wire_set(wire, "login", "<b>shop hunter2");
    return wire;
}

START_TEST(top_names_the_prefix_client_and_user)
{
    struct watched watched = watched_start("");
    watched_rename(&watched, "a", text("auth_file: %s", scratch_write("users", "<b>shop:hunter2\n")));
    struct wire *client = log_in(&watched);
    const char *requests = "set page:1 0 0 1\r\nx\r\nget page:1 search:eu:1 search:eu:2\r\n";
    watch_until(client, "top --interval 50 --by prefix", requests, "  search:\n");
    watch_until(client, "top --interval 50 --by prefix --prefix search:", requests, "  search:eu:\n");
    watch_until(client, "top --interval 50 --by client", requests, "  127.0.0.1\n");
    watch_until(client, "top --interval 50 --by user", requests, "  <b>shop\n");
    const char *said = watch_until(client, "top --interval 50 --by prefix --prefix page --json", requests,
                                   "\"hit_ratio\":1.0,\"misses\":0.0");
    ck_assert(strstr(said, "\"name\":\"page:\"") && !strstr(said, "search"));
    ck_assert_int_eq(run(MCRINGCTL " top --by colour").status, 2);
    said = watch_until(client, "tail --user '<b>shop'", requests, " <b>shop get ");
    ck_assert(!strstr(said, "hunter2"));
}
END_TEST

static const struct {
    const char *flags, *shown, *hidden;
} filters[] = {
    {"--prefix big", "hit           2000 B", "small"},
    {"--larger-than 1k", "ok            2000 B", "small"},
    {"--errors", "small  CLIENT_ERROR cannot increment", "big"},
    {"--client 127.0.0.1 --pool main --prefix e", "ms e\\x1b[2J\n", "\x1b"},
    {"--json --prefix small",
     "\"command\":\"get\",\"outcome\":\"hit\",\"pool\":\"main\",\"client\":\"127.0.0.1:", "big"},
};

START_TEST(tail_shows_only_what_matches_and_no_value)
{
    struct watched watched = watched_start("");
    const char *requests =
        text("%s%sget big small e\x1b[2J\r\nincr small 1\r\n",
             set_command("big", text_repeat("SECRET..", 250)), set_command("small", "SECRET"));
    struct process *others[] = {process_start("client", "exec " MCRINGCTL " tail --client 127.0.0.2"),
                                process_start("user", "exec " MCRINGCTL " tail --user nobody")};
    const char *said =
        watch_until(watched.cluster.client, text("tail %s", filters[_i].flags), requests, filters[_i].shown);
    ck_assert_msg(!strstr(said, filters[_i].hidden) && !strstr(said, "SECRET"), "%.500s", said);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        process_kill(others[i]);
        ck_assert_str_eq(file_read(others[i]->log), "");
    }
}
END_TEST

static json_t *ask_watch(const struct watched *watched, const char *query)
{
    return json_of(web_ask(watched->control, text("POST /api/v1/watch?%s", query)).body);
}

/* Returns the query that reads the watch, once the client's worker has it. */
static const char *start_watch(const struct watched *watched, const char *query)
{
    const char *next = text("watch=%s", json_string_value(json_at(ask_watch(watched, query), "watch")));
    wire_ask(watched->cluster.client, "mn\r\n", "MN\r\n");
    wire_ask(watched->cluster.client, "mn\r\n", "MN\r\n");
    return next;
}

START_TEST(the_slow_request_is_shown_with_its_server)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    const char *key = cluster_key(cluster, 1, 0),
               *next = start_watch(&watched, text("least_microseconds=150000&prefix=%s", key));
    cache_freeze(cluster->caches[1]);
    wire_send(cluster->client, "get %s\r\n", key);
    WAIT_UNTIL(metric_now(&watched, "mcring_server_queue_depth") > 0);
    usleep(160 * MILLISECOND);
    cache_resume(cluster->caches[1]);
    wire_expect(cluster->client, "END\r\n");
    json_t *page = ask_watch(&watched, next);
    expect_text(page, "lines/0/key", key);
    expect_text(page, "lines/0/server", "b");
    expect_text(page, "lines/0/outcome", "miss");
    ck_assert_double_ge(number_at(page, "lines/0/latency"), 0.15);

    next = start_watch(&watched, "least_microseconds=60000000");
    miss_each(cluster->client, "quick", "", 10);
    ck_assert_uint_eq(json_array_size(json_at(ask_watch(&watched, next), "lines")), 0);
}
END_TEST

START_TEST(a_slow_watcher_is_told_what_it_lost)
{
    enum { REQUESTS = 20000 };
    struct watched watched = watched_start("");
    const char *next = start_watch(&watched, "");
    miss_each(watched.cluster.client, "k", "", REQUESTS);
    double lines = 0, lost = 0;
    for (int pages = 0; lines + lost < REQUESTS && pages < 100; pages++) {
        json_t *page = ask_watch(&watched, next);
        lines += (double)json_array_size(json_at(page, "lines"));
        lost += number_at(page, "lost");
    }
    ck_assert(lines > 0 && lost > 0);
    ck_assert_double_eq(lines + lost, REQUESTS);
    watch_until(watched.cluster.client, "tail", text_repeat("get k\r\n", REQUESTS),
                "came faster than they were read");
}
END_TEST

START_TEST(watches_are_bounded_and_only_for_the_control_socket)
{
    struct watched watched = watched_start("");
    ck_assert_int_eq(web_ask(watched.admin, "POST /api/v1/watch").status, 403);
    ck_assert_int_eq(web_ask(watched.control, "POST /api/v1/watch?depth=x").status, 400);
    ck_assert_int_eq(run(MCRINGCTL " tail --pool nonesuch").status, 1);
    ck_assert_int_eq(run(MCRINGCTL " tail --slower-than soon").status, 2);
    const char *last = NULL;
    for (int i = 0; i < 16; i++)
        last = start_watch(&watched, "interval=600");
    ck_assert_int_eq(web_ask(watched.control, "POST /api/v1/watch").status, 409);
    ask_watch(&watched, text("%s&end=1", last));
    ck_assert_int_eq(web_ask(watched.control, "POST /api/v1/watch").status, 200);
}
END_TEST

START_TEST(the_slow_log_has_keys_as_text_and_no_values)
{
    struct watched watched = watched_start("slow_log: {larger_than: 1k}");
    wire_set(watched.cluster.client, "little", "v");
    wire_set(watched.cluster.client, "big\x1b", text_repeat("SECRET..", 250));
    mcring_await(watched.cluster.mcring, " ms big\\x1b\n", 1);
    const char *log = mcring_log(watched.cluster.mcring);
    ck_assert_msg(strstr(log, "2000 B") && !strstr(log, "little") && !strstr(log, "SECRET"), "%s", log);
}
END_TEST

START_TEST(a_refused_value_shows_with_its_key_and_size)
{
    struct watched watched = watched_start("slow_log: {larger_than: 1k}, max_value_size: 2k");
    const char *value = text_repeat("x", 3000);
    wire_ask(watched.cluster.client,
             text("set one 0 0 3000\r\n%s\r\nappend two 0 0 3000\r\n%s\r\n", value, value),
             text_repeat("SERVER_ERROR object too large for cache\r\n", 2));
    mcring_await(watched.cluster.mcring, " ms one\n", 1);
    mcring_await(watched.cluster.mcring, " ms two\n", 1);
    ck_assert_uint_eq(mcring_log_count(watched.cluster.mcring, "3000 B"), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("observe");
    TCase *figures = harness_case(suite, "figures"), *watching = harness_case(suite, "watching");
    tcase_add_loop_test(figures, each_answer_counts_once_in_every_protocol, 0, COUNT_OF(layouts));
    tcase_add_test(figures, a_timeout_is_a_miss_an_error_and_slow);
    tcase_add_test(figures, a_route_counts_in_its_pool_under_the_clients_key);
    tcase_add_test(figures, servers_usage_is_gathered_and_unknown_when_they_are_gone);
    tcase_add_test(figures, key_groups_are_bounded_and_a_busy_prefix_gets_in);
    tcase_add_test(watching, top_names_the_prefix_client_and_user);
    tcase_add_loop_test(watching, tail_shows_only_what_matches_and_no_value, 0, COUNT_OF(filters));
    tcase_add_test(watching, the_slow_request_is_shown_with_its_server);
    tcase_add_test(watching, a_slow_watcher_is_told_what_it_lost);
    tcase_add_test(watching, watches_are_bounded_and_only_for_the_control_socket);
    tcase_add_test(watching, the_slow_log_has_keys_as_text_and_no_values);
    tcase_add_test(watching, a_refused_value_shows_with_its_key_and_size);
    return suite;
}
