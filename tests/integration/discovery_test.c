/* Pools follow DNS, here a real dnsmasq on loopback. Servers share a port, at 127.0.0.1, .2 and so on. */
#include "base/log.h"
#include "jobs/resolver.h"
#include "support/farm.h"
#include "support/harness.h"

#define SETTINGS LONG_TIMEOUTS QUICK_PROBES "dns_interval: 30, "

enum { SERVERS = 4 };

struct scene {
    int dns_port, port;
    struct process *dns;
    struct cache *caches[SERVERS + 1]; /* by the last byte of the address */
    struct mcring *mcring;
    struct wire *client;
};

static void stop_dns(struct scene *scene)
{
    if (scene->dns && !scene->dns->ended)
        process_kill(scene->dns);
}

static void publish(struct scene *scene, const char *records)
{
    stop_dns(scene);
    scene->dns =
        process_start("dnsmasq",
                      "PATH=$PATH:/usr/sbin; exec dnsmasq --no-daemon --conf-file=%s --port=%d "
                      "--listen-address=127.0.0.1 --bind-interfaces --no-resolv --no-hosts --local=/#/ "
                      "--local-ttl=3600",
                      scratch_write("dnsmasq.conf", records), scene->dns_port);
    WAIT_UNTIL(strstr(file_read(scene->dns->log), "started"));
}

static struct scene scene_prepare(void)
{
    struct scene scene = {.dns_port = scratch_port(), .port = scratch_port()};
    for (int i = 1; i <= SERVERS; i++)
        scene.caches[i] = cache_start_at(text("127.0.0.%d:%d", i, scene.port), "");
    return scene;
}

static void serve(struct scene *scene, const char *settings, const char *servers)
{
    const char *address = scratch_address();
    scene->mcring = mcring_start(pool_yaml("main", address, text(SETTINGS "%s", settings), servers),
                                 text("--nameserver 127.0.0.1:%d", scene->dns_port));
    scene->client = wire_open(address);
}

/* A records for one name, each given by its last digit. */
static const char *addresses(const char *name, const char *digits)
{
    const char *records = "";
    for (const char *digit = digits; *digit; digit++)
        records = text("%shost-record=%s,127.0.0.%c\n", records, name, *digit);
    return records;
}

/* Pod i is at the address that digits[i] gives. */
static const char *pods(const struct scene *scene, const char *digits)
{
    const char *records = "";
    for (int i = 0; digits[i]; i++)
        records =
            text("%ssrv-host=_cache._tcp.test,pod-%d.test,%d,0,%zu\nhost-record=pod-%d.test,127.0.0.%c\n",
                 records, i, scene->port, 100 / strlen(digits), i, digits[i]);
    return records;
}

static unsigned held_by(const struct scene *scene, int server, const char *value)
{
    return keys_holding(wire_open(scene->caches[server]->address), value);
}

START_TEST(a_pool_follows_its_name_up_and_down)
{
    struct scene scene = scene_prepare();
    publish(&scene, addresses("cache.test", "12"));
    serve(&scene, "", text("\"dns+cache.test:%d\"", scene.port));
    keys_store(scene.client, "1");
    ck_assert(held_by(&scene, 1, "1") > 0 && held_by(&scene, 2, "1") > 0);

    publish(&scene, addresses("cache.test", "312"));
    mcring_await(scene.mcring, text("server 127.0.0.3:%d has joined", scene.port), 1);
    keys_store(scene.client, "2");
    ck_assert_uint_gt(held_by(&scene, 3, "2"), 0);

    publish(&scene, addresses("cache.test", "2"));
    mcring_await(scene.mcring, "has left", 2);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), 0);
    keys_store(scene.client, "3");
    ck_assert_uint_eq(held_by(&scene, 2, "3"), FARM_KEYS);
}
END_TEST

START_TEST(an_empty_or_failed_answer_and_the_order_of_records_change_nothing)
{
    struct scene scene = scene_prepare();
    publish(&scene, addresses("cache.test", "123"));
    serve(&scene, "compatible_with: libmemcached, distribution: modula",
          text("\"dns+cache.test:%d\"", scene.port));
    keys_store(scene.client, "1");
    for (unsigned round = 1; round <= 2; round++) {
        if (round == 1)
            publish(&scene, "");
        else
            stop_dns(&scene);
        mcring_await(scene.mcring, "cannot resolve cache.test, so its last answer stays", round);
        ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
        publish(&scene, addresses("cache.test", round == 1 ? "321" : "213"));
        mcring_await(scene.mcring, "cache.test resolves again", round);
        ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
    }
    ck_assert_uint_eq(mcring_log_count(scene.mcring, " the pool\n"), 0);
}
END_TEST

