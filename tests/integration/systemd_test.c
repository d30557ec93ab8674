/* The daemon's side of systemd's protocols, with the test in systemd's place. tests/deploy runs the same
 * things under a real one. */
#include "support/harness.h"

#include "net/socket.h"

#include <sys/stat.h>

/* The shell can name only descriptors of one digit. */
enum { PASSED_DESCRIPTOR = 9 };

struct manager {
    int notices;
    const char *environment; /* shell commands that lead a proxy to this manager */
};

struct notice {
    const char *text;
    int descriptor;
};

static struct endpoint endpoint_for(const char *written)
{
    struct address address;
    struct endpoint endpoint;
    ck_assert(!address_parse(written, &address) && address_literal(&address, &endpoint));
    return endpoint;
}

static struct manager manager_start(void)
{
    struct endpoint endpoint = endpoint_for(scratch_path("notify"));
    int notices = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(notices, &endpoint.any, endpoint.length), 0);
    return (struct manager){notices, text("export NOTIFY_SOCKET=%s;", scratch_path("notify"))};
}

static struct notice next_notice(struct manager *manager)
{
    char bytes[256];
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t length;
    WAIT_UNTIL((length = recvmsg(manager->notices, &message, MSG_CMSG_CLOEXEC)) > 0);
    struct notice notice = {text_of((struct slice){bytes, (size_t)length}), -1};
    if (message.msg_controllen > 0)
        memcpy(&notice.descriptor, CMSG_DATA(&control.header), sizeof notice.descriptor);
    return notice;
}

static struct notice await_notice(struct manager *manager, const char *phrase)
{
    struct notice notice;
    WAIT_UNTIL_MSG(strstr((notice = next_notice(manager)).text, phrase), "no notice had \"%s\"", phrase);
    return notice;
}

/* Shell commands that hand the socket to a proxy. */
static const char *passing(int socket, const char *name)
{
    ck_assert_int_eq(dup2(socket, PASSED_DESCRIPTOR), PASSED_DESCRIPTOR);
    return text("exec 3<&%d; export LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=%s;", PASSED_DESCRIPTOR, name);
}

/* Comes before anything else opens a descriptor, so that nothing else gets that number. */
static void reserve_descriptor(void)
{
    dup2(STDERR_FILENO, PASSED_DESCRIPTOR);
}

static const char *passing_from_unit(const char *address)
{
    struct endpoint endpoint = endpoint_for(address);
    return passing(socket_listen(&endpoint, 0, false), "mcring.socket");
}

static const char *name_in(struct notice notice)
{
    return strstr(notice.text, "FDNAME=") + strlen("FDNAME=");
}

static const char *config_for(const char *listen)
{
    return pool_yaml("main", listen, LONG_TIMEOUTS, text("\"%s:1\"", cache_start("")->address));
}

/* Runs a proxy to its end, and returns the notice with which it stored its socket. */
static struct notice stored_by_earlier_run(struct manager *manager, const char *listen)
{
    struct mcring *earlier = mcring_start_after(manager->environment, config_for(listen), "");
    struct notice stored = await_notice(manager, "FDSTORE=1");
    mcring_signal(earlier, SIGTERM);
    await_notice(manager, "STOPPING=1");
    mcring_expect_exit(earlier);
    return stored;
}

static struct mcring *start_with_stored(struct manager *manager, struct notice stored, const char *listen)
{
    const char *prelude = text("%s %s", manager->environment, passing(stored.descriptor, name_in(stored)));
    return mcring_start_after(prelude, config_for(listen), "");
}

START_TEST(it_reports_each_change_of_state)
{
    struct manager manager = manager_start();
    struct mcring *mcring = mcring_start_after(manager.environment, config_for(scratch_address()), "");
    await_notice(&manager, "READY=1");
    await_notice(&manager, "WATCHDOG=1\nSTATUS=1 of 1 servers up, 0 clients");
    mcring_write_config(mcring, "main: {timout: 5}");
    mcring_signal(mcring, SIGHUP);
    await_notice(&manager, "RELOADING=1\nMONOTONIC_USEC=");
    await_notice(&manager, "READY=1");
    await_notice(&manager, "the last reload failed");
}
END_TEST

