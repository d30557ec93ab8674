/* Clients logging in to the proxy, and the proxy to its servers. */
#include "support/farm.h"
#include "support/harness.h"
#include "support/packets.h"

#define UNAUTHENTICATED "CLIENT_ERROR unauthenticated\r\n"
#define REJECTED "CLIENT_ERROR authentication failure\r\n"
#define PLAIN(message) MESSAGE(OP_AUTH, .key = SLICE("PLAIN"), .value = SLICE(message))

static const char *users;

static void write_users(void)
{
    users = scratch_write("users", "first:opensesame\nsecond:with:colon\n");
}

static struct cluster start_guarded(void)
{
    return cluster_start(LONG_TIMEOUTS "auth_file: users", "-v 11");
}

/* No line before the login is shorter than a `set`, since newer versions of memcached hang up on those. */
START_TEST(the_text_login_is_that_of_memcached)
{
    static const char *const conversation[][2] = {
        {"get some-long-key\r\n", UNAUTHENTICATED},
        {"version with words\r\n", UNAUTHENTICATED},
        {"flush_all noreply\r\n", UNAUTHENTICATED},
        {"set some-key 0 0\r\n", UNAUTHENTICATED},
        {"set k 0 0 5\r\nfirst\r\n", "CLIENT_ERROR bad authentication token format\r\n"},
        {"set k 0 0 15\r\nfirst opensesam\r\n", REJECTED},
        {"set k 0 0 17 noreply\r\nfirst opensesames\r\n", REJECTED},
        {"set k 0 0 17\r\nsecond opensesame\r\n", REJECTED},
        {"mg some-long-key\r\n", UNAUTHENTICATED},
        {"set k any thing 17\r\nsecond with:colon\r\nget k\r\n", "STORED\r\nEND\r\n"},
        {"login\r\n", "ERROR\r\n"},
    };
    struct wire *client = _i ? start_guarded().client : wire_open(cache_start(text("-Y %s", users))->address);
    for (size_t i = 0; i < COUNT_OF(conversation); i++)
        wire_ask(client, conversation[i][0], conversation[i][1]);
}
END_TEST

START_TEST(binary_clients_log_in_with_sasl)
{
    struct cluster cluster = start_guarded();
    struct wire *client = cluster.client;
    ck_assert_uint_eq(message_ask(client, MESSAGE(OP_VERSION)).status, 0);
    ck_assert_str_eq(message_ask(client, MESSAGE(OP_MECHANISMS)).value.data, "PLAIN");
    const struct message wrong[] = {
        PLAIN("\0first\0opensesamE"), PLAIN("first\0opensesame"), PLAIN(""), PLAIN("\0\0"),
        MESSAGE(OP_AUTH, .key = SLICE("CRAM-MD5"), .value = SLICE("\0first\0opensesame"))};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        ck_assert_uint_eq(message_ask(client, wrong[i]).status, 0x20);
    ck_assert_str_eq(message_ask(client, PLAIN("first\0first\0opensesame")).value.data, "Authenticated");
    ck_assert_uint_eq(message_ask(client, MESSAGE(OP_GET, .key = SLICE("k"))).status, 1);

    mcring_await(cluster.mcring, "a client at 127.0.0.1 failed to log in", COUNT_OF(wrong));
    ck_assert_ptr_null(strstr(mcring_log(cluster.mcring), "sesam"));
}
END_TEST

START_TEST(no_other_opcode_is_served_before_login)
{
    struct cluster cluster = start_guarded();
    for (int opcode = 0; opcode <= OP_GATKQ + 1; opcode++) {
        if (opcode == OP_VERSION || (opcode >= OP_MECHANISMS && opcode < OP_GATK))
            continue;
        struct wire *stranger = wire_open(cluster.address);
        ck_assert_uint_eq(message_ask(stranger, MESSAGE((uint8_t)opcode)).status, 0x20);
        wire_expect_end(stranger);
    }
}
END_TEST

START_TEST(a_stranger_can_make_the_proxy_hold_little)
{
    struct cluster cluster = start_guarded();
    wire_ask(cluster.client, text_repeat("x", 1025), "CLIENT_ERROR line too long\r\n");
    wire_ask(cluster.client, "\r\nset k 0 0 1025\r\n", "SERVER_ERROR object too large for cache\r\n");

    struct wire *binary = wire_open(cluster.address), *guesser = wire_open(cluster.address);
    wire_send_bytes(binary, SLICE("\x80\x21\0\5\0\0\0\0\0\0\4\1\0\0\0\0\0\0\0\0\0\0\0\0"));
    ck_assert_uint_eq(message_receive(binary).status, 0x20);
    wire_expect_end(binary);
    wire_ask(guesser, text_repeat(set_command("k", "first guess"), 30), text_repeat(REJECTED, 20));
    wire_expect_end(guesser);
}
END_TEST

