/* Input past a limit gets a clear refusal, and costs other clients nothing. */
#include "support/harness.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define MEGABYTE (UINT64_C(1) << 20)
#define TOO_LARGE "SERVER_ERROR object too large for cache\r\n"

static bool is_served(struct wire *client)
{
    wire_offer(client, SLICE("mn\r\n"));
    return !wire_mismatch(client, SLICE("MN\r\n"));
}

START_TEST(a_long_line_is_refused_and_skipped)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "max_line_length: 8192", "");
    wire_ask(cluster.client, text("get%s\r\n", text_repeat(" key", 2000)), "END\r\n");
    wire_send(cluster.client, "get%s\r\nmn\r\n", text_repeat(" key", 2100));
    wire_expect_prefix(cluster.client, "CLIENT_ERROR ");
    wire_expect(cluster.client, "MN\r\n");

    /* The refusal does not wait for the line's end. */
    wire_send(cluster.client, "%s", text_repeat("x", 4 * MEGABYTE));
    wire_expect_prefix(cluster.client, "CLIENT_ERROR ");
    wire_ask(cluster.client, "still the same line\r\nmn\r\n", "MN\r\n");
}
END_TEST

START_TEST(a_large_value_is_refused_and_the_old_one_removed)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "max_value_size: 4096", "");
    wire_set(cluster.client, "k", text_repeat("x", 4096));
    wire_ask(cluster.client, set_command("k", text_repeat("x", 4097)), TOO_LARGE);
    ck_assert_ptr_null(wire_get(cluster.client, "k"));

    wire_set(cluster.client, "k", "old");
    wire_ask(cluster.client, text("ms k 5000\r\n%s\r\n", text_repeat("mn\r\n", 1250)), TOO_LARGE);
    ck_assert_ptr_null(wire_get(cluster.client, "k"));
    wire_ask(cluster.client, text("set k 0 0 5000 noreply\r\n%s\r\nmn\r\n", text_repeat("x", 5000)),
             "MN\r\n");
}
END_TEST

START_TEST(values_that_the_servers_refuse_eject_nobody)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "server_failure_limit: 1", "");
    const char *set = set_command("k", text_repeat("x", 2 * MEGABYTE));
    for (int i = 0; i < 10; i++) {
        wire_set(cluster.client, "k", "old");
        wire_ask(cluster.client, set, TOO_LARGE);
        ck_assert_ptr_null(wire_get(cluster.client, "k"));
    }
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
}
END_TEST

START_TEST(by_default_the_servers_item_size_decides)
{
    struct cluster cluster = cluster_start_with(LONG_TIMEOUTS, "", "-I 16m");
    const char *value = text_repeat("0123456789", MEGABYTE);
    wire_set(cluster.client, "k", value);
    wire_ask(cluster.client, "get k\r\n", text("%sEND\r\n", value_reply("k", value)));
}
END_TEST

START_TEST(connections_past_the_limit_are_refused)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "client_connections: 2", "");
    ck_assert(is_served(cluster.client));
    struct wire *second = wire_open(cluster.address);
    ck_assert(is_served(second));

    struct wire *third = wire_open(cluster.address);
    wire_expect(third, "ERROR Too many open connections\r\n");
    wire_expect_end(third);
    ck_assert(is_served(cluster.client));
    wire_close(second);
    WAIT_UNTIL(is_served(wire_open(cluster.address)));
}
END_TEST

/* Each round trip takes the one worker through a turn of its loop, and the connection to the key's server. */
static void keep_working(struct wire *client)
{
    for (int i = 0; i < 200; i++)
        wire_ask(client, "mg large\r\n", "HD\r\n");
}

START_TEST(a_client_that_does_not_read_is_paused_and_loses_nothing)
{
    enum { VALUE_BYTES = 50000, GETS = 2000 };
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "--threads 1");
    const char *value = text_repeat("x", VALUE_BYTES);
    wire_set(cluster.client, "large", value);
    struct wire *sleeper = wire_open(cluster.address);
    const char *gets =
        _i == 0 ? text_repeat("get large\r\n", GETS) : text("get%s\r\n", text_repeat(" large", GETS));
    ck_assert_uint_eq(wire_offer(sleeper, slice_of(gets)), strlen(gets));
    keep_working(cluster.client);
    ck_assert_uint_lt(wire_stat(cluster.client, "bytes_written"), GETS * VALUE_BYTES / 2);

    struct slice reply = slice_of(text("%s%s", value_reply("large", value), _i == 0 ? "END\r\n" : ""));
    for (int i = 0; i < GETS; i++)
        wire_expect_bytes(sleeper, reply);
}
END_TEST

