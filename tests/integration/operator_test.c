/* The commands of mcringctl that work on a running daemon, and on its servers. */
#include "support/crowd.h"
#include "support/harness.h"
#include "support/watched.h"

#include <poll.h>
#include <sys/stat.h>

#define expect_run(wanted, stream, phrase, ...)                                                             \
    do {                                                                                                    \
        struct outcome ran = run(MCRINGCTL " " __VA_ARGS__);                                                \
        ck_assert_msg(ran.status == (wanted) && strstr(ran.stream, phrase), "status %d: %s %s", ran.status, \
                      ran.output, ran.errors);                                                              \
    } while (0)

START_TEST(the_socket_is_private_and_goes_with_the_daemon)
{
    umask(0);
    struct watched watched = watched_start("");
    struct stat file;
    ck_assert(stat(watched.control, &file) == 0 && (file.st_mode & 0777) == 0660);
    expect_run(1, errors, scratch_path("other"), "status --control-socket %s", scratch_path("other"));
    mcring_stop(watched.cluster.mcring);
    ck_assert(stat(watched.control, &file) != 0);
    expect_run(1, errors, "No such file or directory (is it running", "status -q");
}
END_TEST

START_TEST(status_is_a_health_check)
{
    struct watched watched = watched_start("");
    expect_run(0, output, "3 of 3 servers up", "status");
    expect_run(1, errors, "there is no pool \"other\"", "status --pool other");
    ck_assert_str_eq(run(MCRINGCTL " status -q").output, "");
    json_t *status = json_of(run(MCRINGCTL " status --json").output);
    ck_assert_double_eq(number_at(status, "pid"), watched.cluster.mcring->process->pid);
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_kill(watched.cluster.caches[i]);
    mcring_await(watched.cluster.mcring, "is down", CLUSTER_SIZE);
    expect_run(1, output, "it refused the connection", "status");
    expect_run(1, errors, "no server is up", "status -q");
}
END_TEST

START_TEST(reload_reports_the_outcome)
{
    struct watched watched = watched_start("");
    wire_set(watched.cluster.client, "key", "value");
    mcring_write_config(watched.cluster.mcring,
                        pool_yaml("main", watched.cluster.address, "timout: 5", "\"127.0.0.1:1:1\""));
    expect_run(1, errors, "unknown setting \"timout\"", "reload");
    expect_run(0, output, "the last reload failed: ", "status");
    ck_assert_double_eq(metric_now(&watched, "mcring_last_reload_succeeded"), 0);
    ck_assert_double_eq(metric_now(&watched, "mcring_reloads_total{outcome=\"failed\"}"), 1);
    ck_assert_pstr_eq(wire_get(watched.cluster.client, "key"), "value");

    watched_rename(&watched, "renamed", "");
    expect_run(0, output, "pool renamed", "status");
    ck_assert_double_eq(metric_now(&watched, "mcring_last_reload_succeeded"), 1);
    ck_assert_double_eq(metric_now(&watched, "mcring_server_requests_total"), 2);
}
END_TEST

START_TEST(a_reload_outlives_the_one_who_asked)
{
    const char *control = scratch_path("control"), *address = scratch_address();
    struct endpoint silent;
    struct address nameserver;
    int listener = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ck_assert(!address_parse(address, &nameserver) && address_literal(&nameserver, &silent));
    ck_assert_int_eq(bind(listener, &silent.any, silent.length), 0);
    struct cluster cluster =
        cluster_start(LONG_TIMEOUTS, text("--control-socket %s --nameserver %s", control, address));
    mcring_write_config(cluster.mcring, pool_yaml("main", cluster.address, "", "\"absent.test.:11211:1\""));
    struct wire *impatient = wire_open(control);
    wire_send(impatient, "POST /api/v1/reload HTTP/1.0\r\nContent-Length: 0\r\n\r\n");
    wire_close(impatient);
    mcring_await(cluster.mcring, "reloaded the config", 1);
    expect_run(1, output, "its name does not resolve", "check --control-socket %s", control);
    close(listener);
}
END_TEST

