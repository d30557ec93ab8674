/* What operators are told of a cluster, and of a pool that lacks copies. */
#include "store/roster.h"
#include "support/etcd.h"
#include "support/harness.h"
#include "support/watched.h"

enum { PROXIES = 3 };

struct scene {
    struct etcd *etcd;
    const char *settings;
    struct cache *caches[3];
    struct proxy {
        struct mcring *mcring;
        const char *listen, *admin, *control;
    } proxies[PROXIES];
};

static const char *config_of(const struct scene *scene, const struct proxy *proxy, unsigned weight)
{
    return pool_yaml("main", proxy->listen, text(LONG_TIMEOUTS QUICK_PROBES "%s", scene->settings),
                     text("\"%s:%u a\", \"%s:1 b\", \"%s:1 c\"", scene->caches[0]->address, weight,
                          scene->caches[1]->address, scene->caches[2]->address));
}

/* The first proxy leads. */
static struct scene scene_start(const char *settings)
{
    static const char *const names[PROXIES] = {"one", "two", "<three>\u202e"};
    struct scene scene = {.etcd = etcd_start((struct etcd_setup){0}), .settings = settings};
    for (size_t i = 0; i < COUNT_OF(scene.caches); i++)
        scene.caches[i] = cache_start("");
    for (size_t i = 0; i < PROXIES; i++) {
        struct proxy *proxy = &scene.proxies[i];
        *proxy = (struct proxy){NULL, scratch_address(), scratch_address(), scratch_path(text("ctl%zu", i))};
        proxy->mcring = mcring_start(config_of(&scene, proxy, 1),
                                     text("%s --admin %s --control-socket %s --proxy-name '%s'",
                                          scene.etcd->flags, proxy->admin, proxy->control, names[i]));
        WAIT_UNTIL(web_ask(proxy->admin, "GET /readyz").status == 200);
    }
    return scene;
}

static struct outcome order(const struct proxy *proxy, const char *command)
{
    return run(MCRINGCTL " %s --control-socket %s", command, proxy->control);
}

static void await_output(const struct proxy *proxy, const char *command, const char *phrase)
{
    const char *output;
    WAIT_UNTIL_MSG(strstr(output = order(proxy, command).output, phrase), "never \"%s\" in:\n%s", phrase,
                   output);
}

static double figure(const struct proxy *proxy, const char *name)
{
    return metric_in(web_ask(proxy->admin, "GET /metrics").body, text("mcring_pool_%s{", name));
}

static void load_weight(struct scene *scene, size_t index, unsigned weight)
{
    struct proxy *proxy = &scene->proxies[index];
    mcring_write_config(proxy->mcring, config_of(scene, proxy, weight));
    ck_assert_int_eq(order(proxy, "reload").status, 0);
}

START_TEST(a_follower_lists_the_proxies_and_follows_a_rollout)
{
    struct scene scene = scene_start("");
    const struct proxy *two = &scene.proxies[1];
    struct outcome first = order(two, "proxies");
    ck_assert_msg(first.status == 0 && text_count(first.output, " live ") == PROXIES, "%s", first.output);
    ck_assert_ptr_nonnull(strstr(first.output, ", led by one\n"));
    ck_assert_ptr_nonnull(strstr(first.output, "<three>\\xe2\\x80\\xae"));
    expect_text(json_of(order(two, "proxies --json").output), "pools/0/proxies/0/version", MCRING_VERSION);
    ck_assert_double_eq(figure(&scene.proxies[0], "leading"), 1);
    ck_assert_double_eq(figure(two, "leading") + figure(two, "config_differs"), 0);

    load_weight(&scene, 1, 2);
    await_output(two, "proxies", "waiting for more proxies to load the pending config: ");
    json_t *listed = web_json(two->admin, "/api/v1/proxies");
    ck_assert_uint_eq(json_array_size(json_at(listed, "pools/0/behind")), 2);
    ck_assert_double_eq(figure(two, "config_differs"), 1);
    expect_text(web_json(two->admin, "/api/v1/status"), "pools/0/health", "degraded");

    load_weight(&scene, 0, 2);
    await_output(two, "proxies",
                 text("steady, config %.8s", json_string_value(json_at(listed, "pools/0/pending_config"))));
    listed = web_json(two->admin, "/api/v1/proxies");
    expect_text(listed, "pools/0/pending_config", NULL);
    expect_text(listed, "pools/0/behind/0", "<three>\\xe2\\x80\\xae");
    ck_assert_double_eq(figure(two, "config_differs"), 0);
}
END_TEST

