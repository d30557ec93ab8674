/* What holds for every placement, on seeded fleets and keys, and what placement_check() says. */
#include "placement/circle.h"
#include "placement/hash.h"
#include "placement/placement.h"
#include "placement/recipe.h"
#include "suite.h"

#include <math.h>
#include <stdio.h>

enum { FLEET_MAX = 100, KEY_COUNT = 20000 };

static const enum distribution own[] = {DISTRIBUTION_RING, DISTRIBUTION_RENDEZVOUS, DISTRIBUTION_CHORD,
                                        DISTRIBUTION_KADEMLIA};

static struct placement_member fleet[PLACEMENT_MEMBERS_MAX + 1];

static void make_fleet(uint32_t count, uint32_t weights)
{
    for (uint32_t i = 0; i < count; i++) {
        fleet[i] = (struct placement_member){.address.port = 11211, .weight = 1 + i % weights};
        snprintf(fleet[i].address.host, sizeof fleet[i].address.host, "10.2.%u.%u", i / 200, i % 200);
    }
}

/* From 1 to 40 arbitrary bytes, which last until the next call. */
static struct slice key_of(uint64_t number)
{
    static uint64_t words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = hash_number(number, i);
    return (struct slice){(char *)words, number % 64 == 0 ? 1 + number / 64 % 8 : 8 + number % 33};
}

static struct placement_options options_of(const struct recipe *recipe)
{
    return (struct placement_options){.profile = recipe->profile, .distribution = recipe->distribution};
}

struct order {
    uint32_t members[FLEET_MAX], count, wanted;
};

static bool record(void *context, uint32_t member)
{
    struct order *order = context;
    order->members[order->count++] = member;
    return order->count == order->wanted;
}

static struct order order_of(const struct placement *placement, struct slice key, uint32_t wanted)
{
    struct order order = {.wanted = wanted};
    uint32_t chosen = placement_first(placement, key, record, &order);
    if (chosen != (order.count == wanted ? order.members[wanted - 1] : PLACEMENT_NONE))
        ck_abort_msg("placement_first() returned %u", chosen);
    return order;
}

static void expect_whole_order(const struct placement *placement, struct slice key, uint32_t count,
                               bool has_home)
{
    struct order order = order_of(placement, key, FLEET_MAX + 1);
    bool seen[FLEET_MAX] = {0};
    uint32_t distinct = 0;
    for (uint32_t i = 0; i < order.count; seen[order.members[i++]] = true)
        distinct += order.members[i] < count && !seen[order.members[i]];
    ck_assert(order.count == count && distinct == count);
    ck_assert(!has_home || order.members[0] == placement_home(placement, key));
}

START_TEST(an_order_is_the_home_and_then_every_other_server_once)
{
    static const uint32_t counts[] = {1, 2, 9, 70};
    static char long_key[20000];
    memset(long_key, 0xF0, sizeof long_key);
    struct placement_options options = options_of(&recipes[_i]);
    options.key_type = recipes[_i].takes_key_type ? KEY_TYPE_BYTES : KEY_TYPE_UNSET;
    bool has_home = options.distribution != DISTRIBUTION_RANDOM;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        make_fleet(counts[i], 3);
        if (recipes[_i].profile && counts[i] == 9)
            fleet[4].weight = 100000; /* leaves the others with no points */
        struct placement *placement = placement_create(&options, fleet, counts[i]);
        for (uint64_t key = 0; key < 100; key++)
            expect_whole_order(placement, key_of(key), counts[i], has_home);
        expect_whole_order(placement, SLICE(""), counts[i], has_home);
        expect_whole_order(placement, (struct slice){long_key, sizeof long_key}, counts[i], has_home);
        placement_free(placement);
    }
}
END_TEST