START_TEST(a_drained_server_returns_with_no_old_value)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    const char *key = cluster_key(cluster, 0, 0);
    wire_set(cluster->client, key, "old");
    expect_run(0, output, "pool main: server a is drained", "drain a");
    expect_run(0, output, "was already drained", "drain %s", cluster->caches[0]->address);
    expect_run(0, output, "the operator drained it", "status");
    wire_set(cluster->client, key, "new");
    ck_assert_pstr_eq(cache_get(cluster->caches[0], key), "old");

    expect_run(0, output, "server a is restored", "restore a --pool main");
    mcring_await_up(cluster->mcring, "a", 1);
    const char *value = wire_get(cluster->client, key);
    ck_assert(!value || strcmp(value, "new") == 0);
    expect_run(0, output, "was not drained", "restore a");
}
END_TEST

START_TEST(draining_under_load_fails_no_request)
{
    struct watched watched = watched_start("");
    struct crowd *crowd = crowd_start(watched.cluster.address, 200, true);
    for (unsigned round = 1; round <= 3; round++) {
        expect_run(0, output, "drained", "drain b");
        crowd_await(crowd, 1000);
        expect_run(0, output, "restored", "restore b");
        mcring_await_up(watched.cluster.mcring, "b", round);
        crowd_await(crowd, 1000);
    }
    crowd_stop(crowd);
    ck_assert_uint_eq(crowd->errors + crowd->stale + crowd->disconnects, 0);
}
END_TEST

START_TEST(the_last_server_is_drained_only_by_force)
{
    struct watched watched = watched_start("");
    expect_run(1, errors, "no server has the name or address \"d&server=a\"", "drain 'd&server=a'");
    expect_run(1, errors, "no pool \"other\"", "drain a --pool other");
    ck_assert_int_eq(web_ask(watched.control, "GET /api/v1/drain?server=a").status, 405);
    expect_run(0, output, "a is drained", "drain a");
    expect_run(0, output, "\"changed\": true", "drain b --json");
    expect_run(1, errors, "no other server is up", "drain c");
    expect_run(0, output, "c is drained", "drain c --force");
    ck_assert_double_eq(metric_now(&watched, "mcring_server_drained"), 3);
}
END_TEST

enum { KEYS = 60 };

static void fill(struct wire *client, const char *value)
{
    for (int i = 0; i < KEYS; i++)
        wire_set(client, text("key%d", i), value);
}

static unsigned count_with(struct wire *client, const char *wanted)
{
    unsigned count = 0;
    for (int i = 0; i < KEYS; i++) {
        const char *value = wire_get(client, text("key%d", i));
        count += value && strcmp(value, wanted) == 0;
    }
    return count;
}

START_TEST(trust_brings_the_cache_back_after_a_wrong_placement)
{
    struct watched watched = watched_start("");
    struct wire *client = watched.cluster.client;
    fill(client, "warm");
    watched_rename(&watched, "a", "hash: md5");
    watched_rename(&watched, "a", "");
    ck_assert_uint_lt(count_with(client, "warm"), KEYS);
    expect_run(0, output, "marks are in force on ", "status");

    expect_run(1, errors, "there is no pool \"other\"", "trust --pool other");
    ck_assert_uint_lt(count_with(client, "warm"), KEYS);
    expect_run(0, output, "can expose old values", "trust --help");
    expect_run(0, errors, "even if they are older than a write", "trust");
    ck_assert_uint_eq(count_with(client, "warm"), KEYS);
    ck_assert_ptr_null(strstr(run(MCRINGCTL " status").output, "marks"));
}
END_TEST

START_TEST(trust_is_for_all_pools_unless_one_is_named)
{
    struct watched watched = watched_start("");
    const char *pair[2], *addresses[] = {scratch_address(), scratch_address(), scratch_address()};
    for (int i = 0; i < 2; i++)
        pair[i] = text("\"%s:1\", \"%s:1\"", watched.cluster.caches[i]->address, cache_start("")->address);
    struct wire *clients[2];
    for (int step = 0; step < 3; step++) {
        const char *settings = text(LONG_TIMEOUTS "hash: %s", step == 1 ? "md5" : "murmur");
        mcring_write_config(watched.cluster.mcring,
                            text("%s%s%s", pool_yaml("one", addresses[0], settings, pair[0]),
                                 pool_yaml("two", addresses[1], settings, pair[1]),
                                 pool_yaml("twin", addresses[2], settings, pair[0])));
        expect_run(0, output, "reloaded", "reload");
        for (int i = 0; step == 0 && i < 2; i++)
            fill(clients[i] = wire_open(addresses[i]), "warm");
    }
    ck_assert_str_eq(run(MCRINGCTL " trust --pool one").output,
                     "pool one: its marks are dropped\npool twin: its marks are dropped\n");
    ck_assert_uint_eq(count_with(clients[0], "warm"), KEYS);
    ck_assert_uint_lt(count_with(clients[1], "warm"), KEYS);
    expect_text(json_of(run(MCRINGCTL " trust --json").output), "pools/1", "two");
    ck_assert_uint_eq(count_with(clients[1], "warm"), KEYS);
}
END_TEST

