/* mcringctl import. Each config is written with ' for ". */
#include "support/harness.h"
#include "support/watched.h"

#define POOLS "'pools': {'A': {'servers': ['a:1', 'b:1']}, 'B': {'servers': ['c:1', 'd:1']}}, "
#define ROUTE(route) "{" POOLS "'route': " route "}"
#define POOL(members) "{'pools': {'A': {" members "}}, 'route': 'PoolRoute|A'}"
#define SALT(value) ROUTE("{'type': 'PoolRoute', 'pool': 'A', 'hash': {'salt': " value "}}")
#define SHADOW(ranges) \
    ROUTE("{'type': 'PoolRoute', 'pool': 'A', 'shadows': [{'target': 'PoolRoute|B', " ranges "}]}")
#define CLUSTERS "{" POOLS "'routes': {'/eu/a/': 'PoolRoute|A', '/us/b/': 'PoolRoute|B'}}"

static const struct example {
    const char *json, *wanted, *flags;
} translated[] =
    {
        {ROUTE("'PoolRoute|A'"),
         "A:\n  listen: 127.0.0.1:11211\n  allow_flush_all: false\n  compatible_with: mcrouter\n  servers:\n "
         " - 'a:1'\n  - 'b:1'\n"
         "  timeout: 1000ms\n  auto_eject_hosts: false\n",
         ""},
        {"/* ' */ {" POOLS
         "// ,]\n 'route': {'type': 'HashRoute', 'children': ['Pool|B', 'Pool|A',], 'salt': '//'},}",
         "hash_seed: '//'\n  servers:\n  - 'c:1'\n  - 'd:1'\n  - 'a:1'\n", ""},
        {POOL("'servers': ['[::1]:1:ascii:plain', 'unix:/s', '[::1]:1'], 'weights': [1, 1.0, 1]"),
         "- '[::1]:1'\n  - '/s'\n  - '[::1]:1:1 [::1]:1#3'\n", ""},
        {POOL("'servers': ['a:1:ascii:ssl'], 'keep_routing_prefix': true"),
         "server_tls: true\n  keep_routing_prefix: true", ""},
        {"{'pools': {'A': {'inherit': 'B', 'server_timeout': 7}, 'B': {'servers': ['a:1'], 'server_timeout': "
         "8}},"
         "'named_handles': {'n': 'PoolRoute|A'}, 'route': 'n'}",
         "- 'a:1'\n  timeout: 7ms", ""},
        {ROUTE("{'type': 'ModifyExptimeRoute', 'action': 'min', 'exptime': 9, 'target': 'PoolRoute|A'}"),
         "max_ttl: 9s", ""},
        {ROUTE("{'type': 'FailoverWithExptimeRoute', 'normal': 'PoolRoute|A', 'failover': ['PoolRoute|B'],"
               "'failover_exptime': 7}"),
         "stand_in_ttl: 7s", ""},
        {ROUTE("{'type': 'SaltedFailoverRoute', 'pool': 'A'}"), "timeout: 1000ms\n$", ""},
        {ROUTE("{'type': 'OperationSelectorRoute', 'default_policy': 'AllSyncRoute|Pool|A',"
               "'operation_policies': {'get': 'LatestRoute|Pool|A', 'gets': 'FailoverRoute|Pool|A'}}"),
         "replicas: 2", ""},
        {SHADOW("'index_range': [0, 2], 'key_fraction_range': [0.5, 0.75]"),
         "shadow: {pool: 'B', share: 0.25}\nB:", ""},
        {SHADOW("'key_fraction_range': [0, 1]"), "auto_eject_hosts: false\n$", ""},
        {CLUSTERS, "- {prefix: '', pool: 'B'}\n  - {prefix: '/eu/a/', pool: '/eu/a/'}",
         "--route-prefix /us/b/ --no-broadcast"},
        {SALT("'\\u001b\\u202e: #'"), "hash_seed: '\\e\\u202E: #'", ""},
        {SALT("'\\\\@a\\\\%'"), "hash_seed: '@a%'", ""},
        {SALT("'@str(@div(@mul(@int(-7), @int(3)), @size(ab)))'"), "hash_seed: '-10'", ""},
        {SALT("'@if(@or(@bool(true), @fail(no)), %default-region%, @fail(no))'"), "hash_seed: 'eu'",
         "--route-prefix /eu/a/"},
        {SALT(
             "{'type': 'merge', 'vars': {'a': '%b%', 'b': {'z': 1, 'y': 2}}, 'params': '@sort(@keys(%a%))'}"),
         "hash_seed: 'yz'", ""},
        {SALT("{'type': 'process', 'dictionary': '@split(a-b-c,-)', 'initialValue': '', 'transform': "
              "'.%item%%value%'}"),
         "hash_seed: '.c.b.a'", ""},
        {SALT("'%a%-%b%'"), "hash_seed: '1-x'", "--config-params a:1,b:x"},
        {SALT("'@select(@import(part.json), @int(-1))'"), "hash_seed: 'last'", ""},
        {"{'macros': {'host': {'type': 'macroDef', 'params': ['n', {'name': 'port', 'default': '9'}], "
         "'result': 'h%n%:%port%'}},"
         "'pools': {'A': {'servers': {'type': 'foreach', 'from': '@range(@int(1), @int(9))', 'top': 2,"
         "'where': '@less(@int(3), %item%)', 'use': ['@host(@str(%item%))']}}}, 'route': 'PoolRoute|A'}",
         "- 'h4:9'\n  - 'h5:9'\n  timeout", ""},
},
  refused[] = {
      {"{\n/*\n*/ 'a' 1}", "line 3: ", ""},
      {ROUTE("'PoolRoute|C'"), "pool C is not defined", ""},
      {ROUTE("{'type': 'PoolRoute', 'pool': 'A', 'hash': 'Crc32'}"), "not Crc32", ""},
      {ROUTE("{'type': 'PoolRoute', 'pool': 'A', 'rates': {}}"), "'rates' cannot be translated", ""},
      {POOL("'servers': ['a:1', 'b:1'], 'weights': [1, 0.5]"), "only with all weights 1", ""},
      {POOL("'servers': ['a:1:caret']"), "not caret", ""},
      {POOL("'servers': ['dns+a:1']"), "is not host:port", ""},
      {POOL("'servers': ['a:1'], 'inherit': 'A'"), "inherits from itself", ""},
      {ROUTE("{'type': 'AllSyncRoute', 'children': ['PoolRoute|A', 'PoolRoute|B']}"),
       "not be where mcrouter put them", ""},
      {ROUTE("{'type': 'PrefixSelectorRoute', 'policies': {'lock:': 'PoolRoute|A'},"
             "'wildcard': {'type': 'FailoverRoute', 'children': ['PoolRoute|A', 'PoolRoute|B']}}"),
       "Give its routes the same failover", ""},
      {ROUTE("'RandomRoute|Pool|A'"), "a key has no home", ""},
      {ROUTE("{'type': 'OperationSelectorRoute', 'default_policy': 'PoolRoute|A',"
             "'operation_policies': {'delete': 'AllSyncRoute|Pool|A'}}"),
       "treats commands differently", ""},
      {ROUTE("{'type': 'PrefixSelectorRoute', 'policies': {'a': 'NullRoute', '\\u001b': 'WarmUpRoute'}}"),
       "prefix '\\x1b': WarmUpRoute cannot be translated", ""},
      {ROUTE("{'type': 'PrefixSelectorRoute', 'policies': {'a|#|b': 'PoolRoute|A'}}"),
       "would match other keys", ""},
      {ROUTE("{'type': 'FailoverRoute', 'name': 'n', 'children': ['n', 'n']}"), "is there a cycle?", ""},
      {SHADOW("'index_range': [0, 1], 'key_fraction_range': [0, 1]"), "shadows some of the servers", ""},
      {CLUSTERS, "give --no-broadcast", "--route-prefix /eu/a/"},
      {CLUSTERS, "own --route-prefix", "--no-broadcast"},
      {SALT("'%hostid%'"), "known only to the running mcrouter", ""},
      {SALT("'@hash(a)'"), "does not have the macro @hash", ""},
      {SALT("'@import(absent.json, x)'"), "cannot read", ""},
      {POOL("'servers': {'type': 'keys', 'dictionary': {'a:1': 1, 'b:1': 1}}"),
       "order that only mcrouter knows", ""},
      {SALT("'@range(@int(0), @int(9999999999))'"), "too large", ""},
      {SALT("{'type': 'process', 'dictionary': '@range(@int(1), @int(99))', 'initialValue': [], 'transform': "
            "['%value%', '%value%']}"),
       "too large", ""},
      {ROUTE("{'type': 'ModifyExptimeRoute', 'action': 'min', 'exptime': 99999999, 'target': 'PoolRoute|A'}"),
       "max_ttl", ""},
};

