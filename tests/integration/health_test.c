/* Servers die, hang and return, and clients keep working. */
#include "support/harness.h"

enum { KEYS = 90, A = 0, B = 1, C = 2 };

#define RARE_PROBES "probe_interval: 60000, "
#define UNHEALTHY "SERVER_ERROR not today\r\n"

/* A pool of a server under test, "suspect", and a sound one. */
struct pair {
    struct cache *sound;
    struct mcring *mcring;
    struct wire *client;
    const char *key; /* its home is the suspect */
};

static struct pair pair_start(const char *suspect, const char *settings)
{
    struct pair pair = {.sound = cache_start("")};
    const char *address = scratch_address();
    const char *servers = text("\"%s:1 suspect\", \"%s:1 sound\"", suspect, pair.sound->address);
    pair.mcring = mcring_start(pool_yaml("main", address, settings, servers), "--threads 1");
    pair.client = wire_open(address);
    pair.key = mcring_key_on(pair.mcring, suspect, 0);
    return pair;
}

/* Stores a value under every key, and notes which live server got each. */
static void find_places(struct cluster *cluster, const char *value, int places[KEYS])
{
    for (int key = 0; key < KEYS; key++) {
        wire_set(cluster->client, text("%d-key", key), value);
        places[key] = -1;
    }
    for (int server = 0; server < CLUSTER_SIZE; server++) {
        struct wire *direct = wire_try_open(cluster->caches[server]->address);
        for (int key = 0; direct && key < KEYS; key++) {
            const char *found = wire_get(direct, text("%d-key", key));
            if (found && strcmp(found, value) == 0)
                places[key] = server;
        }
    }
}

START_TEST(only_a_dead_servers_keys_move_and_they_move_back)
{
    struct cluster cluster = cluster_start(QUICK_PROBES LONG_TIMEOUTS, "");
    int before[KEYS], during[KEYS], after[KEYS], taken[CLUSTER_SIZE] = {0};
    find_places(&cluster, "before", before);

    cache_kill(cluster.caches[B]);
    mcring_await_down(cluster.mcring, "b", 1);
    find_places(&cluster, "during", during);
    for (int key = 0; key < KEYS; key++) {
        ck_assert_int_ge(during[key], 0);
        if (before[key] == B)
            taken[during[key]]++;
        else
            ck_assert_int_eq(during[key], before[key]);
    }
    ck_assert(taken[A] > 0 && taken[C] > 0);

    cache_restart(cluster.caches[B]);
    mcring_await_up(cluster.mcring, "b", 1);
    find_places(&cluster, "after", after);
    ck_assert_mem_eq(after, before, sizeof before);
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is down"), 1);
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "is up"), 1);
    ck_assert_uint_eq(mcring_log_count(cluster.mcring, "pool \"main\": server b is down: "), 1);
    ck_assert_ptr_nonnull(strcasestr(mcring_log(cluster.mcring), "refused"));
}
END_TEST

START_TEST(a_request_that_was_never_sent_goes_to_the_stand_in)
{
    struct cache *suspect = cache_start("");
    struct pair pair = pair_start(suspect->address, RARE_PROBES LONG_TIMEOUTS "server_failure_limit: 1");
    cache_kill(suspect);
    wire_set(pair.client, pair.key, "moved");
    ck_assert_pstr_eq(cache_get(pair.sound, pair.key), "moved");
    mcring_await_down(pair.mcring, "suspect", 1);
}
END_TEST

static const struct {
    const char *command, *reply;
} failures[] = {
    {"get %s\r\n", "END"},
    {"gats 0 %s\r\n", "END"},
    {"mg %s v\r\n", "EN"},
    {"set %s 0 0 1\r\nx\r\n", "SERVER_ERROR "},
    {"delete %s\r\n", "SERVER_ERROR "},
    {"incr %s 1\r\n", "SERVER_ERROR "},
    {"ms %s 1 q\r\nx\r\n", "SERVER_ERROR "},
    {"md %s\r\n", "SERVER_ERROR "},
    {"mg %s v q\r\nmn\r\n", "MN"},
    {"delete %s noreply\r\nmn\r\n", "MN"},
};

