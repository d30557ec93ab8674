/* TLS towards clients and towards real servers, with certificates made on the spot. */
#include "support/farm.h"
#include "support/harness.h"
#include "support/packets.h"
#include "support/secure.h"

#define FOR_CLIENTS LONG_TIMEOUTS "tls_cert_file: host.pem, tls_key_file: host.key, "
#define FOR_SERVERS "server_tls: true, server_tls_ca_file: ca.pem, "

static void make_certificates(void)
{
    certify_authority("ca");
    certify("host", "ca", "IP:127.0.0.1", 1);
}

static bool is_served(const char *address)
{
    struct wire *wire = wire_open(address);
    wire_offer(wire, SLICE("mn\r\n"));
    return !wire_mismatch(wire, SLICE("MN\r\n"));
}

/* Sizes around that of a record, and more than the sockets hold, so that writes stop in mid-record. */
START_TEST(values_of_every_size_cross_both_legs)
{
    static const size_t sizes[] = {0, 1, 16383, 16384, 16385, 300000};
    struct cluster cluster = cluster_start_with(FOR_CLIENTS FOR_SERVERS, "", cache_tls_flags("host"));
    const char *address = tunnel_start(cluster.address, "ca", NULL, _i ? ",max-version=TLS1.2" : "");
    struct wire *client = wire_open(address);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *key = text("%zu-key", i),
                   *value = text("%.*s", (int)sizes[i], text_repeat("0123456", 50000));
        wire_ask(client, text_repeat(set_command(key, value), 40), text_repeat("STORED\r\n", 40));
        wire_ask(client, text_repeat(text("get %s\r\n", key), 40),
                 text_repeat(text("%sEND\r\n", value_reply(key, value)), 40));
    }
    ck_assert_str_eq(message_ask(wire_open(address), MESSAGE(OP_GET, .key = SLICE("1-key"))).value.data, "0");
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 0);
}
END_TEST

/* memcached takes the end of the value from the second record, and then waits on its socket. */
START_TEST(a_command_that_shares_a_record_with_the_end_of_a_value_is_answered)
{
    struct farm farm = farm_prepare(1, cache_tls_flags("host"));
    farm_serve(&farm, "a", LONG_TIMEOUTS FOR_SERVERS, "");
    for (size_t size = 16300; size < 16500; size += 7)
        wire_ask(farm.client, text("%smg k\r\n", set_command("k", text_repeat("x", size))),
                 "STORED\r\nHD\r\n");
}
END_TEST

START_TEST(a_client_that_says_goodbye_first_gets_its_answers)
{
    struct cluster cluster = cluster_start(FOR_CLIENTS, "");
    struct wire *client = wire_open(tunnel_start(cluster.address, "ca", NULL, ""));
    wire_send(client, "%sget k\r\n", set_command("k", "v"));
    wire_half_close(client);
    wire_expect(client, "STORED\r\n%sEND\r\n", value_reply("k", "v"));
    wire_expect_end(client);
}
END_TEST

START_TEST(plain_text_and_old_versions_are_turned_away)
{
    struct cluster cluster = cluster_start(FOR_CLIENTS, "-v 6");
    wire_send(cluster.client, "version\r\n");
    while (wire_receive(cluster.client))
        continue;
    ck_assert(cluster.client->ended && buffer_length(&cluster.client->input) < strlen("VERSION 1"));
    ck_assert_int_ne(
        run("openssl s_client -tls1_1 -cipher DEFAULT@SECLEVEL=0 -connect %s </dev/null", cluster.address)
            .status,
        0);
    mcring_await(cluster.mcring, "TLS failed: unsupported protocol", 1);
}
END_TEST

START_TEST(a_stalled_handshake_delays_nobody_and_times_out)
{
    struct cluster patient = cluster_start(FOR_CLIENTS "tls_handshake_timeout: 1h", "--threads 1");
    wire_send_bytes(patient.client, SLICE("\x16\x03\x01\x02\0\x01"));
    ck_assert(is_served(tunnel_start(patient.address, "ca", NULL, "")));
    ck_assert(!wire_has_news(patient.client));

    /* Bytes that keep coming do not put the deadline off. */
    struct cluster strict = cluster_start(FOR_CLIENTS "tls_handshake_timeout: 100", "-v 6");
    struct wire *dripping = wire_open(strict.address);
    wire_offer(dripping, SLICE("\x16\x03\x01\x3f\0"));
    WAIT_UNTIL(wire_offer(dripping, SLICE("\1")) == 0 || wire_has_news(dripping));
    wire_expect_end(strict.client);
    mcring_await(strict.mcring, "the handshake took too long", 2);
}
END_TEST