START_TEST(a_client_that_only_sends_is_not_read_without_end)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "--threads 1");
    wire_set(cluster.client, "large", "x");
    struct wire *flooder = wire_open(cluster.address);
    setsockopt(flooder->socket, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
    struct slice flood = slice_of(text_repeat("version\r\n", 100000));
    for (uint64_t sent = 0, taken = 1; taken > 0; sent += taken) {
        ck_assert_uint_lt(sent, 200 * MEGABYTE);
        keep_working(cluster.client);
        taken = 0;
        for (size_t count; (count = wire_offer(flooder, slice_skip(flood, (sent + taken) % flood.length)));)
            ck_assert_uint_lt(taken += count, 200 * MEGABYTE);
    }
    wire_close(flooder);
    WAIT_UNTIL(wire_stat(cluster.client, "curr_connections") == 1);
    keep_working(cluster.client);
}
END_TEST

/* The large replies pile up behind one that a hung server owes. */
START_TEST(a_client_past_its_own_budget_is_closed)
{
    struct cluster cluster = cluster_start(
        LONG_TIMEOUTS "max_client_buffer: 1MiB, max_value_size: 1MiB, max_line_length: 1MiB", "--threads 1");
    const char *stuck = cluster_key(&cluster, 0, 0), *large = cluster_key(&cluster, 1, 0);
    const char *value = text_repeat("x", 400000);
    wire_set(cluster.client, large, value);
    cache_freeze(cluster.caches[0]);
    struct wire *greedy = wire_open(cluster.address);
    wire_send(greedy, "get %s%s\r\n", stuck, text_repeat(text(" %s", large), 10));
    wire_expect_end(greedy);
    cache_resume(cluster.caches[0]);
    wire_ask(cluster.client, text("get %s %s\r\n", stuck, large),
             text("%sEND\r\n", value_reply(large, value)));
}
END_TEST

/* Unfinished values cannot be paused away, so someone has to go. */
START_TEST(the_total_budget_closes_hoarders_and_is_returned)
{
    enum { HOARDERS = 48 };
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "--threads 1 --max-buffer-memory 16777216");
    const char *set = set_command("large", text_repeat("x", 1000000));
    struct wire *hoarders[HOARDERS];
    for (int i = 0; i < HOARDERS; i++) {
        struct wire *hoarder = hoarders[i] = wire_open(cluster.address);
        struct slice rest = {set, strlen(set) - 10};
        WAIT_UNTIL((rest = slice_skip(rest, wire_offer(hoarder, rest))).length == 0 || hoarder->ended);
        ck_assert(is_served(cluster.client));
    }
    int turn = 0;
    WAIT_UNTIL(wire_has_news(hoarders[turn++ % HOARDERS]));
    for (int i = 0; i < HOARDERS; i++)
        wire_close(hoarders[i]);
    WAIT_UNTIL(wire_stat(cluster.client, "curr_connections") == 1);
    for (int i = 0; i < HOARDERS; i++)
        wire_ask(cluster.client, set, "STORED\r\n");
}
END_TEST

static int bytes_unsent(const struct wire *wire)
{
    int count = 0;
    ioctl(wire->socket, TIOCOUTQ, &count);
    return count;
}

static uint64_t buffer_memory(const char *admin)
{
    struct wire *wire = wire_open(admin);
    wire_send(wire, "GET /metrics HTTP/1.0\r\n\r\n");
    wire_until(wire, "\nmcring_buffer_memory_bytes ");
    uint64_t bytes = strtoull(wire_until(wire, "\n"), NULL, 10);
    wire_close(wire);
    return bytes;
}

static const struct {
    const char *settings;
    bool one_key;
} stalls[] = {{"", false}, {"replicas: 2", false}, {"replicas: 2", true}};

/* Each writer leaves once the proxy has read its value, and no timeout would ever free that. */
START_TEST(the_total_budget_covers_what_waits_for_a_stalled_server)
{
    enum { WRITERS = 100 };
    const char *admin = scratch_address();
    struct cluster cluster = cluster_start(text(LONG_TIMEOUTS "%s", stalls[_i].settings),
                                           text("--threads 1 --max-buffer-memory 8MiB --admin %s", admin));
    const char *value = text_repeat("x", 900000);
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_freeze(cluster.caches[i]);
    uint64_t most = 0;
    for (int i = 0; i < WRITERS; i++) {
        struct wire *writer = wire_open(cluster.address);
        wire_send(writer, "set k%d 0 0 %zu\r\n%s\r\n", stalls[_i].one_key ? 0 : i, strlen(value), value);
        WAIT_UNTIL(bytes_unsent(writer) == 0 || wire_has_news(writer));
        ck_assert(is_served(cluster.client));
        wire_reset(writer);
        most = MAX(most, buffer_memory(admin));
    }
    ck_assert_uint_gt(most, 4 * MEGABYTE);
    ck_assert_uint_lt(most, 12 * MEGABYTE);
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_resume(cluster.caches[i]);
    WAIT_UNTIL(buffer_memory(admin) == 0);
    ck_assert_uint_lt(wire_stat(cluster.client, "bytes_read"), strlen(value) * WRITERS * (_i == 0 ? 1 : 2));
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
    wire_set(cluster.client, "afterwards", value);
}
END_TEST