static void expect_failures(struct wire *client, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        const char *command = failures[i].command, *gap = strstr(command, "%s");
        wire_send(client, "%.*s%s%s", (int)(gap - command), command, key, gap + 2);
    }
    for (size_t i = 0; i < COUNT_OF(failures); i++)
        wire_expect_prefix(client, failures[i].reply);
}

START_TEST(a_hung_servers_reads_miss_and_its_writes_fail)
{
    struct cache *suspect = cache_start("");
    struct pair pair = pair_start(suspect->address, RARE_PROBES "timeout: 100, probe_timeout: 60000, "
                                                                "server_failure_limit: 100");
    cache_freeze(suspect);
    expect_failures(pair.client, pair.key);
    wire_ask(pair.client, "mn\r\n", "MN\r\n");
}
END_TEST

START_TEST(a_hung_server_delays_nobody_else)
{
    struct cluster cluster = cluster_start(LONG_TIMEOUTS, "--threads 1");
    const char *stuck = cluster_key(&cluster, A, 0), *free = cluster_key(&cluster, B, 0);
    wire_set(cluster.client, stuck, "late");
    cache_freeze(cluster.caches[A]);
    wire_send(cluster.client, "get %s\r\n%s", stuck, set_command(free, "early"));

    struct wire *other = wire_open(cluster.address);
    WAIT_UNTIL(wire_get(other, free));
    ck_assert(!wire_has_news(cluster.client));
    cache_resume(cluster.caches[A]);
    wire_expect(cluster.client, "%sEND\r\nSTORED\r\n", value_reply(stuck, "late"));
}
END_TEST

START_TEST(a_hung_server_is_ejected_and_returns)
{
    struct cache *suspect = cache_start("");
    struct pair pair = pair_start(suspect->address, QUICK_PROBES "timeout: 60000, probe_timeout: 200");
    cache_freeze(suspect);
    mcring_await_down(pair.mcring, "suspect", 1);
    cache_resume(suspect);
    mcring_await_up(pair.mcring, "suspect", 1);
    WAIT_UNTIL((wire_send(pair.client, "%s", set_command(pair.key, "home")), wire_line(pair.client),
                cache_get(suspect, pair.key)));
}
END_TEST

START_TEST(a_multiget_across_a_dead_server_gives_the_live_hits)
{
    const char *settings[] = {"server_failure_limit: 100", "server_failure_limit: 1",
                              "auto_eject_hosts: false"};
    struct cluster cluster = cluster_start(text(RARE_PROBES LONG_TIMEOUTS "%s", settings[_i]), "");
    const char *keys[CLUSTER_SIZE];
    for (unsigned i = 0; i < CLUSTER_SIZE; i++)
        wire_set(cluster.client, keys[i] = cluster_key(&cluster, i, 0), "x");
    cache_kill(cluster.caches[B]);
    for (int round = 0; round < 5; round++)
        wire_ask(cluster.client, text("get %s %s %s %s\r\n", keys[B], keys[C], keys[B], keys[A]),
                 text("%s%sEND\r\n", value_reply(keys[C], "x"), value_reply(keys[A], "x")));
}
END_TEST

START_TEST(no_client_request_tests_a_down_server)
{
    struct backend *suspect = backend_start();
    suspect->probe_reply = _i == 0 ? UNHEALTHY : "";
    struct pair pair = pair_start(suspect->address, QUICK_PROBES "timeout: 60000, probe_timeout: 100");
    mcring_await_down(pair.mcring, "suspect", 1);
    unsigned goal = suspect->probes + 5;
    WAIT_UNTIL((wire_get(pair.client, pair.key), suspect->probes >= goal));
    ck_assert_uint_eq(suspect->links, 0);
    ck_assert_uint_eq(mcring_log_count(pair.mcring, "suspect is up"), 0);
}
END_TEST