#define await_status(phrase) WAIT_UNTIL(strstr(run(MCRINGCTL " status").output, phrase))

START_TEST(status_shows_debts_and_then_a_cold_server)
{
    struct watched watched = watched_start("trust_table_size: 2");
    struct cluster *cluster = &watched.cluster;
    cache_kill(cluster->caches[0]);
    mcring_await_down(cluster->mcring, "a", 1);
    for (unsigned i = 0; i < 2; i++)
        wire_set(cluster->client, cluster_key(cluster, 0, i), "value");
    expect_run(0, output, "clients, 2 debts\n", "status");
    expect_run(0, output, "; 2 debts (missed writes)\n", "status");
    wire_set(cluster->client, cluster_key(cluster, 0, 2), "value");
    await_status("will return cold, because it missed more writes");
    ck_assert_double_eq(metric_now(&watched, "mcring_server_cold"), 1);
    ck_assert(
        json_is_string(json_at(web_json(watched.admin, "/api/v1/status"), "pools/0/servers/0/cold_because")));
    cache_restart(cluster->caches[0]);
    mcring_await_up(cluster->mcring, "a", 1);
    ck_assert_double_eq(metric_now(&watched, "mcring_server_cold"), 0);
}
END_TEST

START_TEST(status_shows_another_proxy_and_what_follows)
{
    struct watched watched = watched_start("");
    struct cache **caches = watched.cluster.caches;
    const char *servers = text("\"%s:1 a\", \"%s:1 b\", \"%s:1 c\"", caches[0]->address, caches[1]->address,
                               caches[2]->address);
    struct mcring *other = mcring_start(pool_yaml("main", scratch_address(), LONG_TIMEOUTS, servers),
                                        text("--control-socket %s", scratch_path("other")));
    await_status("1 other proxy uses these servers, so the ring is held still");
    ck_assert_double_eq(metric_now(&watched, "mcring_pool_held_still"), 1);
    expect_text(web_json(watched.admin, "/api/v1/status"), "pools/0/held_still_because",
                "other proxies use the same servers");
    expect_run(1, errors, "another proxy uses these servers", "drain a");

    watched_rename(&watched, "a", "auto_eject_hosts: true");
    await_status("moves keys regardless, so old values may be read");
    ck_assert_double_eq(metric_now(&watched, "mcring_pool_held_still"), 0);
    mcring_stop(other);
    WAIT_UNTIL(metric_now(&watched, "mcring_pool_other_proxies") == 0);
}
END_TEST

START_TEST(status_shows_a_server_without_tokens_until_it_is_trusted)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    cluster->caches[0] = cache_start("-C");
    fill(wire_open(cluster->caches[0]->address), "old");
    watched_rename(&watched, "a", "");
    await_status("1 server has no usable CAS tokens");
    ck_assert_double_eq(metric_now(&watched, "mcring_server_lacks_tokens"), 1);
    expect_run(0, output, "its marks are dropped", "trust");
    ck_assert_double_eq(metric_now(&watched, "mcring_server_lacks_tokens"), 0);
    fill(cluster->client, "new");
    ck_assert_uint_eq(count_with(cluster->client, "new"), KEYS);
}
END_TEST