static const char *replace(const char *within, const char *old, const char *new)
{
    const char *found = strstr(within, old);
    return found
               ? text("%.*s%s%s", (int)(found - within), within, new, replace(found + strlen(old), old, new))
               : within;
}

static struct outcome import(const struct example *example)
{
    scratch_write("part.json", "[\"first\", /* and */ \"last\"]");
    return run(MCRINGCTL " import %s %s", example->flags,
               scratch_write("in.json", replace(example->json, "'", "\"")));
}

START_TEST(a_config_is_translated_and_loads)
{
    struct outcome ran = import(&translated[_i]);
    ck_assert_msg(ran.status == 0 &&
                      strstr(text("%s$", ran.output), replace(translated[_i].wanted, "'", "\"")),
                  "%s%s", ran.output, ran.errors);
    ck_assert_int_eq(run(MCRING " -t -c %s", scratch_write("out.yml", ran.output)).status, 0);
}
END_TEST

START_TEST(a_config_is_refused_with_the_reason)
{
    struct outcome ran = import(&refused[_i]);
    ck_assert_msg(ran.status == 1 && !ran.output[0] &&
                      strstr(ran.errors, replace(refused[_i].wanted, "'", "\"")),
                  "%s%s", ran.output, ran.errors);
}
END_TEST