START_TEST(client_certificates_can_be_required)
{
    certify_authority("other");
    certify("friend", "ca", "DNS:friend.test", 1);
    certify("stranger", "other", "DNS:friend.test", 1);
    struct cluster cluster = cluster_start(FOR_CLIENTS "tls_ca_file: ca.pem", "");
    ck_assert(!is_served(tunnel_start(cluster.address, "ca", NULL, "")));
    ck_assert(!is_served(tunnel_start(cluster.address, "ca", "stranger", "")));
    ck_assert(is_served(tunnel_start(cluster.address, "ca", "friend", "")));
}
END_TEST

START_TEST(a_reload_reads_certificates_again_and_keeps_good_ones)
{
    struct cluster cluster = cluster_start(FOR_CLIENTS, "");
    const char *trusts_old = tunnel_start(cluster.address, "ca", NULL, "");
    struct wire *early = wire_open(trusts_old);
    wire_set(early, "k", "v");
    scratch_write("host.key", "damaged");
    mcring_signal(cluster.mcring, SIGHUP);
    mcring_await(cluster.mcring, "the reload failed", 1);
    ck_assert(is_served(trusts_old));

    certify_authority("next");
    certify("host", "next", "IP:127.0.0.1", 1);
    mcring_signal(cluster.mcring, SIGHUP);
    mcring_await(cluster.mcring, "reloaded the config", 1);
    ck_assert(!is_served(trusts_old));
    ck_assert(is_served(tunnel_start(cluster.address, "next", NULL, "")));
    ck_assert_pstr_eq(wire_get(early, "k"), "v");
}
END_TEST

static const struct {
    const char *authority, *subject;
    int days;
    const char *settings, *problem;
} server_certificates[] = {
    {"other", "IP:127.0.0.1", 1, "", "unable to get local issuer certificate"},
    {"ca", "IP:127.0.0.2", 1, "", "IP address mismatch"},
    {"ca", "IP:127.0.0.1", 0, "", "certificate has expired"},
    {"ca", "IP:127.0.0.1", 1, "server_tls_name: cache.test", "hostname mismatch"},
    {"ca", "DNS:cache.test", 1, "server_tls_name: cache.test.", NULL},
    {"other", "DNS:cache.test", 1, "server_tls_verify: false", NULL},
};

START_TEST(servers_are_verified_by_chain_and_name)
{
    const char *problem = server_certificates[_i].problem;
    certify_authority("other");
    certify("server", server_certificates[_i].authority, server_certificates[_i].subject,
            server_certificates[_i].days);
    struct cluster cluster = cluster_start_with(
        text(QUICK_PROBES LONG_TIMEOUTS FOR_SERVERS "%s", server_certificates[_i].settings), "",
        cache_tls_flags("server"));
    wire_send(cluster.client, "%s", set_command("k", "v"));
    wire_expect_prefix(cluster.client, problem ? "SERVER_ERROR " : "STORED");
    if (problem)
        mcring_await(cluster.mcring, text("cannot be reached over TLS: %s", problem), CLUSTER_SIZE);
}
END_TEST

START_TEST(the_proxy_shows_servers_a_certificate)
{
    const char *flags =
        text("%s,ssl_verify_mode=2,ssl_ca_cert=%s", cache_tls_flags("host"), scratch_path("ca.pem"));
    struct farm farm = farm_prepare(1, flags);
    farm_serve(&farm, "a", LONG_TIMEOUTS FOR_SERVERS, "");
    mcring_await_down(farm.mcring, "a", 1);
    farm_reload(&farm, "a",
                LONG_TIMEOUTS FOR_SERVERS "server_tls_cert_file: host.pem, server_tls_key_file: host.key");
    mcring_await_up(farm.mcring, "a", 1);
    wire_set(farm.client, "k", "v");
}
END_TEST

/* The frozen server runs the abandoned write when it wakes. Only the fence and the debt undo that. */
START_TEST(a_write_abandoned_on_a_secure_connection_is_cleaned_up)
{
    scratch_write("login", "proxy:secret\n");
    struct cluster cluster = cluster_start_with(
        QUICK_PROBES FOR_SERVERS
        "server_auth_file: login, timeout: 2000, probe_timeout: 60000, server_failure_limit: 1",
        "--threads 1", text("%s -Y %s", cache_tls_flags("host"), scratch_path("login")));
    const char *key = cluster_key(&cluster, 0, 0);
    struct wire *home = wire_open(tunnel_start(cluster.caches[0]->address, "ca", NULL, ""));
    wire_set(home, "login", "proxy secret");
    wire_set(cluster.client, key, "first");
    cache_freeze(cluster.caches[0]);
    wire_set(cluster.client, key, "abandoned"); /* which times out, and is sent again to a stand-in */
    wire_set(cluster.client, key, "latest");
    cache_resume(cluster.caches[0]);
    mcring_await_up(cluster.mcring, "a", 1);
    const char *value = wire_get(home, key);
    ck_assert(!value || strcmp(value, "latest") == 0);
    value = wire_get(cluster.client, key);
    ck_assert(!value || strcmp(value, "latest") == 0);
}
END_TEST