/* The keys differ in length, and have bytes that are negative as a char. */
START_TEST(keys_that_are_placed_together_go_where_each_would_alone)
{
    enum { COUNT = 203, SERVERS = 9 };
    char bytes[2 * COUNT];
    struct slice keys[COUNT];
    uint32_t homes[COUNT];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i % 7 == 0 ? '{' : i % 11 == 0 ? '}' : hash_number(i, 1));
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = (struct slice){bytes + i, 1 + hash_number(i, 2) % 40};
    struct placement_options options = options_of(&recipes[_i / 2]);
    options.key_type = recipes[_i / 2].takes_key_type ? KEY_TYPE_BYTES : KEY_TYPE_UNSET;
    options.hash = KEY_HASH_FNV1A_64;
    options.hash_tag = _i % 2 ? "{}" : NULL;
    make_fleet(SERVERS, 3);
    struct placement *placement = placement_create(&options, fleet, SERVERS);
    placement_homes(placement, keys, COUNT, homes);
    for (size_t i = 0; i < COUNT; i++)
        ck_assert(options.distribution == DISTRIBUTION_RANDOM
                      ? homes[i] < SERVERS
                      : homes[i] == placement_home(placement, keys[i]));
    placement_free(placement);
}
END_TEST

START_TEST(shares_are_where_keys_go_and_a_dead_servers_keys_spread)
{
    enum { COUNT = 6 };
    make_fleet(COUNT, 3);
    struct placement_options options = options_of(&recipes[_i]);
    struct placement *placement = placement_create(&options, fleet, COUNT);
    double shares[COUNT], homes[COUNT] = {0}, inherited[COUNT] = {0};
    placement_shares(placement, shares);
    for (uint64_t key = 0; key < KEY_COUNT; key++) {
        struct order order = order_of(placement, key_of(key), 2);
        homes[order.members[0]]++;
        inherited[order.members[1]] += order.members[0] == 2;
    }
    for (uint32_t i = 0; i < COUNT; i++) {
        double due = recipes[_i].size == SIZE_FIXED ? 1.0 / COUNT : fleet[i].weight / 12.0;
        ck_assert_double_eq_tol(homes[i] / KEY_COUNT, shares[i], 0.02);
        /* The extension's points are CRCs of similar texts, which lie less evenly than a digest's. */
        ck_assert_double_eq_tol(shares[i] / due, 1, options.profile == PROFILE_PHP_MEMCACHE ? 0.5 : 0.3);
        ck_assert(i == 2 || inherited[i] > 0.3 * due * homes[2]);
    }
    placement_free(placement);
}
END_TEST

/* So a server that is down has the effect of one that was never listed, and a join is a leave reversed. */
START_TEST(removing_a_server_leaves_the_others_in_the_same_order)
{
    enum { COUNT = 21, GONE = 7 };
    struct placement_options options = {.distribution = own[_i / 2]};
    make_fleet(COUNT, _i % 2 ? 4 : 1);
    fleet[GONE].weight = 5;
    struct placement *before = placement_create(&options, fleet, COUNT);
    fleet[GONE] = fleet[COUNT - 1];
    struct placement *after = placement_create(&options, fleet, COUNT - 1);
    uint32_t differences = 0;
    for (uint64_t key = 0; key < 2000; key++) {
        struct order old = order_of(before, key_of(key), COUNT), new = order_of(after, key_of(key), COUNT);
        for (uint32_t i = 0, place = 0; i < COUNT; i++)
            if (old.members[i] != GONE)
                differences += new.members[place++] != (old.members[i] == COUNT - 1 ? GONE : old.members[i]);
        differences += placement_home(after, key_of(key)) != new.members[0];
    }
    ck_assert_uint_eq(differences, 0);
    placement_free(before);
    placement_free(after);
}
END_TEST

