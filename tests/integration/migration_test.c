/* Fleets filled by real twemproxy and real libmemcached: mcring finds every key where they left it,
 * and `mcringctl detect` works out the config from the keys alone. */
#include "support/harness.h"

#include <libmemcached/memcached.h>
#include <stdlib.h>

enum { SERVERS = 4, KEYS = 600 };

struct fleet {
    struct cache *caches[SERVERS];
    const char *prefix; /* of every key on the wire */
};

static struct fleet start_fleet(bool on_sockets)
{
    struct fleet fleet = {.prefix = ""};
    for (int i = 0; i < SERVERS; i++)
        fleet.caches[i] =
            cache_start_at(on_sockets ? scratch_path(text("cache%d", i)) : scratch_address(), "");
    return fleet;
}

/* The addresses with commas between them, each followed by its ending if there are any. */
static const char *server_list(const struct fleet *fleet, const char *const *endings, bool reversed)
{
    const char *list = "";
    for (int n = 0; n < SERVERS; n++) {
        int i = reversed ? SERVERS - 1 - n : n;
        list = text("%s%s%s%s", list, n > 0 ? "," : "", fleet->caches[i]->address, endings ? endings[i] : "");
    }
    return list;
}

static const char *key_of(int index)
{
    unsigned scrambled = (unsigned)index * 2654435761U;
    return index % 3 == 0 ? text("%x:caf\xC3\xA9", scrambled) : text("%d{%x}%%41", index, scrambled);
}

static struct outcome confirm(const char *config, const char *flags)
{
    return run(MCRINGCTL " detect -c %s %s", scratch_write("confirm.yml", config), flags);
}

static void expect_confirmed(const char *config, int keys)
{
    struct outcome outcome = confirm(config, "");
    ck_assert_msg(outcome.status == 0, "%s%s", outcome.output, outcome.errors);
    ck_assert_pstr_eq(
        outcome.output,
        text("# The config is confirmed: it has %d of the %d sampled keys in place.\n", keys, keys));
}

static void expect_every_key(const struct fleet *fleet, const char *config, const char *address)
{
    struct mcring *mcring = mcring_start(config, "");
    struct wire *client = wire_open(address);
    for (int i = 0; i < KEYS; i++)
        ck_assert_pstr_eq(wire_get(client, text("%s%s", fleet->prefix, key_of(i))), text("%d", i));
    mcring_stop(mcring);
    expect_confirmed(config, KEYS);
}

/* The config that detect prints must name the system, and serve every key as it stands. */
static void expect_detected(const struct fleet *fleet, const char *flags, const char *placement)
{
    struct outcome outcome = run(MCRINGCTL " detect --servers %s %s", server_list(fleet, NULL, true), flags);
    ck_assert_msg(outcome.status == 0, "%s%s", outcome.output, outcome.errors);
    ck_assert_msg(strstr(outcome.output, text("100.00%%  %s ", placement)), "%s", outcome.output);
    const char *listen = strstr(outcome.output, "127.0.0.1:22121\n"), *address = scratch_address();
    ck_assert_ptr_nonnull(listen);
    expect_every_key(fleet,
                     text("%s%s\n  timeout: 60000\n  probe_timeout: 60000%s",
                          text_of(slice_between(outcome.output, listen)), address, strchr(listen, '\n')),
                     address);
}

static const struct {
    const char *settings, *endings[SERVERS];
    const char *hints, *placement;
    bool on_sockets;
} proxies[] = {
    {"", {":1", ":1", ":1", ":1"}, "", "twemproxy, ketama, fnv1a_64", false},
    {"  hash: murmur\n  hash_tag: \"{}\"\n",
     {":1 w", ":3 x", ":2 y", ":1 z"},
     "--names a,b,c,d --names w,x,y,z --weights 1,3,2,1",
     "twemproxy, ketama, murmur",
     false},
    {"  hash: hsieh\n  distribution: modula\n",
     {":2", ":1", ":1", ":1"},
     "--weights 1,1,1,2",
     "twemproxy, modula, hsieh",
     false},
    {"  hash: jenkins\n", {":1", ":1", ":1", ":1"}, "", "twemproxy, ketama, jenkins", true},
};