START_TEST(mcringctl_reaches_servers_as_the_config_says)
{
    const char *login = scratch_write("login", "proxy:secret\n"), *control = scratch_path("control");
    struct cluster cluster = cluster_start_with(LONG_TIMEOUTS FOR_SERVERS "server_auth_file: login",
                                                text("--control-socket %s", control),
                                                text("%s -Y %s", cache_tls_flags("host"), login));
    const char *config = cluster.mcring->config_path;
    keys_store(cluster.client, "v");
    ck_assert_ptr_nonnull(strstr(run(MCRINGCTL " check -c %s", config).output, "every server answers"));
    ck_assert_ptr_nonnull(
        strstr(run(MCRINGCTL " check --control-socket %s", control).errors, "give its config with -c"));
    struct outcome found =
        run(MCRINGCTL " detect -c %s --names a,b,c --servers %s,%s,%s", config, cluster.caches[0]->address,
            cluster.caches[1]->address, cluster.caches[2]->address);
    ck_assert_msg(strstr(found.output, "100.00%"), "%s%s", found.output, found.errors);

    const char *escaped = scratch_write("escaped.yml", text("\"\\e\"%s", strchr(file_read(config), ':')));
    ck_assert_ptr_nonnull(strstr(run(MCRINGCTL " check -c %s", escaped).output, "every server answers"));

    scratch_write("login", "proxy:wrong\n");
    ck_assert_ptr_nonnull(strstr(run(MCRINGCTL " check -c %s", config).output, "it refused the login"));
    certify_authority("ca");
    ck_assert_ptr_nonnull(strstr(run(MCRINGCTL " check -c %s", config).output, "TLS failed: "));
}
END_TEST

static const char *const mistakes[][2] = {
    {"tls_cert_file: absent.pem", "absent.pem\": No such file or directory"},
    {"tls_cert_file: host.key", "it holds no certificate in PEM form"},
    {"tls_cert_file: host.pem", "cannot use tls_key_file"},
    {"tls_cert_file: host.pem, tls_key_file: ca.key", "does not hold the certificate's private key"},
    {"tls_cert_file: host.pem, tls_key_file: locked.key", "with no passphrase"},
    {"tls_ca_file: ca.pem", "tls_ca_file does nothing unless tls_cert_file is set"},
    {"server_tls_ca_file: ca.pem", "does nothing unless server_tls is set"},
    {"server_tls: true, server_tls_ca_file: ca.key", "cannot use server_tls_ca_file"},
};

START_TEST(a_config_test_names_the_file_at_fault)
{
    run("openssl ec -in %s -aes128 -passout pass:word -out %s", scratch_path("host.key"),
        scratch_path("locked.key"));
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        const char *path =
            scratch_write("bad.yml", pool_yaml("main", "127.0.0.1:1", mistakes[i][0], "\"127.0.0.1:2\""));
        struct outcome outcome = run(MCRING " -t -c %s", path);
        ck_assert_msg(outcome.status == 1 && strstr(outcome.errors, mistakes[i][1]), "%s", outcome.errors);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tls");
    TCase *tcase = harness_case(suite, "tls");
    tcase_add_checked_fixture(tcase, make_certificates, NULL);
    tcase_add_loop_test(tcase, values_of_every_size_cross_both_legs, 0, 2);
    tcase_add_test(tcase, a_command_that_shares_a_record_with_the_end_of_a_value_is_answered);
    tcase_add_test(tcase, a_client_that_says_goodbye_first_gets_its_answers);
    tcase_add_test(tcase, plain_text_and_old_versions_are_turned_away);
    tcase_add_test(tcase, a_stalled_handshake_delays_nobody_and_times_out);
    tcase_add_test(tcase, client_certificates_can_be_required);
    tcase_add_test(tcase, a_reload_reads_certificates_again_and_keeps_good_ones);
    tcase_add_loop_test(tcase, servers_are_verified_by_chain_and_name, 0, COUNT_OF(server_certificates));
    tcase_add_test(tcase, the_proxy_shows_servers_a_certificate);
    tcase_add_test(tcase, a_write_abandoned_on_a_secure_connection_is_cleaned_up);
    tcase_add_test(tcase, mcringctl_reaches_servers_as_the_config_says);
    tcase_add_test(tcase, a_config_test_names_the_file_at_fault);
    return suite;
}