START_TEST(rendezvous_keeps_a_hundred_servers_within_five_percent)
{
    enum { KEYS = 1000000 };
    make_fleet(FLEET_MAX, 1);
    struct placement *placement = placement_create(
        &(struct placement_options){.distribution = DISTRIBUTION_RENDEZVOUS}, fleet, FLEET_MAX);
    uint32_t homes[FLEET_MAX] = {0};
    for (uint64_t key = 0; key < KEYS; key++)
        homes[placement_home(placement, (struct slice){(char *)&key, sizeof key})]++;
    for (uint32_t i = 0; i < FLEET_MAX; i++)
        ck_assert_double_eq_tol(homes[i] * (double)FLEET_MAX / KEYS, 1, 0.05);
    placement_free(placement);
}
END_TEST

/* crc32 crowds all points into one entry of the index, and makes many of them coincide. */
START_TEST(the_index_and_the_trie_agree_with_a_plain_search)
{
    static const struct placement_options cases[] = {
        {.distribution = DISTRIBUTION_RING, .points = 1},
        {.distribution = DISTRIBUTION_RING, .hash = KEY_HASH_CRC32, .points = 50},
        {.distribution = DISTRIBUTION_CHORD, .points = 50},
        {.distribution = DISTRIBUTION_KADEMLIA, .points = 50},
    };
    make_fleet(20, 2);
    struct placement *placement = placement_create(&cases[_i], fleet, 20);
    const struct circle *circle = placement_circle(placement);
    uint32_t wrong = 0;
    for (uint32_t probe = 0; probe < 4 * circle->count; probe++) {
        uint32_t at =
            probe % 4 == 3 ? (uint32_t)hash_number(probe, 0) : circle->positions[probe / 4] + probe % 4 - 1;
        uint32_t best = 0, least = UINT32_MAX;
        for (uint32_t point = circle->count; point-- > 0;) {
            uint32_t distance = cases[_i].distribution == DISTRIBUTION_KADEMLIA
                                    ? circle->positions[point] ^ at
                                    : circle->positions[point] - at;
            best = distance <= least ? point : best;
            least = MIN(least, distance);
        }
        wrong += placement_owner_at(placement, at) != circle->owners[best];
    }
    ck_assert_uint_eq(wrong, 0);
    placement_free(placement);
}
END_TEST

START_TEST(each_ketama_rounds_in_its_own_way)
{
    static const struct {
        enum profile profile;
        uint32_t servers, points_each;
    } cases[] = {{PROFILE_TWEMPROXY, 24, 160},
                 {PROFILE_TWEMPROXY, 25, 156},
                 {PROFILE_LIBKETAMA, 25, 160},
                 {PROFILE_LIBKETAMA, 61, 156},
                 {PROFILE_DALLI, 61, 160}};
    make_fleet(cases[_i].servers, 1);
    struct placement *placement =
        placement_create(&(struct placement_options){.profile = cases[_i].profile}, fleet, cases[_i].servers);
    ck_assert_uint_eq(placement_circle(placement)->count, cases[_i].servers * cases[_i].points_each);
    placement_free(placement);
}
END_TEST

static uint64_t fingerprint(struct placement_options options)
{
    struct placement *placement = placement_create(&options, fleet, 3);
    uint64_t print = placement_fingerprint(placement);
    placement_free(placement);
    return print;
}

#define FINGERPRINT(...) fingerprint((struct placement_options){__VA_ARGS__})