START_TEST(a_change_names_the_proxy_that_holds_it_up)
{
    struct scene scene = scene_start("");
    const struct proxy *one = &scene.proxies[0];
    process_freeze(scene.proxies[1].mcring->process);
    cache_kill(scene.caches[0]);
    await_output(one, "proxies", "waiting for the exclusion of lost proxies: two\n");
    WAIT_UNTIL(figure(one, "change_wait_seconds") > 0);
    WAIT_UNTIL(!strstr(order(one, "proxies").output, "two") && figure(one, "change_wait_seconds") == 0);
    mcring_kill(scene.proxies[1].mcring);
}
END_TEST

START_TEST(an_unreadable_proxy_acknowledges_nothing)
{
    struct scene scene = scene_start("");
    const struct proxy *two = &scene.proxies[1];
    const char *folder = "/mcring/main/proxies/00000000000000ff";
    struct buffer joined = {0};
    member_write_joined(&joined, "odd", false);
    etcd_put(scene.etcd, text("%s/report", folder), "nonsense");
    etcd_put(scene.etcd, text("%s/joined", folder), text_of(buffer_bytes(&joined)));
    buffer_free(&joined);
    await_output(two, "proxies", " unreadable ");
    cache_kill(scene.caches[0]);
    await_output(two, "proxies", ", switching, ");
    await_output(two, "proxies", "waiting for acknowledgements: odd\n");
    await_output(two, "proxies", "cannot reach a\n");
    WAIT_UNTIL(figure(two, "change_wait_seconds") > 0 && figure(two, "disputed_servers") == 1);
    etcd_delete(scene.etcd, text("%s/joined", folder));
    WAIT_UNTIL(figure(two, "change_wait_seconds") + figure(two, "disputed_servers") == 0);
}
END_TEST

START_TEST(a_long_fill_is_not_a_stuck_change)
{
    struct scene scene = scene_start("warm_up: true, warm_up_rate: 1");
    const struct proxy *one = &scene.proxies[0], *two = &scene.proxies[1];
    struct wire *client = wire_open(one->listen);
    for (int i = 0; i < 500; i++)
        wire_set(client, text("key%d", i), "value");
    for (size_t i = 0; i < PROXIES; i++)
        load_weight(&scene, i, 3);
    await_output(two, "proxies", "waiting for the leader to copy the keys that move\n");
    size_t turn = 0; /* a rollout may move the lead */
    WAIT_UNTIL(figure(&scene.proxies[++turn % PROXIES], "warm_up_progress_ratio") > 0);
    const struct proxy *leader = &scene.proxies[turn % PROXIES],
                       *other = &scene.proxies[(turn + 1) % PROXIES];
    await_output(other, "status", "warming up: the leader copies");
    ck_assert_double_eq(figure(leader, "change_wait_seconds") + figure(other, "change_wait_seconds"), 0);
}
END_TEST

START_TEST(status_tells_of_a_failed_drain)
{
    struct watched watched = watched_start("warm_up_rate: 1, warm_up_timeout: 200ms");
    const struct proxy proxy = {.admin = watched.admin, .control = watched.control};
    for (int i = 0; i < 500; i++)
        wire_set(watched.cluster.client, text("key%d", i), "value");
    order(&proxy, "drain a");
    await_output(&proxy, "status", "1 drain has failed");
    await_output(&proxy, "status", "not all keys were copied: warm_up_timeout has passed");
    ck_assert_double_eq(figure(&proxy, "failed_drains_total"), 1);
}
END_TEST

