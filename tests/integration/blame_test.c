/* Only a server's own faults count against it. */
#include "support/harness.h"

#include <sys/socket.h>

#define RARE_PROBES "probe_interval: 60000, probe_timeout: 60000, "

static const char *start_proxy(struct mcring **mcring, const char *server, const char *settings,
                               const char *flags)
{
    const char *address = scratch_address();
    *mcring = mcring_start(pool_yaml("main", address, settings, text("\"%s:1 a\"", server)), flags);
    return address;
}

START_TEST(a_reply_that_keeps_coming_may_outlast_the_timeout)
{
    enum { PARTS = 30, PART = 8192 };
    struct mcring *mcring;
    struct backend *backend = backend_start();
    struct wire *client = wire_open(start_proxy(&mcring, backend->address, RARE_PROBES "timeout: 1000", ""));
    wire_send(client, "get k\r\n");
    struct wire *server = backend_accept(backend);
    wire_send(server, "VALUE k 0 %d\r\n", PARTS * PART);
    for (int i = 0; i < PARTS; i++) {
        usleep(50 * MILLISECOND);
        wire_send(server, "%0*d", PART, 0);
    }
    wire_send(server, "\r\nEND\r\n");
    wire_expect(client, "VALUE k 0 %d\r\n%0*d\r\nEND\r\n", PARTS * PART, PARTS * PART, 0);
}
END_TEST

START_TEST(a_reply_that_trickles_times_out)
{
    struct mcring *mcring;
    struct backend *backend = backend_start();
    struct wire *client = wire_open(start_proxy(&mcring, backend->address, RARE_PROBES "timeout: 200", ""));
    wire_send(client, "get k\r\n");
    struct wire *server = backend_accept(backend);
    wire_send(server, "VALUE k 0 1000000\r\n");
    WAIT_UNTIL((send(server->socket, "x", 1, MSG_NOSIGNAL), wire_has_news(client)));
    wire_expect(client, "END\r\n");
}
END_TEST

/* As when the whole machine is suspended: the reply comes only after the proxy runs again. */
START_TEST(a_pause_of_the_proxy_is_no_timeout)
{
    struct mcring *mcring;
    struct backend *backend = backend_start();
    const char *address = start_proxy(&mcring, backend->address, RARE_PROBES "timeout: 1500", "--threads 1");
    struct wire *client = wire_open(address), *other = wire_open(address);
    wire_send(client, "get k\r\n");
    struct wire *server = backend_accept(backend);
    process_freeze(mcring->process);
    usleep(1600 * MILLISECOND);
    mcring_signal(mcring, SIGCONT);
    wire_ask(other, "mn\r\n", "MN\r\n");
    wire_ask(other, "mn\r\n", "MN\r\n");
    wire_send(server, "VALUE k 0 1\r\nx\r\nEND\r\n");
    wire_expect(client, "VALUE k 0 1\r\nx\r\nEND\r\n");
}
END_TEST

START_TEST(one_stall_is_one_failure_however_many_workers_see_it)
{
    enum { WORKERS = 4 };
    struct mcring *mcring;
    struct backend *backend = backend_start();
    const char *address = start_proxy(&mcring, backend->address, RARE_PROBES "timeout: 1000", "--threads 4");
    struct wire *clients[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        clients[i] = wire_open(address);
    for (int i = 0; i < WORKERS; i++)
        wire_send(clients[i], "get k\r\n");
    for (int i = 0; i < WORKERS; i++)
        wire_expect(clients[i], "END\r\n");
    ck_assert_uint_eq(backend->links, WORKERS);
    ck_assert_uint_eq(mcring_log_count(mcring, "is down"), 0);
    wire_ask(clients[0], "get k\r\n", "END\r\n");
    mcring_await_down(mcring, "a", 1);
}
END_TEST

START_TEST(a_probe_that_was_waiting_too_gets_a_timeout_of_its_own)
{
    struct mcring *mcring;
    struct cache *cache = cache_start("");
    struct wire *client = wire_open(
        start_proxy(&mcring, cache->address, "probe_interval: 10, probe_timeout: 60000, timeout: 500ms", ""));
    wire_set(client, "k", "v");
    cache_freeze(cache);
    uint64_t asked_at = clock_now();
    wire_ask(client, "get k\r\n", "END\r\n");
    mcring_await_down(mcring, "a", 1);
    ck_assert_uint_ge(clock_now() - asked_at, 900 * MILLISECOND);
}
END_TEST

START_TEST(a_full_server_stays_down_until_it_takes_new_connections)
{
    enum { CROWD = 80 };
    struct mcring *mcring;
    struct cache *cache = cache_start("-c 64");
    struct wire *direct = wire_open(cache->address), *crowd[CROWD];
    struct wire *client = wire_open(start_proxy(&mcring, cache->address, QUICK_PROBES LONG_TIMEOUTS, ""));
    WAIT_UNTIL(wire_stat(direct, "cmd_set") > 0);
    for (int i = 0; i < CROWD; i++)
        crowd[i] = wire_open(cache->address);
    wire_expect_prefix(crowd[CROWD - 1], "ERROR Too many");
    wire_ask(client, "get k\r\n", "END\r\n");
    mcring_await(mcring, "server a is down: it has too many open connections", 1);
    uint64_t rejected = wire_stat(direct, "rejected_connections");
    WAIT_UNTIL(wire_stat(direct, "rejected_connections") > rejected + 10);
    ck_assert_uint_eq(mcring_log_count(mcring, "is up"), 0);
    for (int i = 0; i < CROWD; i++)
        wire_close(crowd[i]);
    mcring_await_up(mcring, "a", 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("blame");
    TCase *tcase = harness_case(suite, "blame");
    tcase_add_test(tcase, a_reply_that_keeps_coming_may_outlast_the_timeout);
    tcase_add_test(tcase, a_reply_that_trickles_times_out);
    tcase_add_test(tcase, a_pause_of_the_proxy_is_no_timeout);
    tcase_add_test(tcase, one_stall_is_one_failure_however_many_workers_see_it);
    tcase_add_test(tcase, a_probe_that_was_waiting_too_gets_a_timeout_of_its_own);
    tcase_add_test(tcase, a_full_server_stays_down_until_it_takes_new_connections);
    return suite;
}