START_TEST(a_fingerprint_follows_the_homes_and_not_the_spelling)
{
    make_fleet(3, 1);
    uint64_t ketama = FINGERPRINT(0), listed = FINGERPRINT(.profile = PROFILE_LIBMEMCACHED);
    ck_assert(ketama == FINGERPRINT(.profile = PROFILE_TWEMPROXY, .hash = KEY_HASH_FNV1A_64));
    ck_assert(ketama != FINGERPRINT(.hash = KEY_HASH_MD5) && ketama != FINGERPRINT(.hash_tag = "{}"));
    ck_assert(FINGERPRINT(.hash = KEY_HASH_MD5) ==
              FINGERPRINT(.profile = PROFILE_LIBMEMCACHED, .distribution = DISTRIBUTION_KETAMA_WEIGHTED));
    ck_assert(FINGERPRINT(.distribution = DISTRIBUTION_CHORD) !=
              FINGERPRINT(.distribution = DISTRIBUTION_KADEMLIA));

    ck_assert(ketama != FINGERPRINT(.hash_stop = true));
    ck_assert(FINGERPRINT(.profile = PROFILE_MCROUTER) ==
              FINGERPRINT(.profile = PROFILE_MCROUTER, .hash_stop = true));

    fleet[3] = fleet[0], fleet[0] = fleet[1], fleet[1] = fleet[3];
    ck_assert(ketama == FINGERPRINT(0) && listed != FINGERPRINT(.profile = PROFILE_LIBMEMCACHED));
    fleet[0].weight = 2;
    ck_assert(ketama != FINGERPRINT(0));
}
END_TEST

/* The fleet is three servers, of which the second has this weight. */
static const struct {
    struct placement_options options;
    uint32_t weight;
    unsigned severity;
    const char *setting, *phrase;
} verdicts[] = {
    {{0}, 3, PLACEMENT_FINE, NULL, ""},
    {{.hash = KEY_HASH_CRC32, .distribution = DISTRIBUTION_MODULA}, 1, PLACEMENT_FINE, NULL, ""},
    {{.hash = KEY_HASH_CRC32, .distribution = DISTRIBUTION_RING}, 1, PLACEMENT_FINE, NULL, ""},
    {{.distribution = DISTRIBUTION_MODULA}, INT32_MAX, PLACEMENT_FINE, NULL, ""},
    {{.hash = KEY_HASH_CRC32}, 1, PLACEMENT_WARNING, "hash", "only 15 bits"},
    {{0}, INT32_MAX, PLACEMENT_WARNING, "servers", "gets no keys"},
    {{.profile = PROFILE_PYTHON_MEMCACHED}, 40000, PLACEMENT_WARNING, "servers", "starves server 10.2.0.2"},
    {{.profile = PROFILE_MCROUTER}, 2, PLACEMENT_WARNING, "servers", "ignores weights"},
    {{0}, 0, PLACEMENT_ERROR, "servers", "from 1 to 2147483647"},
    {{0}, UINT32_MAX, PLACEMENT_ERROR, "servers", "from 1 to 2147483647"},
    {{.distribution = DISTRIBUTION_RENDEZVOUS}, 1000001, PLACEMENT_ERROR, "servers", "from 1 to 1000000"},
    {{.distribution = DISTRIBUTION_CHORD}, 1000000, PLACEMENT_ERROR, "servers", "160000320 points"},
    {{.distribution = DISTRIBUTION_RING, .points = UINT32_MAX}, 1, PLACEMENT_ERROR, "points", "at most"},
    {{.points = 10}, 1, PLACEMENT_ERROR, "points", "only to"},
    {{.hash_tag = "{"}, 1, PLACEMENT_ERROR, "hash_tag", "two"},
    {{.hash_tag = "{}", .profile = PROFILE_DALLI}, 1, PLACEMENT_ERROR, "hash_tag", "dalli has no"},
    {{.hash_stop = true, .profile = PROFILE_DALLI}, 1, PLACEMENT_ERROR, "hash_stop", "dalli has no"},
    {{.points = 10, .profile = PROFILE_PHP_MEMCACHE}, 1, PLACEMENT_ERROR, "points", "only to"},
    {{.hash_seed = "x"}, 1, PLACEMENT_ERROR, "hash_seed", "only with"},
    {{.key_type = KEY_TYPE_STR}, 1, PLACEMENT_ERROR, "key_type", "pymemcache"},
    {{.profile = PROFILE_DALLI, .hash = KEY_HASH_MD5}, 1, PLACEMENT_ERROR, "hash", "it has crc32a"},
    {{.distribution = DISTRIBUTION_CONSISTENT}, 1, PLACEMENT_ERROR, "distribution", "name the client"},
    {{.profile = PROFILE_DALLI, .distribution = DISTRIBUTION_RING},
     1,
     PLACEMENT_ERROR,
     "distribution",
     "remove compatible_with"},
    {{.profile = PROFILE_LIBMEMCACHED, .distribution = DISTRIBUTION_KETAMA},
     1,
     PLACEMENT_ERROR,
     "distribution",
     "modula, consistent, ketama_weighted"},
};