START_TEST(a_server_that_wants_a_login_is_down)
{
    struct cache *suspect = cache_start(text("-Y %s", scratch_write("logins", "user:secret\n")));
    struct pair pair = pair_start(suspect->address, QUICK_PROBES LONG_TIMEOUTS);
    mcring_await_down(pair.mcring, "suspect", 1);
    wire_set(pair.client, pair.key, "moved");
}
END_TEST

START_TEST(a_server_at_its_connection_limit_is_down)
{
    struct cache *suspect = cache_start("-c 64");
    struct wire *held;
    do {
        held = wire_open(suspect->address);
        wire_offer(held, SLICE("mn\r\n"));
    } while (!wire_mismatch(held, SLICE("MN\r\n")));
    /* The connection with which the harness saw it start may have left a place free since. */
    for (int i = 0; i < 4; i++)
        wire_open(suspect->address);
    struct pair pair = pair_start(suspect->address, QUICK_PROBES LONG_TIMEOUTS);
    mcring_await_down(pair.mcring, "suspect", 1);
    wire_set(pair.client, pair.key, "moved");
}
END_TEST

START_TEST(closing_an_idle_link_is_no_failure)
{
    struct cache *suspect = cache_start("-o idle_timeout=1");
    struct pair pair = pair_start(suspect->address, RARE_PROBES LONG_TIMEOUTS "server_failure_limit: 1");
    wire_set(pair.client, pair.key, "kept");
    struct wire *direct = wire_open(suspect->address);
    WAIT_UNTIL(wire_stat(direct, "idle_kicks") > 0);
    ck_assert_pstr_eq(wire_get(pair.client, pair.key), "kept");
    ck_assert_uint_eq(mcring_log_count(pair.mcring, "is down"), 0);
}
END_TEST

START_TEST(a_return_takes_probe_rise_good_probes)
{
    struct backend *suspect = backend_start();
    suspect->probe_reply = UNHEALTHY;
    struct pair pair =
        pair_start(suspect->address, QUICK_PROBES LONG_TIMEOUTS "probe_rise: 12, stale_protection: false");
    mcring_await_down(pair.mcring, "suspect", 1);
    unsigned before = suspect->probes;
    suspect->probe_reply = HEALTHY_PROBE_REPLY;
    mcring_await_up(pair.mcring, "suspect", 1);
    ck_assert_uint_ge(suspect->probes - before, 12);
}
END_TEST

/* Makes the server fail and recover at once. The time returned is at least as long as it was out. */
static uint64_t flap(struct backend *suspect, struct mcring *mcring, unsigned count)
{
    uint64_t start = clock_now();
    suspect->probe_reply = UNHEALTHY;
    mcring_await_down(mcring, "suspect", count);
    suspect->probe_reply = HEALTHY_PROBE_REPLY;
    mcring_await_up(mcring, "suspect", count);
    return clock_now() - start;
}

#define FLAP_SETTINGS LONG_TIMEOUTS "probe_interval: 10, stale_protection: false, "

START_TEST(a_flapping_server_waits_longer_each_time)
{
    struct backend *suspect = backend_start();
    struct pair pair = pair_start(suspect->address, FLAP_SETTINGS "server_retry_timeout: 150");
    for (unsigned count = 1; count <= 3; count++)
        ck_assert_uint_ge(flap(suspect, pair.mcring, count), 150 * MILLISECOND * count);
}
END_TEST

/* Doubling without the cap would outlast the harness's patience. */
START_TEST(the_wait_has_a_cap)
{
    struct backend *suspect = backend_start();
    struct pair pair =
        pair_start(suspect->address, FLAP_SETTINGS "server_retry_timeout: 30, max_retry_timeout: 40");
    for (unsigned count = 1; count <= 12; count++)
        flap(suspect, pair.mcring, count);
}
END_TEST

