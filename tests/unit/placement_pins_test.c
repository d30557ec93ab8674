/* Where a key lives is a stored format. A change that fails these tests would empty users' caches. */
#include "placement/placement.h"
#include "suite.h"

#include <stdio.h>

enum { KEY_COUNT = 48 };

static const struct placement_member members[] = {
    {{"10.1.0.1", 11211}, 1, NULL},  {{"10.1.0.2", 11212}, 3, NULL}, {{"10.1.0.3", 11211}, 2, "gamma"},
    {{"10.1.0.10", 11211}, 1, NULL}, {{"10.1.0.5", 11213}, 2, NULL},
};

/* Each digit is the home of one key. */
static const struct pin {
    struct placement_options options;
    const char *homes;
} pins[] = {
    {{.distribution = DISTRIBUTION_RING}, "404214111411314031114221114412014121411144214124"},
    {{.distribution = DISTRIBUTION_RING, .hash = KEY_HASH_FNV1A_32, .points = 1},
     "111321113124433433224231011201214404113412144241"},
    {{.distribution = DISTRIBUTION_CHORD}, "111131141213121412214102010442231124012331224111"},
    {{.distribution = DISTRIBUTION_KADEMLIA}, "142404424211121312214202244122241224012304221112"},
    {{.distribution = DISTRIBUTION_RENDEZVOUS}, "014113321423122110224220313421401414241200403412"},
    {{0}, "141212022402222411111224442021021241142344442413"},
    {{.hash_tag = "{}"}, "142212222432224411211244440021421241144344442423"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_ONE_AT_A_TIME},
     "422334244432141213211422213110141210421424101021"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_MD5},
     "023121244141321101241413431411413401144122220400"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_CRC16},
     "201440441141231113402141022213422243210144113421"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_CRC32},
     "341414311221421104411211004204111232220243223143"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_CRC32A},
     "211121110411012414113214310212211144103320310014"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_FNV1_64},
     "012222231421112441411324120402241214202100112104"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_FNV1A_64},
     "141024224142040421111121013144133144331111144242"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_FNV1_32},
     "142113244101140442014310131041014102242222241141"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_FNV1A_32},
     "400311142141131143412331433212223144044114112243"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_HSIEH},
     "241113140143130424434021421440113101021222124013"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_MURMUR},
     "101121242131432142214111442141041233404313401212"},
    {{.distribution = DISTRIBUTION_MODULA, .hash = KEY_HASH_JENKINS},
     "414240403114421110324122114224242113021324244410"},
    {{.distribution = DISTRIBUTION_RENDEZVOUS, .hash = KEY_HASH_MURMUR3},
     "213114121314444222121120034422234114242441103000"},
    {{.profile = PROFILE_LIBMEMCACHED}, "220111221232113142010313440103023433310011114203"},
    {{.profile = PROFILE_LIBMEMCACHED, .distribution = DISTRIBUTION_CONSISTENT},
     "140401224431402244101424424143104324313143310301"},
    {{.profile = PROFILE_LIBMEMCACHED, .distribution = DISTRIBUTION_KETAMA_WEIGHTED},
     "002103121211423011411124224120211010112100241114"},
    {{.profile = PROFILE_LIBMEMCACHED, .unhashed_prefix = "app:"},
     "220311221230113442010314440203043432310011104202"},
    {{.profile = PROFILE_LIBKETAMA}, "023321121311423011411124204122231414113111241114"},
    {{.profile = PROFILE_SPYMEMCACHED}, "334341010313014142014103013013411444103224202032"},
    {{.profile = PROFILE_SPYMEMCACHED, .distribution = DISTRIBUTION_KETAMA},
     "003300424341423001403124204122334114013111442314"},
    {{.profile = PROFILE_SPYMEMCACHED, .distribution = DISTRIBUTION_KETAMA_WEIGHTED},
     "023321121311423011411124204122231414113111241114"},
    {{.profile = PROFILE_PYMEMCACHE}, "414333204414104213432004110204002101410013111322"},
    {{.profile = PROFILE_PYMEMCACHE, .key_type = KEY_TYPE_BYTES},
     "303430033010212322410204444234302402144211244141"},
    {{.profile = PROFILE_PYTHON_MEMCACHED}, "142424132012403214432122114014223011001041011341"},
    {{.profile = PROFILE_DALLI}, "311214122243120020304332311214444214414321341410"},
    {{.profile = PROFILE_MCROUTER}, "302431401011421441242340302334224232213403001201"},
    {{.profile = PROFILE_MEMCACHED_PROXY}, "210021212212431033403243113304300044042201210224"},
    {{.profile = PROFILE_MEMCACHED_PROXY, .hash_seed = "pepper", .hash_tag = "{}"},
     "342040320404002133401031340304301143341000421002"},
    {{.profile = PROFILE_GOMEMCACHE}, "103422041330104234333422202103241042044311304034"},
    {{.profile = PROFILE_PHP_MEMCACHE}, "134432314230012112214241011314212244011110341021"},
    {{.profile = PROFILE_PHP_MEMCACHE, .hash = KEY_HASH_FNV1A_32},
     "131144331111410431313122314331144432141441110121"},
    {{.profile = PROFILE_GRAFANA}, "224231222214101114201141122324114002430401222124"},
};

