#include "suite.h"

#include "config/config.h"
#include "config/document.h"
#include "placement/placement.h"

#include <stdio.h>
#include <stdlib.h>

#define LISTEN "web:\n  listen: 127.0.0.1:11211\n"
#define SERVERS "  servers: [a:1]\n"
/* Three lines, so that what follows is on line 4. */
#define POOL LISTEN SERVERS
#define QUIET "  preconnect: true\n"

static struct buffer input, messages;
static struct config *config;

static void tear_down(void)
{
    config_release(config);
    config = NULL;
    buffer_free(&messages);
    buffer_free(&input);
}

static const char *said(void)
{
    *buffer_reserve(&messages, 1) = '\0';
    return buffer_bytes(&messages).data;
}

static void parse(struct slice yaml)
{
    config_release(config);
    buffer_free(&messages);
    config = config_parse("f.yml", yaml, &messages);
}

static const struct pool_config *loaded(struct slice yaml)
{
    parse(yaml);
    ck_assert_msg(config, "refused: %s", said());
    return config->pools;
}

static void expect_said(const char *part)
{
    ck_assert_msg(strstr(said(), part), "expected <%s> in <%s>", part, said());
}

static void expect_refusal(struct slice yaml, const char *part)
{
    parse(yaml);
    ck_assert_msg(!config, "accepted, but expected <%s>", part);
    expect_said(part);
}

START_TEST(defaults)
{
    const struct pool_config *pool = loaded(SLICE(POOL));
    ck_assert_str_eq(pool->name, "web");
    ck_assert(pool->timeout == 1000 && pool->backlog == 1024 && pool->client_connections == 0);
    ck_assert(!pool->preconnect && pool->tcpkeepalive && !pool->reuseport && pool->allow_flush_all);
    ck_assert(pool->auto_eject_hosts && pool->server_failure_limit == 2);
    ck_assert(pool->server_retry_timeout == 2000 && pool->max_retry_timeout == 60000);
    ck_assert(pool->probe_interval == 500 && pool->probe_timeout == 1000 && pool->probe_rise == 2);
    ck_assert(pool->dns_interval == 5000 && pool->max_line_length == 32 << 20);
    ck_assert(pool->max_value_size == 64 << 20 && pool->max_client_buffer == 256 << 20);
    ck_assert(pool->stale_protection && !pool->exclusive_servers && !pool->track_hot_keys);
    ck_assert(pool->trust_table_size == 1000000 && pool->clean_rate == 20000 && pool->max_ttl == 0);
    ck_assert(!pool->placement.profile && !pool->placement.hash && !pool->placement.distribution);
}

START_TEST(every_twemproxy_key_loads)
{
    const struct pool_config *pool = loaded(SLICE(
        "web:\n  listen: /run/web.sock 0666\n  hash: murmur\n  hash_tag: \"{}\"\n  distribution: modula\n"
        "  timeout: 0\n  backlog: 512\n  client_connections: 9\n  preconnect: true\n  tcpkeepalive: true\n"
        "  reuseport: true\n  redis: false\n  auto_eject_hosts: false\n  server_connections: 4\n"
        "  server_retry_timeout: 30000\n  server_failure_limit: 0\n  servers:\n   - 10.0.0.1:11211:3 one\n"));
    ck_assert_str_eq(pool->listen.host, "/run/web.sock");
    ck_assert_uint_eq(pool->listen_mode, 0666);
    ck_assert_str_eq(pool->placement.hash_tag, "{}");
    ck_assert(pool->placement.hash == KEY_HASH_MURMUR && pool->placement.distribution == DISTRIBUTION_MODULA);
    ck_assert(pool->timeout == 0 && pool->backlog == 512 && pool->client_connections == 9);
    ck_assert(pool->preconnect && pool->tcpkeepalive && pool->reuseport && !pool->auto_eject_hosts);
    ck_assert(pool->server_retry_timeout == 30000 && pool->server_failure_limit == 1);
}

#define PLAIN                                                                            \
    "web:\n  listen: 127.0.0.1:11211\n  hash: md5\n  timeout: 400\n  preconnect: true\n" \
    "  servers:\n    - a:1:2 one\n    - b:2\n"
#define REST "  listen: 127.0.0.1:11211\n  servers: [a:1:2 one, b:2]\n"