/* Once as host names in the config, and once as SRV targets. */
START_TEST(a_changed_address_moves_no_keys)
{
    struct scene scene = scene_prepare();
    publish(&scene, pods(&scene, "123"));
    serve(&scene, "",
          _i ? "dnssrv+_cache._tcp.test"
             : text("\"pod-0.test:%d\", \"pod-1.test:%d\", \"pod-2.test:%d\"", scene.port, scene.port,
                    scene.port));
    keys_store(scene.client, "1");
    unsigned share = held_by(&scene, 2, "1");
    ck_assert(share > 0 && share < FARM_KEYS / 2);

    publish(&scene, pods(&scene, "143"));
    WAIT_UNTIL(keys_holding(scene.client, "1") == FARM_KEYS - share);
    keys_store(scene.client, "2");
    ck_assert_uint_eq(held_by(&scene, 4, "2"), share);
    ck_assert_uint_eq(held_by(&scene, 1, "1") + held_by(&scene, 3, "1") + held_by(&scene, 2, "2"), 0);
    ck_assert_uint_eq(mcring_log_count(scene.mcring, "lapsed"), 0);
}
END_TEST

/* The pods' addresses are in the reverse order of their names. In the last round each has a second port. */
START_TEST(srv_entries_place_keys_as_grafanas_clients_do)
{
    struct scene scene = scene_prepare();
    const char *records = pods(&scene, "321"), *listed = "";
    for (int pod = 0; pod < 3; pod++) {
        if (_i == 2)
            records = text("%ssrv-host=_cache._tcp.test,pod-%d.test,%d\n", records, pod, scratch_port());
        listed = text("%s%s\"127.0.0.%d:%d:%d%s\"", listed, pod ? ", " : "", 3 - pod, scene.port,
                      _i == 2 ? 2 : 1, _i == 0 ? "" : text(" pod-%d", pod));
    }
    publish(&scene, records);
    const char *entries[] = {"dnssrv+_cache._tcp.test", "dnssrvnoa+_cache._tcp.test",
                             text("\"dnssrvnoa+_cache._tcp.test.:%d\"", scene.port)};
    serve(&scene, "compatible_with: grafana, stale_protection: false", entries[_i]);
    keys_store(scene.client, "1");
    serve(&scene, "compatible_with: grafana, stale_protection: false", listed);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
}
END_TEST

START_TEST(an_address_that_comes_back_brings_no_old_values)
{
    struct scene scene = scene_prepare();
    publish(&scene, addresses("pod.test", "1"));
    serve(&scene, "", text("\"pod.test:%d\"", scene.port));
    keys_store(scene.client, "1");
    publish(&scene, addresses("pod.test", "2"));
    WAIT_UNTIL(keys_holding(scene.client, "1") == 0);
    keys_store(scene.client, "2");
    publish(&scene, addresses("pod.test", "1"));
    WAIT_UNTIL(keys_holding(scene.client, "2") == 0);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), 0);
    ck_assert_uint_eq(held_by(&scene, 1, "1"), FARM_KEYS);
}
END_TEST

START_TEST(a_name_that_goes_away_and_back_costs_only_its_own_keys)
{
    struct scene scene = scene_prepare();
    publish(&scene, addresses("cache.test", "123"));
    serve(&scene, "", text("\"dns+cache.test:%d\"", scene.port));
    keys_store(scene.client, "1");
    unsigned staying = FARM_KEYS - held_by(&scene, 3, "1");
    const char *joined = text("server 127.0.0.3:%d has joined", scene.port);
    unsigned joins = mcring_log_count(scene.mcring, joined);
    for (unsigned round = 1; round <= 2; round++) {
        publish(&scene, addresses("cache.test", "12"));
        mcring_await(scene.mcring, "has left", round);
        ck_assert_uint_eq(keys_holding(scene.client, "1"), staying);
        ck_assert_uint_eq(keys_holding(scene.client, "2"), 0);
        keys_store(scene.client, "2");
        publish(&scene, addresses("cache.test", "123"));
        mcring_await(scene.mcring, joined, joins + round);
        ck_assert_uint_eq(keys_holding(scene.client, "1"), 0);
        ck_assert_uint_eq(keys_holding(scene.client, "2"), staying);
        keys_store(scene.client, "1");
    }
}
END_TEST