START_TEST(homes_never_change)
{
    static const char *const shapes[][2] = {
        {"user:", ""}, {"caf\xC3\xA9/", ""}, {"it's{", "}tagged"}, {"app:\xF0\x9F\x94\x91", "|#|x"}};
    ck_assert_int_ne(placement_check(&pins[_i].options, members, COUNT_OF(members)).severity,
                     PLACEMENT_ERROR);
    struct placement_member fleet[COUNT_OF(members)];
    memcpy(fleet, members, sizeof fleet);
    if (pins[_i].options.profile ==
        PROFILE_PHP_MEMCACHE) /* its pins are the extension's, which has no names */
        fleet[2].name = NULL;
    struct placement *placement = placement_create(&pins[_i].options, fleet, COUNT_OF(fleet));
    char homes[KEY_COUNT + 1] = "", key[64];
    for (int i = 0; i < KEY_COUNT; i++) {
        snprintf(key, sizeof key, "%s%d%s", shapes[i % 4][0], i * 7919, shapes[i % 4][1]);
        homes[i] = (char)('0' + placement_home(placement, slice_of(key)));
    }
    ck_assert_str_eq(homes, pins[_i].homes);
    placement_free(placement);
}
END_TEST

static const struct {
    struct placement_options options;
    struct address address;
    const char *label;
} labels[] = {
    {{0}, {"cache", 11211}, "cache"},
    {{0}, {"cache", 11212}, "cache:11212"},
    {{0}, {"::1", 11212}, "::1:11212"},
    {{0}, {"/run/cache", 0}, "/run/cache:"},
    {{.profile = PROFILE_LIBMEMCACHED}, {"cache", 11211}, "cache"},
    {{.profile = PROFILE_LIBMEMCACHED}, {"/run/cache", 0}, "/run/cache:0"},
    {{.profile = PROFILE_LIBKETAMA}, {"cache", 11211}, "cache:11211"},
    {{.profile = PROFILE_DALLI}, {"/run/cache", 0}, "/run/cache"},
    {{.profile = PROFILE_PHP_MEMCACHE}, {"cache", 11211}, "cache:11211"},
    {{.profile = PROFILE_PHP_MEMCACHE}, {"/run/cache", 0}, "unix:///run/cache:0"},
    {{.distribution = DISTRIBUTION_RING}, {"::1", 11211}, "[::1]:11211"},
};

