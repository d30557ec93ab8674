/* Pools follow a configuration endpoint. That is a script behind socat, and the nodes are real servers. */
#include "support/farm.h"
#include "support/harness.h"
#include "support/secure.h"

#define SETTINGS QUICK_PROBES "dns_interval: 30, "
#define KEPT "so its last list stays: "

enum { NODES = 3 };

/* Run for each connection. With no reply to give, it stays silent until the proxy hangs up. */
#define SCRIPT                                                                       \
    "cr=$(printf '\\r')\n"                                                           \
    "if [ -e login ]; then\n"                                                        \
    "  read -r line; read -r pair\n"                                                 \
    "  [ \"$pair\" = \"proxy secret$cr\" ] || { echo \"CLIENT_ERROR$cr\"; exit; }\n" \
    "  echo \"STORED$cr\"\n"                                                         \
    "fi\n"                                                                           \
    "read -r line\n"                                                                 \
    "[ \"$line\" = \"config get cluster$cr\" ] || exit\n"                            \
    "echo >> questions\n"                                                            \
    "cp reply reply-$$\n"                                                            \
    "if [ -s reply-$$ ]; then cat reply-$$; else echo silent >> questions; read -r line; fi\n"

struct scene {
    struct cache *caches[NODES];
    const char *endpoint, *listen;
    struct process *script;
    struct mcring *mcring;
    struct wire *client;
};

static void start_script(struct scene *scene, const char *kind, const char *options)
{
    scene->script = process_start(
        "socat", "cd %s && exec socat -d -d %s-LISTEN:%s,bind=127.0.0.1,reuseaddr,fork%s 'EXEC:sh script'",
        scratch_path(""), kind, strchr(scene->endpoint, ':') + 1, options);
    WAIT_UNTIL(strstr(file_read(scene->script->log), "listening on"));
}

static struct scene scene_prepare(const char *cache_flags)
{
    struct scene scene = {.endpoint = scratch_address(), .listen = scratch_address()};
    for (int i = 0; i < NODES; i++)
        scene.caches[i] = cache_start(cache_flags);
    scratch_write("script", SCRIPT);
    scratch_write("questions", "");
    return scene;
}

static const char *config_of(const struct scene *scene, const char *settings)
{
    return pool_yaml("main", scene->listen, text(SETTINGS "%s", settings),
                     text("\"elasticache+%s\"", scene->endpoint));
}

/* No name server listens there, so a node can only be reached by the address that its list gives. */
static void serve(struct scene *scene, const char *settings)
{
    scene->mcring = mcring_start(config_of(scene, settings), text("--nameserver %s", scratch_address()));
    scene->client = wire_open(scene->listen);
}

static const char *reply_with(const char *body)
{
    return text("CONFIG cluster 0 %zu\r\n%s\r\nEND\r\n", strlen(body), body);
}

/* Each digit is a node. */
static void publish(const struct scene *scene, int version, const char *digits)
{
    const char *nodes = "";
    for (const char *digit = digits; *digit; digit++)
        nodes = text("%s%snode-%c.test|127.0.0.1|%s", nodes, digit > digits ? " " : "", *digit,
                     strchr(scene->caches[*digit - '0']->address, ':') + 1);
    scratch_write("reply", reply_with(text("%d\n%s\n", version, nodes)));
}

static size_t questions(void)
{
    return strlen(file_read(scratch_path("questions")));
}

static unsigned held_by(const struct scene *scene, int node, const char *value)
{
    return keys_holding(wire_open(scene->caches[node]->address), value);
}

START_TEST(a_pool_follows_its_list_up_and_down)
{
    struct scene scene = scene_prepare("");
    publish(&scene, 1, "01");
    start_script(&scene, "TCP", "");
    serve(&scene, LONG_TIMEOUTS);
    keys_store(scene.client, "1");
    ck_assert(held_by(&scene, 0, "1") > 0 && held_by(&scene, 1, "1") > 0);

    publish(&scene, 2, "012");
    mcring_await(scene.mcring, "has joined", 1);
    keys_store(scene.client, "2");
    ck_assert_uint_gt(held_by(&scene, 2, "2"), 0);

    publish(&scene, 3, "1");
    mcring_await(scene.mcring, "has left", 2);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), 0);
    keys_store(scene.client, "3");
    ck_assert_uint_eq(held_by(&scene, 1, "3"), FARM_KEYS);
}
END_TEST

START_TEST(a_failed_answer_and_the_order_of_nodes_change_nothing)
{
    const char *const faults[][2] = {
        {"ERROR\r\n", "it does not answer `config get cluster`"},
        {"CONFIG cluster 0 90\r\n9\nnode-0.test|127.0.0.1|1", "it closed the connection"},
        {"CONFIG cluster 0 4000000000\r\n", "its list is longer than"},
        {reply_with("9\n\n"), "it lists no nodes"},
        {reply_with("9\nnode-0.test|127.0.0.1|1 /run/socket||1\n"), "it lists a node that is not"},
        {NULL, NULL}, /* the script is killed */
    };
    struct scene scene = scene_prepare("");
    publish(&scene, 1, "012");
    start_script(&scene, "TCP", "");
    serve(&scene, LONG_TIMEOUTS "compatible_with: libmemcached");
    keys_store(scene.client, "1");
    for (unsigned i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i][0])
            scratch_write("reply", faults[i][0]);
        else
            process_kill(scene.script);
        mcring_await(scene.mcring, KEPT, i + 1);
        if (faults[i][0])
            ck_assert_uint_eq(mcring_log_count(scene.mcring, faults[i][1]), 1);
        ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
        publish(&scene, 1, i % 2 ? "210" : "102");
        if (!faults[i][0])
            start_script(&scene, "TCP", "");
        mcring_await(scene.mcring, "lists its nodes again", i + 1);
    }
    ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(scene.mcring, " the pool\n"), 0);
}
END_TEST