/* A thousand deletes take 10 kB to send, and a hundred times that to keep. */
START_TEST(small_requests_wait_for_room_in_the_total_budget)
{
    enum { CLIENTS = 16 };
    const char *admin = scratch_address();
    struct cluster cluster =
        cluster_start(LONG_TIMEOUTS, text("--threads 1 --max-buffer-memory 32MiB --admin %s", admin));
    struct wire *clients[CLIENTS];
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_freeze(cluster.caches[i]);
    for (int i = 0; i < CLIENTS; i++) {
        wire_send(clients[i] = wire_open(cluster.address), "mn\r\n%s", text_repeat("delete k\r\n", 1000));
        wire_expect(clients[i], "MN\r\n");
    }
    ck_assert_uint_gt(buffer_memory(admin), 16 * MEGABYTE);
    ck_assert_uint_lt(buffer_memory(admin), 32 * MEGABYTE);
    for (int i = 0; i < CLUSTER_SIZE; i++)
        cache_resume(cluster.caches[i]);
    for (int i = 0; i < CLIENTS; i++)
        wire_expect_bytes(clients[i], slice_of(text_repeat("NOT_FOUND\r\n", 1000)));
}
END_TEST

START_TEST(clients_have_tcp_keepalive)
{
    struct cluster cluster = cluster_start(_i == 0 ? "" : "tcpkeepalive: false", "");
    ck_assert(is_served(cluster.client));
    /* An established socket on the pool's port, with nothing queued, and timer 2 running. */
    const char *pattern =
        text(":%04lX [0-9A-F:]* 01 0*:0* %s:", strtoul(strchr(cluster.address, ':') + 1, NULL, 10),
             _i == 0 ? "02" : "00");
    WAIT_UNTIL(run("grep -q '%s' /proc/net/tcp", pattern).status == 0);
}
END_TEST

START_TEST(running_out_of_descriptors_causes_no_busy_loop_and_ends_by_itself)
{
    enum { DESCRIPTORS = 64, CLIENTS = 100 };
    const char *address = scratch_address(), *servers = text("\"%s:1\"", cache_start("")->address);
    struct mcring *mcring =
        mcring_start_after(text("ulimit -n %d;", DESCRIPTORS),
                           pool_yaml("main", address, QUICK_PROBES LONG_TIMEOUTS, servers), "");
    struct wire *first = wire_open(address), *crowd[CLIENTS];
    wire_set(first, "k", "kept");
    for (int i = 0; i < CLIENTS; i++)
        crowd[i] = wire_open(address);
    WAIT_UNTIL(process_descriptors(mcring->process) >= DESCRIPTORS || wire_has_news(crowd[CLIENTS - 1]));

    /* A loop would use all the time that it is given; a slow machine only lowers the figure. */
    uint64_t used = process_cpu_time(mcring->process), start = clock_now();
    usleep(500 * MILLISECOND);
    ck_assert_uint_lt(process_cpu_time(mcring->process) - used, (clock_now() - start) / 5);
    ck_assert_pstr_eq(wire_get(first, "k"), "kept");

    for (int i = 0; i < CLIENTS; i++)
        wire_close(crowd[i]);
    struct wire *late;
    WAIT_UNTIL(is_served(late = wire_open(address)));
    WAIT_UNTIL(wire_get(late, "k"));
    WAIT_UNTIL(strcasestr(mcring_log(mcring), "too many open files"));
    ck_assert_uint_eq(mcring_log_count(mcring, "is down"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("limits");
    TCase *tcase = harness_case(suite, "limits");
    tcase_add_test(tcase, a_long_line_is_refused_and_skipped);
    tcase_add_test(tcase, a_large_value_is_refused_and_the_old_one_removed);
    tcase_add_test(tcase, values_that_the_servers_refuse_eject_nobody);
    tcase_add_test(tcase, by_default_the_servers_item_size_decides);
    tcase_add_test(tcase, connections_past_the_limit_are_refused);
    tcase_add_loop_test(tcase, a_client_that_does_not_read_is_paused_and_loses_nothing, 0, 2);
    tcase_add_test(tcase, a_client_that_only_sends_is_not_read_without_end);
    tcase_add_test(tcase, a_client_past_its_own_budget_is_closed);
    tcase_add_test(tcase, the_total_budget_closes_hoarders_and_is_returned);
    tcase_add_loop_test(tcase, the_total_budget_covers_what_waits_for_a_stalled_server, 0, COUNT_OF(stalls));
    tcase_add_test(tcase, small_requests_wait_for_room_in_the_total_budget);
    tcase_add_loop_test(tcase, clients_have_tcp_keepalive, 0, 2);
    tcase_add_test(tcase, running_out_of_descriptors_causes_no_busy_loop_and_ends_by_itself);
    return suite;
}