static const char *const same_pool[] = {
    PLAIN,
    "\xEF\xBB\xBF" PLAIN,
    "%YAML 1.1\n---\n# comment\n" PLAIN "...\n",
    "---\n" PLAIN "---\n# nothing more\n",
    "web:\r\n  listen: 127.0.0.1:11211 # here\r\n  hash: md5\r\n  timeout: 400\r\n  preconnect: true\r\n"
    "  servers:\r\n  - a:1:2   one  \r\n  - b:2",
    "'web':\n  \"hash\": 'MD5'\n  Timeout: \" 0.4 s\"\n  preconnect: Yes\n" REST,
    "{\"web\": {\"listen\": \"127.0.0.1:11211\", \"hash\": \"md5\", \"timeout\": 400, \"preconnect\": true,"
    " \"servers\": [\"a:1:2 one\", {\"address\": \"b:2\"}]}}",
    "base: &base {hash: md5, timeout: 9}\nweb:\n  timeout: 400\n  <<: *base\n  preconnect: on\n" REST,
    "a: &a {timeout: 400}\nb: &b {<<: *a, hash: md5}\nc: &c {<<: *a, hash: crc16, preconnect: TRUE}\n"
    "web:\n  <<: [*b, *c]\n" REST,
    "fleet: &fleet [{address: 'a:1', weight: 2, name: one}, b:2]\n"
    "web: {listen: '127.0.0.1:11211', hash: md5, timeout: 400ms, preconnect: true, servers: *fleet}",
};

static void expect_plain(const struct pool_config *pool)
{
    ck_assert(config->pool_count == 1 && pool->server_count == 2);
    ck_assert_str_eq(pool->name, "web");
    ck_assert_str_eq(address_format(&pool->listen).text, "127.0.0.1:11211");
    ck_assert(pool->placement.hash == KEY_HASH_MD5 && pool->timeout == 400 && pool->preconnect);
    ck_assert_str_eq(pool->servers[0].member.name, "one");
    ck_assert(pool->servers[0].member.weight == 2 && pool->servers[1].member.weight == 1);
    ck_assert_str_eq(address_format(&pool->servers[1].member.address).text, "b:2");
}

START_TEST(ways_of_writing_agree)
{
    expect_plain(loaded(slice_of(same_pool[_i])));
}

START_TEST(utf16_loads)
{
    buffer_append(&input, _i ? SLICE("\xFE\xFF") : SLICE("\xFF\xFE"));
    for (const char *c = PLAIN; *c; c++)
        buffer_append(&input, (struct slice){(char[]){0, *c, 0} + !_i, 2});
    expect_plain(loaded(buffer_bytes(&input)));
}

static const struct {
    const char *text, *host;
    unsigned port, weight;
    const char *name;
    enum discovery_kind discovery;
} server_forms[] = {
    {"cache:11211", "cache", 11211, 1, NULL, DISCOVERY_NONE},
    {"10.0.0.1:11211:5 10.0.0.9:11211", "10.0.0.1", 11211, 5, "10.0.0.9:11211", DISCOVERY_NONE},
    {"[::1]:11212", "::1", 11212, 1, NULL, DISCOVERY_NONE},
    {"[2001:db8::1]:11211:3 six", "2001:db8::1", 11211, 3, "six", DISCOVERY_NONE},
    {"::1:11211:2", "::1", 11211, 2, NULL, DISCOVERY_NONE},
    {"::1:6379:2", "::1", 6379, 2, NULL, DISCOVERY_NONE},
    {"2001:db8::1:11211", "2001:db8::1", 11211, 1, NULL, DISCOVERY_NONE},
    {"/run/a.sock", "/run/a.sock", 0, 1, NULL, DISCOVERY_NONE},
    {"/run/a:b/c.sock", "/run/a:b/c.sock", 0, 1, NULL, DISCOVERY_NONE},
    {"/run/my cache.sock:4 local", "/run/my cache.sock", 0, 4, "local", DISCOVERY_NONE},
    {"dns+cache.test:11211:2", "cache.test", 11211, 2, NULL, DISCOVERY_DNS},
    {"DNSSRV+_memcache._tcp.test", "_memcache._tcp.test", 0, 1, NULL, DISCOVERY_DNS_SRV},
    {"dnssrvnoa+_memcache._tcp.test", "_memcache._tcp.test", 0, 1, NULL, DISCOVERY_DNS_SRV_NO_A},
    {"dnssrvnoa+cache.test.:11211", "cache.test.", 11211, 1, NULL, DISCOVERY_DNS_SRV_NO_A},
    {"elasticache+cfg.test:11211:2", "cfg.test", 11211, 2, NULL, DISCOVERY_ELASTICACHE},
};