START_TEST(readiness_needs_a_lease_and_not_etcd)
{
    struct scene scene = scene_start("");
    const struct proxy *two = &scene.proxies[1];
    etcd_kill(&scene.etcd->members[0]);
    WAIT_UNTIL(figure(two, "etcd_unreachable") == 1);
    WAIT_UNTIL(web_ask(two->admin, "GET /readyz").status == 200);
    await_output(two, "status", "etcd cannot be reached, so the ring stands still");
    struct outcome outcome = order(two, "proxies");
    ck_assert_int_eq(outcome.status, 1);
    ck_assert_ptr_nonnull(strstr(outcome.output, "waiting for etcd\n"));

    cache_kill(scene.caches[0]);
    cache_kill(scene.caches[1]);
    WAIT_UNTIL(figure(two, "has_lease") == 0);
    struct page page = web_ask(two->admin, "GET /readyz");
    ck_assert_int_eq(page.status, 503);
    ck_assert_ptr_nonnull(strstr(page.body, "pool \"main\": it has no lease"));
    await_output(two, "proxies", "waiting for a quorum of servers\n");
}
END_TEST

START_TEST(status_tells_of_missing_copies_until_they_are_back)
{
    struct watched watched = watched_start("replicas: 3");
    const struct proxy proxy = {.admin = watched.admin, .control = watched.control};
    wire_set(watched.cluster.client, "key", "value");
    ck_assert_double_eq(figure(&proxy, "missing_copies"), 0);
    ck_assert_ptr_nonnull(strstr(order(&proxy, "proxies").errors, "no pool is in a cluster"));
    cache_kill(watched.cluster.caches[0]);
    await_output(&proxy, "status", "some items may have only 2 of their 3 copies");
    ck_assert_double_eq(figure(&proxy, "missing_copies"), 1);
    cache_restart(watched.cluster.caches[0]);
    WAIT_UNTIL(figure(&proxy, "missing_copies") == 0);
    ck_assert_pstr_eq(cache_get(watched.cluster.caches[0], "key"), "value");
    WAIT_UNTIL(strstr(web_ask(watched.admin, "GET /api/v1/status").body, "\"health\":\"healthy\""));
}
END_TEST

START_TEST(routes_and_shadows_do_not_count_against_readiness)
{
    struct cache *real = cache_start(""), *trial = cache_start("");
    const struct proxy proxy = {.admin = scratch_address(), .control = scratch_path("control")};
    struct mcring *mcring =
        mcring_start(text("front: {listen: \"%s\", routes: [{prefix: \"\", pool: real}]}\n"
                          "real: {servers: [\"%s:1\"], shadow: {pool: trial}}\n"
                          "trial: {" QUICK_PROBES "servers: [\"%s:1 new\"]}\n",
                          scratch_address(), real->address, trial->address),
                     text("--admin %s --control-socket %s", proxy.admin, proxy.control));
    cache_kill(trial);
    mcring_await_down(mcring, "new", 1);
    ck_assert_int_eq(web_ask(proxy.admin, "GET /readyz").status, 200);
    json_t *status = web_json(proxy.admin, "/api/v1/status");
    expect_text(status, "pools/0/health", NULL);
    expect_text(status, "pools/1/health", "healthy");
    expect_text(status, "pools/2/health", "down");
    await_output(&proxy, "status", ": routes only, 0 clients\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cluster status");
    TCase *tcase = harness_case(suite, "operators");
    tcase_add_test(tcase, a_follower_lists_the_proxies_and_follows_a_rollout);
    tcase_add_test(tcase, a_change_names_the_proxy_that_holds_it_up);
    tcase_add_test(tcase, an_unreadable_proxy_acknowledges_nothing);
    tcase_add_test(tcase, a_long_fill_is_not_a_stuck_change);
    tcase_add_test(tcase, status_tells_of_a_failed_drain);
    tcase_add_test(tcase, readiness_needs_a_lease_and_not_etcd);
    tcase_add_test(tcase, status_tells_of_missing_copies_until_they_are_back);
    tcase_add_test(tcase, routes_and_shadows_do_not_count_against_readiness);
    return suite;
}