START_TEST(a_manager_that_has_stalled_holds_up_nothing_and_misses_nothing)
{
    struct manager manager = manager_start();
    struct endpoint endpoint = endpoint_for(scratch_path("notify"));
    /* One sender's own buffer may run out first, so the queue is full only when a new one finds no room. */
    for (unsigned sent = 1; sent > 0;) {
        int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
        for (sent = 0; sendto(sender, "x", 1, 0, &endpoint.any, endpoint.length) == 1;)
            sent++;
        close(sender);
    }
    const char *address = scratch_address();
    struct mcring *mcring = mcring_start_after(manager.environment, config_for(address), "");
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, "reloaded the config", 1);
    wire_set(wire_open(address), "k", "v");
    if (_i) {
        ck_assert_int_ge(await_notice(&manager, "FDSTORE=1").descriptor, 0);
        await_notice(&manager, "READY=1");
        await_notice(&manager, "RELOADING=1");
        await_notice(&manager, "READY=1");
        await_notice(&manager, "WATCHDOG=1");
    }
    mcring_stop(mcring);
}
END_TEST

START_TEST(a_client_that_comes_between_two_processes_is_served)
{
    struct manager manager = manager_start();
    const char *address = _i == 0 ? scratch_address() : scratch_path("proxy.socket");
    struct notice stored = stored_by_earlier_run(&manager, address);
    struct wire *client = wire_open(address);
    wire_send(client, "%s", set_command("k", "v"));
    start_with_stored(&manager, stored, address);
    wire_expect(client, "STORED\r\n");
}
END_TEST

START_TEST(a_stored_socket_that_the_config_has_left_is_closed)
{
    struct manager manager = manager_start();
    const char *former = _i == 0 ? scratch_address() : scratch_path("proxy.socket");
    struct notice stored = stored_by_earlier_run(&manager, former);
    start_with_stored(&manager, stored, scratch_address());
    ck_assert_str_eq(name_in(await_notice(&manager, "FDSTOREREMOVE=1")), name_in(stored));
    await_notice(&manager, "READY=1");
    ck_assert_ptr_null(wire_try_open(former));
}
END_TEST

START_TEST(a_stored_socket_makes_way_for_another_on_its_port)
{
    struct manager manager = manager_start();
    int port = scratch_port();
    const char *narrow = text("127.0.0.1:%d", port), *wide = text("0.0.0.0:%d", port);
    start_with_stored(&manager, stored_by_earlier_run(&manager, _i ? wide : narrow), _i ? narrow : wide);
    wire_set(wire_open(narrow), "k", "v");
    ck_assert((wire_try_open(text("127.0.0.2:%d", port)) != NULL) == (_i == 0));
}
END_TEST

START_TEST(a_stored_socket_follows_changes_to_its_file)
{
    struct manager manager = manager_start();
    const char *path = scratch_path("proxy.socket");
    struct notice stored = stored_by_earlier_run(&manager, text("%s 0666", path));
    if (_i == 1)
        ck_assert_int_eq(unlink(path), 0);
    start_with_stored(&manager, stored, text("%s 0600", path));
    wire_set(wire_open(path), "k", "v");
    struct stat file;
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_uint_eq(file.st_mode & ACCESSPERMS, 0600);
}
END_TEST

START_TEST(a_reload_takes_its_old_address_out_of_the_store)
{
    struct manager manager = manager_start();
    const char *former = scratch_address();
    struct mcring *mcring = mcring_start_after(manager.environment, config_for(former), "");
    struct notice stored = await_notice(&manager, "FDSTORE=1");
    mcring_write_config(mcring, config_for(scratch_address()));
    mcring_signal(mcring, SIGHUP);
    ck_assert_str_ne(name_in(await_notice(&manager, "FDSTORE=1")), name_in(stored));
    ck_assert_str_eq(name_in(await_notice(&manager, "FDSTOREREMOVE=1")), name_in(stored));
    await_notice(&manager, "READY=1");
    ck_assert_ptr_null(wire_try_open(former));
}
END_TEST