START_TEST(servers_parse)
{
    buffer_format(&input, LISTEN "  servers: [\"%s\"]\n", server_forms[_i].text);
    const struct server_config *server = loaded(buffer_bytes(&input))->servers;
    ck_assert_str_eq(server->member.address.host, server_forms[_i].host);
    ck_assert_uint_eq(server->member.address.port, server_forms[_i].port);
    ck_assert_uint_eq(server->member.weight, server_forms[_i].weight);
    ck_assert_pstr_eq(server->member.name, server_forms[_i].name);
    ck_assert_int_eq(server->discovery, server_forms[_i].discovery);
}

#define SERVER(text) LISTEN "  servers:\n    - " text "\n"

static const struct {
    const char *yaml, *message;
} mistakes[] = {
    {"", "f.yml: there are no pools"},
    {"- a:1\n", "f.yml:1: there are no pools"},
    {"web:\nlisten: a:1\n", "f.yml:2: \"listen\" is a pool's setting"},
    {POOL POOL, "f.yml:4: pool \"web\" is already defined on line 1"},
    {POOL "---\n" POOL, "f.yml:4: a second YAML document"},
    {POOL "  timout: 1\n", "f.yml:4: pool \"web\": unknown setting \"timout\" (did you mean \"timeout\"?)\n"},
    {POOL "  auto_eject: true\n", "(did you mean \"auto_eject_hosts\"?)"},
    {POOL "  colour: red\n", "unknown setting \"colour\"\n"},
    {POOL "  other:\n    listen: a:2\n", "it must not be indented"},
    {POOL "  \"\\e[2J\\n\": 1\n", "unknown setting \"\\x1b[2J\\x0a\""},
    {POOL "  timeout: 1\n  Timeout: 1\n", "f.yml:5: pool \"web\": timeout is already set on line 4"},
    {POOL SERVERS, "f.yml:4: pool \"web\": servers is already set on line 3"},
    {POOL "  timeout:\n", "f.yml:4: pool \"web\": timeout has no value"},
    {POOL "  timeout: [1]\n", "timeout takes one value"},
    {POOL "  timeout: soon\n", "f.yml:4: pool \"web\": timeout is \"soon\": expected milliseconds"},
    {POOL "  hash: murmer\n", "(did you mean \"murmur\"?)"},
    {POOL "  hash_tag: {}\n", "put quotes around {}"},
    {POOL "  hash_tag: abc\n", "f.yml:4: pool \"web\": "},
    {POOL "  hash_seed: \"a\\0b\"\n", "f.yml:4: a value may not hold a NUL"},
    {POOL "  max_ttl: 31d\n", "from 0 to 30d"},
    {POOL "  max_value_size: 2g\n", "from 1B to 1GiB"},
    {POOL "  trust_table_size: 0\n", "from 1 to"},
    {POOL "  max_client_buffer: 40m\n", "f.yml:4: pool \"web\": max_client_buffer is below max_value_size"},
    {POOL "  distribution: random\n  stale_protection: true\n", "f.yml:5: pool \"web\": stale_protection"},
    {POOL "  redis: true\n", "f.yml:4: pool \"web\": redis makes this a Redis pool"},
    {POOL "  redis_auth: secret\n", "pool \"web\": redis_auth makes this a Redis pool"},
    {POOL "  redis_db: 1\n", "pool \"web\": redis_db makes this a Redis pool"},
    {POOL "\ttimeout: 1\n", "f.yml:4: not valid YAML"},
    {LISTEN "\ttimeout: 1\n", "this line has a tab"},
    {POOL "  hash: \"md5\n  timeout: 1\n", "f.yml:4: not valid YAML"},
    {POOL "# caf\xE9 au lait\n", "f.yml:4: invalid trailing UTF-8 octet: save the file as UTF-8"},
    {POOL "  timeout:\u00A0400\n  backlog: 1\n", "this line has a no-break space"},
    {LISTEN "  servers:\n  - a:1 one\u00A0\n", "f.yml:4: this line has a no-break space"},
    {POOL "  unhashed_prefix: \u201Capp\u201D\n", "f.yml:4: this line has curly quotes"},
    {"```yaml\n" POOL "```\n", "remove the Markdown fence"},
    {POOL "  <<: *base\n", "f.yml:4: no anchor \"base\""},
    {POOL "  <<: text\n", "f.yml:4: \"<<\" takes"},
    {"web: &web\n  <<: *web\n", "f.yml:2: no anchor \"web\""},
    {"%TAG !a! b\n---\n" POOL, "f.yml:1: a config may not have %TAG"},
    {"web: &unused\n" SERVERS, "f.yml:1: pool \"web\": listen is missing"},
    {"web:\n  listen: 11211\n" SERVERS, "f.yml:2: pool \"web\": listen is \"11211\": the host is missing"},
    {"web:\n  listen: /a.sock 0999\n" SERVERS, "must be octal"},
    {"web:\n  listen: [::1]:11211\n" SERVERS, "put quotes around an address in brackets"},
    {POOL "b:\n  listen: localhost:11211\n" SERVERS, "f.yml:5: pool \"b\": pool \"web\" already listens"},
    {POOL "b:\n  listen: 0.0.0.0:11211\n" SERVERS, "already listens"},
    {POOL "b:\n  listen: a:2\n  exclusive_servers: true\n  servers: [c:1, A.:1]\n",
     "f.yml:7: pool \"b\": exclusive_servers is true, but pool \"web\" also lists server A.:1"},
    {LISTEN, "f.yml:1: pool \"web\": no servers are listed"},
    {LISTEN "  servers: []\n", "f.yml:3: pool \"web\": no servers are listed"},
    {LISTEN "  servers: a:1\n", "servers must be a list"},
    {SERVER("a:1\n      b:2"), "f.yml:4: this value runs on"},
    {SERVER("a:1 x\n    - b:2 x"), "f.yml:5: pool \"web\": "},
    {SERVER("a: 1"), "f.yml:4: pool \"web\": expected a server"},
    {SERVER("a"), "f.yml:4: pool \"web\": server \"a\": the port is missing"},
    {SERVER("a:70000:1"), "the port must be"},
    {SERVER("a:1:0"), "the weight must be"},
    {SERVER("/a.sock:x"), "the weight must be"},
    {SERVER("a:1 two words"), "no space in the address or the name"},
    {SERVER("a:1, b:2"), "one server to an entry"},
    {SERVER("tcp://a:1"), "no scheme"},
    {SERVER("${HOST}:1"), "variables are not expanded"},
    {SERVER("[::1]:11211"), "put quotes around an address in brackets"},
    {SERVER("dns+a:1 name"), "take no name"},
    {SERVER("elasticache+a"), "the port is missing"},
    {SERVER("dnssrv+a:1"), "takes no port"},
    {SERVER("{address: 'a:1', wieght: 2}"), "(did you mean \"weight\"?)"},
};