START_TEST(requests_go_only_to_the_socket)
{
    const char *elsewhere = scratch_address(), *path = scratch_path("redirects");
    int trap = wire_listen(elsewhere), listener = wire_listen(path);
    watched_start("");
    struct outcome outcome =
        run("no_proxy= NO_PROXY= http_proxy=http://%s all_proxy=socks5://%s " MCRINGCTL " status", elsewhere,
            elsewhere);
    ck_assert_msg(outcome.status == 0, "%s", outcome.errors);

    const char *errors = scratch_write("errors", "");
    process_start("mcringctl", "exec " MCRINGCTL " status --control-socket %s 2>%s", path, errors);
    WAIT_UNTIL(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) == 1);
    struct wire *asker = wire_adopt(accept(listener, NULL, NULL));
    wire_until(asker, "\r\n\r\n");
    wire_send(asker, "HTTP/1.1 302 Found\r\nLocation: http://%s/\r\nContent-Length: 0\r\n\r\n", elsewhere);
    WAIT_UNTIL(strstr(file_read(errors), "no usable answer"));
    struct pollfd listeners[] = {{.fd = trap, .events = POLLIN}, {.fd = listener, .events = POLLIN}};
    ck_assert_int_eq(poll(listeners, COUNT_OF(listeners), 0), 0);
    close(trap);
    close(listener);
}
END_TEST

START_TEST(top_shows_rates_and_not_totals)
{
    struct watched watched = watched_start("");
    struct crowd *crowd = crowd_start(watched.cluster.address, 200, false);
    json_t *busy;
    WAIT_UNTIL((busy = json_of(run(MCRINGCTL " top -n 1 --interval 100 --json").output),
                json_is_real(json_at(busy, "pools/0/servers/0/hit_ratio"))));
    ck_assert_double_gt(number_at(busy, "pools/0/requests"), 0);
    ck_assert_double_eq(number_at(busy, "pools/0/servers/0/hit_ratio"), 1);
    ck_assert_double_ge(number_at(busy, "pools/0/servers/0/p99"), number_at(busy, "pools/0/servers/0/p50"));
    crowd_stop(crowd);
    ck_assert_uint_eq(text_count(run(MCRINGCTL " top -n 2 --interval 10").output, "main: 0 requests/s"), 2);
}
END_TEST

START_TEST(check_points_out_the_odd_server)
{
    struct watched watched = watched_start("");
    struct cluster *cluster = &watched.cluster;
    expect_run(0, output, "they match", "check");
    cluster->caches[0]->flags = "-I 2m -m 512";
    cache_restart(cluster->caches[0]);
    expect_run(1, output, "server a takes items of up to 2 MiB, while b takes 1 MiB", "check");
    expect_run(1, output, "server a has 512 MiB for a weight of 1", "check -c %s",
               cluster->mcring->config_path);

    cache_kill(cluster->caches[1]);
    cache_freeze(cluster->caches[2]);
    json_t *report = json_of(run(MCRINGCTL " check --json --timeout 1000").output);
    ck_assert_double_eq(number_at(report, "pools/0/servers/0/item_size_limit"), 2 << 20);
    expect_text(report, "pools/0/findings/0/kind", "no_answer");
    expect_text(report, "pools/0/findings/1/server", "c");
    cache_resume(cluster->caches[2]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("operator");
    TCase *tcase = harness_case(suite, "commands");
    tcase_add_test(tcase, the_socket_is_private_and_goes_with_the_daemon);
    tcase_add_test(tcase, status_is_a_health_check);
    tcase_add_test(tcase, reload_reports_the_outcome);
    tcase_add_test(tcase, a_reload_outlives_the_one_who_asked);
    tcase_add_test(tcase, a_drained_server_returns_with_no_old_value);
    tcase_add_test(tcase, draining_under_load_fails_no_request);
    tcase_add_test(tcase, the_last_server_is_drained_only_by_force);
    tcase_add_test(tcase, trust_brings_the_cache_back_after_a_wrong_placement);
    tcase_add_test(tcase, trust_is_for_all_pools_unless_one_is_named);
    tcase_add_test(tcase, status_shows_debts_and_then_a_cold_server);
    tcase_add_test(tcase, status_shows_another_proxy_and_what_follows);
    tcase_add_test(tcase, status_shows_a_server_without_tokens_until_it_is_trusted);
    tcase_add_test(tcase, requests_go_only_to_the_socket);
    tcase_add_test(tcase, top_shows_rates_and_not_totals);
    tcase_add_test(tcase, check_points_out_the_odd_server);
    return suite;
}
