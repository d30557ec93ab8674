/* Starting, listening, placing keys and stopping. */
#include "support/harness.h"
#include "support/watched.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { IPV4, IPV6, HOST_NAME, UNIX_SOCKET, ADDRESS_KINDS };

/* Gives the address that a test connects to, and the way a config writes it. */
static const char *address_of_kind(int kind, const char *name, const char **written)
{
    int port = scratch_port();
    const char *address =
        kind == UNIX_SOCKET ? scratch_path(name) : text("%s:%d", kind == IPV6 ? "[::1]" : "127.0.0.1", port);
    *written = kind == HOST_NAME ? text("localhost:%d", port) : address;
    return address;
}

START_TEST(listeners_and_servers_take_every_kind_of_address)
{
    const char *server, *listen;
    struct cache *cache = cache_start_at(address_of_kind(_i, "server.socket", &server), "");
    const char *address = address_of_kind(_i, "proxy.socket", &listen);
    mcring_start(pool_yaml("main", listen, LONG_TIMEOUTS, text("\"%s:1\"", server)), "");
    struct wire *client = wire_try_open(address);
    if (!client && _i == HOST_NAME)
        client = wire_open(text("[::1]%s", strchr(address, ':')));
    ck_assert_ptr_nonnull(client);
    wire_set(client, "k", "through");
    ck_assert_pstr_eq(cache_get(cache, "k"), "through");
}
END_TEST

START_TEST(pools_are_separate)
{
    struct cache *caches[] = {cache_start(""), cache_start("")};
    const char *addresses[] = {scratch_address(), scratch_address()}, *config = "";
    for (int i = 0; i < 2; i++)
        config = text(
            "%s%s", config,
            pool_yaml(text("pool%d", i), addresses[i], LONG_TIMEOUTS, text("\"%s:1\"", caches[i]->address)));
    mcring_start(config, "");
    struct wire *first = wire_open(addresses[0]), *second = wire_open(addresses[1]);
    wire_set(first, "k", "first");
    wire_set(second, "k", "second");
    ck_assert_pstr_eq(cache_get(caches[0], "k"), "first");
    wire_ask(first, "flush_all\r\n", "OK\r\n");
    ck_assert_pstr_eq(wire_get(second, "k"), "second");
}
END_TEST

START_TEST(flags_alone_are_enough)
{
    struct cache *a = cache_start(""), *b = cache_start("");
    const char *address = scratch_address();
    mcring_start(NULL, text("--listen %s --servers %s,%s", address, a->address, b->address));
    struct wire *client = wire_open(address);
    for (int i = 0; i < 50; i++)
        wire_set(client, text("%d-key", i), "x");
    ck_assert_uint_gt(cache_items(a), 0);
    ck_assert_uint_gt(cache_items(b), 0);
}
END_TEST

START_TEST(keys_go_where_locate_says)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "hash_tag: \"{}\"", "");
    for (unsigned server = 0; server < CLUSTER_SIZE; server++) {
        for (unsigned i = 0; i < 4; i++) {
            const char *key = cluster_key(&cluster, server, i), *tagged = text("%u{%s}suffix", i, key);
            wire_set(cluster.client, key, "plain");
            wire_set(cluster.client, tagged, "tagged");
            ck_assert_pstr_eq(cache_get(cluster.caches[server], key), "plain");
            ck_assert_pstr_eq(cache_get(cluster.caches[server], tagged), "tagged");
        }
    }
}
END_TEST

START_TEST(checking_a_config_gives_file_line_and_cause)
{
    const char *good = "main:\n  listen: 127.0.0.1:22121\n  servers: [\"127.0.0.1:11211:1\"]\n";
    ck_assert_int_eq(run(MCRING " -t -c %s", scratch_write("good.yml", good)).status, 0);
    ck_assert_int_eq(run(MCRING " -t -c conf/mcring.yml").status, 0);
    struct outcome bad = run(MCRING " -t -c %s", scratch_write("bad.yml", text("%s  timout: 5\n", good)));
    ck_assert_int_ne(bad.status, 0);
    ck_assert_msg(strstr(bad.errors, "bad.yml:4: ") && strstr(bad.errors, "timout"), "%s", bad.errors);
}
END_TEST

