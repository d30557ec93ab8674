/* What passes between the proxy and a server, seen from a scripted one. One worker serves all clients,
 * so they share a connection. No server is ejected, so a write that may have run is not sent again. */
#include "support/harness.h"

static struct backend *backend;
static struct mcring *mcring;
static struct wire *client;
static const char *address;

static void start(void)
{
    backend = backend_start();
    address = scratch_address();
    const char *settings =
        LONG_TIMEOUTS "server_failure_limit: 100, stale_protection: false, auto_eject_hosts: false";
    mcring =
        mcring_start(pool_yaml("main", address, settings, text("\"%s:1\"", backend->address)), "--threads 1");
    client = wire_open(address);
}

/* A good exchange, on a new connection if `server` is NULL. Returns the connection. */
static struct wire *expect_service(struct wire *asker, struct wire *server)
{
    wire_send(asker, "get good\r\n");
    server = server ? server : backend_accept(backend);
    wire_expect(server, "get good\r\n");
    wire_send(server, "%sEND\r\n", value_reply("good", "yes"));
    wire_expect(asker, "%sEND\r\n", value_reply("good", "yes"));
    return server;
}

static const struct {
    const char *sent, *forwarded, *reply, *relayed;
} rewrites[] = {
    {"set  k 1 0 1 noreply \nx\r\n", "set k 1 0 1\r\nx\r\n", "STORED\r\n", ""},
    {"delete k 0 noreply\r\n", "delete k\r\n", "NOT_FOUND\r\n", ""},
    /* Later versions of memcached would take this key for the flag as well. */
    {"delete noreply\r\n", "delete noreply 0\r\n", "DELETED\r\n", "DELETED\r\n"},
    {"incr k 1 noreply\r\n", "incr k 1\r\n", "CLIENT_ERROR not a number\r\n", ""},
    {"incr k 1\r\n", "incr k 1\r\n", "CLIENT_ERROR not a number\r\n", "CLIENT_ERROR not a number\r\n"},
    {"mg k q v\r\n", "mg k v\r\n", "EN\r\n", ""},
    {"ms k 1 q\r\nx\r\n", "ms k 1\r\nx\r\n", "NS\r\n", "NS\r\n"},
    {"set k 0 0 1\r\nx\r\n", "set k 0 0 1\r\nx\r\n", "SERVER_ERROR out of memory storing object\r\n",
     "SERVER_ERROR out of memory storing object\r\n"},
};

START_TEST(each_forwarded_command_has_one_reply_and_keeps_the_connection)
{
    struct wire *server = expect_service(client, NULL);
    for (size_t i = 0; i < COUNT_OF(rewrites); i++) {
        wire_send(client, "%smn\r\n", rewrites[i].sent);
        wire_expect(server, "%s", rewrites[i].forwarded);
        wire_send(server, "%s", rewrites[i].reply);
        wire_expect(client, "%sMN\r\n", rewrites[i].relayed);
    }
    expect_service(client, server);
}
END_TEST

START_TEST(bad_and_administrative_commands_are_never_forwarded)
{
    const char *refused[] = {
        "shutdown",
        "shutdown graceful",
        "watch",
        "lru_crawler metadump all",
        "lru tune 10 25 0.1 2.0",
        "slabs reassign 1 2",
        "slabs automove 0",
        "cache_memlimit 1",
        "misbehave",
        "refresh_certs",
        "GET / HTTP/1.1",
        "get",
        text("get %s", text_repeat("k", 251)),
        "set k 0 99999999999999999999999 1",
        "cas k 0 0 1",
        "delete k 5",
        "incr k x",
        "set k 0 0 1\r\nxyz",
    };
    struct wire *server = expect_service(client, NULL);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct wire *sender = wire_open(address);
        wire_send(sender, "%s\r\n", refused[i]);
        const char *reply = wire_line(sender);
        ck_assert_msg(strstr(reply, "ERROR"), "%s: %s", refused[i], reply);
    }
    wire_send_bytes(client, SLICE("set a\0b 0 0 1\r\nx\r\nverbosity 9\r\nmn\r\n"));
    wire_expect_prefix(client, "CLIENT_ERROR ");
    wire_expect(client, "OK\r\nMN\r\n");
    expect_service(client, server);
}
END_TEST