START_TEST(a_twemproxy_fleet_stays_warm)
{
    struct fleet fleet = start_fleet(proxies[_i].on_sockets);
    const char *address = scratch_address();
    const char *config =
        text("main:\n  listen: %s\n  timeout: 60000\n%s  servers:\n", address, proxies[_i].settings);
    for (int i = 0; i < SERVERS; i++)
        config = text("%s    - %s%s\n", config, fleet.caches[i]->address, proxies[_i].endings[i]);
    struct process *twemproxy = process_start(
        "twemproxy", "PATH=$PATH:/usr/sbin; exec nutcracker -o /dev/stderr -c %s -a 127.0.0.1 -s %d",
        scratch_write("twemproxy.yml", config), scratch_port());
    struct wire *wire = NULL;
    WAIT_UNTIL((wire = wire_try_open(address)) || process_has_ended(twemproxy));
    ck_assert_msg(wire, "twemproxy (Debian's nutcracker) did not start");
    for (int i = 0; i < KEYS; i++)
        wire_set(wire, key_of(i), text("%d", i));
    process_kill(twemproxy);

    expect_every_key(&fleet, text("%s  probe_timeout: 60000\n", config), address);
    expect_detected(&fleet, proxies[_i].hints, proxies[_i].placement);
}
END_TEST

static const struct {
    memcached_behavior_t behaviour;
    uint64_t value;
    const char *prefix, *settings, *placement;
    bool weighted, on_sockets;
} clients[] = {
    {MEMCACHED_BEHAVIOR_HASH, MEMCACHED_HASH_DEFAULT, "", "", "libmemcached, modula, one_at_a_time", false,
     false},
    {MEMCACHED_BEHAVIOR_HASH, MEMCACHED_HASH_FNV1A_64, "", "hash: fnv1a_64", "libmemcached, modula, fnv1a_64",
     false, false},
    {MEMCACHED_BEHAVIOR_KETAMA, 1, "shop:", "distribution: consistent, unhashed_prefix: 'shop:'",
     "libmemcached, consistent, one_at_a_time", false, false},
    {MEMCACHED_BEHAVIOR_KETAMA, 1, "", "distribution: consistent", "libmemcached, consistent, one_at_a_time",
     false, true},
    {MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1, "", "distribution: ketama_weighted",
     "libmemcached, ketama_weighted, md5", true, false},
};

static void fill_through_libmemcached(const struct fleet *fleet, int row)
{
    memcached_st *client = memcached_create(NULL);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, 60000);
    memcached_behavior_set(client, MEMCACHED_BEHAVIOR_BINARY_PROTOCOL,
                           1); /* in text, it refuses UTF-8 keys */
    ck_assert_int_eq(memcached_behavior_set(client, clients[row].behaviour, clients[row].value),
                     MEMCACHED_SUCCESS);
    if (fleet->prefix[0])
        memcached_callback_set(client, MEMCACHED_CALLBACK_NAMESPACE, fleet->prefix);
    for (uint32_t i = 0; i < SERVERS; i++) {
        const char *address = fleet->caches[i]->address;
        if (clients[row].on_sockets)
            memcached_server_add_unix_socket(client, address);
        else
            memcached_server_add_with_weight(client, "127.0.0.1",
                                             (in_port_t)strtol(strchr(address, ':') + 1, NULL, 10),
                                             clients[row].weighted ? 1 + i : 1);
    }
    for (int i = 0; i < KEYS; i++) {
        const char *key = key_of(i), *value = text("%d", i);
        ck_assert_int_eq(memcached_set(client, key, strlen(key), value, strlen(value), 0, 0),
                         MEMCACHED_SUCCESS);
    }
    memcached_free(client);
}