START_TEST(a_silent_endpoint_holds_nothing_up)
{
    struct scene scene = scene_prepare("");
    publish(&scene, 1, "012");
    start_script(&scene, "TCP", "");
    serve(&scene, LONG_TIMEOUTS);
    keys_store(scene.client, "1");
    scratch_write("reply", "");
    WAIT_UNTIL(strstr(file_read(scratch_path("questions")), "silent"));
    mcring_signal(scene.mcring, SIGHUP);
    mcring_await(scene.mcring, "reloaded the config", 1);
    ck_assert_uint_eq(keys_holding(scene.client, "1"), FARM_KEYS);
    ck_assert_uint_eq(mcring_log_count(scene.mcring, KEPT), 0); /* the question is still under way */
}
END_TEST

START_TEST(a_pool_whose_endpoint_is_silent_at_first_fills_by_itself)
{
    struct scene scene = scene_prepare("");
    start_script(&scene, "TCP", "");
    serve(&scene, "timeout: 60000, probe_timeout: 500");
    mcring_await(scene.mcring, "it did not answer in time", 1);
    wire_ask(scene.client, "delete k\r\n", "SERVER_ERROR no server is available for this key\r\n");
    publish(&scene, 1, "0");
    WAIT_UNTIL(!wire_answer_mismatch(wire_open(scene.listen), set_command("k", "v"), "STORED\r\n"));
    ck_assert_pstr_eq(cache_get(scene.caches[0], "k"), "v");
}
END_TEST

START_TEST(an_older_list_is_taken_only_if_it_persists)
{
    struct scene scene = scene_prepare("");
    publish(&scene, 7, "01");
    start_script(&scene, "TCP", "");
    serve(&scene, LONG_TIMEOUTS);
    size_t before = questions();
    publish(&scene, 1, "0");
    mcring_await(scene.mcring, KEPT "it gave an older list", 1);
    mcring_await(scene.mcring, "has left", 1);
    ck_assert_uint_ge(questions() - before, 11); /* of 12, since one may have been counted already */
}
END_TEST

START_TEST(a_node_without_an_address_is_found_by_its_name)
{
    struct scene scene = scene_prepare("");
    scratch_write("reply", reply_with(text("1\nlocalhost||%s\n", strchr(scene.caches[0]->address, ':') + 1)));
    start_script(&scene, "TCP", "");
    scene.endpoint = text("localhost%s", strchr(scene.endpoint, ':'));
    serve(&scene, LONG_TIMEOUTS);
    keys_store(scene.client, "1");
    ck_assert_uint_eq(held_by(&scene, 0, "1"), FARM_KEYS);
}
END_TEST

START_TEST(the_endpoint_is_asked_with_the_pools_tls_and_login)
{
    certify_authority("ca");
    certify("endpoint", "ca", "IP:127.0.0.1", 1);
    certify("impostor", "ca", "DNS:other.test", 1);
    certify("node", "ca", "DNS:node-0.test", 1);
    struct scene scene =
        scene_prepare(text("%s -Y %s", cache_tls_flags("node"), scratch_write("login", "proxy:secret\n")));
    publish(&scene, 1, "0");
    start_script(&scene, "OPENSSL",
                 _i ? ",verify=0,cert=impostor.pem,key=impostor.key"
                    : ",verify=0,cert=endpoint.pem,key=endpoint.key");
    scratch_write("ours", _i ? "proxy:secret\n" : "proxy:wrong\n");
    serve(&scene, LONG_TIMEOUTS "server_tls: true, server_tls_ca_file: ca.pem, server_auth_file: ours");
    mcring_await(scene.mcring, _i ? "TLS failed: " : "it refused the login", 1);
    ck_assert_uint_eq(questions(), 0);

    if (_i) {
        process_kill(scene.script);
        start_script(&scene, "OPENSSL", ",verify=0,cert=endpoint.pem,key=endpoint.key");
    } else {
        scratch_write("ours", "proxy:secret\n");
        mcring_signal(scene.mcring, SIGHUP);
    }
    WAIT_UNTIL(!wire_answer_mismatch(wire_open(scene.listen), set_command("k", "v"), "STORED\r\n"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("elasticache");
    TCase *tcase = harness_case(suite, "elasticache");
    tcase_add_test(tcase, a_pool_follows_its_list_up_and_down);
    tcase_add_test(tcase, a_failed_answer_and_the_order_of_nodes_change_nothing);
    tcase_add_test(tcase, a_silent_endpoint_holds_nothing_up);
    tcase_add_test(tcase, a_pool_whose_endpoint_is_silent_at_first_fills_by_itself);
    tcase_add_test(tcase, an_older_list_is_taken_only_if_it_persists);
    tcase_add_test(tcase, a_node_without_an_address_is_found_by_its_name);
    tcase_add_loop_test(tcase, the_endpoint_is_asked_with_the_pools_tls_and_login, 0, 2);
    return suite;
}