START_TEST(mistakes_get_place_and_cause)
{
    expect_refusal(slice_of(mistakes[_i].yaml), mistakes[_i].message);
    ck_assert_ptr_null(strstr(said(), "secret"));
}

START_TEST(defaults_give_way)
{
    ck_assert_uint_eq(loaded(SLICE(POOL "  max_value_size: 1g\n"))->max_client_buffer, 1 << 30);
    ck_assert(!loaded(SLICE(POOL "  distribution: random\n"))->stale_protection);
}

START_TEST(pools_may_share_servers_and_anchors)
{
    loaded(SLICE("a: &a {listen: 'h:1', timeout: 7ms, servers: [s:1]}\nb: {<<: *a, listen: 'h:2'}\n"));
    ck_assert(config->pool_count == 2 && config->pools[1].timeout == 7 && config->pools[1].listen.port == 2);
    ck_assert_str_eq(said(), "");
}

START_TEST(warnings_do_not_refuse)
{
    loaded(SLICE("web:\n  listen: 0.0.0.0:11211\n" QUIET "  servers:\n  - a:11211\n  - localhost:11211\n"));
    ck_assert_str_eq(said(), "f.yml:6: pool \"web\": server localhost:11211 is this pool's own listen "
                             "address, so its requests would loop\n");
    loaded(SLICE(LISTEN QUIET "  servers: [a:1, b:1]\n  hash: crc32\n"));
    expect_said("crc32");
}

#define CALM POOL QUIET
#define WARNED(doubt) "f.yml:5: pool \"web\": " doubt