START_TEST(a_libmemcached_fleet_stays_warm)
{
    static const char *const weights[SERVERS] = {":1", ":2", ":3", ":4"};
    struct fleet fleet = start_fleet(clients[_i].on_sockets);
    fleet.prefix = clients[_i].prefix;
    fill_through_libmemcached(&fleet, _i);

    const char *address = scratch_address();
    const char *settings = text(LONG_TIMEOUTS "compatible_with: libmemcached, %s", clients[_i].settings);
    const char *servers = server_list(&fleet, clients[_i].weighted ? weights : NULL, false);
    expect_every_key(&fleet, pool_yaml("main", address, settings, servers), address);
    expect_detected(&fleet, clients[_i].weighted ? "--weights 4,3,2,1" : "", clients[_i].placement);
}
END_TEST

static void expect_failure(struct outcome outcome, const char *phrase)
{
    ck_assert_msg(outcome.status == 1 && (strstr(outcome.output, phrase) || strstr(outcome.errors, phrase)),
                  "status %d: %s%s", outcome.status, outcome.output, outcome.errors);
}

START_TEST(detect_says_when_it_cannot_tell)
{
    struct fleet fleet = start_fleet(false);
    const char *detect = text(MCRINGCTL " detect --servers %s", server_list(&fleet, NULL, false));
    expect_failure(run("%s", detect), "hold only 0 keys");

    for (int server = 0; server < SERVERS; server++) {
        struct wire *wire = wire_open(fleet.caches[server]->address);
        for (int i = 0; i < 50; i++)
            wire_set(wire, key_of(server * 50 + i), "x");
    }
    expect_failure(run("%s", detect), "No config matches");
    expect_failure(run("%s --json", detect), "\"result\": \"none\"");
    ck_assert_uint_eq(cache_stat(fleet.caches[0], "curr_items"), 50);
    ck_assert_uint_eq(cache_stat(fleet.caches[0], "cmd_get"), 0);

    fleet.caches[1]->flags = "-X";
    cache_restart(fleet.caches[1]);
    expect_failure(run("%s", detect), text("cannot list the keys of %s", fleet.caches[1]->address));
    cache_kill(fleet.caches[0]);
    expect_failure(run("%s", detect), text("cannot list the keys of %s", fleet.caches[0]->address));
}
END_TEST

static const char *weighted_pool(const struct fleet *fleet, const char *address, const char *settings,
                                 int weight)
{
    const char *endings[SERVERS] = {":10 w", ":10 x", ":10 y", text(":%d z", weight)};
    return pool_yaml("main", address, text(LONG_TIMEOUTS "%s", settings), server_list(fleet, endings, false));
}

static void fill_through_proxy(const char *config, const char *address)
{
    struct mcring *mcring = mcring_start(config, "");
    struct wire *client = wire_open(address);
    for (int i = 0; i < KEYS; i++)
        wire_set(client, key_of(i), "x");
    mcring_stop(mcring);
}

START_TEST(detect_does_not_confirm_a_wrong_config)
{
    struct fleet fleet = start_fleet(false);
    const char *address = scratch_address();
    fill_through_proxy(weighted_pool(&fleet, address, "distribution: rendezvous", 10), address);

    const char *wrong = weighted_pool(&fleet, address, "distribution: ring", 10);
    struct outcome outcome = confirm(wrong, "");
    expect_failure(outcome, "# The config is not confirmed");
    expect_confirmed(outcome.output, KEYS);
    expect_failure(confirm(wrong, "--json"), "\"confirmed\": false");

    const char *nearly = weighted_pool(&fleet, address, "distribution: rendezvous", 12);
    expect_failure(confirm(nearly, "--weights 10,10,10,10"), "# The config is not confirmed");
}
END_TEST

