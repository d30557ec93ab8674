/* The waits of a flapping server, on a clock that the test turns. */
#include "base/clock.h"
#include "base/log.h"
#include "fleet/health.h"
#include "fleet/membership.h"
#include "suite.h"

static struct pool *pool;
static struct server *server;
static uint64_t now;

static void set_up(void)
{
    struct buffer messages = {0};
    struct config *config = config_parse(
        "test.yml",
        SLICE("p: {listen: '127.0.0.1:1', server_failure_limit: 1, probe_rise: 1, server_retry_timeout: 2s, "
              "max_retry_timeout: 10s, servers: ['127.0.0.1:2', '127.0.0.1:3']}"),
        &messages);
    buffer_free(&messages);
    ck_assert_ptr_nonnull(config);
    const struct pool_config *settings = config->pools;
    struct placement_member members[] = {settings->servers[0].member, settings->servers[1].member};
    struct endpoint endpoints[2];
    ck_assert(address_literal(&members[0].address, &endpoints[0]) &&
              address_literal(&members[1].address, &endpoints[1]));
    log_set_verbosity(LOG_LEVEL_MIN);
    now = 1000 * SECOND;
    pool = pool_create(config, settings, 1);
    membership_change(pool, config, settings,
                      layout_create(settings, &(struct roll){members, endpoints, (const char *[2]){0}, 2}),
                      now);
    server = pool->layout->servers[0];
    config_release(config);
}

static void tear_down(void)
{
    pool_release(pool);
}

/* Fails the server, probes it every second, and returns how many seconds it stayed out. */
static unsigned outage(void)
{
    unsigned seconds = 0;
    health_probe_failed(pool, server, FAILURE_TIMEOUT, now);
    for (; server_is_down(server) && seconds < 100; seconds++)
        health_probe_succeeded(pool, server, now += SECOND);
    return seconds;
}

START_TEST(the_wait_doubles_up_to_the_cap)
{
    static const unsigned waits[] = {2, 4, 8, 10, 10};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        ck_assert_uint_eq(outage(), waits[i]);
}
END_TEST

START_TEST(time_in_service_shortens_it_again)
{
    static const unsigned after_each_ten_seconds[] = {10, 8, 4, 2, 2};
    for (int i = 0; i < 6; i++)
        outage();
    now += (uint64_t)_i * 10 * SECOND;
    ck_assert_uint_eq(outage(), after_each_ten_seconds[_i]);
}
END_TEST

START_TEST(good_probes_do_not_excuse_failing_traffic)
{
    struct pool_config settings = *pool->settings;
    settings.server_failure_limit = 2;
    pool->settings = &settings;
    health_traffic_failed(pool, server, FAILURE_TIMEOUT, now);
    health_traffic_succeeded(server);
    health_traffic_failed(pool, server, FAILURE_TIMEOUT, now);
    health_probe_succeeded(pool, server, now);
    ck_assert(!server_is_down(server));
    health_traffic_failed(pool, server, FAILURE_TIMEOUT, now);
    ck_assert(server_is_down(server));
    pool->settings = pool->config->pools;
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("waits");
    TCase *tcase = tcase_create("waits");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, the_wait_doubles_up_to_the_cap);
    tcase_add_loop_test(tcase, time_in_service_shortens_it_again, 0, 5);
    tcase_add_test(tcase, good_probes_do_not_excuse_failing_traffic);
    suite_add_tcase(suite, tcase);
    return suite;
}