START_TEST(requests_for_a_server_that_is_behind_leave_together)
{
    struct wire *server = NULL;
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < 20; i++) {
        uint64_t asked_at = clock_now();
        server = expect_service(client, server);
        quickest = MIN(quickest, clock_now() - asked_at);
    }
    wire_send(client, "get a\r\n");
    wire_expect(server, "get a\r\n");
    uint64_t overdue_at = clock_now() + 10 * quickest;
    WAIT_UNTIL(clock_now() > overdue_at);

    struct wire *second = wire_open(address), *third = wire_open(address);
    wire_ask(second, "mn\r\nget b\r\n", "MN\r\n");
    wire_ask(third, "mn\r\nget c\r\n", "MN\r\n");
    wire_send(server, "END\r\n");
    wire_expect(server, "get b c\r\n");
    wire_send(server, "%sEND\r\n", value_reply("c", "yes"));
    wire_expect(client, "END\r\n");
    wire_expect(second, "END\r\n");
    wire_expect(third, "%sEND\r\n", value_reply("c", "yes"));
}
END_TEST

START_TEST(a_get_joins_a_gets_and_is_not_shown_the_token)
{
    wire_send(client, "get a\r\ngets b\r\nget c\r\nget missing\r\nget d\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "get a\r\ngets b c missing d\r\n");
    wire_send(server, "END\r\nVALUE b 0 1 7\r\nB\r\nVALUE c 0 1 8\r\nC\r\nVALUE d 0 1 0\r\nD\r\nEND\r\n");
    wire_expect(client, "END\r\nVALUE b 0 1 7\r\nB\r\nEND\r\n%sEND\r\nEND\r\n%sEND\r\n",
                value_reply("c", "C"), value_reply("d", "D"));
}
END_TEST

START_TEST(an_unfinished_value_holds_up_nobody)
{
    struct wire *slow = wire_open(address), *quitter = wire_open(address);
    wire_ask(slow, "mn\r\nset k 0 0 10\r\n01234", "MN\r\n");
    wire_ask(quitter, "mn\r\nset gone 0 0 10\r\n01234", "MN\r\n");
    wire_close(quitter);
    struct wire *server = expect_service(client, NULL);
    wire_send(slow, "56789\r\n");
    wire_expect(server, "%s", set_command("k", "0123456789"));
    wire_send(server, "STORED\r\n");
    wire_expect(slow, "STORED\r\n");
}
END_TEST

START_TEST(a_departed_clients_reply_reaches_nobody)
{
    struct wire *leaver = wire_open(address);
    wire_send(leaver, "get good\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "get good\r\n");
    wire_reset(leaver);

    struct wire *next = wire_open(address);
    wire_send(next, "get good\r\n");
    wire_expect(server, "get good\r\n");
    wire_send(server, "%sEND\r\n%sEND\r\n", value_reply("good", "first"), value_reply("good", "second"));
    wire_expect(next, "%sEND\r\n", value_reply("good", "second"));
}
END_TEST

START_TEST(replies_may_come_a_byte_at_a_time)
{
    const char *replies = "VALUE a 1 4\r\n\r\n\r\n\r\nEND\r\nVA 3 f1\r\nEND\r\nDELETED\r\n";
    wire_send(client, "mg c\r\nget a b\r\nmg c v f\r\ndelete d\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "mg c\r\n");
    wire_send(server, "EN\r\n");
    wire_expect(client, "EN\r\n");
    wire_until(server, "delete d\r\n");
    for (const char *byte = replies; *byte; byte++) {
        wire_send(server, "%c", *byte);
        usleep(200);
    }
    wire_expect(client, "%s", replies);
}
END_TEST

#define MISS "END"
#define FAILED "SERVER_ERROR "

static const struct {
    const char *command, *sent, *reply, *client_sees;
} lacks[] = {
    {"mg k v\r\n", "mg k v\r\n", "ERROR\r\n", FAILED},
    {"mg k v\r\n", "mg k v\r\n", "CLIENT_ERROR malformed request\r\n", "CLIENT_ERROR malformed"},
    {"ms k 9\r\nflush_all\r\n", "mn\r\n", "ERROR\r\n", FAILED},
    {"gat 5 k\r\n", "gat 5 k\r\n", "SERVER_ERROR unknown command\r\n", MISS},
    {"touch k 5\r\n", "touch k 5\r\n", "ERROR\r\n", FAILED},
    {"stats items\r\n", "stats items\r\n", "ERROR\r\n", "ERROR no server"},
};

START_TEST(a_command_that_the_server_lacks_fails_alone)
{
    struct wire *other = wire_open(address);
    wire_ask(other, "mn\r\ndelete before\r\n", "MN\r\n");
    wire_ask(client, text("mn\r\n%s", lacks[_i].command), "MN\r\n");
    wire_send(other, "delete after\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "delete before\r\n");
    wire_send(server, "DELETED\r\n");
    wire_expect(server, "%s", lacks[_i].sent);
    wire_send(server, "%s", lacks[_i].reply);
    wire_expect_end(server);
    wire_expect_prefix(client, lacks[_i].client_sees);

    server = backend_accept(backend);
    wire_expect(server, "delete after\r\n");
    wire_send(server, "DELETED\r\n");
    wire_expect(other, "DELETED\r\nDELETED\r\n");
    ck_assert_uint_eq(mcring_log_count(mcring, "is down"), 0);
}
END_TEST

START_TEST(a_flush_that_the_server_lacks_fails_on_a_connection_of_its_own)
{
    struct wire *server = expect_service(client, NULL);
    wire_send(client, "flush_all\r\n");
    struct wire *flusher = backend_accept(backend);
    wire_expect(flusher, "flush_all\r\n");
    wire_send(flusher, "ERROR\r\n");
    wire_expect_prefix(client, FAILED);
    expect_service(client, server);
}
END_TEST

START_TEST(a_server_that_hangs_up_and_gives_no_version_has_failed)
{
    wire_send(client, "md k\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "md k\r\n");
    backend->probe_reply = "ERROR Too many open connections\r\n";
    wire_close(server);
    wire_expect(client, "SERVER_ERROR the server failed\r\n");
}
END_TEST

static const struct {
    const char *command, *reply, *client_sees;
} misfits[] = {
    {"get k\r\n", "STORED\r\n", MISS},
    {"get k\r\n", "VALUE other 0 6\r\nsecret\r\nEND\r\n", MISS},
    {"get k\r\n", "VALUE k 0 2\r\nsecret\r\nEND\r\n", MISS},
    {"get k\r\n", "VALUE k 0 six\r\nsecret\r\nEND\r\n", MISS},
    {"get k\r\n", "VALUE k 0 -1\r\nEND\r\n", MISS},
    {"get k\r\n", "VALUE k 0 99999999999999999999\r\n", MISS},
    {"get k\r\n", "SERVER_ERROR out of memory writing get response\r\n", MISS},
    {"get k\r\n", "HTTP/1.1 400 Bad Request\r\n\r\n", MISS},
    {"gets k\r\n", "VALUE k 0 6\r\nsecret\r\nEND\r\n", MISS},
    {"mg k v\r\n", "VALUE k 0 6\r\nsecret\r\nEND\r\n", "EN"},
    {"mg k v\r\n", "VA 2\r\nsecret\r\n", "EN"},
    {"set k 0 0 1\r\nx\r\n", "VALUE k 0 6\r\nsecret\r\nEND\r\n", FAILED},
    {"set k 0 0 1\r\nx\r\n", "DELETED\r\n", FAILED},
    {"delete k\r\n", "STORED\r\n", FAILED},
    {"incr k 1\r\n", "12 monkeys\r\n", FAILED},
    {"touch k 0\r\n", "END\r\n", FAILED},
    {"md k\r\n", "DELETED\r\n", FAILED},
};

START_TEST(a_reply_that_does_not_fit_resets_the_connection)
{
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        struct wire *server = expect_service(client, NULL);
        wire_send(client, "%s", misfits[i].command);
        wire_expect(server, "%s", misfits[i].command);
        wire_send(server, "%s", misfits[i].reply);
        const char *mismatch = wire_prefix_mismatch(client, misfits[i].client_sees);
        ck_assert_msg(!mismatch, "after \"%s\": %s", text_shown(slice_of(misfits[i].reply)), mismatch);
        wire_expect_end(server);
        wire_close(server);
    }
    expect_service(client, NULL);
}
END_TEST

START_TEST(a_value_cut_short_is_a_miss)
{
    size_t length = _i == 0 ? 10 : 500000;
    wire_send(client, "get k\r\n");
    struct wire *server = backend_accept(backend);
    wire_expect(server, "get k\r\n");
    wire_send(server, "VALUE k 0 %zu\r\n%s", length, text_repeat("x", length - 1));
    wire_close(server);
    wire_expect(client, "END\r\n");
    expect_service(client, NULL);
}
END_TEST

START_TEST(a_reply_line_without_end_resets_the_connection)
{
    wire_send(client, "get k\r\n");
    struct wire *server = backend_accept(backend);
    struct slice noise = slice_of(text_repeat("x", 65536));
    WAIT_UNTIL((wire_offer(server, noise), wire_has_news(client)));
    wire_expect(client, "END\r\n");
}
END_TEST

START_TEST(a_reply_that_nobody_asked_for_resets_the_connection)
{
    struct wire *server = expect_service(client, NULL);
    wire_send(server, "%sEND\r\n", value_reply("good", "unasked"));
    wire_expect_end(server);
    expect_service(client, NULL);
}
END_TEST

/* The values are more than the sockets hold, and the server never reads them. */
START_TEST(it_keeps_reading_while_a_write_is_stuck)
{
    enum { SETS = 8 };
    const char *set = set_command("k", text_repeat("x", 1000000));
    struct wire *senders[SETS];
    for (int i = 0; i < SETS; i++)
        wire_send(senders[i] = wire_open(address), "%s", set);
    struct wire *server = backend_accept(backend);
    wire_send(server, "END\r\n");
    int turn = 0;
    WAIT_UNTIL(wire_has_news(senders[++turn % SETS]));
    wire_expect_prefix(senders[turn % SETS], FAILED);
    mcring_kill(mcring);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("connection");
    TCase *tcase = harness_case(suite, "scripted server");
    tcase_add_checked_fixture(tcase, start, NULL);
    tcase_add_test(tcase, each_forwarded_command_has_one_reply_and_keeps_the_connection);
    tcase_add_test(tcase, bad_and_administrative_commands_are_never_forwarded);
    tcase_add_test(tcase, requests_for_a_server_that_is_behind_leave_together);
    tcase_add_test(tcase, a_get_joins_a_gets_and_is_not_shown_the_token);
    tcase_add_test(tcase, an_unfinished_value_holds_up_nobody);
    tcase_add_test(tcase, a_departed_clients_reply_reaches_nobody);
    tcase_add_test(tcase, replies_may_come_a_byte_at_a_time);
    tcase_add_loop_test(tcase, a_command_that_the_server_lacks_fails_alone, 0, COUNT_OF(lacks));
    tcase_add_test(tcase, a_flush_that_the_server_lacks_fails_on_a_connection_of_its_own);
    tcase_add_test(tcase, a_server_that_hangs_up_and_gives_no_version_has_failed);
    tcase_add_test(tcase, a_reply_that_does_not_fit_resets_the_connection);
    tcase_add_loop_test(tcase, a_value_cut_short_is_a_miss, 0, 2);
    tcase_add_test(tcase, a_reply_line_without_end_resets_the_connection);
    tcase_add_test(tcase, a_reply_that_nobody_asked_for_resets_the_connection);
    tcase_add_test(tcase, it_keeps_reading_while_a_write_is_stuck);
    return suite;
}