START_TEST(detect_confirms_a_config_with_replicas)
{
    struct fleet fleet = start_fleet(false);
    const char *address = scratch_address();
    const char *servers = "";
    for (int i = 0; i < SERVERS; i++)
        servers = text("%s{address: \"%s\"%s}, ", servers, fleet.caches[i]->address,
                       _i ? text(", zone: z%d", i / 2) : "");
    const char *config = pool_yaml("main", address, LONG_TIMEOUTS "replicas: 2", servers);
    fill_through_proxy(config, address);
    expect_confirmed(config, 2 * KEYS);
    expect_failure(confirm(pool_yaml("main", address, "", servers), ""), text("it has %d of the", KEYS));
}
END_TEST

/* Keys on which two unrelated placements happen to agree cannot tell them apart. */
START_TEST(detect_says_when_several_configs_match)
{
    struct fleet fleet = start_fleet(false);
    const char *servers = server_list(&fleet, NULL, false);
    const char *locate = text("seq 800 | " MCRINGCTL " locate --servers %s --distribution", servers);
    struct outcome agreed = run("{ %s ring; %s chord; } | sort | uniq -d", locate, locate);
    char *rest = text("%s", agreed.output);
    for (char *key; (key = strsep(&rest, "\t")) && rest;) {
        struct wire *wire = wire_open(strsep(&rest, "\n"));
        wire_set(wire, key, "x");
        wire_close(wire);
    }
    struct outcome outcome = run(MCRINGCTL " detect --servers %s", servers);
    expect_failure(outcome, "Several configs match");
    ck_assert(strstr(outcome.output, "#   distribution: ring\n") &&
              strstr(outcome.output, "#   distribution: chord\n"));
}
END_TEST

static const struct {
    const char *settings, *endings[SERVERS], *placement;
} own_fleets[] = {
    /* These names give the servers an order that their addresses do not. */
    {"compatible_with: grafana", {" pod-10", " pod-2", " pod-11", " pod-9"}, "grafana"},
    {"distribution: rendezvous, hash_stop: true", {"", "", "", ""}, "rendezvous, xxh3_64"},
};

START_TEST(detect_finds_an_order_by_other_names_and_a_hash_stop)
{
    struct fleet fleet = start_fleet(false);
    const char *address = scratch_address(), *servers = server_list(&fleet, own_fleets[_i].endings, false);
    struct mcring *mcring = mcring_start(
        pool_yaml("main", address, text(LONG_TIMEOUTS "stale_protection: false, %s", own_fleets[_i].settings),
                  servers),
        "");
    struct wire *client = wire_open(address);
    for (int i = 0; i < KEYS; i++)
        wire_set(client, text("%d|#|%d", i / 2, i), "x");
    mcring_stop(mcring);
    struct outcome outcome = run(MCRINGCTL " detect --servers %s", server_list(&fleet, NULL, false));
    ck_assert_msg(outcome.status == 0 &&
                      strstr(outcome.output, text("100.00%%  %s ", own_fleets[_i].placement)),
                  "%s%s", outcome.output, outcome.errors);
    expect_confirmed(outcome.output, KEYS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("migration");
    TCase *tests = harness_case(suite, "migration");
    tcase_add_loop_test(tests, a_twemproxy_fleet_stays_warm, 0, COUNT_OF(proxies));
    tcase_add_loop_test(tests, a_libmemcached_fleet_stays_warm, 0, COUNT_OF(clients));
    tcase_add_loop_test(tests, detect_finds_an_order_by_other_names_and_a_hash_stop, 0, COUNT_OF(own_fleets));
    tcase_add_test(tests, detect_says_when_it_cannot_tell);
    tcase_add_test(tests, detect_says_when_several_configs_match);
    tcase_add_test(tests, detect_does_not_confirm_a_wrong_config);
    tcase_add_loop_test(tests, detect_confirms_a_config_with_replicas, 0, 2);
    return suite;
}