static const struct {
    const char *unit, *pool;
} agreeing[] = {{"127.0.0.1", "127.0.0.1"},
                {"127.0.0.1", "localhost"},
                {"[::]", "0.0.0.0"},
                {"[::]", "[::]"}},
  disagreeing[] = {{"127.0.0.1", "0.0.0.0"}, {"0.0.0.0", "127.0.0.1"}, {"[::]", "127.0.0.1"}};

START_TEST(a_pool_takes_the_units_socket)
{
    int port = scratch_port();
    const char *config = config_for(text("%s:%d", agreeing[_i].pool, port));
    const char *prelude = passing_from_unit(text("%s:%d", agreeing[_i].unit, port));
    struct wire *client = wire_open(text("127.0.0.1:%d", port));
    mcring_start_after(prelude, config, "");
    wire_set(client, "k", "v");
}
END_TEST

START_TEST(a_units_socket_keeps_its_permissions_through_a_reload)
{
    const char *path = scratch_path("unit.socket"), *prelude = passing_from_unit(path);
    ck_assert_int_eq(chmod(path, 0600), 0);
    struct mcring *mcring = mcring_start_after(prelude, config_for(text("%s 0666", path)), "");
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, "reloaded the config", 1);
    struct stat file;
    ck_assert_int_eq(stat(path, &file), 0);
    ck_assert_uint_eq(file.st_mode & ACCESSPERMS, 0600);
}
END_TEST

START_TEST(a_unit_that_disagrees_with_the_pool_is_named)
{
    int port = scratch_port();
    const char *unit = text("%s:%d", disagreeing[_i].unit, port);
    struct outcome outcome = run("%s exec " MCRING " --listen %s:%d --servers %s", passing_from_unit(unit),
                                 disagreeing[_i].pool, port, scratch_address());
    ck_assert_int_ne(outcome.status, 0);
    ck_assert_msg(strstr(outcome.errors, text("the socket unit has %s", unit)), "%s", outcome.errors);
}
END_TEST

START_TEST(a_units_socket_turns_clients_away_while_no_pool_names_it)
{
    const char *unit = scratch_address(), *elsewhere = config_for(scratch_address());
    struct mcring *mcring = mcring_start_after(passing_from_unit(unit), elsewhere, "");
    wire_expect_end(wire_open(unit));
    mcring_write_config(mcring, config_for(unit));
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, "reloaded the config", 1);
    wire_set(wire_open(unit), "k", "v");
    mcring_write_config(mcring, elsewhere);
    mcring_signal(mcring, SIGHUP);
    mcring_await(mcring, "its clients are turned away", 2);
    wire_expect_end(wire_open(unit));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("supervisor");
    reserve_descriptor();
    TCase *tcase = harness_case(suite, "notices and the store");
    tcase_add_test(tcase, it_reports_each_change_of_state);
    tcase_add_loop_test(tcase, a_manager_that_has_stalled_holds_up_nothing_and_misses_nothing, 0, 2);
    tcase_add_loop_test(tcase, a_client_that_comes_between_two_processes_is_served, 0, 2);
    tcase_add_loop_test(tcase, a_stored_socket_that_the_config_has_left_is_closed, 0, 2);
    tcase_add_loop_test(tcase, a_stored_socket_makes_way_for_another_on_its_port, 0, 2);
    tcase_add_loop_test(tcase, a_stored_socket_follows_changes_to_its_file, 0, 2);
    tcase_add_test(tcase, a_reload_takes_its_old_address_out_of_the_store);

    tcase = harness_case(suite, "socket units");
    tcase_add_loop_test(tcase, a_pool_takes_the_units_socket, 0, COUNT_OF(agreeing));
    tcase_add_test(tcase, a_units_socket_keeps_its_permissions_through_a_reload);
    tcase_add_loop_test(tcase, a_unit_that_disagrees_with_the_pool_is_named, 0, COUNT_OF(disagreeing));
    tcase_add_test(tcase, a_units_socket_turns_clients_away_while_no_pool_names_it);
    return suite;
}