START_TEST(a_reload_changes_who_may_log_in_next)
{
    struct cluster cluster = start_guarded();
    wire_set(cluster.client, "login", "first opensesame");
    scratch_write("users", "\xEF\xBB\xBF# saved on Windows\r\n\r\n third:new \r\n#first:opensesame");
    mcring_signal(cluster.mcring, SIGHUP);
    mcring_await(cluster.mcring, "reloaded the config", 1);
    struct wire *late = wire_open(cluster.address);
    wire_ask(late, set_command("login", "first opensesame"), REJECTED);
    wire_ask(late, set_command("login", "#first opensesame"), REJECTED);
    wire_set(late, "login", "third new");
    wire_ask(cluster.client, "mn\r\n", "MN\r\n");
}
END_TEST

START_TEST(a_bad_file_is_refused_and_never_quoted)
{
    const char *const files[][2] = {
        {"", "no account"},
        {"a:b\nopensesame\n", "line 2 is not USER:PASSWORD"},
        {"opensesame:\n", "line 1 is not USER:PASSWORD"},
        {"a: opensesame\n", "line 1 has a space"},
        {text("a:%s\n", text_repeat("opensesame", 26)), "line 1 is longer"},
        {text_repeat("a:opensesame\n", 1001), "line 1001 "},
    };
    const char *path =
        scratch_write("bad.yml", pool_yaml("main", "127.0.0.1:1", "auth_file: users", "\"127.0.0.1:2\""));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_write("users", files[i][0]);
        struct outcome outcome = run(MCRING " -t -c %s", path);
        ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, files[i][1]) &&
                          !strstr(outcome.errors, "sesame"),
                      "%s", outcome.errors);
    }
}
END_TEST

START_TEST(a_server_is_down_until_the_proxy_has_its_password)
{
    struct farm farm = farm_prepare(1, text("-Y %s", users));
    scratch_write("wrong", "first:opensesam\n");
    farm_serve(&farm, "a", _i ? LONG_TIMEOUTS "server_auth_file: wrong" : LONG_TIMEOUTS, "-v 11");
    mcring_await(farm.mcring, "server a is down: the proxy could not log in to it", 1);
    farm_reload(&farm, "a", LONG_TIMEOUTS "server_auth_file: users");
    mcring_await_up(farm.mcring, "a", 1);
    wire_set(farm.client, "k", "v");
    ck_assert_pstr_eq(wire_get(farm.client, "k"), "v");
    ck_assert_ptr_null(strstr(mcring_log(farm.mcring), "sesam"));
}
END_TEST

START_TEST(a_server_that_wants_no_login_does_not_give_the_password_away)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "server_auth_file: users", "");
    wire_set(cluster.client, cluster_key(&cluster, 0, 0), "v");
    ck_assert_uint_eq(cache_items(cluster.caches[0]), 1);
    ck_assert_ptr_null(cache_get(cluster.caches[0], "mcring:login"));
}
END_TEST

START_TEST(a_client_that_never_logs_in_is_timed_out)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS "auth_file: users, login_timeout: 1s", "");
    struct wire *member = wire_open(cluster.address);
    wire_set(member, "login", "first opensesame");
    struct wire *silent = wire_open(cluster.address), *guesser = wire_open(cluster.address);
    wire_ask(guesser, set_command("login", "first guess"), REJECTED);
    wire_expect_end(silent);
    wire_expect_end(guesser);
    wire_set(member, "k", "still served");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("login");
    TCase *tcase = harness_case(suite, "login");
    tcase_add_checked_fixture(tcase, write_users, NULL);
    tcase_add_loop_test(tcase, the_text_login_is_that_of_memcached, 0, 2);
    tcase_add_test(tcase, binary_clients_log_in_with_sasl);
    tcase_add_test(tcase, no_other_opcode_is_served_before_login);
    tcase_add_test(tcase, a_stranger_can_make_the_proxy_hold_little);
    tcase_add_test(tcase, a_client_that_never_logs_in_is_timed_out);
    tcase_add_test(tcase, a_reload_changes_who_may_log_in_next);
    tcase_add_test(tcase, a_bad_file_is_refused_and_never_quoted);
    tcase_add_loop_test(tcase, a_server_is_down_until_the_proxy_has_its_password, 0, 2);
    tcase_add_test(tcase, a_server_that_wants_no_login_does_not_give_the_password_away);
    return suite;
}