START_TEST(a_start_before_the_name_resolves_keeps_the_history)
{
    struct scene scene = scene_prepare();
    const char *servers =
        _i ? "dnssrv+_cache._tcp.test" : text("\"pod-0.test:%d\", \"pod-1.test:%d\"", scene.port, scene.port);
    publish(&scene, pods(&scene, "12"));
    serve(&scene, "", servers);
    keys_store(scene.client, "1");
    unsigned staying = held_by(&scene, 1, "1");
    publish(&scene, pods(&scene, "13"));
    mcring_await(scene.mcring, "has left", 1);
    keys_store(scene.client, "2");
    mcring_stop(scene.mcring);

    publish(&scene, "");
    serve(&scene, "", servers);
    publish(&scene, pods(&scene, "12"));
    WAIT_UNTIL(keys_holding(scene.client, "2") == staying);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), 0);
}
END_TEST

START_TEST(names_that_do_not_resolve_at_first_join_by_themselves)
{
    struct scene scene = scene_prepare();
    publish(&scene, "");
    serve(&scene, "",
          _i ? "dnssrv+_cache._tcp.test"
             : text("\"pod-0.test:%d\", \"127.0.0.4:%d\"", scene.port, scene.port));
    if (_i)
        wire_ask(scene.client, "get k\r\ndelete k\r\n",
                 "END\r\nSERVER_ERROR no server is available for this key\r\n");
    else
        keys_store(scene.client, "1");
    publish(&scene, pods(&scene, "1"));
    if (_i)
        WAIT_UNTIL(
            (wire_send(scene.client, "delete k\r\n"), strcmp(wire_line(scene.client), "NOT_FOUND") == 0));
    else
        mcring_await(scene.mcring, "has joined", 1);
    keys_store(scene.client, "2");
    ck_assert_uint_gt(held_by(&scene, 1, "2"), 0);
}
END_TEST

START_TEST(an_answer_too_large_for_udp_is_read_whole)
{
    enum { TARGETS = 150 };
    struct scene scene = scene_prepare();
    struct buffer records = {0};
    for (int i = 0; i < TARGETS; i++)
        buffer_format(&records, "srv-host=_big._tcp.test,a-rather-long-pod-name-%d.test,%d\n", i, scene.port);
    buffer_append(&records, SLICE("address=/test/127.0.0.1\n"));
    publish(&scene, text_of(buffer_bytes(&records)));
    buffer_free(&records);
    const char *address = scratch_address();
    mcring_start(pool_yaml("main", address, LONG_TIMEOUTS, "dnssrv+_big._tcp.test"),
                 text("--nameserver 127.0.0.1:%d", scene.dns_port));
    struct wire *client = wire_open(address);
    wire_ask(client, "mn\r\n", "MN\r\n");
    cache_kill(scene.caches[1]); /* so that `stats` needs no connection to each */
    WAIT_UNTIL(wire_stat(client, "mcring_servers") == TARGETS);
}
END_TEST

START_TEST(aaaa_records_are_servers_too)
{
    struct scene scene = scene_prepare();
    struct cache *sixth = cache_start_at(text("[::1]:%d", scene.port), "");
    publish(&scene, "host-record=cache.test,127.0.0.1,::1\n");
    serve(&scene, "", text("\"dns+cache.test:%d\"", scene.port));
    keys_store(scene.client, "1");
    unsigned share = keys_holding(wire_open(sixth->address), "1");
    ck_assert(share > 0 && share + held_by(&scene, 1, "1") == FARM_KEYS && share < FARM_KEYS);
}
END_TEST

static void ignore_news(void *context)
{
    (void)context;
}

static bool resolves_to(struct event_base *base, struct resolver *resolver, uint32_t interval,
                        const char *host)
{
    event_base_loop(base, EVLOOP_NONBLOCK);
    struct dns_records records = resolver_lookup(resolver, QUESTION_HOST, "cache", interval);
    return resolver_is_settled(resolver) && records.count == 1 && strcmp(records.list[0].host, host) == 0;
}