/* A config, and the start of its only warning, or "" for none. */
static const char *const doubts[][2] = {
    {CALM "  timeout: 1", WARNED("timeout: 1 means 1 millisecond: write 1s, or 1ms if that is meant\n")},
    {CALM "  timeout: 30", WARNED("timeout: 30 means 30 milliseconds")},
    {CALM "  timeout: 1ms", ""},
    {CALM "  timeout: 50", ""},
    {CALM "  timeout: 0", ""},
    {CALM "  probe_interval: 5", WARNED("probe_interval: 5 means")},
    {CALM "  probe_timeout: 2", WARNED("probe_timeout: 2 means")},
    {CALM "  dns_interval: 60", WARNED("dns_interval: 60 means")},
    {CALM "  server_retry_timeout: 30", WARNED("server_retry_timeout: 30 means")},
    {CALM "  warm_up_timeout: 3600\n  warm_up: true", WARNED("warm_up_timeout: 3600 means")},
    {CALM "  warm_up_timeout: 60000\n  warm_up: true", ""},
    {CALM "  max_value_size: 2", WARNED("max_value_size: 2 means 2 bytes: write 2MiB, or 2B if")},
    {CALM "  max_value_size: 4096", ""},
    {CALM "  max_ttl: 5", ""},
    {CALM "  clean_rate: 5", WARNED("clean_rate does nothing")},
    {CALM "  clean_rate: 5\n  exclusive_servers: true", ""},
    {CALM "  exclusive_servers: true\n  stale_protection: false", WARNED("exclusive_servers does nothing")},
    {CALM "  replicas: 2", WARNED("replicas is 2, but")},
    {LISTEN QUIET "  servers: [a:1, b:1]\n  replicas: 2", ""},
    {LISTEN QUIET "  servers: [dns+a:1]\n  replicas: 3", ""},
    {LISTEN QUIET "  servers:\n  - {address: 'a:1', zone: x}", WARNED("zone does nothing")},
    {LISTEN QUIET "  servers:\n  - {address: 'a:1:2', weight: 3}", WARNED("weight overrides")},
    {LISTEN QUIET "  servers:\n  - {address: 'a:1 x', name: y}", WARNED("name overrides")},
    {LISTEN QUIET "  servers:\n  - {address: 'a:1', name: null}", WARNED("name is the text \"null\"")},
    {LISTEN QUIET "  servers:\n  - {address: 'a:1', name: 'null', weight: 3}", ""},
    {CALM "  tls_handshake_timeout: 5s", WARNED("tls_handshake_timeout does nothing")},
    {CALM "  server_tls_ca_file: ca\n  server_tls: true\n  server_tls_verify: false",
     WARNED("server_tls_ca_file does nothing")},
    {CALM "  max_retry_timeout: 1s", WARNED("max_retry_timeout is below")},
    {CALM "  server_retry_timeout: 5m", ""},
    {CALM "  server_failure_limit: 0", WARNED("server_failure_limit is 0")},
    {CALM "  backlog: 0", WARNED("backlog is 0")},
    {CALM "  server_connections: 4", WARNED("server_connections does nothing")},
    {CALM "  server_connections: 1", ""},
    {"web:\n  listen: /a\n" SERVERS QUIET "  reuseport: true", WARNED("reuseport does nothing")},
    {"web:\n  timeout: 1s\n" SERVERS QUIET "  listen: /a 0444", WARNED("listen gives nobody")},
};

START_TEST(doubtful_settings_are_named)
{
    const char *wanted = doubts[_i][1];
    loaded(slice_of(doubts[_i][0]));
    ck_assert_msg(slice_starts_with(slice_of(said()), slice_of(wanted)), "expected <%s> in <%s>", wanted,
                  said());
    ck_assert_str_eq(*wanted ? strchr(said(), '\n') + 1 : said(), "");
}

START_TEST(servers_are_bounded)
{
    buffer_format(&input, LISTEN "  distribution: modula\n  servers:\n");
    for (int i = 0; i < PLACEMENT_MEMBERS_MAX; i++)
        buffer_format(&input, "  - cache%d:11211\n", i);
    ck_assert_uint_eq(loaded(buffer_bytes(&input))->server_count, PLACEMENT_MEMBERS_MAX);
    buffer_format(&input, "  - extra:11211\n");
    expect_refusal(buffer_bytes(&input), "at most 10000");
}

START_TEST(pools_are_bounded)
{
    for (int i = 1; i <= CONFIG_POOLS_MAX; i++)
        buffer_format(&input, "p%d:\n  listen: a:%d\n" SERVERS, i, i);
    loaded(buffer_bytes(&input));
    buffer_format(&input, POOL);
    expect_refusal(buffer_bytes(&input), "at most 1000 pools");
}