START_TEST(the_wait_is_waived_when_no_other_server_is_live)
{
    struct backend *suspect = backend_start();
    struct pair pair =
        pair_start(suspect->address, FLAP_SETTINGS "server_retry_timeout: 60000, max_retry_timeout: 60000");
    cache_kill(pair.sound);
    mcring_await_down(pair.mcring, "sound", 1);
    flap(suspect, pair.mcring, 1);
}
END_TEST

START_TEST(without_ejection_keys_stay_and_a_down_server_fails_fast)
{
    struct backend *suspect = backend_start();
    suspect->probe_reply = UNHEALTHY;
    struct pair pair = pair_start(suspect->address, QUICK_PROBES LONG_TIMEOUTS "auto_eject_hosts: false");
    mcring_await_down(pair.mcring, "suspect", 1);
    expect_failures(pair.client, pair.key);
    ck_assert_uint_eq(suspect->links, 0);
    ck_assert_uint_eq(cache_items(pair.sound) + cache_stat(pair.sound, "incr_misses"), 0);
    wire_set(pair.client, mcring_key_on(pair.mcring, pair.sound->address, 0), "fine");
}
END_TEST

/* The start waits only `timeout` for its record. */
START_TEST(servers_are_presumed_up_at_start)
{
    struct backend *suspect = backend_start();
    suspect->probe_reply = "";
    struct pair pair = pair_start(suspect->address, "timeout: 1000, probe_timeout: 60000");
    wire_send(pair.client, "get %s\r\n", pair.key);
    wire_expect(backend_accept(suspect), "get %s\r\n", pair.key);
    mcring_kill(pair.mcring);
}
END_TEST

START_TEST(it_starts_with_no_server_reachable)
{
    const char *address = scratch_address(), *server = scratch_address();
    struct mcring *mcring =
        mcring_start(pool_yaml("main", address, QUICK_PROBES LONG_TIMEOUTS, text("\"%s:1\"", server)), "");
    struct wire *client = wire_open(address);
    expect_failures(client, "key");
    mcring_await_down(mcring, server, 1);
    expect_failures(client, "key");

    cache_start_at(server, "");
    mcring_await_up(mcring, server, 1);
    wire_set(client, "key", "at last");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("health");
    TCase *tcase = harness_case(suite, "failing");
    tcase_add_test(tcase, only_a_dead_servers_keys_move_and_they_move_back);
    tcase_add_test(tcase, a_request_that_was_never_sent_goes_to_the_stand_in);
    tcase_add_test(tcase, a_hung_servers_reads_miss_and_its_writes_fail);
    tcase_add_test(tcase, a_hung_server_delays_nobody_else);
    tcase_add_loop_test(tcase, a_multiget_across_a_dead_server_gives_the_live_hits, 0, 3);
    tcase_add_test(tcase, without_ejection_keys_stay_and_a_down_server_fails_fast);

    tcase = harness_case(suite, "probes");
    tcase_add_test(tcase, a_hung_server_is_ejected_and_returns);
    tcase_add_loop_test(tcase, no_client_request_tests_a_down_server, 0, 2);
    tcase_add_test(tcase, a_server_that_wants_a_login_is_down);
    tcase_add_test(tcase, a_server_at_its_connection_limit_is_down);
    tcase_add_test(tcase, closing_an_idle_link_is_no_failure);
    tcase_add_test(tcase, a_return_takes_probe_rise_good_probes);
    tcase_add_test(tcase, a_flapping_server_waits_longer_each_time);
    tcase_add_test(tcase, the_wait_has_a_cap);
    tcase_add_test(tcase, the_wait_is_waived_when_no_other_server_is_live);
    tcase_add_test(tcase, servers_are_presumed_up_at_start);
    tcase_add_test(tcase, it_starts_with_no_server_reachable);
    return suite;
}