START_TEST(names_that_have_failed_together_resolve_together)
{
    enum { HOUR = 3600000 };
    struct scene scene = {.dns_port = scratch_port()};
    publish(&scene, "");
    ck_assert(log_open(scratch_path("resolver.log")));
    struct event_base *base = event_base_new();
    struct resolver *resolver =
        resolver_create(base, scratch_write("resolv.conf", "search test\n"),
                        &(struct address){"127.0.0.1", (uint16_t)scene.dns_port}, ignore_news, NULL);
    resolver_lookup(resolver, QUESTION_HOST, "cache", HOUR);
    resolver_lookup(resolver, QUESTION_HOST, "other", HOUR);
    WAIT_UNTIL((event_base_loop(base, EVLOOP_NONBLOCK), resolver_is_settled(resolver)));

    publish(&scene, text("%s%s", addresses("cache.test", "1"), addresses("other.test", "2")));
    WAIT_UNTIL(resolves_to(base, resolver, 30, "127.0.0.1"));
    ck_assert_uint_eq(resolver_lookup(resolver, QUESTION_HOST, "other", HOUR).count, 1);
    resolver_free(resolver);
    event_base_free(base);
}
END_TEST

/* Once by itself, and once when told to look, as by a reload. The file cannot name a port, so it is the
 * search domain that changes here. tests/deploy changes the name server of a whole system. */
START_TEST(a_changed_resolv_conf_is_followed)
{
    struct scene scene = {.dns_port = scratch_port()};
    publish(&scene, text("%s%s", addresses("cache.one.test", "1"), addresses("cache.two.test", "2")));
    ck_assert(log_open(scratch_path("resolver.log")));
    const char *path = scratch_write("resolv.conf", "search one.test\n");
    struct event_base *base = event_base_new();
    struct resolver *resolver = resolver_create(
        base, path, &(struct address){"127.0.0.1", (uint16_t)scene.dns_port}, ignore_news, NULL);
    uint32_t interval = _i ? 3600000 : 30;
    WAIT_UNTIL(resolves_to(base, resolver, interval, "127.0.0.1"));

    process_freeze(scene.dns); /* so that a question is under way when the file changes */
    resolver_lookup(resolver, QUESTION_SERVICES, "_cache._tcp", interval);
    event_base_loop(base, EVLOOP_NONBLOCK);
    scratch_write("resolv.conf", "search two.test\n");
    if (_i)
        resolver_refresh(resolver);
    ck_assert_uint_eq(resolver_lookup(resolver, QUESTION_HOST, "cache", interval).count, 1);
    process_signal(scene.dns, SIGCONT);
    WAIT_UNTIL(resolves_to(base, resolver, interval, "127.0.0.2"));

    unlink(path);
    resolver_refresh(resolver);
    ck_assert_uint_eq(text_count(file_read(scratch_path("resolver.log")), "has changed"), 1);
    resolver_free(resolver);
    event_base_free(base);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("discovery");
    TCase *tcase = harness_case(suite, "dns");
    tcase_add_test(tcase, a_pool_follows_its_name_up_and_down);
    tcase_add_test(tcase, an_empty_or_failed_answer_and_the_order_of_records_change_nothing);
    tcase_add_loop_test(tcase, a_changed_address_moves_no_keys, 0, 2);
    tcase_add_loop_test(tcase, srv_entries_place_keys_as_grafanas_clients_do, 0, 3);
    tcase_add_test(tcase, an_address_that_comes_back_brings_no_old_values);
    tcase_add_test(tcase, a_name_that_goes_away_and_back_costs_only_its_own_keys);
    tcase_add_loop_test(tcase, a_start_before_the_name_resolves_keeps_the_history, 0, 2);
    tcase_add_loop_test(tcase, names_that_do_not_resolve_at_first_join_by_themselves, 0, 2);
    tcase_add_test(tcase, names_that_have_failed_together_resolve_together);
    tcase_add_test(tcase, an_answer_too_large_for_udp_is_read_whole);
    tcase_add_test(tcase, aaaa_records_are_servers_too);
    tcase_add_loop_test(tcase, a_changed_resolv_conf_is_followed, 0, 2);
    return suite;
}