static void expect_verdict(struct placement_verdict verdict, unsigned severity, const char *phrase)
{
    ck_assert_msg(verdict.severity == severity && strstr(verdict.message, phrase), "got %d: %s",
                  verdict.severity, verdict.message);
}

START_TEST(options_are_judged)
{
    make_fleet(3, 1);
    fleet[1].weight = verdicts[_i].weight;
    struct placement_verdict verdict = placement_check(&verdicts[_i].options, fleet, 3);
    expect_verdict(verdict, verdicts[_i].severity, verdicts[_i].phrase);
    ck_assert_pstr_eq(verdict.setting, verdicts[_i].setting);
}
END_TEST

START_TEST(members_are_judged)
{
    const struct placement_options options = {0};
    make_fleet(PLACEMENT_MEMBERS_MAX + 1, 1);
    expect_verdict(placement_check(&options, fleet, PLACEMENT_MEMBERS_MAX), PLACEMENT_FINE, "");
    expect_verdict(placement_check(&options, fleet, PLACEMENT_MEMBERS_MAX + 1), PLACEMENT_ERROR,
                   "at most 10000");
    expect_verdict(placement_check(&options, NULL, 0), PLACEMENT_FINE, "");

    fleet[2] = fleet[0];
    expect_verdict(placement_check(&options, fleet, 3), PLACEMENT_ERROR, "duplicate server 10.2.0.0:11211");
    ck_assert_uint_eq(placement_check(&options, fleet, 3).member, 2);
    fleet[2].name = "spare";
    expect_verdict(placement_check(&options, fleet, 3), PLACEMENT_WARNING, "several names");
    fleet[1].name = "spare";
    expect_verdict(placement_check(&options, fleet, 3), PLACEMENT_ERROR, "duplicate server name \"spare\"");

    make_fleet(3, 1);
    fleet[0].weight = fleet[1].weight = fleet[2].weight = INT32_MAX;
    expect_verdict(placement_check(&options, fleet, 3), PLACEMENT_ERROR, "add up");

    fleet[0].address = (struct address){"cache", 11211};
    struct placement_options java = {.profile = PROFILE_SPYMEMCACHED, .distribution = DISTRIBUTION_KETAMA};
    expect_verdict(placement_check(&java, fleet, 1), PLACEMENT_WARNING, "give that as its name");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("placement");
    TCase *tests = tcase_create("placement");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, an_order_is_the_home_and_then_every_other_server_once, 0, recipe_count);
    tcase_add_loop_test(tests, keys_that_are_placed_together_go_where_each_would_alone, 0, 2 * recipe_count);
    tcase_add_loop_test(tests, shares_are_where_keys_go_and_a_dead_servers_keys_spread, 0, recipe_count);
    tcase_add_loop_test(tests, removing_a_server_leaves_the_others_in_the_same_order, 0, 2 * COUNT_OF(own));
    tcase_add_test(tests, rendezvous_keeps_a_hundred_servers_within_five_percent);
    tcase_add_loop_test(tests, the_index_and_the_trie_agree_with_a_plain_search, 0, 4);
    tcase_add_loop_test(tests, each_ketama_rounds_in_its_own_way, 0, 5);
    tcase_add_test(tests, a_fingerprint_follows_the_homes_and_not_the_spelling);
    tcase_add_loop_test(tests, options_are_judged, 0, COUNT_OF(verdicts));
    tcase_add_test(tests, members_are_judged);
    suite_add_tcase(suite, tests);
    return suite;
}