START_TEST(doubtful_flags_are_named_by_a_check_and_in_the_log)
{
    const char *pool = text("--listen %s --servers %s", scratch_address(), scratch_address());
    const char *flags = text("%s --shutdown-timeout 30 --max-buffer-memory 2048 -a 127.0.0.1", pool);
    const char *warnings[] = {"--shutdown-timeout: 30 means 30 milliseconds",
                              "--max-buffer-memory: 2048 means 2048 bytes", "--stats-addr does nothing"};
    struct outcome checked = run(MCRING " -t %s", flags);
    struct mcring *mcring = mcring_start(NULL, flags);
    ck_assert_int_eq(checked.status, 0);
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        ck_assert_uint_eq(text_count(checked.errors, warnings[i]) + mcring_log_count(mcring, warnings[i]), 2);
    ck_assert_str_eq(run(MCRING " -t %s --shutdown-timeout 30ms", pool).errors,
                     "mcring: the configuration is ok\n");
}
END_TEST

START_TEST(a_port_in_use_is_named)
{
    struct cache *cache = cache_start("");
    struct outcome outcome = run(MCRING " --listen %s --servers %s", cache->address, scratch_address());
    ck_assert_int_ne(outcome.status, 0);
    ck_assert_msg(strstr(outcome.errors, cache->address) && strstr(outcome.errors, "in use"), "%s",
                  outcome.errors);
}
END_TEST

START_TEST(the_pid_file_names_a_process_that_serves)
{
    const char *path = scratch_path("pid"), *flags = text("-p %s --servers %s", path, scratch_address());
    const char *same = text("%s --listen %s", flags, scratch_address());
    struct mcring *first = mcring_start(NULL, same);
    ck_assert_int_ne(run(MCRING " %s", same).status, 0);
    ck_assert_str_eq(file_read(path), text("%d\n", first->process->pid));

    struct mcring *successor = mcring_start(NULL, text("%s --listen %s", flags, scratch_address()));
    mcring_stop(first);
    ck_assert_str_eq(file_read(path), text("%d\n", successor->process->pid));
    mcring_stop(successor);
    ck_assert_int_ne(access(path, F_OK), 0);

    struct outcome outcome = run(MCRING " %s -p %s/pid", same, path);
    ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, "cannot write the pid file"), "%s",
                  outcome.errors);
}
END_TEST

/* Returns once the proxy has passed a write on to a server that does not answer. */
static struct cluster start_with_request_in_flight(const char *flags)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, flags);
    const char *stuck = cluster_key(&cluster, 0, 0), *marker = cluster_key(&cluster, 1, 0);
    cache_freeze(cluster.caches[0]);
    wire_send(cluster.client, "%s%s", set_command(stuck, "x"), set_command(marker, "x"));
    WAIT_UNTIL(cache_get(cluster.caches[1], marker));
    return cluster;
}

START_TEST(a_signal_lets_requests_in_flight_finish)
{
    struct cluster cluster = start_with_request_in_flight("--shutdown-timeout 60000");
    struct wire *idle = wire_open(cluster.address);
    wire_ask(idle, "mn\r\n", "MN\r\n");
    mcring_signal(cluster.mcring, _i == 0 ? SIGTERM : SIGINT);
    wire_expect_end(idle);
    WAIT_UNTIL(!wire_try_open(cluster.address));

    cache_resume(cluster.caches[0]);
    wire_expect(cluster.client, "STORED\r\nSTORED\r\n");
    wire_expect_end(cluster.client);
    mcring_expect_exit(cluster.mcring);
}
END_TEST

START_TEST(a_hung_server_cannot_hold_up_the_exit)
{
    struct cluster cluster = start_with_request_in_flight("--shutdown-timeout 100");
    mcring_stop(cluster.mcring);
}
END_TEST

START_TEST(it_starts_again_at_once_on_the_same_address)
{
    const char *listen, *address = address_of_kind(_i == 0 ? IPV4 : UNIX_SOCKET, "proxy.socket", &listen);
    const char *config = pool_yaml("main", listen, LONG_TIMEOUTS, text("\"%s:1\"", cache_start("")->address));
    struct mcring *crashed = mcring_start(config, "");
    wire_set(wire_open(address), "k", "kept");
    mcring_kill(crashed);
    mcring_start(config, "");
    ck_assert_pstr_eq(wire_get(wire_open(address), "k"), "kept");
}
END_TEST