START_TEST(unnamed_servers_get_their_systems_label)
{
    struct placement_member member = {labels[_i].address, 1, NULL};
    struct placement *placement = placement_create(&labels[_i].options, &member, 1);
    ck_assert_str_eq(placement_label(placement, 0), labels[_i].label);
    placement_free(placement);
}
END_TEST

static const struct {
    struct placement_options options;
    const char *key, *hashed;
} parts[] = {
    {{.hash_tag = "{}"}, "a{tag}b", "tag"},
    {{.hash_tag = "{}"}, "x{}{y}", "x{}{y}"},
    {{.hash_tag = "{}"}, "{{y}}", "{y"},
    {{.hash_tag = "{}"}, "}open{", "}open{"},
    {{.hash_tag = "$$"}, "a$tag$b", "tag"},
    {{.hash_tag = "{}", .profile = PROFILE_MEMCACHED_PROXY}, "x{}{y}", ""},
    {{.unhashed_prefix = "app:", .profile = PROFILE_LIBMEMCACHED}, "app:key", "key"},
    {{.unhashed_prefix = "app:", .profile = PROFILE_LIBMEMCACHED}, "ap", "ap"},
    {{.profile = PROFILE_MCROUTER}, "/east/main/key|#|rest", "key"},
    {{.hash_stop = true}, "/east/main/key|#|rest|#|", "/east/main/key"},
    {{.hash_stop = true}, "key|#", "key|#"},
    {{.hash_stop = true, .hash_tag = "{}"}, "a{tag}|#|b", "tag"},
    {{.hash_stop = true, .hash_tag = "{}"}, "a|#|{tag}", "a"},
};

START_TEST(only_part_of_a_key_is_hashed)
{
    static struct placement_member many[500];
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = (struct placement_member){{"cache", (uint16_t)(1 + i)}, 1, NULL};
    struct placement *trimming = placement_create(&parts[_i].options, many, COUNT_OF(many));
    struct placement *plain = placement_create(
        &(struct placement_options){.profile = parts[_i].options.profile}, many, COUNT_OF(many));
    ck_assert_uint_eq(placement_home(trimming, slice_of(parts[_i].key)),
                      placement_home(plain, slice_of(parts[_i].hashed)));
    placement_free(trimming);
    placement_free(plain);
}
END_TEST

/* The order is that of Go's natsort. Jump hash numbers the servers in it, as it does those named 0, 1, 2. */
START_TEST(grafanas_servers_are_in_natural_order)
{
    static const char *const names[] = {"10.0.0.9:1", "10.0.0.10:1", "[::1]:1", "mc1:1",    "mc-9:1",
                                        "mc-9:2",     "mc-9:10",     "mc-10:1", "mc-011:1", "mc-a:1"};
    static const char *const numbers[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    struct placement_member named[COUNT_OF(names)], numbered[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t rank = i * 3 % COUNT_OF(names);
        named[i] = (struct placement_member){{"cache", 1}, 1, names[rank]};
        numbered[i] = (struct placement_member){{"cache", 1}, 1, numbers[rank]};
    }
    const struct placement_options options = {.profile = PROFILE_GRAFANA};
    struct placement *by_name = placement_create(&options, named, COUNT_OF(named));
    struct placement *by_number = placement_create(&options, numbered, COUNT_OF(numbered));
    for (int i = 0; i < 200; i++) {
        struct slice key = {(const char *)&i, sizeof i};
        ck_assert_uint_eq(placement_home(by_name, key), placement_home(by_number, key));
    }
    placement_free(by_name);
    placement_free(by_number);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("placement pins");
    TCase *tests = tcase_create("pins");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, homes_never_change, 0, COUNT_OF(pins));
    tcase_add_loop_test(tests, unnamed_servers_get_their_systems_label, 0, COUNT_OF(labels));
    tcase_add_loop_test(tests, only_part_of_a_key_is_hashed, 0, COUNT_OF(parts));
    tcase_add_test(tests, grafanas_servers_are_in_natural_order);
    suite_add_tcase(suite, tests);
    return suite;
}