START_TEST(one_run_names_every_obstacle)
{
    const char *json =
        ROUTE("{'type': 'PrefixSelectorRoute', 'policies': {'a': 'NullRoute', 'b': 'PoolRoute|A'},"
              "'wildcard': {'type': 'FailoverRoute', 'children': ['HostIdRoute', 'PoolRoute|C']}}");
    json_t *outcome = json_of(import(&(struct example){json, "", "--json"}).output);
    ck_assert(json_is_null(json_at(outcome, "config")));
    ck_assert_uint_eq(json_array_size(json_at(outcome, "refusals")), 3);
    ck_assert_int_eq(import(&(struct example){json, "", "--listen 11211"}).status, 2);
}
END_TEST

static const char *block(const char *page, const char *language)
{
    const char *start = strstr(strstr(page, "## From mcrouter"), text("```%s\n", language));
    ck_assert_ptr_nonnull(start);
    start = strchr(start, '\n') + 1;
    return text_of(slice_between(start, strstr(start, "```")));
}

/* The homes are those that mcrouter's own furc_hash() gives "page:0v2" to "page:63v2" among two servers. */
START_TEST(the_manual_leads_to_a_running_proxy)
{
    const char *page = file_read("docs/migration.md"), *address = scratch_address(),
               *homes = "1111101001011000100101010100101101111001010000111001101110110000";
    struct cache *caches[4];
    for (int i = 0; i < 4; i++) {
        caches[i] = cache_start("");
        page = replace(page, text("10.0.0.%d:11211", i + 1), caches[i]->address);
    }
    page = replace(page, "127.0.0.1:11211", address);
    struct wire *servers[] = {wire_open(caches[0]->address), wire_open(caches[1]->address)};
    const char *keys[64];
    for (int i = 0; i < 64; i++) {
        keys[i] = text("page:%d", i);
        wire_set(servers[homes[i] - '0'], keys[i], "warm");
    }
    scratch_write("mcrouter.json", block(page, "json"));
    const char *commands = replace(block(page, "sh"), "\nmcring -c", "\nexec mcring -c");
    struct process *proxy =
        process_start("manual", "set -e; PATH=$(realpath " BUILD_DIRECTORY "):$PATH; cd %s; %s",
                      scratch_path("."), commands);
    WAIT_UNTIL(strstr(file_read(proxy->log), " is ready"));
    ck_assert_str_eq(file_read(scratch_path("mcring.yml")), block(page, "yaml"));
    ck_assert_int_eq(run(MCRINGCTL " detect -c %s --pool pages", scratch_path("mcring.yml")).status, 0);

    struct wire *client = wire_open(address);
    for (int i = 0; i < 64; i++)
        ck_assert_pstr_eq(wire_get(client, keys[i]), "warm");
    wire_set(client, "/eu/a/s:1", "session");
    ck_assert_pstr_eq(cache_get(caches[2], "s:1"), "session");
    ck_assert_pstr_eq(cache_get(caches[3], "s:1"), "session");
    wire_close(client);
    process_signal(proxy, SIGTERM);
    ck_assert_int_eq(process_wait(proxy), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("import");
    TCase *tcase = harness_case(suite, "import");
    tcase_add_loop_test(tcase, a_config_is_translated_and_loads, 0, COUNT_OF(translated));
    tcase_add_loop_test(tcase, a_config_is_refused_with_the_reason, 0, COUNT_OF(refused));
    tcase_add_test(tcase, one_run_names_every_obstacle);
    tcase_add_test(tcase, the_manual_leads_to_a_running_proxy);
    return suite;
}