/* Makes a named pipe with no room left in it, and returns the only reader's descriptor. */
static int stalled_pipe(const char *path)
{
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), writer = open(path, O_WRONLY | O_CLOEXEC);
    int room = fcntl(writer, F_SETPIPE_SZ, 1);
    ck_assert_int_eq(write(writer, text_repeat("\n", (size_t)room), (size_t)room), room);
    close(writer);
    return reader;
}

/* The reader has stalled, or else it has gone, so that SIGHUP cannot open the pipe again either. */
START_TEST(a_log_that_nobody_reads_holds_up_nothing)
{
    struct cache *doomed = cache_start(""), *healthy = cache_start("");
    const char *address = scratch_address(), *admin = scratch_address(), *path = scratch_path("pipe");
    const char *config = pool_yaml("main", address, LONG_TIMEOUTS QUICK_PROBES,
                                   text("\"%s:1\", \"%s:1\"", doomed->address, healthy->address));
    int reader = stalled_pipe(path);
    struct process *proxy = process_start("mcring", "exec " MCRING " -c %s -v 6 --threads 2 --admin %s -o %s",
                                          scratch_write("proxy.yml", config), admin, path);
    WAIT_UNTIL(wire_try_open(address));
    if (_i) {
        close(reader);
        process_signal(proxy, SIGTTIN); /* which logs a line */
        WAIT_UNTIL(!strstr(web_ask(admin, "GET /metrics").body, "\nmcring_dropped_log_lines_total 0\n"));
    }
    process_signal(proxy, SIGHUP);
    WAIT_UNTIL(strstr(web_ask(admin, "GET /metrics").body, "{outcome=\"succeeded\"} 1\n"));
    cache_kill(doomed);
    WAIT_UNTIL(strstr(web_ask(admin, "GET /metrics").body, "members_up{pool=\"main\"} 1\n"));
    for (int i = 0; i < 20; i++) {
        wire_set(wire_open(address), text("%d-key", i), "served");
        ck_assert_pstr_eq(cache_get(healthy, text("%d-key", i)), "served");
    }
    process_signal(proxy, SIGTERM);
    ck_assert_int_eq(process_wait(proxy), 0);
}
END_TEST

START_TEST(in_the_background_it_logs_and_rotates)
{
    char *log = scratch_path("daemon.log"), *pid_file = scratch_path("pid");
    ck_assert_int_eq(run(MCRING " -d -o %s -p %s --listen %s --servers %s", log, pid_file, scratch_address(),
                         cache_start("")->address)
                         .status,
                     0);
    WAIT_UNTIL(strstr(file_read(log), " is ready\n"));
    pid_t pid = (pid_t)strtol(file_read(pid_file), NULL, 10);
    ck_assert_int_gt(pid, 1);
    unlink(log);
    kill(pid, SIGHUP);
    WAIT_UNTIL(access(log, F_OK) == 0 && strstr(file_read(log), "reloaded the config\n"));
    kill(pid, SIGTERM);
    WAIT_UNTIL(strstr(file_read(log), "stopping\n") && access(pid_file, F_OK) != 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("daemon");
    TCase *tcase = harness_case(suite, "starting");
    tcase_add_loop_test(tcase, listeners_and_servers_take_every_kind_of_address, 0, ADDRESS_KINDS);
    tcase_add_test(tcase, pools_are_separate);
    tcase_add_test(tcase, flags_alone_are_enough);
    tcase_add_test(tcase, keys_go_where_locate_says);
    tcase_add_test(tcase, checking_a_config_gives_file_line_and_cause);
    tcase_add_test(tcase, doubtful_flags_are_named_by_a_check_and_in_the_log);
    tcase_add_test(tcase, a_port_in_use_is_named);
    tcase_add_test(tcase, the_pid_file_names_a_process_that_serves);

    tcase = harness_case(suite, "stopping");
    tcase_add_loop_test(tcase, a_signal_lets_requests_in_flight_finish, 0, 2);
    tcase_add_test(tcase, a_hung_server_cannot_hold_up_the_exit);
    tcase_add_loop_test(tcase, it_starts_again_at_once_on_the_same_address, 0, 2);

    tcase = harness_case(suite, "logging");
    tcase_add_loop_test(tcase, a_log_that_nobody_reads_holds_up_nothing, 0, 2);
    tcase_add_test(tcase, in_the_background_it_logs_and_rotates);
    return suite;
}