START_TEST(expansion_is_bounded)
{
    buffer_format(&input, "a0: &a0 {timeout: 1}\n");
    for (int i = 1; i < 64; i++)
        buffer_format(&input, "a%d: &a%d {<<: [*a%d, *a%d]}\n", i, i, i - 1, i - 1);
    expect_refusal(buffer_bytes(&input), "the config is too large");
}

START_TEST(nesting_is_bounded)
{
    for (int i = 0; i < 100000; i++)
        buffer_append(&input, _i ? SLICE("[") : SLICE("- "));
    expect_refusal(buffer_bytes(&input), "nested more than 16");
}

START_TEST(messages_are_bounded)
{
    buffer_format(&input, POOL);
    for (int i = 0; i < REPORT_LINES_MAX + 5; i++)
        buffer_format(&input, "  x%d: 1\n", i);
    expect_refusal(buffer_bytes(&input), "\"x19\"\nand 5 more\n");
}

START_TEST(damaged_files_load_or_are_explained)
{
    static const char noise[] = " \t\n:-[]{}&*<,\"'#01a/\xFF";
    unsigned seed = 1;
    for (size_t round = 0; round < 3000; round++) {
        buffer_free(&input);
        buffer_append(&input, slice_of(same_pool[round % COUNT_OF(same_pool)]));
        for (size_t edits = 0; edits <= round % 3; edits++)
            input.memory[(size_t)rand_r(&seed) % input.end] = noise[(size_t)rand_r(&seed) % sizeof noise];
        parse(buffer_bytes(&input));
        ck_assert(config ? config->pools[0].server_count > 0 : strncmp(said(), "f.yml:", 6) == 0);
    }
}

START_TEST(files_are_read)
{
    ck_assert_ptr_null(config_load("conf/absent.yml", &messages));
    expect_said("conf/absent.yml: cannot read the config: No such file");
    ck_assert_ptr_null(config_load("conf", &messages));
    expect_said("Is a directory");
    ck_assert_ptr_null(config_load("/dev/zero", &messages));
    expect_said("larger than 16 MiB");

    buffer_free(&messages);
    config = config_load("conf/mcring.yml", &messages);
    ck_assert_str_eq(said(), "");
    config_release(config_retain(config));
    ck_assert(!config->pools[0].exclusive_servers && !config->pools[0].auto_eject_is_set);
}

START_TEST(flags_make_one_pool)
{
    ck_assert_ptr_null(config_from_flags("a:1", "b:2,c", &messages));
    ck_assert_str_eq(said(), "server \"c\": the port is missing: expected host:port\n");
    buffer_free(&messages);

    config = config_from_flags("/a.sock 660", "a:1:2 one, [::1]:2,", &messages);
    ck_assert_str_eq(said(), "");
    const struct pool_config *pool = config->pools;
    ck_assert_str_eq(pool->name, "default");
    ck_assert(pool->listen_mode == 0660 && pool->server_count == 2 && pool->auto_eject_hosts);
    ck_assert_str_eq(pool->servers[0].member.name, "one");

    config_release(config_from_flags("a:1", "b:2 c:3", &messages));
    expect_said("separate servers with commas");
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *tests = tcase_create("config");
    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, defaults);
    tcase_add_test(tests, every_twemproxy_key_loads);
    tcase_add_loop_test(tests, ways_of_writing_agree, 0, COUNT_OF(same_pool));
    tcase_add_loop_test(tests, utf16_loads, 0, 2);
    tcase_add_loop_test(tests, servers_parse, 0, COUNT_OF(server_forms));
    tcase_add_loop_test(tests, mistakes_get_place_and_cause, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, defaults_give_way);
    tcase_add_test(tests, pools_may_share_servers_and_anchors);
    tcase_add_test(tests, warnings_do_not_refuse);
    tcase_add_loop_test(tests, doubtful_settings_are_named, 0, COUNT_OF(doubts));
    tcase_add_test(tests, servers_are_bounded);
    tcase_add_test(tests, pools_are_bounded);
    tcase_add_test(tests, expansion_is_bounded);
    tcase_add_loop_test(tests, nesting_is_bounded, 0, 2);
    tcase_add_test(tests, messages_are_bounded);
    tcase_add_test(tests, damaged_files_load_or_are_explained);
    tcase_add_test(tests, files_are_read);
    tcase_add_test(tests, flags_make_one_pool);
    suite_add_tcase(suite, tests);
    return suite;
}
